"""Copies and removes files and folders on any store, a block at a time."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event, Lock
from typing import IO, Any, NamedTuple

from pairun.base.errors import InputError, PairunError
from pairun.base.feedback import Feedback
from pairun.config.settings import Settings
from pairun.storage.cache import partial_path
from pairun.storage.failures import storage_errors
from pairun.storage.filesystems import display, local_path, resolve
from pairun.storage.listing import Entry, holds_folder, list_entries, objects_below

BLOCK_BYTES = 4 * 2**20
_PART_BYTES = 16 * 2**20
_MAX_PARTS = 9000  # S3 allows an upload 10,000
_FILES_AT_ONCE = 4


class Totals(NamedTuple):
    files: int
    size: int


def copy(source: str, destination: str, settings: Settings, feedback: Feedback) -> Totals:
    """A file goes to `destination`, or into it if that is a folder. A folder's contents go into `destination`."""
    entries = list_entries(source, settings, "nothing to copy", recursive=True)
    (reader, from_path), (writer, to_path) = resolve(source, settings), resolve(destination, settings)
    total = sum(entry.size or 0 for entry in entries)
    with storage_errors(display(destination)):
        is_one_file = [entry.name for entry in entries] == [""]
        if is_one_file and (display(destination).endswith("/") or holds_folder(writer, to_path)):
            to_path = _child(to_path, os.path.basename(display(source)))
        if reader is writer and from_path == to_path:
            raise InputError(f"{display(source)} and {display(destination)} are the same")
        make_bucket(writer, to_path, feedback)
    abandoned, progress_lock = Event(), Lock()

    def copy_one(entry: Entry, advance: Callable[[int], None]) -> None:
        subject = f"copying {_child(display(source), entry.name)} to {display(destination)}"
        with storage_errors(subject, PairunError), _replacing(writer, _child(to_path, entry.name), entry.size) as file:
            for block in _blocks(reader, _child(from_path, entry.name)):
                if abandoned.is_set():
                    raise InterruptedError
                file.write(block)
                with progress_lock:
                    advance(len(block))

    with feedback.transfer(f"copying {display(source)}", total) as advance, ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        try:
            list(pool.map(lambda entry: copy_one(entry, advance), entries))
        finally:
            abandoned.set()
    return Totals(len(entries), total)


def remove(url: str, settings: Settings, recursive: bool) -> Totals:
    """A folder needs `recursive`."""
    filesystem, path = resolve(url, settings)
    with storage_errors(display(url), PairunError):
        if (local := local_path(url, settings)) and os.path.islink(local):
            os.unlink(local)
            return Totals(1, 0)
        entries = list_entries(url, settings, "nothing to remove", recursive=True)
        if [entry.name for entry in entries] == [""]:
            filesystem.rm_file(path)
        elif not recursive:
            hint = f"to remove it with its {len(entries):,} files: pairun oss rm -r {display(url)}"
            raise InputError(f"{display(url)} is a folder\n{hint}")
        elif "s3" in filesystem.protocol:
            _remove_prefix(filesystem, path)
        elif local:
            shutil.rmtree(local)
        else:
            filesystem.rm(path, recursive=True)
    return Totals(len(entries), sum(entry.size or 0 for entry in entries))


def read_blocks(url: str, settings: Settings, oss_host: str | None = None) -> Iterator[bytes]:
    if path := local_path(url, settings, oss_host):
        with open(path, "rb") as file:
            yield from iter(lambda: file.read(BLOCK_BYTES), b"")
    else:
        yield from _blocks(*resolve(url, settings, oss_host))


def _blocks(filesystem: Any, path: str) -> Iterator[bytes]:
    # Block size 0 makes one streaming request, which also suits web servers that serve no ranges.
    options = {"block_size": 0} if "http" in filesystem.protocol else {}
    with filesystem.open(path, "rb", **options) as file:
        yield from iter(lambda: file.read(BLOCK_BYTES), b"")


@contextmanager
def _replacing(filesystem: Any, path: str, size: int | None) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole."""
    if "file" in filesystem.protocol:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        partial = partial_path(os.path.dirname(path))
        try:
            with open(partial, "wb") as local_file:
                yield local_file
            os.replace(partial, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(partial)
        return
    file = filesystem.open(path, "wb", block_size=max(_PART_BYTES, (size or 0) // _MAX_PARTS))
    try:
        yield file
        file.close()
    except BaseException:
        with suppress(Exception):
            file.discard()
        file.closed = True  # or its finaliser would upload what it still holds
        raise


def _remove_prefix(filesystem: Any, path: str) -> None:
    bucket = path.partition("/")[0]
    keys = [{"Key": info["name"].partition("/")[2]} for info in objects_below(filesystem, path)]
    for start in range(0, len(keys), 1000):
        reply = filesystem.call_s3("delete_objects", Bucket=bucket, Delete={"Objects": keys[start : start + 1000]})
        for failure in reply.get("Errors", ()):
            raise OSError(f"could not remove {failure['Key']}: {failure.get('Message')}")
    if bucket == path:
        filesystem.call_s3("delete_bucket", Bucket=bucket)


def make_bucket(filesystem: Any, path: str, feedback: Feedback) -> None:
    if "s3" in filesystem.protocol:
        bucket, _, key = path.partition("/")
        try:
            filesystem.call_s3("list_objects_v2", Bucket=bucket, Prefix=key, MaxKeys=1)
        except FileNotFoundError:
            filesystem.mkdir(bucket)
            feedback.notice(f'made the bucket "{bucket}"')


def _child(path: str, name: str) -> str:
    return f"{path.rstrip('/')}/{name}" if name else path
