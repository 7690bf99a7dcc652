"""A query's text, made ready for sqlglot: with the console's comments and curly quotes gone, and variables filled."""

from __future__ import annotations

import re
from collections.abc import Callable

from pairun.language.options import Word
from pairun.language.places import Place, quoted
from pairun.language.statements import Select, Write

_PIECES = r"""(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`\n]*`|(?:\$\{[^{}\n]{1,200}\}|[\w.])+"""
_VARIABLE = r"\$\{[^{}\n]{1,200}\}"
_CURLY = "\u201c\u201d\u201e\u2033\u2018\u2019\u2032"
# As one bare word, these would change what the query means and still parse.
_KEYWORDS = (
    "all",
    "anti",
    "asc",
    "cross",
    "desc",
    "distinct",
    "full",
    "inner",
    "left",
    "not",
    "outer",
    "right",
    "semi",
)


def read_query(words: list[Word], place: Place, writes: bool) -> Select | Write:
    """Each word stays on its line and column, so that a fault can be pointed at."""
    text, left_out = "", _clauses_without_meaning(words)
    for word in (each for each in words if each.place.start not in left_out):
        gap = place.written[len(text) : word.place.start - place.start]
        written = word.place.written
        if written[0] in _CURLY and "'" not in written:
            written = f"'{written[1:-1]}'"
        text += re.sub(r"[^\n]", " ", gap) + written
    return (Write if writes else Select)(text, place)


def _clauses_without_meaning(words: list[Word]) -> set[int]:
    """Where `lifecycle N` and `comment 'text'` start their words, before the `as` of a create table."""
    spelt = [word.place.written.lower() for word in words[:20]]
    head = spelt[: spelt.index("as")] if spelt[0] == "create" and "as" in spelt else []
    starts = [number for number, word in enumerate(head[:-1]) if word in ("lifecycle", "comment") and number > 2]
    return {words[number + offset].place.start for number in starts for offset in (0, 1)}


def fill_query(text: str, place: Place, value_of: Callable[[str], str]) -> str:
    """Inside quotes a variable is text, and bare it is one name or number."""

    def as_text(variable: re.Match[str]) -> str:
        return re.sub(r"""[\\'"]""", r"\\\g<0>", value_of(variable[1])).replace("\n", "\\n")

    def piece(match: re.Match[str]) -> str:
        written = match[0]
        if not re.search(_VARIABLE, written):
            return written
        if written[0] in "'\"":
            # A backslash before it would undo the escaping of its first character.
            return re.sub(rf"(?s)\\[^$]|\\?({_VARIABLE})", lambda at: as_text(at) if at[1] else at[0], written)
        filled = re.sub(_VARIABLE, lambda variable: value_of(variable[0]), written)
        if re.fullmatch(r"-[0-9]+(?:\.[0-9]+)?(?:[eE]-?[0-9]+)?|[0-9.]+[eE]-[0-9]+", filled):
            return f"({filled})"
        is_one = re.fullmatch(r"`[^`\n]*`" if written[0] == "`" else r"\w+(?:\.\w+)?", filled)
        if not is_one or filled.lower() in _KEYWORDS:
            raise place.error(
                f"{written} is {quoted(filled)}, which is not one name or number\nfor text, write '{written}'"
            )
        return filled

    return re.sub(_PIECES, piece, text)
