"""Turns samples of one attempt into how long it has been without progress, idle, or still."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence

from pairun.guest.protocol import report
from pairun.ipc.messages import Activity

# Training takes 4% of a core or more, and a task that is blocked under 0.4%.
_BUSY_CORES = 0.025
_CPU_WINDOW_SECONDS = 2  # CPU time comes in steps of 10 ms, too coarse for a shorter one
_PROGRESS = (report.STEPS, report.ROWS_READ, report.ROWS_WRITTEN, report.CHECKPOINTS)


class Probe:
    def __init__(self, now: float) -> None:
        self._progress_at = self._gpu_busy_at = self._cpu_busy_at = self._not_waiting_at = now
        self._history: deque[tuple[float, float, Sequence[int]]] = deque([(now, 0.0, [0] * report.SLOTS)])
        self._stack: str | None = None
        self._stack_since = self._stack_seen_at = now
        self.rates = {"cpu": 0.0, "steps_per_second": 0.0, "rows_per_second": 0.0}

    def update(self, now: float, counters: Sequence[int], cpu_seconds: float, gpu_utilisation: int | None) -> Activity:
        """A task with no GPU has a utilisation of 0. An unknown one never counts as idle."""
        last_counters = self._history[-1][2]
        # Time that was spent waiting for a peer is not held against a task that has just been let go on.
        woke = last_counters[report.WAITING] and not counters[report.WAITING]
        if woke or any(counters[slot] != last_counters[slot] for slot in _PROGRESS):
            self.restart_clock(now)
        self._measure_rates(now, counters, cpu_seconds)
        if self.rates["cpu"] > _BUSY_CORES:
            self._cpu_busy_at = now
        if gpu_utilisation != 0:
            self._gpu_busy_at = now
        waiting = counters[report.WAITING]
        if not waiting:
            self._not_waiting_at = now
        return Activity(
            no_progress_for=now - self._progress_at,
            idle_for=now - max(self._cpu_busy_at, self._gpu_busy_at),
            gpu_idle_for=now - self._gpu_busy_at,
            stack_still_for=self._stack_seen_at - self._stack_since if self._stack else 0,
            waiting=waiting,
            waiting_for=now - self._not_waiting_at,
            in_tensorflow=bool(counters[report.IN_TENSORFLOW]),
        )

    def restart_clock(self, now: float) -> None:
        self._progress_at, self._stack = now, None

    def saw_stacks(self, now: float, stacks: Counter[str]) -> None:
        usual = stacks.most_common(1)[0][0] if stacks else None
        # A loop that only sleeps and logs is now and then caught logging. That is no movement unless it uses the CPU.
        moved = len(stacks) > 1 and self.rates["cpu"] > _BUSY_CORES
        if moved or usual != self._stack:
            self._stack, self._stack_since = usual, now
        self._stack_seen_at = now

    def _measure_rates(self, now: float, counters: Sequence[int], cpu_seconds: float) -> None:
        while len(self._history) > 1 and now - self._history[1][0] >= _CPU_WINDOW_SECONDS:
            self._history.popleft()
        then, cpu_then, counters_then = self._history[0]
        self._history.append((now, cpu_seconds, counters))
        seconds = max(now - then, 1e-3)

        def rate(*slots: int) -> float:
            return round(sum(counters[slot] - counters_then[slot] for slot in slots) / seconds, 1)

        self.rates = {
            "cpu": round(max(0, cpu_seconds - cpu_then) / seconds, 3),
            "steps_per_second": rate(report.STEPS),
            "rows_per_second": rate(report.ROWS_READ, report.ROWS_WRITTEN),
        }
