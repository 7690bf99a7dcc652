"""A pai command that a shell has already cut into words."""

from __future__ import annotations

from collections.abc import Sequence

from pairun.base.errors import InputError
from pairun.base.textfiles import MAX_TEXT_BYTES, TEXT_LIMIT
from pairun.language.options import NAMED_OPTIONS, Word, read_options, with_plain_dash
from pairun.language.places import whole
from pairun.language.quoting import CURLY_DOUBLE, CURLY_SINGLE, closers
from pairun.language.statements import Pai

_BLANKS = " \t\r\n\xa0\u3000\u200b\ufeff"
_CURLY = tuple(CURLY_DOUBLE + CURLY_SINGLE)


def parse_argv(words: Sequence[str]) -> Pai:
    """A leading `pai` is accepted. The shell took the quotes off, so escapes are left as they are."""
    if sum(map(len, words)) > MAX_TEXT_BYTES:
        raise InputError(f"this command is longer than {TEXT_LIMIT}")
    pieces = _join_curly_quoted([piece for word in words for piece in _split_at_odd_blanks(word)])
    line = whole(" ".join(pieces))
    placed, position = [], 0
    for piece in pieces:
        placed.append(Word(_without_curly_quotes(piece), line.between(position, position + len(piece))))
        position += len(piece) + 1
    if placed and placed[0].text.lower() == "pai":
        del placed[0]
    if placed and placed[-1].text in (";", "\uff1b"):
        del placed[-1]
    return read_options(placed, line)


def _split_at_odd_blanks(word: str) -> list[str]:
    """A shell takes a web page's non-breaking spaces and a Windows script's CR for part of a word."""
    if not word:
        return [word]
    groups: list[list[str]] = []
    for piece in filter(None, word.lstrip(_BLANKS).rstrip("\r").split("\xa0")):
        starts_option = with_plain_dash(piece).startswith(("-D", *NAMED_OPTIONS))
        if not groups or starts_option or with_plain_dash(groups[-1][-1]) in NAMED_OPTIONS:
            groups.append([])
        groups[-1].append(piece)
    return [" ".join(group) for group in groups]


def _value(word: str) -> str:
    return word if word.startswith(_CURLY) else word.partition("=")[2]


def _join_curly_quoted(words: list[str]) -> list[str]:
    """A shell does not know curly quotes, and cuts the value between them at its blanks."""
    joined: list[str] = []
    position = 0
    while position < len(words):
        value, end = _value(words[position]), position + 1
        if value.startswith(_CURLY) and not any(mark in value[1:] for mark in closers(value[0])):
            later = (at + 1 for at in range(end, len(words)) if words[at].endswith(closers(value[0])))
            end = next(later, 0)
            if not end:
                raise whole(words[position]).error("this curly quote is never closed; use straight quotes")
        joined.append(" ".join(words[position:end]))
        position = end
    return joined


def _without_curly_quotes(word: str) -> str:
    value = _value(word)
    if value.startswith(_CURLY) and value[1:].endswith(closers(value[0])):
        return word[: -len(value)] + value[1:-1]
    return word
