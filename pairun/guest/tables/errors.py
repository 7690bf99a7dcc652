"""The errors that the table APIs raise in a script."""

from __future__ import annotations

from ..protocol import client, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


class TableError(ValueError):
    """The script asked for something that the table cannot do."""


class ColumnTypeError(TableError, TypeError):
    """A value does not fit its column."""


class OutOfRangeException(Exception):
    """A reader has no more rows."""


def call(operation: str, arguments: Sequence[Any], body: Sequence[Any] = ()) -> tuple[list[str], bytes]:
    """`client.call`, with the script's mistakes told apart from failures of the storage."""
    try:
        return client.call(operation, arguments, body)
    except wire.ServiceError as error:
        is_mistake = error.status in (wire.INVALID_ARGUMENT, wire.NOT_FOUND)
        failure = (TableError if is_mistake else IOError)(str(error))
    raise failure  # out here, so that the traceback shows one error
