"""TableWriter. It keeps no rows: once `write` returns they are with the data service, however the script ends."""

from __future__ import annotations

import json
import operator

from ..protocol import cells
from ..protocol.wire import native_text
from .encoding import Column
from .errors import TableError, call
from .rows import pieces_of_columns
from .source import url_text, whole_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_COLUMNS = 10000


class Output(object):
    """A table of -Doutputs. Asking about one does not count as opening it."""

    def __init__(self, table: Any) -> None:
        fields, _ = call("table_output", [url_text(table)])
        self.url, self._label, declared = fields
        self._declared = json.loads(declared)
        self._columns: dict[int, Column] = {}

    def positions(self, indices: Any) -> list[int]:
        if indices is None and self._declared is not None:
            return list(range(len(self._declared)))
        try:
            positions = list(map(operator.index, indices if hasattr(indices, "__iter__") else [indices]))
        except TypeError:
            positions = []
        if not positions or len(set(positions)) < len(positions):
            raise TableError("give the positions of the columns, each once, such as (0, 1); not %.60r" % (indices,))
        return positions

    def column(self, position: int) -> Column:
        if position not in self._columns:
            self._columns[position] = self._describe(position)
        return self._columns[position]

    def _describe(self, position: int) -> Column:
        if self._declared is None:
            if not 0 <= position < MAX_COLUMNS:
                raise TableError("a column index must be from 0 to %d, not %d" % (MAX_COLUMNS - 1, position))
            return Column('column "col%d" of %s' % (position, self._label))
        names = [native_text(name) for name, _, _ in self._declared]
        if not 0 <= position < len(names):
            raise TableError("%s has no column %d; from 0, it has %s" % (self._label, position, ", ".join(names)))
        _, type_name, kind = self._declared[position]
        description = 'column "%s" (%s) of %s' % (names[position], str(type_name), self._label)
        if kind is None:
            raise TableError("%s has a type that the table APIs cannot write" % description)
        return Column(description, str(kind), str(type_name))


class TableWriter(object):
    """Writes rows to a table of -Doutputs. They replace its old rows when the job succeeds."""

    def __init__(self, table: Any, slice_id: Any = 0) -> None:
        self._output = Output(table)
        self._slice = [self._output.url, str(whole_number(slice_id, "slice_id"))]
        self._closed = False
        call("table_open", self._slice)

    def write(self, values: Any, indices: Any = None, allow_type_cast: bool = False, col_indices: Any = None) -> None:
        """`values` is one row or many, and `indices` (or `col_indices`) the positions of its columns."""
        positions = self._output.positions(col_indices if indices is None else indices)
        starts_nested = cells.is_nested(self._output.column(positions[0]).kind or "")
        if starts_nested and isinstance(values, tuple) and values and not isinstance(values[0], tuple):
            values = [values]  # one row, though its first value looks like one
        for piece in pieces_of_columns(values, len(positions)):
            self.write_columns(positions, piece, allow_type_cast)

    def write_columns(self, positions: list[int], columns: Any, cast: bool = False) -> None:
        if self._closed:
            raise TableError("the writer of %s is closed" % self._output.url)
        if not len(columns[0]):
            return
        encoded = [self._output.column(position).encode(values, cast) for position, values in zip(positions, columns)]
        layout, body = cells.pack(len(columns[0]), encoded)
        call("table_write", self._slice + [",".join(map(str, positions)), layout], body)

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            call("table_close", self._slice)

    def __enter__(self) -> TableWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
