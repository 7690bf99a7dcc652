"""The few operations on files that the warehouse is built from. Paths are relative to its root."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from pairun.base.errors import InputError, PairunError
from pairun.config.settings import Settings
from pairun.storage.failures import storage_errors
from pairun.storage.filesystems import display, local_path, resolve

Item = TypeVar("Item")
Result = TypeVar("Result")


class StoredFile(NamedTuple):
    path: str
    size: int
    stamp: str  # changes when the file is written again
    modified: float


# By path: what was written there, the stored file that was moved there, or None if it was deleted.
Foreseen = dict[str, bytes | StoredFile | None]
_foreseen: ContextVar[Foreseen | None] = ContextVar("foreseen", default=None)


class Store(ABC):
    """Every operation is safe to repeat, and to run beside another process that does the same."""

    root: str
    # An object store has no rename, and a copy that stalled may still land after its caller has given up.
    copies_may_land_late: bool
    is_as_stored = True  # False once a rehearsal has changed something

    def url(self, path: str) -> str:
        """What another program needs to open `path`."""
        return f"{self.root}/{path}"

    def local_path(self, path: str) -> str | None:
        return None

    def each(self, call: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Maps `call` over `items`, several at a time where that hides latency."""
        return [call(item) for item in items]

    def check_can_change(self, folder: str) -> None:  # noqa: B027 - most stores cannot tell beforehand
        """Raises OSError if files surely cannot be put in `folder`, or taken from it."""

    def is_unchanged(self, file: StoredFile) -> bool:
        found = self.stat(file.path)
        return found is not None and found.stamp == file.stamp

    @abstractmethod
    def stat(self, path: str) -> StoredFile | None: ...

    @abstractmethod
    def files(self, folder: str) -> list[StoredFile]:
        """Every file below `folder`, at any depth."""

    @abstractmethod
    def folders(self, folder: str) -> list[str]:
        """The names of the folders directly in `folder`."""

    @abstractmethod
    def read(self, path: str) -> bytes | None: ...

    @abstractmethod
    def open(self, file: StoredFile, wanted: Sequence[tuple[int, int]] = ()) -> Any:
        """A file for pyarrow to read. `wanted` are the byte ranges that it is about to ask for."""

    @abstractmethod
    def write(self, path: str, data: bytes) -> None:
        """Nobody sees a part of `data`."""

    @abstractmethod
    def create(self, path: str, data: bytes) -> bool:
        """Writes only if `path` is absent, and tells whether it now holds `data`."""

    @abstractmethod
    def take(self, local_file: str, path: str) -> None:
        """Moves a finished local file to `path`, durably."""

    @abstractmethod
    def place(self, source: str, target: str) -> None:
        """Gives `target` the content of `source`, which may or may not remain. FileNotFoundError if that is gone."""

    @abstractmethod
    def duplicate(self, source: str, target: str) -> None: ...

    @abstractmethod
    def delete(self, paths: Sequence[str]) -> None: ...

    def delete_folder(self, folder: str) -> None:
        self.delete([file.path for file in self.files(folder)])


@contextmanager
def changes_foreseen() -> Iterator[None]:
    """Within this, what the calling thread does to the warehouse is seen by itself alone, and then forgotten."""
    token = _foreseen.set({})
    try:
        yield
    finally:
        _foreseen.reset(token)


def open_store(settings: Settings, patient: bool = False) -> Store:
    """A patient store rides out an outage. Use one once there is work to lose."""
    if (changes := _foreseen.get()) is None:
        return _open_real_store(settings, patient)
    from pairun.warehouse.foreseen_store import ForeseenStore

    return ForeseenStore(_open_real_store(settings, patient=False), changes)


def _open_real_store(settings: Settings, patient: bool) -> Store:
    if root := local_path(settings.warehouse, settings):
        from pairun.warehouse.folder_store import FolderStore

        return FolderStore(root)
    from pairun.warehouse.object_store import ObjectStore

    filesystem, root = resolve(settings.warehouse, settings)
    return ObjectStore(filesystem, root, settings.storage_outage_seconds if patient else 0)


def warehouse_errors(settings: Settings, kind: type[PairunError] = InputError) -> AbstractContextManager[None]:
    return storage_errors(f"the warehouse at {display(settings.warehouse)}", kind)
