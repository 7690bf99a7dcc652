"""A running job keeps the rows that it started with: who removes one of its files first leaves it a copy."""

from __future__ import annotations

import errno
import json
import posixpath
from collections.abc import Collection, Sequence
from typing import Any

from pairun.storage.base import FileInfo, FileSystem
from pairun.storage.failures import is_outage
from pairun.warehouse import layout
from pairun.warehouse.urls import TableRef


def claim_path(job_id: str, table: TableRef) -> str:
    """Where a job stores its listing of an input."""
    return f"{layout.reading_folder(job_id)}/{layout.digest(table.name)}-{layout.digest(table.all_rows.url)}.json"


def can_read_without_claim(error: OSError) -> bool:
    """A warehouse that is full, or not this user's to write, can still be read, though nothing is kept for the job."""
    return isinstance(error, PermissionError) or error.errno in (errno.EROFS, errno.ENOSPC, errno.EDQUOT)


def kept_path(job_id: str, file: FileInfo) -> str:
    return f"{layout.staging_folder(job_id)}/kept/{layout.digest(file.path + file.stamp)}"


def keep_for_readers(store: FileSystem, doomed: Sequence[FileInfo], tables: Collection[str], except_job: str) -> None:
    if not doomed:
        return
    by_identity = {(file.path, file.stamp): file for file in doomed}
    prefixes = tuple(layout.digest(table) for table in tables)
    copies: dict[str, str] = {}
    for claim in store.files(layout.READING):
        folder, name = posixpath.split(claim.path)
        job_id = posixpath.basename(folder)
        if job_id != except_job and name.startswith(prefixes):
            listing: dict[str, Any] = json.loads(store.read(claim.path) or b"{}")
            for claimed in listing.get("files", ()):
                if file := by_identity.get((claimed["path"], claimed["stamp"])):
                    copies[kept_path(job_id, file)] = file.path

    def keep(target: str) -> None:
        try:
            store.duplicate(copies[target], target)
        except OSError as error:
            # A full disk must not hold up the commit. The reader then fails, and says that its input was overwritten.
            if is_outage(error):
                raise

    store.each(keep, copies)
