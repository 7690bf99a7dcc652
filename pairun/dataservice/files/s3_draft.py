"""A file on its way to S3. An object cannot grow, so each flush has to upload all of it again."""

from __future__ import annotations

import os
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

from pairun.dataservice.files.bucket_path import Draft

_PROMPT_FLUSH_BYTES = 1 << 20


class S3Draft(Draft):
    def __init__(self, scratch: str, upload: Callable[[BinaryIO, int], None]) -> None:
        self._upload = upload
        self._lock = threading.Lock()
        self._published_size: int | None = None
        self._flushed_size = 0
        self._next_flush = 0.0
        self._timer: threading.Timer | None = None
        os.makedirs(scratch, exist_ok=True)
        descriptor, self.path = tempfile.mkstemp(prefix="draft-", dir=scratch)
        os.close(descriptor)

    def publish(self) -> None:
        self._flushed_size = os.path.getsize(self.path)
        self._upload_flushed()

    def flush(self) -> None:
        """A summary writer flushes every few events, so a large file's flushes are gathered into one upload."""
        self._flushed_size = os.path.getsize(self.path)
        if self._flushed_size <= _PROMPT_FLUSH_BYTES or self._published_size is None:
            self._upload_flushed()
        elif self._timer is None:
            self._timer = threading.Timer(self._next_flush - time.monotonic(), self._upload_unattended)
            self._timer.start()

    def discard(self) -> None:
        if timer := self._timer:
            timer.cancel()
        with suppress(FileNotFoundError):
            os.remove(self.path)

    def _upload_unattended(self) -> None:
        self._timer = None
        with suppress(Exception):  # closing the file tries again, and reports
            self._upload_flushed()

    def _upload_flushed(self) -> None:
        with self._lock:
            size, started = self._flushed_size, time.monotonic()
            if size != self._published_size:
                with open(self.path, "rb") as file:
                    self._upload(file, size)
                self._published_size = size
                # Uploads then take a tenth of the time at most.
                self._next_flush = time.monotonic() + min(max(1, 10 * (time.monotonic() - started)), 120)
