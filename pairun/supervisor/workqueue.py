"""The positions of a job's work queues. The items themselves stay in the tasks."""

from __future__ import annotations

import heapq
from collections.abc import Iterable

from pairun.guest.protocol.messages import QueueState


class WorkQueue:
    def __init__(self, start: QueueState | None = None) -> None:
        self.seed = start["seed"] if start else None
        self._next = start["handed_out"] if start else 0
        self._returned = sorted(start["unfinished"]) if start else []
        self._held: dict[str, set[int]] = {}
        self._finished: dict[str, set[int]] = {}

    def take(self, task: str, items: int, finished: Iterable[int]) -> int | None:
        held = self._held.setdefault(task, set())
        done = held.intersection(finished)
        held -= done
        self._finished.setdefault(task, set()).update(done)
        if self._returned:
            position = heapq.heappop(self._returned)
        elif self._next < items:
            position = self._next
            self._next += 1
        else:
            return None
        held.add(position)
        return position

    def progress(self, items: int) -> QueueState | None:
        """None once nothing is left to hand out: tasks never report their last items, and the next job starts full."""
        if self._next >= items and not self._returned:
            return None
        held = (position for positions in self._held.values() for position in positions)
        return {"handed_out": self._next, "unfinished": sorted([*self._returned, *held]), "seed": self.seed}

    def was_used_by(self, task: str) -> bool:
        return bool(self._held.get(task) or self._finished.get(task))

    def release(self, task: str, finished_too: bool) -> None:
        """Puts back the items of a task's attempt that is over and does not count."""
        held, finished = self._held.pop(task, set()), self._finished.pop(task, set())
        for position in held | finished if finished_too else held:
            heapq.heappush(self._returned, position)
