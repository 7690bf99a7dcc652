"""Text as editors save it."""

from __future__ import annotations

import codecs
import re

from pairun.base.errors import InputError

MAX_TEXT_BYTES = 4 << 20
TEXT_LIMIT = f"the limit of {MAX_TEXT_BYTES >> 20} MiB"


def decode_text(data: bytes, origin: str) -> str:
    """UTF-8, UTF-16, UTF-32, GBK or Windows-1252 -> text whose lines end in LF."""
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{origin} is larger than {TEXT_LIMIT}")
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return _with_plain_line_ends(text.lstrip("\ufeff").rstrip("\x1a"))
    raise InputError(f"{origin} is not a text file in UTF-8, UTF-16 or GBK; save it as UTF-8")


def tidied(text: str, origin: str) -> str:
    """The same for an argument, in which Python has kept any bytes that are not UTF-8: -e "$(cat gbk.sql)"."""
    if re.search("[\udc80-\udcff]", text):
        return decode_text(text.encode(errors="surrogateescape"), origin)
    return _with_plain_line_ends(text)


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _likely_encodings(data: bytes) -> list[str]:
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return ["utf-32"]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return ["utf-16"]
    # In UTF-16 with no mark, every other byte of ASCII text is zero.
    even, odd = data[::2].count(0), data[1::2].count(0)
    if abs(even - odd) > len(data) // 4:
        return ["utf-16-be" if even > odd else "utf-16-le"]
    return ["utf-8", "gb18030", "cp1252"] if _looks_chinese(data) else ["utf-8", "cp1252", "gb18030"]


def _looks_chinese(data: bytes) -> bool:
    """Common Chinese characters are pairs of high bytes, while Western text has its high bytes one at a time."""
    runs = data.translate(b" " * 128 + b"x" * 128).split()
    return sum(len(run) for run in runs if len(run) > 1) >= 2 * runs.count(b"x")
