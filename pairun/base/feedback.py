"""How code below the command line talks to the user without printing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any


class Feedback:
    """Says nothing. The command line passes a subclass that prints."""

    def notice(self, text: str) -> None:
        """One line that the user should know, which does not stop the work."""

    @contextmanager
    def transfer(self, label: str, total_bytes: int | None) -> Iterator[Callable[[int], None]]:
        """Brackets a transfer that may be long. Call what it yields with each further count of bytes."""
        yield lambda count: None

    def output(self, task: str, text: str) -> None:
        """Whole lines that a task printed."""

    def status(self, status: Mapping[str, Any]) -> None:
        """A running job's status document, whenever it changes."""
