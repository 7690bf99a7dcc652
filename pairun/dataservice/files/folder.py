"""Buckets that are local folders. As in an object store, a write needs no parent folder."""

from __future__ import annotations

import errno
import os
import shutil
import stat
from contextlib import suppress

from pairun.dataservice.files.bucket_path import BucketPath, Draft, Opened, PathStat

_DRAFT_PREFIX = ".pairun-draft-"


class FolderDraft(Draft):
    """Lies beside its file and is renamed into place. Later writes then show at once, as TensorBoard expects."""

    def __init__(self, target: str, append: bool) -> None:
        folder = os.path.dirname(target)
        os.makedirs(folder, exist_ok=True)
        self._target = target
        self.path = target if append else os.path.join(folder, _DRAFT_PREFIX + os.urandom(8).hex())
        open(self.path, "ab").close()

    def publish(self) -> None:
        if self.path != self._target:
            os.replace(self.path, self._target)
            self.path = self._target

    def discard(self) -> None:
        if self.path != self._target:
            with suppress(FileNotFoundError):
                os.remove(self.path)


class FolderPath(BucketPath):
    def __init__(self, path: str) -> None:
        self.path = path.rstrip("/")

    def child(self, name: str) -> FolderPath:
        return FolderPath(f"{self.path}/{name}")

    def shares_store_with(self, other: BucketPath) -> bool:
        return isinstance(other, FolderPath)

    def holds(self, other: FolderPath) -> bool:
        return f"{other.path}/".startswith(f"{self.path}/")

    def stat(self) -> PathStat | None:
        try:
            found = os.stat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        is_folder = stat.S_ISDIR(found.st_mode)
        return PathStat(is_folder, 0 if is_folder else found.st_size, found.st_mtime_ns)

    def children(self, starting_with: str = "") -> dict[str, bool]:
        try:
            with os.scandir(self.path) as entries:
                return {
                    entry.name: entry.is_dir()
                    for entry in entries
                    if entry.name.startswith(starting_with) and not entry.name.startswith(_DRAFT_PREFIX)
                }
        except (FileNotFoundError, NotADirectoryError):
            return {}

    def open(self) -> Opened | None:
        entry = self.stat()
        return Opened(local_path=self.path) if entry and not entry.is_folder else None

    def draft(self, append: bool) -> FolderDraft:
        return FolderDraft(self.path, append)

    def make_folder(self) -> None:
        os.makedirs(self.path, exist_ok=True)

    def remove_file(self) -> None:
        os.remove(self.path)

    def remove_empty_folder(self) -> None:
        os.rmdir(self.path)

    def remove_tree(self) -> None:
        if os.path.islink(self.path):
            os.remove(self.path)
        else:
            shutil.rmtree(self.path)

    def copy_file(self, target: FolderPath) -> None:
        draft = target.draft(append=False)
        try:
            shutil.copyfile(self.path, draft.path)
            draft.publish()
        finally:
            draft.discard()

    def move_file(self, target: FolderPath) -> None:
        if not self._renamed(target):
            self.copy_file(target)
            self.remove_file()

    def move_folder(self, target: FolderPath) -> None:
        if not self._renamed(target):
            shutil.copytree(self.path, target.path, symlinks=True, dirs_exist_ok=True)
            self.remove_tree()

    def _renamed(self, target: FolderPath) -> bool:
        """False if the two lie on different disks, as linked buckets may."""
        os.makedirs(os.path.dirname(target.path), exist_ok=True)
        try:
            os.replace(self.path, target.path)
        except OSError as error:
            if error.errno == errno.EXDEV:
                return False
            raise
        return True
