"""A table or partition into a delimited file, which appears only once it is whole."""

from __future__ import annotations

import codecs
import os

import pyarrow as pa
import pyarrow.compute as pc

from pairun.base.errors import InputError, PairunError
from pairun.base.feedback import Feedback
from pairun.config.settings import Settings
from pairun.storage.failures import storage_errors
from pairun.storage.filesystems import display, local_path
from pairun.tablefiles.exporting import batches_with_progress
from pairun.tablefiles.target import whole_file
from pairun.tablefiles.text_writers import as_text
from pairun.tablefiles.tunnel.options import TunnelOptions
from pairun.warehouse.commit import temporary_staging
from pairun.warehouse.reading import Inputs
from pairun.warehouse.urls import TableRef


def download(table: TableRef, path: str, options: TunnelOptions, settings: Settings, feedback: Feedback) -> int:
    """Gives the number of rows."""
    columns = download_columns(table, path, options, settings)
    spelling = _Spelling(options)
    with temporary_staging("download", settings) as job_id:
        rows = Inputs({"job_id": job_id}, settings).open([table._replace(end=options.limit).url])
        with storage_errors(f"cannot write {display(path)}"), whole_file(path, settings) as file:
            if options.header:
                file.write(spelling.records([pa.array([name]) for name in columns]))
            for batch in batches_with_progress(rows, list(dict.fromkeys(columns)), feedback):
                file.write(spelling.records([batch.column(name) for name in columns]))
    if spelling.is_ambiguous:
        feedback.warn(f"some values in {display(path)} hold a delimiter; -cf true quotes them, and -fd sets another")
    return rows.row_count


def download_columns(table: TableRef, path: str, options: TunnelOptions, settings: Settings) -> list[str]:
    """Refuses a download that cannot be made."""
    if os.path.isdir(local_path(path, settings) or ""):
        raise InputError(f"{display(path)} is a folder; name the file to write")
    rows = Inputs({}, settings, patient=False).open([table.url])
    if missing := [key for key in rows.keys if key not in dict(table.partition)]:
        example = ",".join(f"{key}={dict(table.partition).get(key, '...')}" for key in rows.keys)
        raise InputError(
            f"a download of table {table.name} must give a value for {', '.join(missing)}\n"
            f"name it as {table.name}/{example}; `pairun table export` writes several partitions to one file"
        )
    names = rows.schema.names
    if any(index >= len(names) for index in options.columns_index):
        raise InputError(f"-ci: the columns of table {table.name} are numbered 0 to {len(names) - 1}")
    try:
        named = rows.schema_of(options.columns_name).names
    except PairunError as error:
        raise InputError(f"-cn: {error}") from None
    chosen = named or [names[index] for index in options.columns_index] or names
    return [*chosen, *(rows.keys if options.with_partition else ())]


class _Spelling:
    def __init__(self, options: TunnelOptions) -> None:
        self.is_ambiguous = False  # an upload would cut some value apart
        self._options = options
        self._encoder = codecs.getincrementalencoder(options.charset)()

    def records(self, columns: list[pa.Array]) -> bytes:
        field_end, record_end = self._options.field_delimiter.encode(), self._options.record_delimiter.encode()
        lines = pc.binary_join_element_wise(*map(self._fields, columns), field_end)
        joined = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), record_end)
        data = bytes(joined[0].as_buffer()) + (record_end if len(lines) else b"")
        if self._options.charset == "utf-8":
            return data
        try:
            return self._encoder.encode(data.decode())
        except (UnicodeEncodeError, UnicodeDecodeError) as error:
            found = error.object[error.start : error.start + 1]
            raise InputError(f"-c: {self._options.charset} cannot hold {found!r}; leave -c out, for UTF-8") from None

    def _fields(self, column: pa.Array) -> pa.Array:
        options = self._options
        if pa.types.is_timestamp(column.type):
            column = options.date_format_pattern.spell(column)
        text = column if pa.types.is_binary(column.type) else as_text(column).cast(pa.binary())
        if options.csv_format:
            is_special = pc.match_substring_regex(text, rf'["\r\n\x{{{ord(options.field_delimiter):x}}}]')
            in_quotes = pc.binary_join_element_wise(b'"', pc.replace_substring(text, '"', '""'), b'"', b"")
            text = pc.if_else(is_special, in_quotes, text)
        elif not self.is_ambiguous:
            delimiters = (options.field_delimiter, options.record_delimiter)
            self.is_ambiguous = any(pc.match_substring(text, each).true_count for each in delimiters)
        return text.fill_null(options.null_indicator.encode())
