"""Takes agents' calls over TCP."""

from __future__ import annotations

import resource
import socket
from collections.abc import Iterable
from functools import partial

from pairun.history.spec import Spec
from pairun.ipc import handshake
from pairun.ipc.channel import MAX_MESSAGE_BYTES, Channel
from pairun.ipc.messages import Challenge, Hello, ToAgent, Welcome
from pairun.supervisor.loop import Supervisor

_Caller = Channel[Challenge | Welcome | ToAgent]

_GREETING_SECONDS = 30
_MOST_UNAUTHENTICATED = 256  # beyond the job's own hosts; more would use up the descriptors that the job's record needs


class Listener:
    """A caller learns nothing of the job until it has proved that it holds the secret."""

    def __init__(self, supervisor: Supervisor, spec: Spec, secret: str, address: str = "", port: int = 0) -> None:
        self._supervisor = supervisor
        self._secret = secret
        self._host_count = len(spec.hosts)
        self._timeout = spec.settings.host_timeout_seconds
        self._hosts: set[int] = set()
        self._unauthenticated: list[_Caller] = []
        # Each host takes a descriptor, and the usual soft limit is 1024.
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 2**20),) * 2)
        self._socket = socket.create_server((address, port), backlog=socket.SOMAXCONN)
        self._socket.setblocking(False)
        self.port: int = self._socket.getsockname()[1]
        supervisor.reactor.on_readable(self._socket.fileno(), self._accept)

    def never_called(self, hosts: Iterable[int]) -> list[int]:
        return [host for host in hosts if host not in self._hosts]

    def close(self) -> None:
        """An agent that comes after this is refused."""
        self._supervisor.reactor.on_readable(self._socket.fileno(), None)
        self._socket.close()
        for channel in self._unauthenticated:
            channel.close()

    def _accept(self) -> None:
        try:
            connection = self._socket.accept()[0]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        except OSError:
            return
        channel: _Caller = Channel(connection, handshake.MAX_GREETING_BYTES)
        challenge = handshake.new_secret()
        self._unauthenticated.append(channel)
        if len(self._unauthenticated) > self._host_count + _MOST_UNAUTHENTICATED:
            self._turn_away(self._unauthenticated[0])
        reactor = self._supervisor.reactor
        channel.listen(reactor, Hello, partial(self._greet, channel, challenge), lambda: self._turn_away(channel))
        channel.send({"kind": "challenge", "challenge": challenge})
        reactor.later(_GREETING_SECONDS, lambda: self._turn_away(channel))

    def _greet(self, channel: _Caller, challenge: str, hello: Hello) -> None:
        host = hello["host"]
        proven = handshake.is_proof(hello["proof"], self._secret, "agent", challenge)
        if not proven or type(host) is not int or not 0 <= host < self._host_count:
            self._turn_away(channel)
            return
        self._unauthenticated.remove(channel)
        channel.max_message_bytes = MAX_MESSAGE_BYTES
        answer = handshake.proof(self._secret, "supervisor", hello["challenge"])
        channel.send({"kind": "welcome", "proof": answer, "host_timeout": self._timeout})
        self._hosts.add(host)
        self._supervisor.attach(host, channel)

    def _turn_away(self, channel: _Caller) -> None:
        if channel in self._unauthenticated:
            self._unauthenticated.remove(channel)
            channel.close()
