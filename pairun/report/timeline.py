"""Places attempts and checkpoints along the job's time. Positions are percentages of its width."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pairun.report.attempts import AttemptSpan
from pairun.report.record import TaskRecord
from pairun.report.usage import Span

_MOST_TICKS = 8
_TICK_UNITS = (
    (1, "s", (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30)),
    (60, "min", (1, 2, 5, 10, 20, 30)),
    (3600, "h", (1, 2, 3, 6, 12)),
    (86400, "d", (1, 2, 5, 10, 20, 50, 100)),
)
_CHECKPOINT_PLACES = 100


class Bar(NamedTuple):
    attempt: AttemptSpan
    left: float
    width: float


class Lane(NamedTuple):
    task: str
    bars: Sequence[Bar]
    checkpoints: Sequence[float]


def ticks(seconds: float) -> list[tuple[float, str]]:
    for unit, name, steps in _TICK_UNITS:
        for step in steps:
            if 0 < (count := seconds / (step * unit)) < _MOST_TICKS:
                return [(round(100 * n / count, 2), f"{n * step:g} {name}") for n in range(int(count) + 1)]
    return []


def lanes(tasks: Sequence[TaskRecord], span: Span, most_marks: int) -> list[Lane]:
    """A crowded lane keeps its last attempts, and checkpoints that lie close together share a mark."""
    most_bars = max(3, most_marks // len(tasks))
    savers = sum(any(attempt.checkpoints for attempt in task.attempts) for task in tasks)
    places = max(5, min(_CHECKPOINT_PLACES, most_marks // max(1, savers)))
    return [
        Lane(task.name, [_bar(each, span) for each in task.attempts[-most_bars:]], _checkpoints(task, span, places))
        for task in tasks
    ]


def _bar(attempt: AttemptSpan, span: Span) -> Bar:
    left, right = span.fraction(attempt.start), span.fraction(attempt.end)
    return Bar(attempt, round(100 * left, 2), round(100 * (right - left), 2))


def _checkpoints(task: TaskRecord, span: Span, places: int) -> list[float]:
    fractions = (span.fraction(time) for attempt in task.attempts for time in attempt.checkpoints)
    return list({int(fraction * places): round(100 * fraction, 1) for fraction in fractions}.values())
