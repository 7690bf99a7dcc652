"""PAI's own transports between tasks change only a job's speed, so a script that names one gets plain gRPC."""

from __future__ import annotations

from ..imports import after_import
from ..watching import activity
from ..wrapping import after_estimator_import, around

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ONLY_ON_PAI = ("grpc++", "star_server")


def _available(protocol: Any) -> Any:
    if protocol not in _ONLY_ON_PAI:
        return protocol
    text = 'the protocol "%s" exists only on PAI, so the tasks talk by grpc' % protocol
    activity.event({"kind": "notice", "text": text})
    return "grpc"


@after_import("tensorflow.python.training.server_lib")
def _serve_by_grpc(module: Any) -> None:
    @around(module, "_make_server_def")
    def make_server_def(original: Any, *args: Any, **kwargs: Any) -> Any:
        definition = original(*args, **kwargs)
        definition.protocol = _available(definition.protocol)
        return definition


@after_estimator_import("run_config")
def _configure_grpc(module: Any) -> None:
    @around(module, "_validate_properties")
    def validate(original: Any, config: Any) -> None:
        config._protocol = _available(getattr(config, "_protocol", None))
        original(config)
