"""A warehouse in a local or shared folder."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

from pairun.warehouse.store import Result, Store, StoredFile

_ABSENT = (FileNotFoundError, NotADirectoryError)
_PRUNING_RACES = 20
_MAX_NAME_BYTES = 255


def open_local(path: str, mode: str = "rb") -> Any:
    """For Arrow, which would take a name given as text for UTF-8, whatever the locale."""
    import pyarrow as pa

    return pa.OSFile(os.fsencode(path), mode)


class FolderStore(Store):
    copies_may_land_late = False

    def __init__(self, root: str) -> None:
        self.root = root

    def local_path(self, path: str) -> str:
        return self.url(path)

    def check_can_change(self, folder: str) -> None:
        path = self.url(folder)
        if any(len(os.fsencode(name)) > _MAX_NAME_BYTES for name in folder.split("/")):
            raise OSError(errno.ENAMETOOLONG, f"a name in {folder} is too long for a folder")
        while not os.path.lexists(path):
            path = os.path.dirname(path)
        if not (os.path.isdir(path) and os.access(path, os.W_OK | os.X_OK)):
            raise OSError(errno.EACCES, f"{path} is not a folder that can be written")

    def stat(self, path: str) -> StoredFile | None:
        try:
            status = os.stat(self.url(path))
        except _ABSENT:
            return None
        return StoredFile(path, status.st_size, f"{status.st_size}-{status.st_mtime_ns}", status.st_mtime)

    def files(self, folder: str) -> list[StoredFile]:
        return list(self._walk(folder))

    def _walk(self, folder: str) -> Iterator[StoredFile]:
        for entry in self._entries(folder):
            path = f"{folder}/{entry.name}"
            # Following a link to a folder would let a drop delete files outside the warehouse.
            if entry.is_dir(follow_symlinks=False):
                yield from self._walk(path)
            elif file := self.stat(path):
                yield file

    def folders(self, folder: str) -> list[str]:
        return [entry.name for entry in self._entries(folder) if entry.is_dir()]

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.url(folder)) as entries:
                return list(entries)
        except _ABSENT:
            return []

    def read(self, path: str) -> bytes | None:
        try:
            with open(self.url(path), "rb") as file:
                return file.read()
        except _ABSENT:
            return None

    def open(self, file: StoredFile, wanted: Sequence[tuple[int, int]] = ()) -> Any:
        return open_local(self.url(file.path))

    def write(self, path: str, data: bytes) -> None:
        with drafted(self.url(path)) as file:
            file.write(data)

    def create(self, path: str, data: bytes) -> bool:
        try:
            with drafted(self.url(path), os.link) as file:
                file.write(data)
        except FileExistsError:
            # Over NFS a link that was made can be reported as a clash with itself.
            return self.read(path) == data
        except OSError as error:
            if error.errno in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
                raise OSError(error.errno, "its file system makes no hard links, which a commit needs") from None
            raise
        return True

    def take(self, local_file: str, path: str) -> None:
        _sync(local_file)
        _rename_or_link(os.rename, local_file, self.url(path))

    def place(self, source: str, target: str) -> None:
        try:
            _rename_or_link(os.rename, self.url(source), self.url(target))
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            # The table lies on another disk, by a mount or a link.
            with open(self.url(source), "rb") as staged, drafted(self.url(target)) as file:
                shutil.copyfileobj(staged, file)

    def duplicate(self, source: str, target: str) -> None:
        with suppress(FileExistsError):
            _rename_or_link(os.link, os.path.realpath(self.url(source)), self.url(target))

    def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            with suppress(*_ABSENT):
                os.unlink(self.url(path))
        for folder in sorted({os.path.dirname(path) for path in paths}, reverse=True):
            with suppress(*_ABSENT):
                _sync(self.url(folder))
            # Empty folders go too, but not a project's.
            with suppress(OSError):
                while "/" in folder:
                    os.rmdir(self.url(folder))
                    folder = os.path.dirname(folder)

    def delete_folder(self, folder: str) -> None:
        shutil.rmtree(self.url(folder), ignore_errors=True)


@contextmanager
def drafted(path: str, give_name: Callable[[str, str], None] | None = None) -> Iterator[IO[bytes]]:
    """A file that appears at `path` only once it is whole and durable. By default it replaces what is there."""
    draft = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.draft")
    try:
        with os.fdopen(create_file(draft), "wb") as file:
            yield file
        _sync(draft)
        (give_name or os.rename)(draft, path)
        _sync(os.path.dirname(path))
    finally:
        with suppress(*_ABSENT):
            os.unlink(draft)


def create_file(path: str) -> int:
    """Opens a new file for writing, and makes its folder."""
    return _in_folder_of(path, lambda: os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666))


def _rename_or_link(operation: Callable[[str, str], None], source: str, target: str) -> None:
    os.stat(source)  # so that no folder is made for a file that is gone
    _in_folder_of(target, lambda: operation(source, target))
    with suppress(*_ABSENT):
        _sync(os.path.dirname(target))


def _in_folder_of(path: str, make: Callable[[], Result]) -> Result:
    """Another process may prune the folder, as an empty one, between its making and its use."""
    for _ in range(_PRUNING_RACES):
        with suppress(FileNotFoundError):
            return make()
        with suppress(FileNotFoundError, FileExistsError):
            os.makedirs(os.path.dirname(path), exist_ok=True)
    return make()


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
