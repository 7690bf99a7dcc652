"""The items of a WorkQueue. The supervisor hands out positions, which every task maps to items in the same way."""

from __future__ import annotations

import collections
import hashlib
import json
import random

from ..protocol import context, report
from . import source
from .errors import TableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..protocol.messages import QueueState

MAX_SLICES = 1000000


class Works(object):
    def __init__(self, items: list[str], num_epochs: int, shuffle: bool, seed: Any, name: str) -> None:
        # Tasks may have listed a folder in different orders.
        self._items = sorted(items) if shuffle else items
        self._shuffle = shuffle
        self._seed = context.job()["job_id"] if seed is None else str(seed)
        self.total = len(items) * num_epochs
        self.left = self.total
        self.name = "%s:%x" % (name[:100], _digest([sorted(items), num_epochs]))
        # What `take()` gave this task is in no buffer, so a checkpoint that this task saves counts it as done.
        self.given_to_script: set[int] = set()
        self._epoch: tuple[int, list[str]] = (-1, [])

    def take(self, finished: list[int]) -> tuple[int, str] | None:
        answer = report.ask(
            {
                "kind": "take",
                "attempt": context.attempt_id(),
                "queue": self.name,
                "items": self.total,
                "finished": finished,
            }
        )
        position = answer["item"]
        if answer["seed"] is not None and answer["seed"] != self._seed:
            self._seed, self._epoch = answer["seed"], (-1, [])  # the order of the job that this one resumes
        self.left = 0 if position is None else self.total - position - 1
        if position is None:
            return None
        epoch, index = divmod(position, len(self._items))
        return position, self._order(epoch)[index]

    def progress(self) -> QueueState | None:
        """What a later job needs to go on from here. None once every item has been handed out."""
        reply = report.ask(
            {"kind": "progress", "attempt": context.attempt_id(), "queue": self.name, "items": self.total}
        )
        progress = reply["progress"]
        if progress is None:
            return None
        unfinished = [position for position in progress["unfinished"] if position not in self.given_to_script]
        return {"handed_out": progress["handed_out"], "unfinished": unfinished, "seed": progress["seed"] or self._seed}

    def resume(self, progress: QueueState) -> None:
        report.ask({"kind": "resume", "attempt": context.attempt_id(), "queue": self.name, "progress": progress})

    def _order(self, epoch: int) -> list[str]:
        known_epoch, order = self._epoch
        if known_epoch != epoch:
            order = list(self._items)
            if self._shuffle:
                random.Random(_digest([self._seed, epoch])).shuffle(order)
            self._epoch = epoch, order
        return order


class Taker(object):
    """One consumer. It is done with an item once it has asked for `held` more, which may lie in its buffers."""

    def __init__(self, works: Works, held: int) -> None:
        self._works = works
        self._held = held
        self._positions: collections.deque[int] = collections.deque()

    def take(self) -> str | None:
        finished = [self._positions.popleft()] if len(self._positions) >= self._held else []
        taken = self._works.take(finished)
        self._works.given_to_script.difference_update(finished)
        if taken is None:
            return None
        self._positions.append(taken[0])
        if self._held == 1:
            self._works.given_to_script.add(taken[0])
        return taken[1]


def sliced(items: list[str], num_slices: int) -> list[str]:
    """Cuts the tables among `items` into about `num_slices` row ranges of much the same size."""
    if not 1 <= num_slices <= MAX_SLICES:
        raise TableError("num_slices must be from 1 to %d, not %d" % (MAX_SLICES, num_slices))
    bounds = {}
    for item in items:
        if item.startswith("odps://"):
            description = source.describe(source.stream_url({"count_only": True}, item, 0, 1))
            bounds[item] = description["start"], description["end"]
    total = sum(end - start for start, end in bounds.values())
    result = []
    for item in items:
        start, end = bounds.get(item, (0, 0))
        if start == end:
            result.append(item)
            continue
        rows = end - start
        count = min(rows, max(1, (rows * num_slices + total // 2) // total))
        edges = [start + index * (rows // count) + min(index, rows % count) for index in range(count + 1)]
        ends = edges[1:]
        result.extend("%s?start=%d&end=%d" % (item.split("?")[0], low, high) for low, high in zip(edges, ends))
    return result


def _digest(value: Any) -> int:
    return int(hashlib.sha256(json.dumps(value).encode("ascii")).hexdigest()[:16], 16)
