"""The argument parser that verbs use."""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING, Any, NoReturn

from pairun.base.errors import InputError

if TYPE_CHECKING:
    from pairun.history.folder import JobFolder

_AGE_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str | None = None, description: str | None = None, **options: Any) -> None:
        # An abbreviation that works today would break when a later option shares its start.
        super().__init__(prog, description=description, **{"allow_abbrev": False, **options})

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nsee: {self.prog} --help")

    def add_job(self) -> None:
        self.add_argument("id", metavar="ID", help='a job\'s id, the start of its id, its name, or "last"')

    def job(self, options: argparse.Namespace) -> JobFolder:
        from pairun.config.settings import load_settings
        from pairun.history.index import find_job

        return find_job(load_settings().home, options.id)


def age(text: str) -> float:
    """In seconds."""
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?)([smhdw])", "0s" if text == "0" else text.strip().lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text[:40]!r} is not an age; write it as 30s, 90m, 12h, 7d or 2w")
    return float(match[1]) * _AGE_UNITS[match[2]]


def count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise argparse.ArgumentTypeError(f"{text[:40]!r} is not a whole number of 0 or more")
    return int(text)
