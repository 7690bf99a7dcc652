"""The messages between a task and the data service. The native library speaks them too.

A message is a header, its fields, then its body:

    header   three little-endian numbers: status (32 bits), size of the fields (32 bits), size of the body (64 bits)
    fields   UTF-8 strings, each ended by a NUL
    body     any bytes

A request has status 0 and the fields: operation, attempt, arguments. Each gets one reply, whose status is one of
TensorFlow's error codes. A reply that is not OK has a single field, the message.
"""

from __future__ import annotations

import errno
import socket
import struct
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

HEADER = struct.Struct("<IIQ")
MAX_FIELDS_BYTES = 256 << 20
MAX_BODY_BYTES = (2 << 30) - 1

OK = 0
INVALID_ARGUMENT = 3
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
DATA_LOSS = 15
# ABORTED and UNAVAILABLE are left out on purpose: MonitoredSession answers both by starting again, for ever.

# File names need not be valid UTF-8.
_UNDECODABLE = "surrogateescape" if sys.version_info[0] > 2 else "replace"
_SMALL_BODY_BYTES = 1 << 16
_SEND_BUFFER_BYTES = 4 << 20


class ServiceError(Exception):
    """A request that the service refused or could not carry out."""

    def __init__(self, status: int, message: str) -> None:
        Exception.__init__(self, status, message)
        self.status = status
        self.message = message

    def __str__(self) -> str:
        return native_text(self.message)


def native_text(text: Any) -> str:
    """`text` as this interpreter's `str`, which is bytes on Python 2."""
    if isinstance(text, str):
        return text
    converted: str = text.decode("utf-8", _UNDECODABLE) if isinstance(text, bytes) else text.encode("utf-8")
    return converted


def widen(connection: socket.socket) -> None:
    """With the usual buffer a chunk takes dozens of turns, and on a busy host each waits for the scheduler."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)


def send(connection: socket.socket, status: int, fields: Sequence[Any], body: Sequence[Any] = ()) -> None:
    """`body` is a list of byte buffers, sent one after another so that nobody has to join them."""
    encoded = [field if isinstance(field, bytes) else field.encode("utf-8", _UNDECODABLE) for field in fields]
    head = b"".join(field.replace(b"\0", b"\\0") + b"\0" for field in encoded)
    size = sum(len(part) for part in body)
    if size > MAX_BODY_BYTES or len(head) > MAX_FIELDS_BYTES:
        raise ServiceError(RESOURCE_EXHAUSTED, "one request to the data service may carry 2 GiB at most")
    pending = bytearray(HEADER.pack(status, len(head), size) + head)
    for part in body:
        if len(part) < _SMALL_BODY_BYTES:
            pending += memoryview(part)
        else:
            connection.sendall(pending)
            connection.sendall(part)
            pending = bytearray()
    if pending:
        connection.sendall(pending)


def receive(connection: socket.socket) -> tuple[int, list[str], bytes]:
    """The next message's status, fields and body. Raises EOFError if the peer has gone."""
    status, fields_size, body_size = HEADER.unpack(_receive_exactly(connection, HEADER.size))
    if fields_size > MAX_FIELDS_BYTES or body_size > MAX_BODY_BYTES:
        raise EOFError("the peer does not speak the data service's protocol")
    fields = native_text(_receive_exactly(connection, fields_size)).split("\0")[:-1]
    return status, fields, _receive_exactly(connection, body_size)


def _receive_exactly(connection: socket.socket, size: int) -> bytes:
    parts = []
    while size:
        try:
            part = connection.recv(size, socket.MSG_WAITALL)
        except socket.error as error:
            if error.errno == errno.EINTR:  # Python 2 does not try again by itself
                continue
            raise
        if not part:
            raise EOFError("the peer has closed the connection")
        parts.append(part)
        size -= len(part)
    return b"".join(parts)
