"""`tf.TableRecordReader`: rows as lines of text, from the tables that a queue names."""

from __future__ import annotations

import collections
import threading

import numpy
import tensorflow as tf

from ..protocol import report
from ..protocol.wire import native_text
from . import source
from .errors import TableError
from .placement import py_func
from .reader import fetch_columns
from .versions import v1

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class TableRecordReader(object):
    def __init__(
        self,
        csv_delimiter: Any = ",",
        selected_cols: Any = "",
        slice_id: Any = 0,
        slice_count: Any = 1,
        num_threads: int = 0,
        capacity: int = 0,
        excluded_cols: Any = "",
        name: str | None = None,
    ) -> None:
        self._options = dict(source.column_options(selected_cols, excluded_cols), delimiter=native_text(csv_delimiter))
        self._slicing = slice_id, slice_count
        self._lock = threading.Lock()
        # Several threads may each take a table from the queue before any of them is read.
        self._open: collections.deque[_Lines] = collections.deque()
        self._records_produced = 0
        self._tables_completed = 0

    def read(self, queue: Any, name: str | None = None) -> tuple[Any, Any]:
        keys, values = self.read_up_to(queue, 1, name)
        return keys[0], values[0]

    def read_up_to(self, queue: Any, num_records: Any, name: str | None = None) -> tuple[Any, Any]:
        def take(*tables: Any) -> list[Any]:
            taken = py_func(self._take, [num_records] + list(tables), [tf.string, tf.string])
            return [tf.reshape(tensor, [-1]) for tensor in taken]

        with v1.name_scope(name, "TableRecordReader"):
            keys, values = v1.while_loop(
                lambda keys, values: tf.equal(tf.size(keys), 0),
                lambda keys, values: take(queue.dequeue()),
                take(),
                shape_invariants=[tf.TensorShape([None])] * 2,
                parallel_iterations=1,
                back_prop=False,
            )
        return keys, values

    def num_records_produced(self, name: str | None = None) -> Any:
        return _count(lambda: self._records_produced, name)

    def num_work_units_completed(self, name: str | None = None) -> Any:
        return _count(lambda: self._tables_completed, name)

    def reset(self, name: str | None = None) -> Any:
        return py_func(self._reset, [], [], name=name)

    def _reset(self) -> None:
        with self._lock:
            self._open.clear()
            self._records_produced = self._tables_completed = 0

    def _take(self, num_records: Any, *tables: Any) -> list[Any]:
        """Gives no records if another table is needed."""
        if num_records < 1:
            raise TableError("num_records must be 1 or more, not %d" % num_records)
        keys: list[bytes] = []
        values: list[bytes] = []
        with self._lock:
            for table in tables:
                url = source.stream_url(self._options, table, *self._slicing)
                self._open.append(_Lines(source.url_text(table), url))
            while self._open and not keys:
                keys, values = self._open[0].take(int(num_records))
                if not keys:
                    self._open.popleft()
                    self._tables_completed += 1
            self._records_produced += len(keys)
        return [numpy.array(keys, object), numpy.array(values, object)]


class _Lines(object):
    def __init__(self, table: str, url: str) -> None:
        self._key = tf.compat.as_bytes(table.replace("%", "%%") + ":%d")
        self._url = url
        self._position = 0
        self._fetched: collections.deque[bytes] = collections.deque()

    def take(self, wanted: int) -> tuple[list[bytes], list[bytes]]:
        while len(self._fetched) < wanted:
            columns = fetch_columns(self._url, self._position + len(self._fetched), text_as_bytes=True)
            if not columns:
                break
            self._fetched.extend(columns[0])
        count = min(wanted, len(self._fetched))
        self._position += count
        report.reporter().counters[report.ROWS_READ] += count
        keys = [self._key % position for position in range(self._position - count, self._position)]
        return keys, [self._fetched.popleft() for _ in keys]


def _count(get: Any, name: str | None) -> Any:
    return tf.reshape(py_func(lambda: numpy.int64(get()), [], tf.int64), [], name=name)
