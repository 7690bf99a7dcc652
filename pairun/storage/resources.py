"""A project's resources: the files that `add file`, `add py` and `add archive` store."""

from __future__ import annotations

import os
import re

from pairun.base.errors import InputError
from pairun.base.feedback import Feedback
from pairun.config.settings import Settings
from pairun.storage.failures import storage_errors
from pairun.storage.filesystems import display, resolve
from pairun.storage.listing import list_entries
from pairun.storage.transfer import copy


def add_resource(settings: Settings, project: str, path: str, name: str | None, overwrite: bool) -> str:
    """Stores the file at `path` under `name`, by default its own, and returns the resource's URL."""
    name = name or os.path.basename(display(path))
    if not re.fullmatch(r"[^/\\\x00-\x1f]{1,255}", name) or name in (".", ".."):
        raise InputError(f"{name!r} is not a resource's name; write one such as job.tar.gz")
    if [entry.name for entry in list_entries(path, settings, "cannot add a resource")] != [""]:
        raise InputError(f"{display(path)} is a folder\npack it first: tar czf job.tar.gz -C FOLDER .")
    url = f"odps://{project}/resources/{name}"
    filesystem, stored = resolve(url, settings)
    with storage_errors(url):
        if not overwrite and filesystem.exists(stored):
            raise InputError(f"the resource {url} exists already\nend the statement with -f to replace it")
    copy(path, url, settings, Feedback())
    return url
