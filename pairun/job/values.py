"""Readers for the plain kinds of parameter value. Each raises ValueProblem."""

from __future__ import annotations

import re
from collections.abc import Callable

from pairun.base.errors import did_you_mean
from pairun.language.places import ValueProblem, quoted
from pairun.language.quoting import LONG_DASHES

# Linux refuses to start a program with an argument of 128 KiB.
MAX_VALUE_BYTES = 120_000
MAX_NAME_LENGTH = 256
_BOOLEANS = {"true": True, "false": False}
_DOUBLE_QUOTED = r'"([^"\\]*(?:\\.[^"\\]*)*)"'
_PIECE = rf"""(?s){_DOUBLE_QUOTED}|'([^']*)'|\\(.)"""
_ARGUMENT = rf"""(?sx)
    \\(?!\S)  # a continuation
  | (?P<word> (?: [^\s"'\\]+ | \\[^\n] | \\\Z | {_DOUBLE_QUOTED} | '[^']*' )+ )
  | (?P<unclosed> \S )
"""


def boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueProblem(f"must be true or false, not {quoted(text)}{did_you_mean(text, _BOOLEANS)}")
    return _BOOLEANS[text.lower()]


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        digits = text.removesuffix(".0")
        if not (digits.isascii() and digits.isdecimal() and len(digits) < 20 and least <= int(digits) <= most):
            raise ValueProblem(f"must be a whole number from {least} to {most}, not {quoted(text)}")
        return int(digits)

    return read


def hours(text: str) -> float:
    digits = text.replace(".", "", 1)
    if not (digits.isascii() and digits.isdecimal() and float(text) <= 1_000_000):
        raise ValueProblem(f"must be a number of hours from 0 (no limit) to 1000000, not {quoted(text)}")
    return float(text)


def job_name(text: str) -> str:
    if len(text) > MAX_NAME_LENGTH:
        raise ValueProblem(f"must be {MAX_NAME_LENGTH} characters at most")
    for position, character in enumerate(text):
        if not character.isprintable() and character not in "\xa0\u3000":
            raise ValueProblem(f"must hold no control character, but has {character!a}", (position, position + 1))
    return text


def arguments(text: str) -> tuple[str, ...]:
    """Cuts at blanks outside quotes. No shell is involved, so & | ; $ * and # are ordinary characters."""
    words: list[str] = []
    for match in re.finditer(_ARGUMENT, text):
        if match["unclosed"]:
            raise ValueProblem(f"this {match[0]} is never closed; to pass the mark itself, escape it", match.span())
        if match["word"]:
            words.append(_with_plain_dashes(re.sub(_PIECE, _piece, match["word"])))
    return tuple(words)


def _piece(match: re.Match[str]) -> str:
    """A backslash goes only where it protects a quote or a blank, so that \\d and \\t reach the script."""
    double_quoted, single_quoted, escaped = match.groups()
    if escaped:
        return escaped if escaped in "\"' " else match[0]
    return single_quoted if double_quoted is None else re.sub(r'\\(["\\])', r"\1", double_quoted)


def _with_plain_dashes(word: str) -> str:
    """Web pages turn the two hyphens of a flag into one long dash."""
    name = word.lstrip(LONG_DASHES)
    return "--" + name if name != word and name[:1].isascii() and name[:1].isalpha() else word
