"""Calls the data service from a task. Safe in threads and in forked children."""

from __future__ import annotations

import os
import socket

from . import context, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# Connections that no call is using, by the process that opened them: a forked child must not use its parent's.
_idle: dict[int, list[socket.socket]] = {}


def call(operation: str, arguments: Sequence[Any] = (), body: Sequence[Any] = ()) -> tuple[list[str], bytes]:
    """Gives the reply's fields and body, or raises `wire.ServiceError`."""
    idle = _idle.setdefault(os.getpid(), [])
    try:
        connection = idle.pop()
    except IndexError:
        connection = None
    try:
        connection = connection or connect(context.job()["data_socket"])
        wire.send(connection, wire.OK, [operation, context.attempt_id()] + list(arguments), body)
        status, fields, reply = wire.receive(connection)
    except (EOFError, socket.error) as error:
        raise wire.ServiceError(wire.INTERNAL, "pairun's data service has stopped (%s)" % error)
    # Not reached after an interrupt, which leaves the connection in the middle of a message.
    idle.append(connection)
    if status != wire.OK:
        raise wire.ServiceError(status, fields[0])
    return fields, reply


def connect(path: str) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM)
    connection.settimeout(None)  # whatever default the script has set
    wire.widen(connection)
    connection.connect(path)
    return connection
