"""Reports a task that does nothing but serve: its main thread is in `Server.join()`, or joins a thread that is."""

from __future__ import annotations

import sys
import threading

from .. import task
from ..imports import after_import
from ..wrapping import around
from . import activity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LOOK_EVERY_SECONDS = 0.25


@after_import("tensorflow.python.training.server_lib")
def _watch_join(module: Any) -> None:
    @around(module, "Server.join")
    def join(original: Any, server: Any) -> None:
        # A helper process may serve something else while the script works.
        if not task.is_script_process() and not task.is_own_address(task.address_of(server.target)):
            original(server)
        elif task.is_main_thread():
            activity.event({"kind": "parked"})
            try:
                original(server)
            finally:
                activity.event({"kind": "unparked"})
        else:
            has_returned = threading.Event()
            watcher = threading.Thread(target=_watch_main_thread, args=(threading.current_thread(), has_returned))
            watcher.daemon = True
            watcher.start()
            try:
                original(server)
            finally:
                has_returned.set()


def _watch_main_thread(serving: threading.Thread, has_returned: threading.Event) -> None:
    is_parked = False
    try:
        while not has_returned.wait(_LOOK_EVERY_SECONDS):
            if _is_joined_by_main_thread(serving) != is_parked:
                is_parked = not is_parked
                activity.event({"kind": "parked" if is_parked else "unparked"})
    except (AttributeError, TypeError):
        return  # Python 2 is exiting and has emptied the modules; a traceback would hide the script's own
    if is_parked:
        activity.event({"kind": "unparked"})


def _is_joined_by_main_thread(serving: threading.Thread) -> bool:
    main = task.main_thread()
    frame = sys._current_frames().get(main.ident)
    while frame is not None and frame.f_globals is vars(threading):
        function = frame.f_code.co_name
        if function == "join" and frame.f_locals.get("self") is serving:
            return True
        if function == "_shutdown":  # the script has ended, and Python waits for every thread that is no daemon
            return [thread for thread in threading.enumerate() if not thread.daemon and thread is not main] == [serving]
        frame = frame.f_back
    return False
