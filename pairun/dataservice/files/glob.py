"""TensorFlow's wildcards, matched one level at a time so that only the folders that can match are listed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from pairun.storage.base import FileSystem

WILDCARD = re.compile(r"[*?\[\\]")


def matches(folder: FileSystem, parts: Sequence[str]) -> Iterator[str]:
    """The paths below `folder`, relative to it and sorted, whose levels match `parts`."""
    part, rest = parts[0], parts[1:]
    if wildcard := WILDCARD.search(part):
        pattern = _as_fnmatch(part)
        children = folder.names("", part[: wildcard.start()])
        names = sorted(name for name in children if fnmatchcase(name, pattern) and (children[name] or not rest))
    else:
        names = [part] if rest or folder.info(part) else []
    for name in names:
        if rest:
            yield from (f"{name}/{below}" for below in matches(folder.at(name), rest))
        else:
            yield name


def _as_fnmatch(part: str) -> str:
    """TensorFlow also has `[^abc]`, and a backslash that makes the next character plain."""

    def translate(found: re.Match[str]) -> str:
        if found[1] is None:
            return "[!"
        return f"[{found[1]}]" if found[1] in "*?[" else found[1]

    return re.sub(r"\\(.)|\[\^", translate, part)
