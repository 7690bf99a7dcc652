"""The processes below this one: starting, finding, reaping and killing them.

The agent and each task adopt orphans. So whatever a live task has started is below that task, however it daemonised,
and any child that the agent does not know was left by a dead one.
"""

import os
import signal
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Process(NamedTuple):
    pid: int
    parent: int
    cpu_seconds: float  # with that of the children that it has reaped
    resident_bytes: int
    is_stopped: bool = False  # by a signal; not by a debugger


class ProcessTable:
    """Reads /proc itself: psutil rereads every process of the machine for each tree, and is slow to import."""

    def __init__(self) -> None:
        self._own_pid = os.getpid()
        # A process that is not below this one never comes to be, so it is read once at most.
        self._foreign = _all_pids()
        self._children: dict[int, list[Process]] = {}
        self._by_pid: dict[int, Process] = {}

    def refresh(self) -> None:
        pids = _all_pids()
        self._foreign &= pids
        self._by_pid = {process.pid: process for process in map(_read, pids - self._foreign) if process}
        self._children = {}
        for process in self._by_pid.values():
            self._children.setdefault(process.parent, []).append(process)
        for parent in (self._foreign | {0}).intersection(self._children) - {self._own_pid}:
            self._foreign.update(process.pid for child in self._children[parent] for process in self.tree(child.pid))

    def is_stopped(self, pid: int | None) -> bool:
        return pid in self._by_pid and self._by_pid[pid].is_stopped

    def children(self) -> list[int]:
        return [process.pid for process in self._children.get(self._own_pid, [])]

    def descendants(self) -> list[Process]:
        return [process for child in self.children() for process in self.tree(child)]

    def tree(self, root: int) -> list[Process]:
        members = [self._by_pid[root]] if root in self._by_pid else []
        for member in members:
            members.extend(self._children.get(member.pid, []))
        return members


def _all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def _stat(path: str) -> list[bytes]:
    """proc(5), from the third field on. Empty if the process has gone."""
    with suppress(OSError), open(f"/proc/{path}/stat", "rb", buffering=0) as file:
        return file.read(4096).rpartition(b")")[2].split()
    return []


def _read(pid: int) -> Process | None:
    if not (fields := _stat(str(pid))):
        return None
    cpu_seconds = sum(map(int, fields[11:15])) / _TICKS_PER_SECOND
    return Process(pid, int(fields[1]), cpu_seconds, int(fields[21]) * _PAGE_BYTES, fields[0] == b"T")


def thread_cpu_seconds(pid: int) -> dict[int, float]:
    with suppress(OSError):
        stats = {int(name): _stat(f"{pid}/task/{name}") for name in os.listdir(f"/proc/{pid}/task")}
        return {thread: sum(map(int, fields[11:13])) / _TICKS_PER_SECOND for thread, fields in stats.items()}
    return {}


def ancestry(pid: int) -> list[int]:
    """It, its parent, and so on."""
    process = _read(pid)
    return [pid, *ancestry(process.parent)] if process else []


def send_signal(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


class Children:
    """The one place that reaps."""

    def __init__(self) -> None:
        self.table = ProcessTable()
        self._on_exit: dict[int, Callable[[int], None]] = {}

    def expect(self, pid: int, on_exit: Callable[[int], None]) -> None:
        self._on_exit[pid] = on_exit

    def spawn(
        self,
        command: list[str],
        on_exit: Callable[[int], None],
        descriptors: Mapping[int, int],
        environment: Mapping[str, str] = os.environ,
    ) -> int:
        """`descriptors` maps each descriptor of the child to the one of ours that it is a copy of."""
        actions = [(os.POSIX_SPAWN_DUP2, ours, theirs) for theirs, ours in sorted(descriptors.items())]
        pid = os.posix_spawn(command[0], command, environment, file_actions=actions)
        self.expect(pid, on_exit)
        return pid

    def exited(self, pid: int, code: int) -> None:
        if on_exit := self._on_exit.pop(pid, None):
            on_exit(code)

    def reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self.exited(ended[0], os.waitstatus_to_exitcode(ended[1]))

    def signal_tree(self, root: int, *numbers: int) -> None:
        self.table.refresh()
        pids = {root, *(process.pid for process in self.table.tree(root))}
        for number in numbers:
            send_signal(pids, number)

    def kill_strays(self, expected_too: bool = False) -> bool:
        """Kills what dead tasks left behind. True once nothing is left."""
        self.table.refresh()
        strays = [pid for pid in self.table.children() if expected_too or pid not in self._on_exit]
        send_signal((process.pid for pid in strays for process in self.table.tree(pid)), signal.SIGKILL)
        return not strays
