"""The status document: what `--json`, `status` and `wait` print."""

from __future__ import annotations

import time
from typing import Any

from pairun.history.spec import Spec

Status = dict[str, Any]

_UNFINISHED_TASK = ("pending", "running", "parked", "restarting")


def pending_status(spec: Spec) -> Status:
    return {
        "id": spec.id,
        "name": spec.job.name,
        "state": "pending",
        "reason": None,
        "root_cause": None,
        "message": None,  # why it failed, or why it is still pending
        "details": [],  # further lines: consequences, the traceback, what to do
        "backend": spec.backend,
        "created": spec.created,
        "started": None,
        "ended": None,
        "commit_started": False,
        "outputs": {},  # table URL -> rows committed
        "tasks": [{"task": task.name, "state": "pending", "attempts": 0, "exit_code": None} for task in spec.job.tasks],
        **({"xflow": spec.origin.to_status()} if spec.origin else {}),
    }


def ended_status(status: Status, state: str, reason: str | None = None, message: str | None = None) -> Status:
    """The last status of a job whose supervisor did not write one."""
    tasks = [{**task, "state": "stopped"} if task["state"] in _UNFINISHED_TASK else task for task in status["tasks"]]
    verdict: Status = {"state": state, "reason": reason, "root_cause": None, "message": message, "details": []}
    return {**status, **verdict, "tasks": tasks, "ended": status["ended"] or time.time()}


def exit_status(status: Status) -> int:
    return {"failed": 1, "cancelled": 130}.get(status["state"], 0)
