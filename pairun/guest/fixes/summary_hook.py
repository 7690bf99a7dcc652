"""Lets SummarySaverHook have no folder, as in TF 1, where it then writes nothing. Later versions raise."""

from __future__ import annotations

from ..imports import after_import
from ..wrapping import around

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@after_import("tensorflow.python.training.basic_session_run_hooks")
def _allow_no_folder(module: Any) -> None:
    @around(module, "SummarySaverHook.__init__")
    def create(
        original: Any,
        hook: Any,
        save_steps: Any = None,
        save_secs: Any = None,
        output_dir: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        original(hook, save_steps, save_secs, output_dir or "", *args, **kwargs)  # only None is refused
