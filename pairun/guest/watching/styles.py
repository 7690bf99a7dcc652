"""Finds the style of training, which decides what must restart when one task dies."""

from __future__ import annotations

from ..wrapping import after_estimator_import, replace, replace_on_import
from . import activity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..protocol.messages import TrainingStyle

# A later style is built from the parts of an earlier one, and overrides it.
_STYLES = ("between_graph", "estimator", "sync_replicas", "parameter_server", "collective")
_LOCKSTEP = ("sync_replicas", "collective")
_found: list[int] = [-1]


def found(style: TrainingStyle) -> None:
    if _STYLES.index(style) > _found[0]:
        _found[0] = _STYLES.index(style)
        activity.event({"kind": "style", "style": style})
        if style in _LOCKSTEP:
            activity.enter_lockstep()


def _as_sign_of(style: TrainingStyle) -> Callable[[Any], Any]:
    def decorate(original: Any) -> Any:
        def sign(*args: Any, **kwargs: Any) -> Any:
            found(style)
            return original(*args, **kwargs)

        return sign

    return decorate


replace_on_import(
    {"tensorflow.python.training.sync_replicas_optimizer": ["SyncReplicasOptimizer.apply_gradients"]},
    _as_sign_of("sync_replicas"),
)
replace_on_import(
    {"tensorflow.python.distribute.parameter_server_strategy_v2": ["ParameterServerStrategyV2.__init__"]},
    _as_sign_of("parameter_server"),
)
replace_on_import(
    {
        "tensorflow.python.distribute.collective_all_reduce_strategy": [
            "CollectiveAllReduceExtended._initialize_multi_worker"
        ],
        "tensorflow.contrib.distribute.python.collective_all_reduce_strategy": [
            "CollectiveAllReduceStrategy._initialize_multi_worker"  # 1.12
        ],
    },
    _as_sign_of("collective"),
)


@after_estimator_import("training")
def _watch_estimator(module: Any) -> None:
    replace(module, "_TrainingExecutor.run", _as_sign_of("estimator"))
