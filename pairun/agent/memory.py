"""Holds a task to the memory that it asked for: by a cgroup where one can be made, else by polling."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from pairun.agent.processes import Process

MB = 2**20


def machine_memory_mb() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // MB


def _counter(path: str, name: str) -> int:
    with suppress(OSError), open(path) as file:
        for line in file:
            if line.startswith(name + " "):
                return int(line.split()[1])
    return 0


def _write(folder: str, name: str, value: int) -> None:
    with open(os.path.join(folder, name), "r+") as file:
        file.write(str(value))


def _make_cgroup(name: str, limit_bytes: int) -> str | None:
    with open("/proc/self/cgroup") as file:
        memberships = dict(line.rstrip("\n").split(":", 2)[1:] for line in file)
    if "memory" in memberships:
        parent, limit, swap = (
            "/sys/fs/cgroup/memory" + memberships["memory"],
            "memory.limit_in_bytes",
            "memory.swappiness",
        )
    else:  # version 2, where a child has memory files only if the controller was delegated
        parent, limit, swap = "/sys/fs/cgroup" + memberships.get("", "/"), "memory.max", "memory.swap.max"
    folder = os.path.join(parent, name)
    try:
        os.mkdir(folder)
        _write(folder, limit, limit_bytes)
    except OSError:
        with suppress(OSError):
            os.rmdir(folder)
        return None
    with suppress(OSError):
        _write(folder, swap, 0)
    return folder


class MemoryLimit:
    def __init__(self, name: str, limit_mb: int, use_cgroup: bool) -> None:
        self.peak_mb = 0.0
        self._limit_mb = limit_mb
        reachable = 0 < limit_mb < machine_memory_mb()
        self._cgroup = _make_cgroup(f"pairun-{name}", limit_mb * MB) if reachable and use_cgroup else None
        self.needs_polling = reachable and not self._cgroup
        self._exceeded = False
        self._machine_kills = _counter("/proc/vmstat", "oom_kill")

    @property
    def members_file(self) -> str | None:
        return self._cgroup and os.path.join(self._cgroup, "cgroup.procs")

    def measure(self, tree: Sequence[Process]) -> float:
        """The tree's memory in MB."""
        used = sum(process.resident_bytes for process in tree) / MB
        if used > self._limit_mb > 0:
            used = _proportional_mb(tree)  # forked processes share pages, which resident sizes count for each
            self._exceeded |= self.needs_polling and used > self._limit_mb
        self.peak_mb = max(self.peak_mb, used)
        return used

    @property
    def exceeded(self) -> bool:
        """Also true if the kernel killed only one of the task's children, which the rest may wait for for ever."""
        if self._cgroup and not self._exceeded:
            events = (os.path.join(self._cgroup, name) for name in ("memory.oom_control", "memory.events"))
            self._exceeded = any(_counter(path, "oom_kill") for path in events)
        return self._exceeded

    def oom_peak_mb(self, killed_from_outside: bool) -> float | None:
        """The task's peak, if it ended for lack of memory."""
        if self.exceeded:
            return max(self.peak_mb, self._limit_mb)
        # When the whole machine or a scheduler's allocation runs out, the kernel kills a large process, and counts it.
        was_large = self.peak_mb > min(machine_memory_mb() / 8, self._limit_mb / 2 or float("inf"))
        if killed_from_outside and was_large and _counter("/proc/vmstat", "oom_kill") > self._machine_kills:
            return self.peak_mb
        return None

    def release(self) -> None:
        if self._cgroup:
            with suppress(OSError):
                os.rmdir(self._cgroup)


def _proportional_mb(tree: Sequence[Process]) -> float:
    import psutil

    total = 0
    for process in tree:
        with suppress(psutil.Error):
            total += psutil.Process(process.pid).memory_full_info().pss
    return total / MB
