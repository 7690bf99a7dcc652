"""What the guest's hooks call. Imports cheaply, since every task does so."""

from __future__ import annotations

from ..protocol import context

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def patch_tensorflow(tf: Any) -> None:
    """Opens no connection, so it is safe before a fork."""
    from . import checkpoints, registration

    registration.register_file_systems(tf)
    if context.job().get("checkpoint_dirs"):
        checkpoints.watch_gfile(context.job()["checkpoint_dirs"])


def start_task() -> None:
    folders = [folder for folder in context.job().get("checkpoint_dirs", ()) if "://" not in folder]
    if folders:
        from . import checkpoints

        checkpoints.watch_plain_files(folders)
