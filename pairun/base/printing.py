"""pairun's own words, shown so that a name or value in them cannot drive the terminal."""

from __future__ import annotations

from typing import TextIO

# Tabs, line feeds and the separators \x01 to \x06 only move the cursor on, or do nothing.
_CONTROLS = {code: f"\\x{code:02x}" for code in (7, 8, *range(11, 32))}
# Spelt so that JSON, which may hold these raw, stays JSON.
_SPELT_OUT = _CONTROLS | {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), *range(0x202A, 0x202F))}


def harmless(text: str) -> str:
    return text.translate(_SPELT_OUT)


def echo(*words: object, sep: str = " ", end: str = "\n", file: TextIO | None = None, flush: bool = False) -> None:
    print(harmless(sep.join(map(str, words))), end=end, file=file, flush=flush)
