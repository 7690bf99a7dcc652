"""What the warehouse knows of a job, where its folder may not."""

from __future__ import annotations

from pairun.history.folder import JobFolder
from pairun.history.status import Status, ended_status


def status_after_unrecorded_commit(folder: JobFolder, status: Status) -> Status | None:
    """A job with a journal has succeeded, whatever its folder says."""
    # On a full disk not even the start of the commit was recorded.
    suspect = status["commit_started"] or status["state"] == "running"
    if status["state"] == "succeeded" or not suspect or not (spec := folder.spec()).job.outputs:
        return None
    from pairun.warehouse.commit import committed_rows

    rows = committed_rows(folder.id, spec.settings._replace(storage_outage_seconds=0))
    return None if rows is None else {**ended_status(status, "succeeded"), "outputs": rows}
