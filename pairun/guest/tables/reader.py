"""TableReader. Its place in the table is a number that it holds itself, so no idle time or fork can spoil it."""

from __future__ import annotations

import threading

from ..protocol import cells, report
from ..protocol.wire import native_text
from . import source
from .decoding import decode
from .errors import OutOfRangeException, TableError, call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def fetch_columns(url: str, position: int, text_as_bytes: bool) -> list[Sequence[Any]]:
    """The chunk of a stream that starts at `position`, or no columns past its end."""
    fields, body = call("table_cells", [url + str(position)])
    _, columns = cells.unpack(fields[0], body)
    return [decode(column, text_as_bytes) for column in columns]


class SliceReader(object):
    """What the readers of common_io and of TensorFlow share."""

    _text_as_bytes = True

    def __init__(
        self,
        table: Any,
        selected_cols: Any = "",
        excluded_cols: Any = "",
        slice_id: Any = 0,
        slice_count: Any = 1,
        num_threads: int = 1,
        capacity: int = 2048,
    ) -> None:
        options = source.column_options(selected_cols, excluded_cols)
        self._url = source.stream_url(options, table, slice_id, slice_count)
        self._name = ", ".join(source.table_urls(table))
        description = source.describe(self._url)
        self._columns = description["columns"]
        self.start_pos: int = description["start"]
        self.end_pos: int = description["end"]
        self._position = self._chunk_start = self.start_pos
        self._chunk: list[Sequence[Any]] = [()]
        self._closed = False
        self._lock = threading.RLock()  # a signal handler may close the reader in the middle of a read
        self._counters = report.reporter().counters

    def get_row_count(self) -> int:
        return self.end_pos - self.start_pos

    def get_schema(self) -> Any:
        import numpy

        columns = [(native_text(name), str(typestr), self._python_type(kind)) for name, typestr, kind in self._columns]
        return numpy.array(columns, dtype=[("colname", object), ("typestr", object), ("pytype", object)])

    def seek(self, offset: Any = 0) -> None:
        position = source.whole_number(offset, "the position")
        if not self.start_pos <= position <= self.end_pos:
            details = position, self._name, self.start_pos, self.end_pos
            raise self._out_of_range("row %d is outside this slice of %s, which runs from %d to %d" % details)
        with self._lock:
            self._position = position

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._chunk = [()]

    def __enter__(self) -> SliceReader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _out_of_range(self, message: str) -> Exception:
        return OutOfRangeException(message)

    def _read(self, num_records: Any, allow_short: bool) -> list[tuple[Any, ...]]:
        wanted = source.whole_number(num_records, "num_records")
        with self._lock:
            if self._closed:
                raise TableError("the reader of %s is closed" % self._name)
            left = self.end_pos - self._position
            if not left:
                raise self._out_of_range("no more rows in %s" % self._name)
            if left < wanted and not allow_short:
                raise self._out_of_range(
                    "only %d rows are left in %s; allow_smaller_final_batch=True reads them" % (left, self._name)
                )
            rows = self._rows(self._position, self._position + min(wanted, left))
            self._position += len(rows)
            self._counters[report.ROWS_READ] += len(rows)
            return rows

    def _rows(self, start: int, end: int) -> list[tuple[Any, ...]]:
        rows: list[tuple[Any, ...]] = []
        while start + len(rows) < end:
            position = start + len(rows)
            if not 0 <= position - self._chunk_start < len(self._chunk[0]):
                self._chunk = fetch_columns(self._url, position - self.start_pos, self._text_as_bytes)
                self._chunk_start = position
            part = slice(position - self._chunk_start, end - self._chunk_start)
            rows.extend(zip(*[column[part] for column in self._chunk]))
        return rows

    def _python_type(self, kind: str) -> type:
        import datetime
        import decimal

        if cells.is_nested(kind):
            return dict if kind.startswith("map") else list
        if kind in cells.TIME_KINDS:
            return datetime.date if kind == "days" else datetime.datetime
        text = bytes if self._text_as_bytes else str
        return {"text": text, "bytes": bytes, "decimal": decimal.Decimal, "?": bool, "d": float, "f": float}.get(
            kind, int
        )


class TableReader(SliceReader):
    """`common_io.table.TableReader`."""

    _text_as_bytes = str is bytes  # type: ignore[comparison-overlap]

    def read(self, num_records: Any = 1, allow_smaller_final_batch: bool = False) -> list[tuple[Any, ...]]:
        return self._read(num_records, allow_smaller_final_batch)
