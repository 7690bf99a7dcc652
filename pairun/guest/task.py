"""Where this process stands in its task."""

from __future__ import annotations

import os

from .imports import load
from .protocol import context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_script_pids: list[int] = []
_real_paths: dict[str, str] = {}


def mark_script_process() -> None:
    _script_pids[:] = [os.getpid()]


def is_script_process() -> bool:
    """False in the processes that the script starts or forks."""
    return os.getpid() in _script_pids


def main_thread() -> Any:
    threading: Any = load("threading")
    # Python 2 has no other way to name it.
    return threading.main_thread() if hasattr(threading, "main_thread") else threading._shutdown.__self__


def is_main_thread() -> bool:
    return load("threading").current_thread() is main_thread()


def is_own_file(path: str) -> bool:
    """Whether an absolute path is part of the job's code, as opposed to a library."""
    root = context.job()["work_root"]
    if "/site-packages/" in path[len(root) :]:  # a script that runs in place may have its environment beside it
        return False
    if root not in _real_paths:
        _real_paths[root] = os.path.realpath(root)
    return os.path.join(path, "").startswith((os.path.join(root, ""), os.path.join(_real_paths[root], "")))


def address_of(target: Any) -> str:
    """The host and port of a session's target, or "" for a local one."""
    text = target.decode() if isinstance(target, bytes) else str(target)
    return text.partition("://")[2]


def is_own_address(address: str) -> bool:
    host, _, port = address.rpartition(":")
    own_host, _, own_port = os.environ.get("PAIRUN_ADDRESS", "").rpartition(":")
    return bool(own_port) and port == own_port and host in (own_host, "localhost", "127.0.0.1")


def is_listening(address: str) -> bool:
    import socket

    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=2).close()
    except EnvironmentError:
        return False
    return True
