"""The rows of a Parquet file, or of a folder of them as Spark writes one."""

from __future__ import annotations

from collections.abc import Generator, Iterator

import pyarrow as pa

from pairun.base.errors import InputError
from pairun.storage.base import FileInfo
from pairun.storage.failures import storage_errors
from pairun.tablefiles.rows import Declared, Rows
from pairun.tablefiles.source import Source
from pairun.warehouse import layout, members
from pairun.warehouse.conform import Mismatch, conform, schema_of_files
from pairun.warehouse.parquet_reader import footer_of, open_parquet, parquet_errors, read_whole_file
from pairun.warehouse.parquet_writer import ROW_GROUP_ROWS
from pairun.warehouse.types import plain_schema
from pairun.warehouse.urls import Partition


class ParquetRows(Rows):
    """The keys of partition folders become columns."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._row_counts: dict[FileInfo, int] = {}
        with storage_errors(source.name):
            self._partitions = self._find_files()
            schemas = [self._read_schema(stored) for stored in self._partitions]
        try:
            self._schema = schema_of_files(schemas)
        except Mismatch as error:
            raise InputError(f"the files in {source.name} cannot be read as one table: {error}") from None
        self.names = self._schema.names

    def _find_files(self) -> dict[FileInfo, Partition]:
        source = self.source
        if not source.info.is_folder:
            source.uncompress()
            return {source.info: ()}
        inside = members.parquet_files(source.files)
        if not inside:
            raise InputError(f"{source.name} is a folder with no Parquet file; name a file in it")
        return {file: layout.partition_of(file.path) for file in inside}

    def _where(self, file: FileInfo) -> str:
        return f"{self.source.name.rstrip('/')}/{file.path}" if file.path else self.source.name

    def _read_schema(self, stored: FileInfo) -> pa.Schema:
        keys = dict(self._partitions[stored])
        with self.source.files.open_ranges(stored) as file, parquet_errors(self._where(stored)):
            parquet = open_parquet(file)
            self._row_counts[stored] = parquet.metadata.num_rows
            schema = pa.schema([*plain_schema(footer_of(parquet).schema, keys), *((key, pa.string()) for key in keys)])
        self.names = schema.names
        self.check_names()
        return schema

    def batches(self, declared: Declared) -> Generator[pa.RecordBatch]:
        source = self.source
        schema = pa.schema((field.name, declared.get(field.name.lower(), field.type)) for field in self._schema)
        total = sum(stored.size for stored in self._partitions)
        with storage_errors(source.name), source.feedback.transfer(f"importing {source.name}", total) as advance:
            for stored in self._partitions:
                for batch in self._batches_of(stored, schema):
                    advance(stored.size * batch.num_rows // max(1, self._row_counts[stored]))
                    yield batch

    def _batches_of(self, stored: FileInfo, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with self.source.files.open_ranges(stored) as file:
            for batch in read_whole_file(file, self._where(stored), ROW_GROUP_ROWS):
                for key, value in self._partitions[stored]:
                    text = pa.scalar(None if value == layout.NULL_PARTITION_VALUE else value, pa.string())
                    batch = batch.append_column(key, pa.repeat(text, batch.num_rows))
                try:
                    yield conform(batch, schema)
                except Mismatch as error:
                    raise InputError(f"{self._where(stored)}: {error}") from None
