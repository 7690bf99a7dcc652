"""Where an export goes: a file at any URL, a pipe, or standard output."""

from __future__ import annotations

import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from pairun.config.settings import Settings
from pairun.storage.filesystems import display, local_path, open_files


def is_stream(target: str, settings: Settings) -> bool:
    path = None if target == "-" else local_path(target, settings)
    is_special = path is not None and os.path.exists(path) and not os.path.isfile(path)
    return target == "-" or is_special or (path or "").startswith(("/dev/std", "/dev/fd/"))


@contextmanager
def whole_file(target: str, settings: Settings) -> Iterator[IO[bytes]]:
    """The file appears, or replaces an older one, only once it is complete."""
    with ExitStack() as stack:
        file: Any
        if target == "-":
            file = sys.stdout.buffer
        elif (path := local_path(target, settings)) and is_stream(target, settings):
            file = stack.enter_context(open(path, "ab"))
        else:
            place = open_files(os.path.realpath(path) if path else target, settings, durable=True)
            file = stack.enter_context(place.writing())
        if display(target).lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", compresslevel=6, fileobj=file))
        yield file
        file.flush()
