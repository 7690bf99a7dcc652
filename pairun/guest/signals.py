"""Reports a signal that the script traps: having exited 0 after one does not mean that it finished its work."""

from __future__ import annotations

from . import task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ENDING_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1", "SIGUSR2")


class _ReportingHandler(object):
    def __init__(self, handler: Any) -> None:
        self.handler = handler

    def __call__(self, number: int, frame: Any) -> Any:
        # A forked helper inherits the handler, and is commonly ended by the script itself.
        if task.is_script_process():
            from .protocol import report

            report.reporter().event({"kind": "signalled", "signal": int(number)})
        return self.handler(number, frame)


def _as_given(handler: Any) -> Any:
    return handler.handler if isinstance(handler, _ReportingHandler) else handler


def patch(module: Any) -> None:
    set_handler, get_handler = module.signal, module.getsignal
    reported = [getattr(module, name) for name in _ENDING_SIGNALS]

    def signal(signalnum: int, handler: Any) -> Any:
        is_reported = signalnum in reported and callable(handler)
        return _as_given(set_handler(signalnum, _ReportingHandler(handler) if is_reported else handler))

    def getsignal(signalnum: int) -> Any:
        return _as_given(get_handler(signalnum))

    module.signal, module.getsignal = signal, getsignal
