"""Time in which this process could run."""

from __future__ import annotations

import time


class RunningClock:
    """It must be read more often than `longest_step`. A longer gap is a suspension, and counts as that much at most."""

    def __init__(self, longest_step: float) -> None:
        self.is_paused = False
        self._longest_step = longest_step
        self._read_at = self._now = time.monotonic()

    def now(self) -> float:
        before, self._read_at = self._read_at, time.monotonic()
        if not self.is_paused:
            self._now += min(self._read_at - before, self._longest_step)
        return self._now
