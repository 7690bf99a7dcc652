"""Bytes to whole lines of text, in the encoding that was given or that the bytes show."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from pairun.base.errors import InputError

MAX_ROW_CHARACTERS = 16 << 20

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_SAMPLE_BYTES = 1 << 16


def count_lines(text: str) -> int:
    """Line ends of all three kinds."""
    returns = text.count("\r") - text.count("\r\n") if "\r" in text else 0
    return text.count("\n") + returns


class Decoder:
    def __init__(self, name: str, encoding: str | None) -> None:
        # None for as long as the file has been plain ASCII, which UTF-8 and GBK share.
        self.encoding = _checked(encoding) if encoding else None
        self._name = name

    @property
    def description(self) -> str:
        return "GBK" if self.encoding == "gb18030" else (self.encoding or "utf-8").upper()

    def lines(self, chunks: Iterable[bytes]) -> Iterator[str]:
        """Pieces of text that end at the end of a line, or of the file."""
        line, rest = 1, ""
        try:
            for text in self._texts(chunks):
                text = rest + text
                # A last CR may be half of a CRLF.
                end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
                whole, rest = text[:end], text[end:]
                line += count_lines(whole)
                if whole:
                    yield whole
                if len(rest) > MAX_ROW_CHARACTERS:
                    raise InputError(f"{self._name}, line {line}: longer than {MAX_ROW_CHARACTERS:,} characters")
        except UnicodeError:
            column = len(rest.rpartition("\r")[2]) + 1
            raise InputError(
                f"{self._name}, line {line + count_lines(rest)}, column {column}: this is not {self.description} text\n"
                "name the file's encoding, such as --encoding cp1252 (Western), gbk, big5 or shift_jis"
            ) from None
        if rest:
            yield rest

    def _texts(self, chunks: Iterable[bytes]) -> Iterator[str]:
        """Gives all of the text before a bad byte, and only then raises."""
        decoder = None
        is_start = True
        for chunk in chain(_with_whole_samples(chunks), [b""]):
            if self.encoding is None:
                self.encoding = (_by_start(chunk) if is_start else None) or _by_content(chunk)
            if self.encoding is None:
                yield chunk.decode("ascii")
            else:
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                state = decoder.getstate()
                try:
                    text = decoder.decode(chunk, final=not chunk)
                except UnicodeDecodeError as error:
                    decoder.setstate((b"", state[1]))
                    yield decoder.decode(error.object[: error.start])
                    raise
                yield text.removeprefix("\ufeff") if is_start else text
            is_start = False


def _with_whole_samples(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Holds back non-ASCII bytes at the end of a chunk, so that half a character never decides the encoding."""
    held = b""
    for chunk in chunks:
        chunk, held = held + chunk, b""
        if (plain := max(len(chunk) - 64, 0)) and not chunk[plain:].isascii() and chunk[:plain].isascii():
            chunk, held = chunk[:plain], chunk[plain:]
        yield chunk
    if held:
        yield held


def _checked(encoding: str) -> str:
    try:
        b"a".decode(encoding, errors="ignore")
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise InputError(f'--encoding: "{encoding}" is unknown; try utf-8, gbk, utf-16 or cp1252') from None


def _by_start(data: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero half of each separator and line end.
    sample = data[:_SAMPLE_BYTES]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    line_end, encoding = (b"\n\0", "utf-16-le") if odd > even else (b"\0\n", "utf-16-be")
    is_lopsided = max(even, odd) > max(len(sample) / 16, 4 * min(even, odd))
    return encoding if is_lopsided and sample.count(line_end) >= 0.9 * sample.count(b"\n") else None


def _by_content(data: bytes) -> str | None:
    """UTF-8 unless the bytes are plainly GBK. Other encodings cannot be told apart, so they fail as bad UTF-8."""
    if data.isascii() or not (first := re.search(rb"[\x80-\xff]", data)):
        return None
    sample = data[first.start() : first.start() + _SAMPLE_BYTES]
    as_utf8 = _beyond_ascii(sample, "utf-8")
    if as_utf8.count("\ufffd") <= len(as_utf8) / 10:
        return "utf-8"
    as_gbk = _beyond_ascii(sample, "gb18030")
    everyday_characters = len(as_gbk.encode("gb2312", errors="ignore")) // 2
    is_gbk = as_gbk.count("\ufffd") <= len(as_gbk) / 100 and everyday_characters >= len(as_gbk) / 2 > 0
    return "gb18030" if is_gbk else "utf-8"


def _beyond_ascii(sample: bytes, encoding: str) -> str:
    return re.sub(r"[\0-\x7f]+", "", codecs.getincrementaldecoder(encoding)("replace").decode(sample))
