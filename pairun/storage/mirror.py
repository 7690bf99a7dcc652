"""Keeps a local copy of a server's TensorBoard event files, which only ever grow."""

from __future__ import annotations

import os
import shutil

from pairun.config.settings import Settings
from pairun.storage.base import BLOCK_BYTES
from pairun.storage.filesystems import open_files
from pairun.storage.transfer import files_to_copy


def mirror_events(url: str, folder: str, settings: Settings) -> None:
    """Appends what is new below `url` to the files in `folder`. TensorBoard holds them open, so none is replaced."""
    place = open_files(url, settings)
    for entry in files_to_copy(place):
        if "tfevents" not in os.path.basename(entry.path):
            continue
        path = os.path.join(folder, entry.path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "ab") as file, place.open_ranges(entry) as events:
            events.seek(file.tell())
            shutil.copyfileobj(events, file, BLOCK_BYTES)
