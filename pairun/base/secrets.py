"""Finds the secrets in a job's parameters, and shows a job without them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

MASK = "***"
# Replacing a shorter text wherever it occurs would garble a task's output.
SHORTEST_MASKED_IN_OUTPUT = 4

# Patterns are compiled on first use: most jobs hold no secret, and start-up counts milliseconds.
_HINTS = ("pass", "pwd", "secret", "token", "cred", "key", "auth", "access", "ak", "sk", "id=", "@")
_SECRET_ANYWHERE = ("password", "passwd", "passphrase", "secret", "credential", "accesskey", "apikey", "privatekey")
_SECRET_ENDINGS = ("token", "pwd", "accessid", "akid", "authorization")
_SECRET_LAST_WORDS = ("ak", "sk", "auth", "pass")
_SECRET_KINDS_OF_KEY = ("account", "app", "auth", "aws", "client", "encryption", "license", "odps", "oss", "s3", "sign")
_HARMLESS_FIRST_WORDS = ("bos", "cls", "eos", "mask", "max", "min", "num", "pad", "sep", "unk", "use")
_HARMLESS_LAST_WORDS = ("dir", "file", "path")

_NAME = r"""(?<![\w.-])(-*)([A-Za-z][\w.-]*)(?![\w.-])(?:\\*["']?[ \t]*(=|:(?!//))[ \t]*|\s+(?![\s-]))"""
_VALUE = r"""(?x)
    \\* (?: "((?: [^"\\\n] | \\+[^"\\\n] | \\"(?=\w) )*) | '([^'\n]*) | [\u201c\u2018]([^\u201d\u2019\n]*) )
  | ((?!--)\S+)
"""
# oss://bucket\x01id=..\x02key=..\x02host=../path, with its separators raw or spelt out as Python or Java would.
_OSS_KEYS = r"""(?:[\x01\x02]|(?:x0|u000|\\00|%0)[12])(?:id|key|token)=([^\x01\x02\\\s'"]+)"""
_URL_PASSWORD = r"://[^\s:/@]*:([^\s/@]+)@"


def is_secret_name(name: str) -> bool:
    if not _may_hold_secret(name):
        return False
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z][a-z0-9]*|[A-Z0-9]+(?![a-z])", name[-200:])] or [""]
    joined = "".join(words)
    if words[0] in _HARMLESS_FIRST_WORDS or words[-1] in _HARMLESS_LAST_WORDS:
        return False
    return (
        any(part in joined for part in _SECRET_ANYWHERE)
        or joined.endswith(_SECRET_ENDINGS)
        or joined.endswith(tuple(kind + "key" for kind in _SECRET_KINDS_OF_KEY))
        or words[-1] in _SECRET_LAST_WORDS
    )


def secret_spans(text: str) -> list[tuple[int, int]]:
    """Where free text holds `password=x`, `--token x`, `"secret": "x"`, or keys in a URL. In order and disjoint."""
    if not any(sign in text for sign in "=: \t\n\xa0") or not _may_hold_secret(text):
        return []
    in_urls = [match.span(1) for pattern in (_OSS_KEYS, _URL_PASSWORD) for match in re.finditer(pattern, text)]
    spans: list[tuple[int, int]] = []
    for start, end in sorted([*in_urls, *_named_spans(text)]):
        if spans and start <= spans[-1][1]:
            spans[-1] = (spans[-1][0], max(end, spans[-1][1]))
        elif start < end:
            spans.append((start, end))
    return spans


def secret_values(words: Iterable[str]) -> list[str]:
    """The secrets in an argument list or in parameters' values, longest first, for `mask_text`."""
    found: set[str] = set()
    for word, secret_start in _with_secret_starts(words):
        if secret_start is not None:
            value = word[secret_start:]
            # A short one is still recognised where the script prints its whole flag.
            found.add(value if len(value) >= SHORTEST_MASKED_IN_OUTPUT else word)
        for start, end in secret_spans(word):
            # Where a bare value ends is a guess: it may be followed by more of a query, or by a closing quote.
            found.update((word[start:end], word[start:end].partition("&")[0].rstrip("\\\"';,")))
    worth_masking = (value for value in found if len(value) >= SHORTEST_MASKED_IN_OUTPUT)
    return sorted((value for value in worth_masking if value.lower() not in ("true", "false", "none")), key=_longest)


def mask_arguments(words: Iterable[str]) -> list[str]:
    return [_masked(word) if start is None else word[:start] + MASK for word, start in _with_secret_starts(words)]


def mask_params(params: Mapping[str, str]) -> dict[str, str]:
    return {key: MASK if value and is_secret_name(key) else _masked(value) for key, value in params.items()}


def mask_text(text: str, secret_values: Iterable[str]) -> str:
    """Cheap enough for every chunk of a task's output."""
    for value in secret_values:
        text = text.replace(value, MASK)
    if "id=" in text or "key=" in text:
        text = re.sub(_OSS_KEYS, lambda match: match[0].partition("=")[0] + "=" + MASK, text)
    return text


def _longest(value: str) -> tuple[int, str]:
    return -len(value), value


def _may_hold_secret(text: str) -> bool:
    lowered = text.lower().replace("task", "")
    return any(hint in lowered for hint in _HINTS)


def _named_spans(text: str) -> Iterator[tuple[int, int]]:
    names, values = re.compile(_NAME), re.compile(_VALUE)
    position = 0
    while name := names.search(text, position):
        position = name.end()
        dashes, label, sign = name.groups()
        if dashes == "-":
            label = label.removeprefix("D")
        if (dashes or sign) and is_secret_name(label) and (value := values.match(text, position)):
            yield value.span(value.lastindex or 0)
            position = value.end()


def _with_secret_starts(words: Iterable[str]) -> Iterator[tuple[str, int | None]]:
    """Each word of an argument list, with the offset from which all the rest of it is a secret, if there is one."""
    follows_secret_flag = False
    for word in words:
        if follows_secret_flag and not word.startswith("--"):
            follows_secret_flag = False
            yield word, 0
            continue
        name, equals, value = word.partition("=")
        is_secret_flag = name.startswith("-") and " " not in name and is_secret_name(name)
        follows_secret_flag = is_secret_flag and not equals
        yield word, len(name) + 1 if is_secret_flag and value else None


def _masked(text: str) -> str:
    kept, position = [], 0
    for start, end in secret_spans(text):
        kept.append(text[position:start])
        position = end
    return MASK.join([*kept, text[position:]])
