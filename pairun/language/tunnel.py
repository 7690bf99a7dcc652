"""The words after `tunnel` -> a statement. What the options mean is left to whoever runs it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from pairun.language.options import with_plain_dash
from pairun.language.places import Place
from pairun.language.quoting import without_quotes
from pairun.language.statements import Tunnel, TunnelOption, Unsupported

_UPLOADS = {"upload": True, "u": True, "download": False, "d": False}


def read_tunnel(words: Sequence[Place], statement: Place) -> Tunnel | Unsupported:
    """Unlike a pai command, this keeps backslashes, so that -ni '\\N' means what it says."""
    verb = words[0].written.lower() if words else ""
    if verb not in _UPLOADS:
        return Unsupported(f"tunnel {verb}".strip(), statement)
    operands: list[str] = []
    options: list[TunnelOption] = []
    remaining = iter(words[1:])
    for word in remaining:
        written = with_plain_dash(word.written)
        if not re.match(r"--?[A-Za-z]", written):
            operands.append(without_quotes(word.written))
            continue
        name, equals, value = written.partition("=")
        if not equals:
            following = next(remaining, None)
            if following is None:
                raise word.error(f"{name} needs a value after it, as in -h true or -fd ','")
            value, word = following.written, word.between(word.start, following.end)
        options.append(TunnelOption(name, without_quotes(value), word))
    if len(operands) != 2:
        usage = "upload PATH TABLE[/KEY=VALUE,...]" if _UPLOADS[verb] else "download TABLE[/KEY=VALUE,...] PATH"
        raise statement.error(
            f"this \"tunnel\" needs one path and one table, and each option a value\nwrite: tunnel {usage} [-fd ','];"
        )
    path, table = operands if _UPLOADS[verb] else reversed(operands)
    return Tunnel(_UPLOADS[verb], path, table, tuple(options), statement)
