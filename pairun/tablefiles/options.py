"""What a user may say about a file, in place of what would be detected."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

FORMATS = ("csv", "tsv", "jsonl", "parquet")

_FORMAT_BY_SUFFIX = {
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "parquet": "parquet",
    "parq": "parquet",
    "pq": "parquet",
}


class ImportOptions(NamedTuple):
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None  # "." or ","; the other one may then group thousands
    header_line: int | None = None  # 0: there is no header
    quotes: bool = True
    nulls: tuple[str, ...] = ()
    date_order: str | None = None  # "dmy" or "mdy"
    types: Mapping[str, str] = {}  # by column name
    escapes: bool = False  # inside quotes, \" is a quote and \\ a backslash
    append: bool = False
    partition_by: tuple[str, ...] = ()  # columns of the file that name each row's partition


def format_by_name(path: str) -> str | None:
    return _FORMAT_BY_SUFFIX.get(path.lower().removesuffix(".gz").rpartition(".")[2])
