import json
import socket

import pytest

from pairun.ipc.channel import Channel
from pairun.ipc.messages import FromAgent
from pairun.ipc.reactor import Reactor

KNOWN = {"kind": "output", "task": "worker-0", "attempt": 1, "text": "hello"}


@pytest.mark.parametrize(
    "unknown",
    [{"kind": "gossip"}, {"kind": "bye"}, {**KNOWN, "more": 1}, {"kind": "output"}, {"kind": []}, [], "not JSON"],
    ids=str,
)
def test_an_unknown_message_closes_the_channel_and_is_named(unknown):
    ours, theirs = socket.socketpair()
    reactor, channel, heard = Reactor(), Channel(ours), []
    channel.listen(reactor, FromAgent, heard.append, lambda: heard.append("closed"))
    with theirs:
        lines = [json.dumps(KNOWN), unknown if isinstance(unknown, str) else json.dumps(unknown), json.dumps(KNOWN)]
        theirs.sendall("\n".join([*lines, ""]).encode())
        reactor.run_once(10)
    reactor.close()
    assert heard == [KNOWN, "closed"]
    assert "does not know" in channel.fault or unknown == "not JSON"
