"""Puts the names of PAI's build where scripts look for them. A TensorFlow that has one keeps its own."""

from __future__ import annotations

from tensorflow.python.training.session_run_hook import SessionRunHook

from . import csv_ops
from .metrics_writer import MetricsWriter
from .optimizers import AdagradDecayOptimizer, AdamAsyncOptimizer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def prefetch(features: Any, *_: Any, **__: Any) -> Any:
    """On PAI this computes `features` in the background. The values are the same without that."""
    return features


def patch_tensorflow(tf: Any) -> None:
    for api in (tf, getattr(tf.compat, "v1", tf)):
        _offer(api, staged=prefetch, make_prefetch_hook=lambda *_, **__: SessionRunHook())
        _offer(api, **{name: value for name, value in vars(csv_ops).items() if name.startswith("trans_csv_")})
        _offer(api.train, AdamAsyncOptimizer=AdamAsyncOptimizer, AdagradDecayOptimizer=AdagradDecayOptimizer)
        _offer(api.summary, MetricsWriter=MetricsWriter)


def _offer(module: Any, **names: Any) -> None:
    for name, value in names.items():
        if not hasattr(module, name):
            setattr(module, name, value)
