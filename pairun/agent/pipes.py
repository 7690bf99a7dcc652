"""Reads the FIFOs that an attempt writes to."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable

from pairun.ipc.reactor import Reactor

_LONGEST_HELD_LINE = 1 << 20


class LineReader:
    """Delivers whole lines, several at a time. Bytes that are not UTF-8 are kept, as surrogates."""

    def __init__(self, path: str, reactor: Reactor, deliver: Callable[[str], None]) -> None:
        # Open for writing too, so that it never reads as ended while writers come and go.
        self._descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._reactor = reactor
        self._deliver = deliver
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._unfinished = ""
        self._waited = False
        self.pause(False)

    def pause(self, paused: bool) -> None:
        self._reactor.on_readable(self._descriptor, None if paused else self.read)

    def read(self) -> None:
        """One read takes all that the FIFO holds."""
        try:
            text = self._unfinished + self._decoder.decode(os.read(self._descriptor, 1 << 20))
        except BlockingIOError:
            return
        end = len(text) if len(text) > _LONGEST_HELD_LINE else text.rfind("\n") + 1
        self._unfinished = text[end:]
        if end:
            self._waited = False
            self._deliver(text[:end])

    def flush_stale(self) -> None:
        """Delivers a line that was already unfinished at the last call, such as a progress bar."""
        if self._waited and self._unfinished:
            self._deliver(self._unfinished)
            self._unfinished = ""
        self._waited = bool(self._unfinished)

    def close(self) -> None:
        self.read()
        if rest := self._unfinished + self._decoder.decode(b"", final=True):
            self._deliver(rest)
        self.pause(True)
        os.close(self._descriptor)
