"""Lays columns out as `pairun.guest.protocol.chunk_format` describes. They are of the given dtypes and hold no NULL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pairun.dataservice.tables.arrow_cells import as_bytes, string_parts
from pairun.guest.protocol import chunk_format

END = [bytes(chunk_format.HEADER_BYTES)]


def columns_chunk(columns: Sequence[pa.Array], dtypes: Sequence[str]) -> list[Any]:
    parts: list[Any] = [as_bytes(np.array(len(columns[0]), np.int64))]
    for dtype, positions in chunk_format.groups(dtypes):
        group = [columns[position] for position in positions]
        if dtype == "string":
            parts += _string_group(group, sum(map(len, parts)))
        else:
            parts += [as_bytes(column.to_numpy(zero_copy_only=False)) for column in group]
    return parts


def _string_group(columns: Sequence[pa.Array], offset: int) -> list[Any]:
    index = np.empty((2, len(columns), len(columns[0])), np.int32)
    parts = [as_bytes(index)]
    offset += index.nbytes
    for column, starts, lengths in zip(columns, *index, strict=True):
        offsets, data = string_parts(column)
        np.add(offsets[:-1], offset, out=starts)
        np.subtract(offsets[1:], offsets[:-1], out=lengths)
        parts.append(data.data)
        offset += len(data)
    return parts


def records_chunk(columns: Sequence[pa.Array], dtypes: Sequence[str]) -> list[Any]:
    strings = [column for column, dtype in zip(columns, dtypes, strict=True) if dtype == "string"]
    blocks = []
    for dtype, positions in chunk_format.groups(dtypes):
        group = map(pc.binary_length, strings) if dtype == "string" else (columns[each] for each in positions)
        blocks.append(np.column_stack([column.to_numpy(zero_copy_only=False) for column in group]).view(np.uint8))
    heads = np.hstack(blocks)
    records = pa.Array.from_buffers(pa.binary(heads.shape[1]), len(heads), [None, pa.py_buffer(heads)]).cast("binary")
    return columns_chunk([pc.binary_join_element_wise(records, *strings, b"") if strings else records], ["string"])
