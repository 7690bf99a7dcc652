"""The closing lines of a job."""

from collections.abc import Mapping
from typing import Any

from pairun.base.errors import indented
from pairun.base.units import counted, duration
from pairun.history.status import Status


def summary(status: Status) -> str:
    headline = f"job {status['id']} ({status['name']}) {status['state']}"
    if status["state"] == "succeeded" and status["started"] and status["ended"]:
        headline += f" in {duration(status['ended'] - status['started'])}"
    if status["message"]:
        headline += f": {status['message']}"
    outputs = [f"{url}: {counted(rows, 'row')}" for url, rows in status["outputs"].items()]
    return indented("\n".join([headline, *status["details"], *outputs]))


def expansion_in_words(xflow: Mapping[str, Any]) -> str:
    """The command that named an xflow, and the statements that it became."""
    return "\n".join([xflow["command"], f"-- the xflow {xflow['name']} made this of it:", *xflow["statements"]])
