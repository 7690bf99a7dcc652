"""What the folder of buckets and an S3 server both offer for one path."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple, Self


class PathStat(NamedTuple):
    is_folder: bool
    size: int = 0
    modified_ns: int = 0


class Opened(NamedTuple):
    """Either a local path, or the first bytes and the version that the rest must be of ("" if there is no more)."""

    local_path: str = ""
    version: str = ""
    start: bytes = b""


class Draft(ABC):
    """A local file that a task writes, and that appears in its bucket when published."""

    path: str

    @abstractmethod
    def publish(self) -> None: ...

    def flush(self) -> None:
        """Like `publish`, but may be put off."""
        self.publish()

    @abstractmethod
    def discard(self) -> None:
        """Frees the draft. What was published stays."""


class BucketPath(ABC):
    """A path in a bucket. The caller has checked that it is a file or a folder, as each operation needs."""

    @abstractmethod
    def child(self, name: str) -> Self: ...

    @abstractmethod
    def shares_store_with(self, other: BucketPath) -> bool: ...

    @abstractmethod
    def holds(self, other: Self) -> bool:
        """Whether `other` is this place or below it."""

    @abstractmethod
    def stat(self) -> PathStat | None: ...

    @abstractmethod
    def children(self, starting_with: str = "") -> dict[str, bool]:
        """Each name, and whether it is a folder. Empty if this is no folder."""

    @abstractmethod
    def open(self) -> Opened | None:
        """None if this is no file."""

    def read(self, version: str, offset: int, size: int) -> bytes:
        """More of a file that `open` gave a version of; nothing at its end."""
        raise NotImplementedError("a task reads a local file by itself")

    @abstractmethod
    def draft(self, append: bool) -> Draft: ...

    @abstractmethod
    def make_folder(self) -> None: ...

    @abstractmethod
    def remove_file(self) -> None: ...

    @abstractmethod
    def remove_empty_folder(self) -> None: ...

    @abstractmethod
    def remove_tree(self) -> None: ...

    @abstractmethod
    def copy_file(self, target: Self) -> None: ...

    @abstractmethod
    def move_file(self, target: Self) -> None: ...

    @abstractmethod
    def move_folder(self, target: Self) -> None: ...
