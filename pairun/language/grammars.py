"""Loads the Lark grammars."""

from __future__ import annotations

import os
from functools import cache

from lark import Lark, UnexpectedInput, UnexpectedToken

from pairun.config.settings import user_folder

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


@cache
def parser(name: str) -> Lark:
    in_wheel = os.path.join(_PACKAGE, "grammar")
    folder = in_wheel if os.path.isdir(in_wheel) else os.path.join(os.path.dirname(_PACKAGE), "grammar")
    return Lark.open(os.path.join(folder, name + ".lark"), parser="lalr", cache=_cache_file(name))


def _cache_file(name: str) -> str | bool:
    """Building a parser takes as long as a short job. Lark's cache is a pickle, so it stays out of the shared /tmp."""
    folder = os.path.join(user_folder("XDG_CACHE_HOME", "~/.cache"), "pairun")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        return os.stat(folder).st_uid == os.getuid() and os.path.join(folder, f"{name}.parser")
    except OSError:
        return False


def unexpected_span(error: UnexpectedInput) -> tuple[int, int] | None:
    """The characters that the parser could not take; None if the text ended too soon."""
    start = error.pos_in_stream or 0
    if isinstance(error, UnexpectedToken):
        return None if error.token.type == "$END" else (start, start + len(error.token))
    return start, start + 1
