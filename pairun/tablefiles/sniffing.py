"""Works out from its first rows how a delimited file is laid out. What cannot be told is refused, not guessed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from pairun.base.errors import InputError
from pairun.tablefiles import text_values as spelling
from pairun.tablefiles.delimited import NULL_WORDS, Quoted, Record, Tokenizer
from pairun.tablefiles.options import ImportOptions
from pairun.tablefiles.text_values import Style
from pairun.warehouse.types import MAX_COLUMNS

# Of two that fit equally well the earlier wins, since commas are the likeliest to lie inside cells.
_DELIMITERS = "\t;|\x01,"
_SAMPLE_ROWS = 300
_MAX_ROWS_ABOVE_HEADER = 30
_TYPED = re.compile(
    f"{spelling.ANY_NUMBER}|{spelling.BOOLEAN}|(?:{spelling.YEAR_FIRST}|{spelling.YEAR_LAST})(?:{spelling.TIME_OF_DAY})?"
)
_MISSING = re.compile(spelling.MISSING)


class Dialect(NamedTuple):
    delimiter: str
    header: Record | None
    first_line: int  # where the header, or else the first row, starts
    names: list[str]
    width: int
    style: Style
    quotes_everything: bool
    quoted_columns: set[int]


def skip_lines(text: str, count: int) -> str:
    return "".join(re.split(r"\r\n?|\n", text, maxsplit=min(count, len(text)) or 1)[count:]) if count else text


def column_names(header: Sequence[str]) -> list[str]:
    return [" ".join(cell.split()) or f"col{index}" for index, cell in enumerate(header)]


def looks_like_data(cell: str) -> bool:
    return len(cell) < 100 and bool(_TYPED.fullmatch(cell.strip()) or _MISSING.fullmatch(cell))


def sniff(name: str, text: str, options: ImportOptions, default_delimiter: str, known: Sequence[str]) -> Dialect:
    """`known` are the columns that the file is expected to have, if any."""
    line = options.header_line or 1
    delimiter = options.delimiter
    if hint := re.match(r'"?sep=([\t!#-~])"?[\r\n]', text):
        delimiter, line = delimiter or hint[1], max(line, 2)
    text = skip_lines(text, line - 1)
    samples = {each: _sample(Tokenizer(name, each, options.quotes), text, line) for each in delimiter or _DELIMITERS}
    delimiter = delimiter or _best_delimiter(samples, default_delimiter, known)
    if rows := samples[delimiter]:
        return _dialect(name, delimiter, rows, options, known)
    # Says what is wrong with the first row, if there is one.
    list(islice(Tokenizer(name, delimiter, options.quotes).records(text, line, is_last=True), _SAMPLE_ROWS))
    raise InputError(f"{name} is empty" if line == 1 else f"{name} has nothing on or after line {line}")


def _sample(tokenizer: Tokenizer, text: str, line: int) -> list[Record]:
    rows: list[Record] = []
    with suppress(InputError):
        for record in tokenizer.records(text, line, is_last=False):
            if any(record.cells):
                rows.append(record)
            if len(rows) == _SAMPLE_ROWS:
                break
    return rows


def _usual_width(rows: Sequence[Record]) -> tuple[int, int]:
    """The commonest number of cells, and how many rows have it. Rows near the top count less, as titles lie there."""
    weights = Counter[int]()
    for index, row in enumerate(rows):
        weights[len(row.cells)] += min(index + 1, _MAX_ROWS_ABOVE_HEADER)
    width = max(weights, key=lambda each: (weights[each], each), default=0)
    return width, sum(len(row.cells) == width for row in rows)


def _best_delimiter(samples: dict[str, list[Record]], default: str, known: Sequence[str]) -> str:
    def score(delimiter: str) -> tuple[bool, int, bool]:
        rows = samples[delimiter]
        width, count = _usual_width(rows)
        first = rows[0].cells if rows else []
        # A header with rows of the wrong width below it still shows the delimiter.
        return _are_the_names(first, known), count if width > 1 else 0, len(first) > 1

    if len(known) == 1 and samples[default] and _are_the_names(samples[default][0].cells, known):
        return default
    best = max(samples, key=score)
    return best if any(score(best)) else default


def _are_the_names(cells: Sequence[str], known: Sequence[str]) -> bool:
    return bool(known) and {name.lower() for name in known} == {
        " ".join(cell.lower().split()) for cell in cells if cell
    }


def _dialect(name: str, delimiter: str, rows: list[Record], options: ImportOptions, known: Sequence[str]) -> Dialect:
    for row in rows:
        if len(row.cells) > MAX_COLUMNS + 1:
            raise InputError(f"{name}, line {row.line}: {len(row.cells):,} cells; the limit is {MAX_COLUMNS:,} columns")
    width, _ = _usual_width(rows)
    if options.header_line is None:
        start, has_header = _find_header(name, rows, width, known)
    else:
        start, has_header = 0, options.header_line > 0
    top, body = rows[start], rows[start + has_header :]
    count = max(_filled_width(row) for row in rows[start:] if row is top or len(row.cells) == len(top.cells))
    if has_header:
        names = column_names(top.cells[:count])
    elif count <= len(known) <= len(top.cells):
        names = list(known)
    else:
        names = column_names([""] * len(top.cells))
    cells = [cell for row in body for cell in row.cells[: len(names)]]
    quoting = {isinstance(cell, Quoted) for cell in cells if cell and cell not in NULL_WORDS}
    return Dialect(
        delimiter,
        top if has_header else None,
        top.line,
        names,
        max(width, len(names)),
        Style(options.decimal or _decimal_mark(delimiter, body), bool(options.decimal), options.date_order),
        quotes_everything=all(isinstance(cell, Quoted) for cell in [*top.cells[: len(names)], *cells]),
        quoted_columns=_quoted_columns(body, len(names), delimiter) if quoting == {True, False} else set(),
    )


def _filled_width(row: Record) -> int:
    return max(index + 1 for index, cell in enumerate(row.cells) if cell)


def _column(rows: Sequence[Record], index: int) -> list[str]:
    cells = (row.cells[index] for row in rows if index < len(row.cells))
    return [cell for cell in cells if cell not in NULL_WORDS and not _MISSING.fullmatch(cell)]


def _find_header(name: str, rows: list[Record], width: int, known: Sequence[str]) -> tuple[int, bool]:
    """The index of the table's first row, and whether that is a header."""
    # A single name further down may just as well be a value.
    for index, row in enumerate(rows[: _MAX_ROWS_ABOVE_HEADER if len(known) > 1 else 1]):
        if _are_the_names(row.cells, known):
            return index, True
    lower_half = [row for row in rows[len(rows) // 2 :] if len(row.cells) == width]
    columns = {index: values for index in range(width) if (values := _column(lower_half, index))}
    typed = [index for index, values in columns.items() if _share_typed(values) > 0.5]

    def labels(row: Record) -> int:
        return sum(bool(cells := _column([row], index)) and not _share_typed(cells) for index in typed)

    def is_full(row: Record) -> bool:
        # pandas and R give the column of row labels no name.
        return all(index < len(row.cells) and (row.cells[index] or index == 0) for index in columns)

    def is_data(row: Record) -> bool:
        return len(row.cells) == width and bool(typed) and not labels(row) and any(_column([row], i) for i in typed)

    top = rows[:_MAX_ROWS_ABOVE_HEADER]
    first_data = next((index for index, row in enumerate(top) if is_data(row)), len(top))
    full = [index for index, row in enumerate(top[:first_data]) if is_full(row)]
    set_apart = [i for i in full if i and rows[i].line > rows[i - 1].line + 1 and labels(rows[i]) == len(typed) > 0]
    if not full and first_data == 0:
        if len(known) == width:
            return 0, False
        raise InputError(
            f"{name}, line {rows[0].line}: this looks like a row of data, not like the names of columns\n"
            f"choose: --no-header if it is data, or --header-line {rows[0].line} if it names the columns"
        )
    # A header may leave a column unnamed, or be too short for the rows below it.
    start = (set_apart or full or [first_data - 1 if typed and first_data < len(top) else 0])[0]
    above = rows[start - 1] if start else None
    if above and sum(map(bool, above.cells)) > 1 and above.line + 1 == rows[start].line and not labels(rows[start]):
        raise InputError(
            f"{name}, line {above.line}: cannot tell whether this line or the next names the columns\n"
            f"choose: --header-line {above.line} or --header-line {rows[start].line}"
        )
    return start, True


def _share_typed(values: Sequence[str]) -> float:
    return sum(map(looks_like_data, values)) / len(values)


def _decimal_mark(delimiter: str, body: Sequence[Record]) -> str:
    """A comma only where it cannot be a separator, and some column of numbers needs it."""
    if delimiter == ",":
        return "."
    readings = {mark: re.compile(Style(mark).number) for mark in ".,"}
    grouped = re.compile(Style(".", groups_integers=True).integer)
    needed = Counter[str]()
    for index in range(max((len(row.cells) for row in body), default=0)):
        values = _column(body, index)
        if values and _share_typed(values) > 0.5:
            for value in values:
                marks = [mark for mark, number in readings.items() if number.fullmatch(value)]
                # Semicolons are the separator of those who write decimal commas; elsewhere 1,234 may be either.
                if len(marks) == 1 and (delimiter == ";" or not grouped.fullmatch(value)):
                    needed[marks[0]] += 1
    return "," if needed[","] > needed["."] or (delimiter == ";" and not needed) else "."


def _quoted_columns(body: Sequence[Record], count: int, delimiter: str) -> set[int]:
    """Those whose every value is in quotes, though not all of them need to be."""
    columns = ((index, _column(body, index)) for index in range(count))
    return {
        index
        for index, values in columns
        if all(isinstance(value, Quoted) for value in values) and any(delimiter not in value for value in values)
    }
