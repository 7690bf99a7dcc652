"""A small event loop for the agent and the supervisor. Importing asyncio would take half of a short job's time."""

from __future__ import annotations

import heapq
import itertools
import os
import select
import signal
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
Callback = Callable[[], None]


class Reactor:
    def __init__(self) -> None:
        self._poll = select.poll()
        self._readers: dict[int, Callback] = {}
        self._writers: dict[int, Callback] = {}
        self._timers: list[tuple[float, int, Callback]] = []
        self._order = itertools.count()
        self._ready: deque[Callback] = deque()
        self._old_handlers: dict[int, Any] = {}
        self._wake_reader, self._wake_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.on_readable(self._wake_reader, self._drain_wakeups)

    def on_readable(self, descriptor: int, callback: Callback | None) -> None:
        self._watch(self._readers, descriptor, callback)

    def on_writable(self, descriptor: int, callback: Callback | None) -> None:
        self._watch(self._writers, descriptor, callback)

    def on_signal(self, number: int, callback: Callback) -> None:
        previous = signal.signal(number, lambda *_: self._ready.append(callback))
        self._old_handlers.setdefault(number, previous)
        signal.set_wakeup_fd(self._wake_writer, warn_on_full_buffer=False)

    def later(self, seconds: float, callback: Callback) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._order), callback))

    def every(self, seconds: float, callback: Callback) -> None:
        def repeat() -> None:
            callback()
            self.later(seconds, repeat)

        self.later(seconds, repeat)

    def in_thread(self, work: Callable[[], T], then: Callable[[T], None]) -> None:
        """Runs a call that may block. `then` gets its result back in the loop, where its exception is raised too."""
        import threading

        def run() -> None:
            try:
                result = work()
            except Exception as error:
                self._ready.append(_raiser(error))
            else:
                self._ready.append(lambda: then(result))
            with suppress(OSError):
                os.write(self._wake_writer, b"\0")

        threading.Thread(target=run, daemon=True).start()

    def run_once(self, timeout: float) -> None:
        if self._timers:
            timeout = min(timeout, max(0, self._timers[0][0] - time.monotonic()))
        polled = self._poll.poll(0 if self._ready else timeout * 1000)
        # Signals first: a task that the same signal ended must not be taken for one that finished.
        while self._ready:
            self._ready.popleft()()
        for descriptor, events in polled:
            if events & ~select.POLLOUT and descriptor in self._readers:
                self._readers[descriptor]()
            if events & ~select.POLLIN and descriptor in self._writers:
                self._writers[descriptor]()
        now = time.monotonic()
        while self._timers and self._timers[0][0] <= now:
            heapq.heappop(self._timers)[2]()

    def close(self) -> None:
        if self._old_handlers:
            signal.set_wakeup_fd(-1)
        for number, handler in self._old_handlers.items():
            signal.signal(number, handler)
        writer, self._wake_writer = self._wake_writer, -1
        os.close(writer)
        os.close(self._wake_reader)

    def _watch(self, callbacks: dict[int, Callback], descriptor: int, callback: Callback | None) -> None:
        if callback is not None:
            callbacks[descriptor] = callback
        elif callbacks.pop(descriptor, None) is None:
            return
        mask = select.POLLIN * (descriptor in self._readers) | select.POLLOUT * (descriptor in self._writers)
        if mask:
            self._poll.register(descriptor, mask)
        else:
            self._poll.unregister(descriptor)

    def _drain_wakeups(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._wake_reader, 4096)


def _raiser(error: Exception) -> Callback:
    def reraise() -> None:
        raise error

    return reraise
