"""A pai command that a shell has already cut into words. They are quoted into console text, for the one grammar."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pairun.base.errors import InputError
from pairun.base.textfiles import MAX_TEXT_BYTES, TEXT_LIMIT
from pairun.language.options import NAMED_OPTIONS, place_of, read_pai
from pairun.language.places import whole
from pairun.language.quoting import CURLY_DOUBLE, CURLY_SINGLE, LONG_DASHES, closers, in_quotes, with_plain_dash
from pairun.language.statements import Pai
from pairun.language.syntax import parse_statements

_BLANKS = " \t\r\n\xa0\u3000\u200b\ufeff"
_CURLY = tuple(CURLY_DOUBLE + CURLY_SINGLE)
_NEEDS_NO_QUOTES = re.compile(rf"[\w!$%&()*+,./:<>?@\[\]^{{|}}~={LONG_DASHES}-]*")


def parse_argv(words: Sequence[str]) -> Pai:
    """A leading `pai` is accepted. The shell took the quotes off, so escapes are left as they are."""
    if sum(map(len, words)) > MAX_TEXT_BYTES:
        raise InputError(f"this command is longer than {TEXT_LIMIT}")
    pieces = _join_curly_quoted([piece for word in words for piece in _split_at_odd_blanks(word)])
    if pieces and pieces[0].lower() == "pai":
        del pieces[0]
    if pieces and pieces[-1] in (";", "\uff1b"):
        del pieces[-1]
    source = whole(" ".join(["pai", *(_as_console_text(_without_curly_quotes(piece)) for piece in pieces)]))
    verb, *options = parse_statements(source)[0].children
    return read_pai(options, place_of(verb, source))


def _as_console_text(word: str) -> str:
    key, equals, value = word.partition("=")
    if not key or key.startswith("--") or not _NEEDS_NO_QUOTES.fullmatch(key):
        return in_quotes(word)
    return key + equals + (value if _NEEDS_NO_QUOTES.fullmatch(value) else in_quotes(value))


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
