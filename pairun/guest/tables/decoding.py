"""Turns a column from the wire into Python values."""

from __future__ import annotations

from ..protocol.cells import STRING_KINDS, TIME_KINDS, Cells, is_nested, unpack_numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def decode(cells: Cells, text_as_bytes: bool) -> Sequence[Any]:
    values = _filled_values(cells, text_as_bytes)
    if cells.nulls:
        values = list(values)
        for position in unpack_numbers("i", cells.nulls):
            values[position] = None
    return values


def _filled_values(cells: Cells, text_as_bytes: bool) -> Sequence[Any]:
    if cells.kind in TIME_KINDS:
        from .times import from_count

        return [from_count(count, cells.kind) for count in unpack_numbers(cells.kind, cells.data)]
    if cells.kind == "decimal":
        from decimal import Decimal

        return [Decimal(text or "0") for text in _strings(cells, as_bytes=False)]
    if is_nested(cells.kind):
        from .nested import from_json

        return [from_json(text, cells.kind, text_as_bytes) for text in _strings(cells, as_bytes=False)]
    if cells.kind in STRING_KINDS:
        return _strings(cells, as_bytes=text_as_bytes or cells.kind == "bytes")
    return unpack_numbers(cells.kind, cells.data)


def _strings(cells: Cells, as_bytes: bool) -> Sequence[Any]:
    data: bytes = cells.data
    if not cells.lengths:
        return data.split(b"\0") if as_bytes else data.decode("utf-8").split("\0")
    pieces = []
    end = 0
    for length in unpack_numbers("i", cells.lengths):
        pieces.append(data[end : end + length])
        end += length
    return pieces if as_bytes else [piece.decode("utf-8") for piece in pieces]
