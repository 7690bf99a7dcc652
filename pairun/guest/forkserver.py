"""Imports TensorFlow once, and forks tasks from the result.

The agent sends one JSON line for each task. The server answers with its process id, and later with its exit code.
"""

from __future__ import annotations

import fcntl
import gc
import json
import os
import select
import signal
import sys

from . import hooks
from .protocol import isolate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .protocol.messages import Fork, FromForkServer


def serve(control: int) -> list[str]:
    """Returns only in a forked task, with its script's arguments."""
    agent, server = os.getppid(), os.getpid()
    isolate.die_with_parent(agent)
    _preload()
    wake_reader, wake_writer = os.pipe()
    fcntl.fcntl(wake_writer, fcntl.F_SETFL, os.O_NONBLOCK)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake_writer)
    pending = b""
    while True:
        try:
            readable = select.select([control, wake_reader], [], [])[0]
        except select.error:  # Python 2 does not retry after a signal
            continue
        if wake_reader in readable:
            os.read(wake_reader, 4096)
            _report_exits(control)
        if control not in readable:
            continue
        data = os.read(control, 1 << 16)
        if not data:
            os._exit(0)
        lines = (pending + data).split(b"\n")
        pending = lines.pop()
        for line in lines:
            launch: Fork = json.loads(line.decode("ascii"))
            pid = os.fork()
            if pid == 0:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for descriptor in (control, wake_reader, wake_writer):
                    os.close(descriptor)
                return _become_task(launch, server, agent)
            _send(control, {"kind": "forked", "id": launch["id"], "pid": pid})


def _preload() -> None:
    # Importing makes little garbage, and a collection in a task would copy every shared page that holds an object.
    gc.disable()
    hooks.preload()
    if hasattr(gc, "freeze"):
        gc.freeze()
    gc.enable()
    sys.stdout.flush()
    sys.stderr.flush()


def _become_task(launch: Fork, server: int, agent: int) -> list[str]:
    isolate.become_task(launch["name"], launch["output"], _text(launch["folder"]), launch["cgroup"], server, agent)
    for name, value in launch["environment"].items():
        os.environ[_text(name)] = _text(value)
    for name in ("random", "numpy.random"):
        if name in sys.modules:
            sys.modules[name].seed()
    return [_text(word) for word in launch["arguments"]]


def _text(value: Any) -> Any:
    """JSON gives Python 2 unicode where scripts expect str."""
    return value if isinstance(value, str) else value.encode("utf-8")


def _report_exits(control: int) -> None:
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except OSError:
            return
        if not pid:
            return
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        _send(control, {"kind": "exited", "pid": pid, "code": code})


def _send(control: int, message: FromForkServer) -> None:
    os.write(control, (json.dumps(message) + "\n").encode("ascii"))
