"""Holds a task to the memory that it asked for: by a cgroup where one can be made, else by polling."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from pairun.agent.cgroups import make_cgroup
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


class MemoryLimit:
    def __init__(self, name: str, limit_mb: int, use_cgroup: bool) -> None:
        self.peak_mb = 0.0
        self._limit_mb = limit_mb
        reachable = 0 < limit_mb < machine_memory_mb()
        group = make_cgroup(f"pairun-{name}", limit_mb * MB) if reachable and use_cgroup else None
        self._cgroup = group.folder if group else None
        self.needs_polling = reachable and not group
        self.enforced_by = f"cgroup v{group.version}" if group else "polling" if reachable else None
        self._exceeded = False
        self._machine_kills = _counter("/proc/vmstat", "oom_kill")

    @property
    def members_file(self) -> str | None:
        return self._cgroup and os.path.join(self._cgroup, "cgroup.procs")

    def measure(self, tree: Sequence[Process]) -> float:
        """The tree's memory in MB."""
        used = sum(process.resident_bytes for process in tree) / MB
        # Each count is dearer than the last. Files' pages are the kernel's to drop, and forked processes share theirs.
        for file, names in (("status", ("RssAnon:", "RssShmem:")), ("smaps_rollup", ("Pss_Anon:", "Pss_Shmem:"))):
            if used > self._limit_mb > 0:
                used = sum(_kilobytes(process.pid, file, names) for process in tree) / 1024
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


def _kilobytes(pid: int, name: str, fields: tuple[str, ...]) -> int:
    """Linux before 5.3 does not divide Pss by kind, so there it is capped by the anonymous pages."""
    with suppress(OSError), open(f"/proc/{pid}/{name}", errors="replace") as file:
        sizes = {words[0]: int(words[1]) for words in map(str.split, file) if words[2:] == ["kB"]}
        if fields[0] in sizes:
            return sum(sizes[field] for field in fields)
        return min(sizes.get("Pss:", 0), sizes.get("Anonymous:", 0))
    return 0
