"""The failures that pairun reports as a short message, with no traceback."""

from __future__ import annotations

from collections.abc import Iterable


class PairunError(Exception):
    """Says what went wrong and what to do. Lines after the first are shown indented."""

    exit_status = 1


class InputError(PairunError):
    """Bad input, found before anything was started or changed."""

    exit_status = 2


class MissingFile(InputError):
    def __init__(self, message: str, url: str = "") -> None:
        super().__init__(message)
        self.url = url


class JobFailed(PairunError):
    """Stops the statements after a job. The job's own summary has said why."""


def indented(message: str) -> str:
    """As it is shown: the lines after the first are indented."""
    return message.replace("\n", "\n  ")


def near_miss(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """The known word that `word` is most likely a misspelling of, whatever its letter case."""
    from difflib import get_close_matches

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(word[:200].lower(), by_lower_case, n=1, cutoff=cutoff)
    if not matches:  # two letters swapped leave too little of a short word for difflib
        letters = sorted(word[:200].lower())
        matches = [candidate for candidate in by_lower_case if len(candidate) == 3 and sorted(candidate) == letters]
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suffix for a message: '; did you mean "gpu"?', or nothing."""
    match = near_miss(word, known)
    return f'; did you mean "{match}"?' if match else ""
