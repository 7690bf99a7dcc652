"""What importing asks of every format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from contextlib import closing
from typing import Generic, TypeVar

import pyarrow as pa

from pairun.base.errors import InputError
from pairun.tablefiles.source import Source
from pairun.warehouse.types import MAX_COLUMNS, check_distinct

Block = TypeVar("Block")
# By column name, in lower case.
Declared = Mapping[str, pa.DataType]


class Rows(ABC):
    source: Source
    names: list[str]  # the columns that the start of the file shows
    hint_on_names = ""  # a line to add to a refusal of them

    @abstractmethod
    def batches(self, declared: Declared) -> Generator[pa.RecordBatch | None]:
        """At least one batch. None takes back all before it: the rows then come again, with other types."""

    def check_names(self) -> None:
        try:
            if not 1 <= len(self.names) <= MAX_COLUMNS:
                raise InputError(f"a table has 1 to {MAX_COLUMNS:,} columns, not {len(self.names):,}")
            check_distinct(self.names)
        except InputError as error:
            raise InputError(f"{self.source.name}: {error}{self.hint_on_names}") from None


class TextRows(Rows, Generic[Block]):
    """Text has no types until all of it has been seen. It is read a second time only if its start was misleading."""

    def batches(self, declared: Declared) -> Generator[pa.RecordBatch | None]:
        first_schema, must_reread = None, False
        with closing(self.blocks()) as blocks:
            for block in blocks:
                schema = self.observe(block, declared)
                first_schema = first_schema or schema
                must_reread = must_reread or schema is None or not schema.equals(first_schema)
                if not must_reread:
                    yield self.convert(block, schema)
        schema = self.conclude(declared)
        if must_reread:
            yield None
            with closing(self.blocks()) as blocks:
                yield from (self.convert(block, schema) for block in blocks)
        yield pa.RecordBatch.from_pylist([], schema=schema)

    @abstractmethod
    def blocks(self) -> Generator[Block]: ...

    @abstractmethod
    def observe(self, block: Block, declared: Declared) -> pa.Schema | None:
        """The schema that fits all blocks so far, or None while that is in doubt."""

    @abstractmethod
    def conclude(self, declared: Declared) -> pa.Schema:
        """Refuses what is still in doubt."""

    @abstractmethod
    def convert(self, block: Block, schema: pa.Schema) -> pa.RecordBatch: ...
