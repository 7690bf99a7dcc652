"""Bytes to text."""

from __future__ import annotations

import codecs
import re

from pairun.base.errors import InputError
from pairun.base.feedback import Feedback
from pairun.base.secrets import mask_text, secret_values

MAX_TEXT_BYTES = 4 << 20
TEXT_LIMIT = f"the limit of {MAX_TEXT_BYTES >> 20} MiB"

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be", "gb18030", "cp1252"]
_BLOCK_BYTES = 1 << 16


def detect_encoding(data: bytes, origin: str) -> str | None:
    """From the first block that is not ASCII. None if there is none."""
    if data.isascii() and b"\0" not in data:
        return None
    from charset_normalizer import from_bytes

    start = max(0, len(data) - len(data.lstrip(bytes(range(1, 128)))) - 64) // 4 * 4
    block = data[start : start + _BLOCK_BYTES]
    if len(block) == _BLOCK_BYTES:
        # No encoding here goes on with a character after such a byte, and half of one would rule its encoding out.
        block = block[: next((end for end in range(len(block) // 4 * 4, 0, -4) if block[end - 1] < 48), len(block))]
    # Tables and commands look like noise to it, so no amount of that may rule an encoding out.
    matches = from_bytes(block, threshold=float("inf"), cp_isolation=_ENCODINGS, preemptive_behaviour=False)
    texts = [match for match in matches if str(match).count("\0") * 8 < len(str(match))]
    if not texts:
        raise InputError(f"{origin} is not a text file in UTF-8, UTF-16, GBK or Windows-1252; save it as UTF-8")
    return min(texts, key=lambda match: match.encoding != "utf_8").encoding


def checked_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="ignore")
        return codecs.lookup(name).name
    except (LookupError, ValueError):
        raise InputError(f'--encoding: "{name[:60]}" is unknown; try utf-8, gbk, utf-16 or cp1252') from None


def encoding_title(encoding: str | None) -> str:
    return "GBK" if encoding == "gb18030" else (encoding or "utf-8").upper().replace("_", "-")


def encoding_notice(origin: str, encoding: str | None, text: str) -> str | None:
    """A short text may fit several encodings, and only its author can tell whether this is the right one."""
    if encoding in (None, "utf_8"):
        return None
    position = beyond.start() if (beyond := re.search(r"[^\0-\x7f]", text)) else 0
    line = text[text.rfind("\n", 0, position) + 1 : position + 1000].partition("\n")[0]
    values = re.split(r"""[\t,;|="']""", mask_text(line, secret_values([line])))
    value = min(values, key=str.isascii).strip()[:40]
    return f"{origin} was read as {encoding_title(encoding)}, which gives {value!r}; if that is wrong, use --encoding"


def decode_text(data: bytes, origin: str, encoding: str | None = None, feedback: Feedback | None = None) -> str:
    """Its lines end in LF."""
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{origin} is larger than {TEXT_LIMIT}")
    chosen = checked_encoding(encoding) if encoding else detect_encoding(data, origin)
    try:
        text = with_plain_line_ends(data.decode(chosen or "ascii").lstrip("\ufeff").rstrip("\x1a"))
    except UnicodeError:
        raise InputError(f"{origin} is not all {encoding_title(chosen)} text; save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{origin} is not a text file: it holds a NUL character")
    if feedback and not encoding and (notice := encoding_notice(origin, chosen, text)):
        feedback.notice(notice)
    return text


def decode_argument(text: str, origin: str, encoding: str | None = None, feedback: Feedback | None = None) -> str:
    """Python keeps an argument's bytes that are not UTF-8, as in -e "$(cat gbk.sql)"."""
    if re.search("[\udc80-\udcff]", text):
        return decode_text(text.encode(errors="surrogateescape"), origin, encoding, feedback)
    return text


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
