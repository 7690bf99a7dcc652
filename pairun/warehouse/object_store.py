"""A warehouse on S3, or on another fsspec file system that can create a file only if it is absent."""

from __future__ import annotations

import errno
import io
import os
import posixpath
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from pairun.storage.failures import retry
from pairun.warehouse.store import Item, Result, Store, StoredFile

_PARALLEL_REQUESTS = 8


class ObjectStore(Store):
    copies_may_land_late = True

    def __init__(self, filesystem: Any, root: str, outage_seconds: float) -> None:
        self._filesystem = filesystem
        self._prefix = root.rstrip("/") + "/"
        self._outage_seconds = outage_seconds
        self.root = filesystem.unstrip_protocol(root.rstrip("/"))

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        return retry(partial(getattr(self._filesystem, method), *arguments, **options), self._outage_seconds)

    def each(self, call: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        work = list(items)
        if len(work) < 2:
            return super().each(call, work)
        pool = ThreadPoolExecutor(_PARALLEL_REQUESTS)
        try:
            return list(pool.map(call, work))
        finally:
            pool.shutdown(cancel_futures=True)

    def stat(self, path: str) -> StoredFile | None:
        try:
            details = self._call("info", self._prefix + path)
        except FileNotFoundError:
            return None
        return _stored_file(path, details) if details["type"] == "file" else None

    def files(self, folder: str) -> list[StoredFile]:
        try:
            found = self._call("find", f"{self._prefix}{folder}", detail=True)
        except FileNotFoundError:
            return []
        return [
            _stored_file(name.removeprefix(self._prefix), details)
            for name, details in found.items()
            # Consoles and Hadoop mark a folder with an empty object whose name ends in a slash.
            if name.startswith(f"{self._prefix}{folder}/") and not name.endswith("/")
        ]

    def folders(self, folder: str) -> list[str]:
        try:
            entries = self._call("ls", self._prefix + folder, detail=True)
        except FileNotFoundError:
            return []
        return [posixpath.basename(entry["name"].rstrip("/")) for entry in entries if entry["type"] == "directory"]

    def read(self, path: str) -> bytes | None:
        try:
            return bytes(self._call("cat_file", self._prefix + path))
        except FileNotFoundError:
            return None

    def open(self, file: StoredFile, wanted: Sequence[tuple[int, int]] = ()) -> Any:
        def fetch(span: tuple[int, int]) -> bytes:
            return bytes(self._call("cat_file", self._prefix + file.path, start=span[0], end=span[1]))

        fetched = dict(zip(wanted, self.each(fetch, wanted), strict=True))
        return _RangedFile(file.size, fetched, fetch)

    def write(self, path: str, data: bytes) -> None:
        self._call("pipe_file", self._prefix + path, data)

    def create(self, path: str, data: bytes) -> bool:
        try:
            self._call("pipe_file", self._prefix + path, data, mode="create")
        except OSError as error:
            if error.errno == errno.ENOSYS:
                raise OSError(errno.ENOSYS, "its server does not take If-None-Match, which a commit needs") from None
            # Servers word the refusal differently, and a repeated request may have lost to its own first try.
            stored = self.read(path)
            if stored is None and not _lost_to_concurrent_write(error):
                raise
            return stored == data
        return True

    def take(self, local_file: str, path: str) -> None:
        self._call("put_file", local_file, self._prefix + path)
        os.unlink(local_file)

    def place(self, source: str, target: str) -> None:
        self.duplicate(source, target)

    def duplicate(self, source: str, target: str) -> None:
        self._call("cp_file", self._prefix + source, self._prefix + target)

    def delete(self, paths: Sequence[str]) -> None:
        # One by one, since the bulk call expands wildcards in names and does not report what it failed to delete.
        def delete_one(path: str) -> None:
            with suppress(FileNotFoundError):
                self._call("rm_file", self._prefix + path)

        self.each(delete_one, paths)


def _stored_file(path: str, details: Mapping[str, Any]) -> StoredFile:
    time = details.get("LastModified") or details.get("mtime") or details.get("created") or 0
    modified = time.timestamp() if isinstance(time, datetime) else float(time)
    # A listing gives milliseconds and a HEAD request only seconds.
    return StoredFile(path, details["size"], f"{details['size']}-{details.get('ETag') or int(modified)}", modified)


def _lost_to_concurrent_write(error: OSError) -> bool:
    response = getattr(error.__cause__, "response", None)
    return isinstance(response, dict) and response.get("Error", {}).get("Code") == "ConditionalRequestConflict"


class _RangedFile(io.RawIOBase):
    """Serves reads from ranges that were fetched ahead, and fetches exactly what else is asked for."""

    def __init__(
        self, size: int, fetched: Mapping[tuple[int, int], bytes], fetch: Callable[[tuple[int, int]], bytes]
    ) -> None:
        self._size = size
        self._fetched = fetched
        self._fetch = fetch
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "seek before the start of the file")
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self._size if size is None or size < 0 else min(start + size, self._size)
        if end <= start:
            return b""
        self._position = end
        for (first, last), data in self._fetched.items():
            if first <= start and end <= last:
                return data[start - first : end - first]
        return self._fetch((start, end))
