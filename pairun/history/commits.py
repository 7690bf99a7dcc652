"""What the warehouse knows of a job, where its folder may not."""

from __future__ import annotations

from pairun.history.folder import JobFolder
from pairun.history.status import Status


def has_unrecorded_commit(folder: JobFolder, status: Status) -> bool:
    """A job with a journal has succeeded, whatever its folder says."""
    # On a full disk not even the start of the commit was recorded.
    suspect = status["commit_started"] or status["state"] == "running"
    if status["state"] == "succeeded" or not suspect or not (spec := folder.spec()).job.outputs:
        return False
    from pairun.warehouse.commit import has_committed

    return has_committed(folder.id, spec.settings._replace(storage_outage_seconds=0))
