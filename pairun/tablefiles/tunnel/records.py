"""Cuts a file into records, and those into fields, a block at a time."""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pairun.base.errors import InputError
from pairun.tablefiles.decoding import MAX_ROW_CHARACTERS
from pairun.tablefiles.tunnel.options import TunnelOptions


class Records(NamedTuple):
    widths: pa.Array  # how many fields each record has
    columns: list[pa.Array]  # as many as the table has; NULL where a record is too short
    line_of: Callable[[int], int]


class RecordReader:
    def __init__(self, name: str, options: TunnelOptions, width: int) -> None:
        self._name = name
        self._options = options
        self._width = width
        self._ends_lines = options.record_delimiter == "\n" or options.csv_format
        self._end = "\n" if self._ends_lines else options.record_delimiter
        self._line = 1  # where the text that is not yet cut starts

    def blocks(self, chunks: Iterable[bytes]) -> Iterator[Records]:
        decoder = codecs.getincrementaldecoder(self._options.charset)()
        text, is_start = "", True
        for chunk in chain(chunks, [b""]):
            text += self._decoded(decoder, chunk, text)
            if is_start:
                text, is_start = text.removeprefix("\ufeff"), False
            cut = self._cut_csv if self._options.csv_format else self._cut_plain
            records, used = cut(text, not chunk) if text else (None, 0)
            if records:
                yield records
            self._line += text.count(self._end, 0, used)
            text = text[used:]
            if len(text) > MAX_ROW_CHARACTERS:
                raise InputError(
                    f"{self._name}, line {self._line}: a row is longer than {MAX_ROW_CHARACTERS:,} characters\n"
                    "check -rd, and that each quote is closed"
                )

    def _decoded(self, decoder: codecs.IncrementalDecoder, chunk: bytes, before: str) -> str:
        state = decoder.getstate()
        try:
            return decoder.decode(chunk, final=not chunk)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                decoder.setstate((b"", state[1]))
                before += decoder.decode(error.object[: error.start])
        line = self._line + before.count(self._end)
        column = before.rpartition(self._end)[2].count(self._options.field_delimiter) + 1
        raise InputError(
            f"{self._name}, line {line}, column {column}: this is not {self._options.charset} text\n"
            "name the file's charset, such as -c gbk, -c cp1252 or -c utf-16"
        )

    def _cut_plain(self, text: str, is_last: bool) -> tuple[Records | None, int]:
        pieces = pc.split_pattern(pa.array([text]), self._end).flatten()
        rest = pieces[-1].as_py()
        # An editor's line end after the last record delimiter is no record.
        has_last = is_last and rest not in ("", "\n", "\r\n")
        lines = pieces if has_last else pieces[:-1]
        if self._ends_lines and "\r" in text:
            lines = pc.if_else(pc.ends_with(lines, "\r"), pc.utf8_slice_codeunits(lines, 0, -1), lines)
        first = self._line
        records = self._records(pc.split_pattern(lines, self._options.field_delimiter), lambda row: first + row)
        return records if len(lines) else None, len(text) - (0 if is_last else len(rest))

    def _records(self, fields: pa.Array, line_of: Callable[[int], int]) -> Records:
        widths = pc.list_value_length(fields)
        starts = fields.offsets[:-1]
        positions = (pc.if_else(pc.greater(widths, index), pc.add(starts, index), None) for index in range(self._width))
        return Records(widths, [fields.values.take(each) for each in positions], line_of)

    def _cut_csv(self, text: str, is_last: bool) -> tuple[Records | None, int]:
        """Arrow cuts a block in which nothing is wrong. Python's reader is slower, but knows lines."""
        whole = text if is_last else text[: text.rfind("\n") + 1]
        first = self._line
        if columns := self._cut_by_arrow(whole):
            widths = pa.repeat(self._width, len(columns[0]))
            return Records(widths, columns, lambda row: self._csv_rows(whole, first, True)[1][row]), len(whole)
        rows, lines, used = self._csv_rows(whole, first, is_last)
        return self._records(pa.array(rows, pa.list_(pa.string())), lines.__getitem__) if rows else None, used

    def _cut_by_arrow(self, text: str) -> list[pa.Array] | None:
        stop = rf"\x{{{ord(self._options.field_delimiter):x}}}"
        cell = rf'(?:"(?:[^"]|"")*"|[^"{stop}\r\n]*)'
        data = pa.scalar(text.encode())
        has_empty_line = text.startswith(("\n", "\r", "\ufeff")) or "\n\n" in text or "\n\r" in text
        if has_empty_line or not pc.match_substring_regex(data, rf"\A{cell}(?:(?:{stop}|\r?\n){cell})*\z").as_py():
            return None
        names = [str(index) for index in range(self._width)]
        try:
            table = pyarrow.csv.read_csv(
                data.as_buffer(),
                pyarrow.csv.ReadOptions(column_names=names, block_size=4 * len(text) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self._options.field_delimiter, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        return [column.combine_chunks() for column in table.columns]

    def _csv_rows(self, text: str, first: int, is_last: bool) -> tuple[list[list[str]], list[int], int]:
        """The rows, the line of each, and how much of the text they take."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))
        stream = io.StringIO(text, newline="\n")
        reader = csv.reader(stream, delimiter=self._options.field_delimiter, strict=True)
        rows, lines, used = [], [first], 0
        try:
            for row in reader:
                rows.append(row or [""])
                lines.append(first + reader.line_num)
                used = stream.tell()
        except csv.Error:
            if is_last or stream.tell() < len(text):
                raise InputError(
                    f"{self._name}, line {lines[-1]}: a quote in this row is not closed at the end of its field, "
                    'or a line ends in a lone CR\na quote inside quotes is written ""; without -cf true it is ordinary'
                ) from None
        return rows, lines, used
