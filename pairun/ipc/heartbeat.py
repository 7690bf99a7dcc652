"""How each end of a channel between hosts tells that the other is still there."""

from __future__ import annotations

from pairun.ipc.channel import Channel
from pairun.ipc.messages import Ping

BEATS_PER_TIMEOUT = 10


class Heartbeat:
    """Silence is counted in beats, not seconds, so that a process that was itself busy or suspended blames nobody."""

    def __init__(self, channel: Channel[Ping]) -> None:
        self.has_heard = False
        self._channel = channel
        self._heard_at = channel.heard_at
        self._silent_beats = 0

    def beat(self) -> int:
        """Pings the other end, and gives the number of beats since it last said anything."""
        self._channel.send({"kind": "ping"})
        self._silent_beats += 1
        if self._channel.heard_at != self._heard_at:
            self.has_heard, self._heard_at, self._silent_beats = True, self._channel.heard_at, 0
        return self._silent_beats
