"""Reports each saved checkpoint, once the save has returned."""

from __future__ import annotations

from ..protocol.report import CHECKPOINTS
from ..wrapping import replace_on_import
from . import activity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SAVES = {
    "tensorflow.python.training.saver": ("Saver.save",),
    "tensorflow.python.checkpoint.checkpoint": ("TrackableSaver.save",),
    "tensorflow.python.training.tracking.util": ("TrackableSaver.save",),  # before 2.10
    "tensorflow.python.keras.engine.network": ("Network.save", "Network.save_weights"),  # TF 1
    "keras.src.saving.saving_api": ("save_model", "save_weights"),
    "tf_keras.src.saving.saving_api": ("save_model", "save_weights"),
}


def _as_checkpoint(original: Any) -> Any:
    def save(*args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        activity.count(CHECKPOINTS)  # a Supervisor's timer saves beside a script that hangs, which is no progress
        activity.event({"kind": "checkpoint"})
        return result

    return save


replace_on_import(_SAVES, _as_checkpoint)
