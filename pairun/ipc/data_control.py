"""The agent's calls to the data service. Imports nothing heavy."""

from __future__ import annotations

import json
from typing import Any

from pairun.base.errors import PairunError
from pairun.guest.protocol import wire
from pairun.guest.protocol.client import connect

# The agent asks in its own name, since the attempt in question may already be refused.
_CALLER = "agent"


def seal(data_socket: str, attempt_id: str) -> list[dict[str, Any]]:
    """Stages all that an ended attempt wrote, and gives its manifest entries. Fails if any write of it was lost."""
    entries: list[dict[str, Any]] = json.loads(_call(data_socket, "seal", attempt_id))
    return entries


def drop(data_socket: str, attempt_id: str) -> None:
    """Forgets a dead attempt. Its later requests are refused."""
    _call(data_socket, "drop", attempt_id)


def _call(data_socket: str, operation: str, attempt_id: str) -> bytes:
    try:
        with connect(data_socket) as connection:
            wire.send(connection, wire.OK, [operation, _CALLER, attempt_id])
            status, fields, body = wire.receive(connection)
    except (EOFError, OSError) as error:
        raise PairunError(f"the data service has stopped, so the rows of {attempt_id} are lost ({error})") from error
    if status != wire.OK:
        raise PairunError(fields[0])
    return body
