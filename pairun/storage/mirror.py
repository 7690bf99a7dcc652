"""Keeps a local copy of a server's TensorBoard event files, which only ever grow."""

from __future__ import annotations

import os

from pairun.config.settings import Settings
from pairun.storage.filesystems import resolve
from pairun.storage.listing import files_below
from pairun.storage.transfer import BLOCK_BYTES


def mirror_events(url: str, folder: str, settings: Settings) -> None:
    """Appends what is new below `url` to the files in `folder`. TensorBoard holds them open, so none is replaced."""
    filesystem, root = resolve(url, settings)
    for entry in files_below(filesystem, root):
        if "tfevents" not in os.path.basename(entry.name):
            continue
        path = os.path.join(folder, entry.name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "ab") as file:
            size = entry.size or 0
            for start in range(file.tell(), size, BLOCK_BYTES):
                end = min(start + BLOCK_BYTES, size)
                file.write(filesystem.cat_file(f"{root}/{entry.name}", start=start, end=end))
