"""Lets pairun stand in for the MaxCompute console, when it is linked under the name odpscmd."""

from __future__ import annotations

import sys

from pairun.base.errors import InputError

# They say how to reach MaxCompute. Two are credentials, so their values go no further than this.
IGNORED_OPTIONS = ("--config", "--endpoint", "-u", "-p")
KEPT_OPTIONS = ("--project", "-e", "-f")


def translate(argv: list[str]) -> list[str]:
    """odpscmd's arguments -> pairun's. Those that odpscmd does not have, such as --dry-run, pass through."""
    translated: list[str] = []
    words = iter(argv)
    for word in words:
        option, equals, attached = word.partition("=")
        if option not in IGNORED_OPTIONS + KEPT_OPTIONS:
            translated.append(word)
            continue
        value = attached if equals else next(words, None)
        if value is None:
            raise InputError(f"{option} needs a value after it")
        if option in KEPT_OPTIONS:
            translated += [option, value]
    if {"-e", "-f", "-h", "--help", "--version"}.isdisjoint(translated):
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("pairun has no interactive console; run odpscmd -e TEXT or odpscmd -f FILE")
        translated += ["-f", "-"]
    return translated
