"""The redo journal through which every change to a table goes.

Creating journal N decides a change. Only who has seen N-1 applied may create N, so at most the last one is pending,
and whoever finds it pending applies it. Each step of applying may be repeated, by several processes at once.
"""

from __future__ import annotations

import json
import posixpath
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeVar

from pairun.base.errors import PairunError
from pairun.storage.base import FileInfo, FileSystem
from pairun.storage.failures import explain, is_outage
from pairun.warehouse import layout
from pairun.warehouse.kept_inputs import keep_for_readers

Seen = TypeVar("Seen")


class CommitUndecided(PairunError):
    """The store went away before it answered. The staged files must stay, since the journal may exist."""


class Change(NamedTuple):
    add: Sequence[tuple[str, str]] = ()  # a staged file, and its path in a table
    remove: Sequence[FileInfo] = ()
    rows: dict[str, int] | None = None  # for a job: what it wrote, by output


class Decision(NamedTuple):
    change: Change
    unapplied: str | None = None  # why the change, though decided, is left for the next user of the warehouse


class Journal:
    def __init__(self, store: FileSystem) -> None:
        self._store = store
        self._applied = 0

    def settle(self) -> int:
        """Applies the pending journal, if there is one, and gives the last one's number."""
        last = self._last_number()
        if last > self._applied and not self._is_applied(last):
            self._apply(last, self._read(last))
        self._applied = last
        return last

    def look(self, tables: Collection[str], observe: Callable[[], Seen]) -> Seen:
        """Calls `observe` until no change to `tables` overlapped the call."""
        while True:
            before = self.settle()
            try:
                seen = observe()
            except (PairunError, FileNotFoundError):
                if not self._changed_since(before, tables):
                    raise
            else:
                if not self._changed_since(before, tables):
                    return seen

    def commit(self, job_id: str, tables: Collection[str], prepare: Callable[[], Change | None]) -> Decision | None:
        """Makes the change that `prepare` works out from the present state of `tables`, if there is one to make."""
        while change := self.look(tables, prepare):
            # A journal that can never be applied would hold up every later one.
            paths = [*(target for _, target in change.add), *(file.path for file in change.remove)]
            for folder in {posixpath.dirname(path) for path in paths}:
                self._store.check_can_change(folder)
            entry = {
                "format": layout.FORMAT,
                "token": layout.new_token(),
                "job_id": job_id,
                "tables": sorted(tables),
                **change._asdict(),
            }
            while not self._decide(self._applied + 1, entry):
                if self._changed_since(self._applied, tables):
                    break
            else:
                return Decision(change, self._try_to_apply(self._applied + 1, entry))
        return None

    def rows_committed(self, job_id: str) -> dict[str, int] | None:
        """As of the last `settle`."""
        stored = self._store.read(layout.committed_path(job_id))
        return None if stored is None else dict(json.loads(stored)["rows"])

    def _last_number(self) -> int:
        """Numbers have no gaps, so doubling and halving finds the end without listing them all."""
        present, step = self._applied, 1
        while self._exists(present + step):
            present, step = present + step, step * 2
        while (step := step // 2) > 0:
            if self._exists(present + step):
                present += step
        return present

    def _exists(self, number: int) -> bool:
        return self._store.stat(layout.journal_path(number)) is not None

    def _is_applied(self, number: int) -> bool:
        return self._store.stat(layout.done_path(number)) is not None

    def _read(self, number: int) -> dict[str, Any]:
        path = layout.journal_path(number)
        try:
            entry: dict[str, Any] = json.loads(self._store.read(path) or b"")
        except ValueError:
            raise PairunError(f"the journal {self._store.url(path)} is damaged; restore it from a backup") from None
        layout.check_format(entry["format"], f"the journal {self._store.url(path)}")
        return entry

    def _changed_since(self, number: int, tables: Collection[str]) -> bool:
        later = range(number + 1, self.settle() + 1)
        return any(table in tables for each in later for table in self._read(each)["tables"])

    def _decide(self, number: int, entry: dict[str, Any]) -> bool:
        data = json.dumps(entry).encode()
        try:
            return self._store.create(layout.journal_path(number), data)
        except Exception as error:
            if is_outage(error):
                raise CommitUndecided(
                    f"the warehouse stopped answering during the commit: {explain(error)}\n"
                    "once it is back, the tables will be either all old or all new"
                ) from error
            if self._store.read(layout.journal_path(number)) == data:
                return True
            raise

    def _try_to_apply(self, number: int, entry: dict[str, Any]) -> str | None:
        try:
            is_whole = self._apply(number, entry)
        except Exception as error:
            if (explanation := explain(error)) is None:
                raise
            return explanation.partition("\n")[0]
        if not is_whole:
            raise PairunError("staged rows were deleted before they could be committed; no table was changed")
        return None

    def _apply(self, number: int, entry: dict[str, Any]) -> bool:
        """False if the change had to be taken back."""
        store = self._store
        added = [target for _, target in entry["add"]]
        removed = [FileInfo(*file) for file in entry["remove"]]
        placed = store.each(self._place, entry["add"])
        if self._is_applied(number):
            # This process stalled, so its copies may have brought back files that a later journal removed.
            store.delete([path for path in added if store.stat(str(layout.removal_mark(path)))])
            return True
        # Someone deleted staged files. The old rows are whole as long as none has been removed.
        is_whole = all(placed) or not all(store.each(store.is_unchanged, removed))
        if is_whole:
            keep_for_readers(store, removed, entry["tables"], except_job=entry["job_id"])
            # Another program may have written a new file under an old name.
            unchanged = store.each(lambda file: layout.is_own_file(file.path) or store.is_unchanged(file), removed)
            self._remove([file.path for file, same in zip(removed, unchanged, strict=True) if same])
            if entry["rows"] is not None:
                record = {"format": layout.FORMAT, "journal": number, "rows": entry["rows"]}
                store.write(layout.committed_path(entry["job_id"]), json.dumps(record).encode())
        else:
            self._remove(added)
        store.write(layout.done_path(number), b"")
        store.delete([source for source, _ in entry["add"]])
        return is_whole

    def _place(self, move: Sequence[str]) -> bool:
        source, target = move
        try:
            self._store.place(source, target)
        except FileNotFoundError:
            return self._store.stat(target) is not None
        return True

    def _remove(self, paths: Sequence[str]) -> None:
        marks = {mark for path in paths if (mark := layout.removal_mark(path))}
        self._store.each(lambda mark: self._store.write(mark, b""), marks)
        self._store.delete(paths)
