"""Marks the demo's output table."""

from __future__ import annotations

from pairun.base.errors import PairunError
from pairun.base.feedback import Feedback
from pairun.config.settings import Settings
from pairun.demo.prepare import HELD_OUT, SCORES
from pairun.warehouse.plan import plan_tables
from pairun.warehouse.reading import Inputs


def count_right(settings: Settings) -> int:
    """How many held-out rows got their own digit. Fails unless each was scored exactly once."""
    inputs = Inputs(plan_tables([HELD_OUT.url, SCORES.url], [], settings, Feedback()), settings)
    truth = _digits_by_id(inputs, HELD_OUT.url, "label")
    answers = _digits_by_id(inputs, SCORES.url, "prediction")
    if [number for number, _ in answers] != [number for number, _ in truth]:
        raise PairunError(f"{SCORES.name} does not hold each row of {HELD_OUT.name} once")
    return len(set(truth) & set(answers))


def _digits_by_id(inputs: Inputs, url: str, column: str) -> list[tuple[int, int]]:
    table = inputs.open([url])
    batches = table.batches(0, table.row_count, ["id", column])
    return sorted((row["id"], row[column]) for batch in batches for row in batch.to_pylist())
