"""Reads a task's Python stacks from outside, with py-spy, which works even if it holds the GIL or is stopped."""

from __future__ import annotations

import os
import signal
import sys
from collections import Counter
from collections.abc import Callable

from pairun.agent.processes import Children, send_signal
from pairun.ipc.reactor import Reactor

_PATIENCE_SECONDS = 10


def find_py_spy() -> str | None:
    """After `pip install --user`, or in an environment that borrows packages, only its package knows where it is."""
    import shutil

    if program := shutil.which("py-spy", path=os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])):
        return program
    from importlib.metadata import distributions

    files = (file for package in distributions(name="py-spy") for file in package.files or ())
    return next((str(file.locate()) for file in files if file.name == "py-spy" and os.path.isfile(file.locate())), None)


class Stacks:
    def __init__(self, children: Children, reactor: Reactor) -> None:
        self._children = children
        self._reactor = reactor

    def dump(self, pid: int, then: Callable[[str], None]) -> None:
        self._run(["dump", "--pid", str(pid), "--nonblocking", "--subprocesses"], then)

    def sample_main_thread(self, pid: int, then: Callable[[Counter[str]], None]) -> None:
        """How often each stack was seen in one second. One look could not tell a short loop from a standstill."""

        def count(text: str) -> None:
            stacks: Counter[str] = Counter()
            for line in text.splitlines():
                stack, _, times = line.rpartition(" ")
                thread, _, frames = stack.partition(";")
                if times.isdigit() and (thread.startswith(f"thread ({pid})") or thread.endswith("MainThread")):
                    stacks[frames] += int(times)
            then(stacks)

        options = ["--duration", "1", "--rate", "50", "--format", "raw", "--idle", "--threads", "--nonblocking"]
        self._run(["record", "--pid", str(pid), *options, "--output", "/proc/self/fd/1"], count)

    def _run(self, arguments: list[str], then: Callable[[str], None]) -> None:
        program = find_py_spy()
        if program is None:
            then("py-spy is not installed\n")
            return
        capture = os.memfd_create("py-spy")
        running: list[int] = []

        def finish(code: int) -> None:
            running.clear()
            with open(capture, errors="replace") as file:
                file.seek(0)
                then(file.read())

        # Appending keeps py-spy's closing words from overwriting the samples.
        with open(f"/proc/self/fd/{capture}", "ab") as output:
            descriptors = {1: output.fileno(), 2: output.fileno()}
            running.append(self._children.spawn([program, *arguments], finish, descriptors))
        self._reactor.later(_PATIENCE_SECONDS, lambda: send_signal(running, signal.SIGKILL))
