"""A warehouse whose changes stay in memory, so that statements can be rehearsed by the code that runs them."""

from __future__ import annotations

import io
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pairun.warehouse.store import Foreseen, Item, Result, Store, StoredFile


class ForeseenStore(Store):
    def __init__(self, real: Store, changes: Foreseen) -> None:
        self.root = real.root
        self.copies_may_land_late = real.copies_may_land_late
        self.is_as_stored = not changes
        self._real = real
        self._changes = changes

    def local_path(self, path: str) -> str | None:
        return self._real.local_path(path)

    def each(self, call: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return self._real.each(call, items)

    def check_can_change(self, folder: str) -> None:
        self._real.check_can_change(folder)

    def stat(self, path: str) -> StoredFile | None:
        if path not in self._changes:
            return self._real.stat(path)
        content = self._changes[path]
        if isinstance(content, bytes):
            return StoredFile(path, len(content), "foreseen", time.time())
        return content._replace(path=path) if content else None

    def files(self, folder: str) -> list[StoredFile]:
        kept = [file for file in self._real.files(folder) if file.path not in self._changes]
        return [*kept, *filter(None, map(self.stat, self._added_below(folder)))]

    def folders(self, folder: str) -> list[str]:
        depth = len(folder.split("/")) if folder else 0
        added = (path.split("/")[depth:] for path in self._added_below(folder))
        return sorted({*self._real.folders(folder), *(parts[0] for parts in added if len(parts) > 1)})

    def _added_below(self, folder: str) -> list[str]:
        prefix = folder and folder + "/"
        return [path for path, content in self._changes.items() if content is not None and path.startswith(prefix)]

    def read(self, path: str) -> bytes | None:
        if path not in self._changes:
            return self._real.read(path)
        content = self._changes[path]
        return self._real.read(content.path) if isinstance(content, StoredFile) else content

    def open(self, file: StoredFile, wanted: Sequence[tuple[int, int]] = ()) -> Any:
        content = self._changes.get(file.path, file)
        return self._real.open(content, wanted) if isinstance(content, StoredFile) else io.BytesIO(content or b"")

    def write(self, path: str, data: bytes) -> None:
        self._changes[path] = data

    def create(self, path: str, data: bytes) -> bool:
        if self.stat(path) is None:
            self.write(path, data)
        return self.read(path) == data

    def take(self, local_file: str, path: str) -> None:
        raise AssertionError("a rehearsal writes no rows")

    def place(self, source: str, target: str) -> None:
        content = self._changes[source] if source in self._changes else self._real.stat(source)
        if content is None:
            raise FileNotFoundError(source)
        self._changes[target] = content

    def duplicate(self, source: str, target: str) -> None:
        self.place(source, target)

    def delete(self, paths: Sequence[str]) -> None:
        self._changes.update(dict.fromkeys(paths))
