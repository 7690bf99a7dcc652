"""Columns of Python values on the wire, in both directions. Each is packed and unpacked by one call into C."""

from __future__ import annotations

import json
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# A column's kind is a `struct` code, or one of these.
STRING_KINDS = ("text", "bytes", "decimal")
TIME_KINDS = ("days", "ms", "us", "ns")  # counts of that unit since 1970, in UTC
ALL_NULL = "null"  # the kind of a column whose type nothing has shown yet


def is_nested(kind: str) -> bool:
    """The kind of an array or map is its type's name, and its values are strings of JSON."""
    return "<" in kind


def holds_strings(kind: str) -> bool:
    return kind in STRING_KINDS or is_nested(kind)


class Cells(object):
    """One column. `nulls` holds the positions of its NULLs, for which `data` has a filler.

    Strings are separated by NULs. Only if one of them holds a NUL are they run together, and `lengths` given.
    Positions and lengths are 32-bit integers.
    """

    __slots__ = ("data", "kind", "lengths", "nulls")

    def __init__(self, kind: str, nulls: Any, lengths: Any, data: Any) -> None:
        self.kind = kind
        self.nulls = nulls
        self.lengths = lengths
        self.data = data


def pack(row_count: int, columns: Sequence[Cells]) -> tuple[str, list[Any]]:
    """A field and a body for a message."""
    layout = [(cells.kind, len(cells.nulls), len(cells.lengths), len(cells.data)) for cells in columns]
    body = [part for cells in columns for part in (cells.nulls, cells.lengths, cells.data) if len(part)]
    return json.dumps([row_count, layout]), body


def unpack(field: str, body: bytes) -> tuple[int, list[Cells]]:
    row_count, layout = json.loads(field)
    columns = []
    end = 0
    for kind, nulls_size, lengths_size, data_size in layout:
        nulls_at = end
        lengths_at = nulls_at + nulls_size
        data_at = lengths_at + lengths_size
        end = data_at + data_size
        columns.append(Cells(str(kind), body[nulls_at:lengths_at], body[lengths_at:data_at], body[data_at:end]))
    return row_count, columns


def pack_numbers(kind: str, numbers: Sequence[Any]) -> bytes:
    # The native form is the faster, but does not notice that a number is too large for a float.
    return struct.pack("%s%d%s" % ("=" if kind == "f" else "@", len(numbers), _code(kind)), *numbers)


def unpack_numbers(kind: str, data: bytes) -> tuple[Any, ...]:
    return struct.unpack("%d%s" % (len(data) // struct.calcsize(_code(kind)), _code(kind)), data)


def _code(kind: str) -> str:
    return "i" if kind == "days" else "q" if kind in TIME_KINDS else kind
