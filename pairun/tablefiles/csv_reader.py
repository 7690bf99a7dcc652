"""The rows of a CSV or TSV file."""

from __future__ import annotations

import re
from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import chain

import pyarrow as pa

from pairun.base.errors import InputError
from pairun.tablefiles.decoding import Decoder, count_lines
from pairun.tablefiles.delimited import Block, Cutter, Shape, Tokenizer
from pairun.tablefiles.guessing import TypeGuess
from pairun.tablefiles.options import ImportOptions
from pairun.tablefiles.rows import Declared, TextRows
from pairun.tablefiles.sniffing import skip_lines, sniff
from pairun.tablefiles.source import CHUNK_BYTES, Source
from pairun.tablefiles.spreadsheets import unguarded
from pairun.tablefiles.text_values import Locate, read_column, shown
from pairun.tablefiles.type_file import TypeFile

_DELIMITER_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs"}
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|gesamt|合计|总计", re.IGNORECASE)


class CsvRows(TextRows[Block]):
    def __init__(
        self, source: Source, options: ImportOptions, is_tsv: bool, known: Sequence[str], exported: TypeFile | None
    ) -> None:
        """`known` are the columns of the table, if it exists."""
        if options.delimiter is not None and not re.fullmatch(r"[\x01-\t\v\f\x0e-!#-\x7f]", options.delimiter):
            raise InputError(f"--delimiter: {options.delimiter!r} is not one ASCII character, other than a quote")
        self.source = source
        self._decoder = Decoder(source.name, options.encoding)
        expected = exported.header if exported else known
        self._dialect = dialect = sniff(source.name, self._start(), options, "\t" if is_tsv else ",", expected)
        # A type file that was left beside a newer file of other columns says nothing about that one.
        self._exported = exported if exported and dialect.names == exported.header else None
        self.names = self._exported.schema.names if self._exported else dialect.names
        if not dialect.header:
            self.hint_on_names = (
                f"\nwith no header, each row needs {len(known):,} cells; these have {len(self.names):,}"
            )
        elif options.header_line is None and not {name.lower() for name in known} & set(map(str.lower, self.names)):
            self.hint_on_names = (
                f"\nline {dialect.first_line} was taken for the header; if it is a row, give --no-header"
            )
        self.check_names()
        self._tokenizer = Tokenizer(source.name, dialect.delimiter, options.quotes, escapes=options.escapes)
        quoted_nulls = dialect.quotes_everything and not self._exported
        self._cutter = Cutter(self._tokenizer, Shape(self.names, dialect.width, options.nulls, quoted_nulls))
        self._guesses = [
            TypeGuess(name, dialect.style, index in dialect.quoted_columns) for index, name in enumerate(self.names)
        ]
        self._last_block: Block | None = None
        for notice in (self._description(), *dialect.doubts):
            source.feedback.notice(notice)

    def _start(self) -> str:
        text = ""
        with closing(self.source.chunks(show_progress=False)) as chunks:
            for piece in self._decoder.lines(chunks):
                text += piece
                if len(text) >= CHUNK_BYTES // 8:
                    break
        return text

    def _description(self) -> str:
        dialect = self._dialect
        facts = [
            self._decoder.description,
            f"separated by {_DELIMITER_NAMES.get(dialect.delimiter, repr(dialect.delimiter))}",
            "decimal commas" if dialect.style.decimal == "," else "decimal points",
            f"header on line {dialect.first_line}" if dialect.header else "no header",
            *([f"types from {self._exported.name}"] if self._exported else []),
        ]
        return f"reading {self.source.name} as {', '.join(facts)}"

    def blocks(self) -> Generator[Block]:
        with closing(self.source.chunks()) as chunks:
            pieces = self._decoder.lines(chunks)
            header = self._dialect.header
            lines_above = self._dialect.first_line - 1 + (1 + count_lines(" ".join(header.cells)) if header else 0)
            text = ""
            while count_lines(text) < lines_above:
                text += next(pieces, "\n")
            yield from self._cutter.blocks(chain([skip_lines(text, lines_above)], pieces), lines_above + 1)

    def _locator(self, block: Block, index: int) -> Locate:
        place = f'column {index + 1} ("{self.names[index]}")'
        return lambda row: f"{self.source.name}, line {self._cutter.line_of(block, row)}, {place}"

    def _given_types(self, declared: Declared) -> list[pa.DataType | None]:
        exported = self._exported.schema.types if self._exported else [None] * len(self.names)
        return [declared.get(name.lower(), other) for name, other in zip(self.names, exported, strict=True)]

    def _schema(self, declared: Declared) -> pa.Schema:
        columns = zip(self.names, self._given_types(declared), self._guesses, strict=True)
        return pa.schema((name, guess.type if given is None else given) for name, given, guess in columns)

    def observe(self, block: Block, declared: Declared) -> pa.Schema | None:
        self._last_block = block
        for index, given in enumerate(self._given_types(declared)):
            if given is None:
                self._guesses[index].observe(block.columns[index], self._locator(block, index))
            elif pa.types.is_temporal(given):
                self._guesses[index].date_order.observe(block.columns[index])
        is_in_doubt = any(guess.is_in_doubt for guess in self._guesses) or self._doubts_on_dates(declared)
        return None if is_in_doubt else self._schema(declared)

    def _doubts_on_dates(self, declared: Declared) -> list[str]:
        columns = zip(self.names, self._given_types(declared), self._guesses, strict=True)
        return [
            f'column "{name}": {doubt}' for name, given, guess in columns if given and (doubt := guess.date_order.doubt)
        ]

    def conclude(self, declared: Declared) -> pa.Schema:
        for doubt in self._doubts_on_dates(declared):
            raise InputError(f"{self.source.name}, {doubt}\nchoose: --date-order dmy or --date-order mdy")
        remarks = [guess.conclude() for guess in self._guesses]
        for remark in filter(None, [self._decoder.notice, *remarks, self._remark_on_total()]):
            self.source.feedback.notice(remark)
        return self._schema(declared)

    def _remark_on_total(self) -> str | None:
        block = self._last_block
        for index, column in enumerate(block.columns[:2] if block else []):
            if block and _TOTAL.fullmatch(label := column[-1].as_py() or ""):
                place = self._locator(block, index)(len(column) - 1)
                return f"{place}: the last row starts with {shown(label)}; it was imported like any other"
        return None

    def convert(self, block: Block, schema: pa.Schema) -> pa.RecordBatch:
        columns = map(unguarded, block.columns) if self._exported and self._exported.is_guarded else block.columns
        styles = [self._dialect.style._replace(date_order=guess.date_order.settled) for guess in self._guesses]
        arrays = [
            read_column(column, field.type, styles[index], self._locator(block, index))
            for index, (column, field) in enumerate(zip(columns, schema, strict=True))
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)
