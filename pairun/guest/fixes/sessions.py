"""Keeps a session from waiting for tasks that it does not need, or for a server that nobody will start."""

from __future__ import annotations

import sys

from .. import task
from ..imports import after_import
from ..protocol.report import FOR_PEERS
from ..watching import activity, styles
from ..wrapping import around
from .resources import fitted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STOCK_RECOVERY_WAIT_SECONDS = 30
_RECOVERY_WAIT_SECONDS = 0.5

_server_definitions: dict[str, Any] = {}  # of this process's servers, by each address that reaches one


@after_import("tensorflow.python.training.session_manager")
def _shorten_recovery_wait(module: Any) -> None:
    @around(module, "SessionManager.__init__")
    def create(original: Any, manager: Any, *args: Any, **kwargs: Any) -> None:
        original(manager, *args, **kwargs)
        if manager._recovery_wait_secs == _STOCK_RECOVERY_WAIT_SECONDS:
            manager._recovery_wait_secs = _RECOVERY_WAIT_SECONDS


@after_import("tensorflow.python.training.server_lib")
def _fit_servers(module: Any) -> None:
    @around(module, "_make_server_def")
    def make_server_def(original: Any, *args: Any, **kwargs: Any) -> Any:
        definition = original(*args, **kwargs)
        definition.default_session_config.CopyFrom(fitted(definition.default_session_config))
        for job in definition.cluster.job:
            if job.name == definition.job_name and definition.task_index in job.tasks:
                address = job.tasks[definition.task_index]
                for name in (address, "localhost:" + address.rpartition(":")[2]):
                    _server_definitions[name] = definition
        return definition


@after_import("tensorflow.python.client.session")
def _fix_sessions(module: Any) -> None:
    open_session = module.BaseSession.__init__

    @around(module, "BaseSession.__init__")
    def create(original: Any, session: Any, target: Any = "", graph: Any = None, config: Any = None) -> None:
        if config is not None and not isinstance(config, module.config_pb2.ConfigProto):
            original(session, target, graph, config)  # which says what is wrong
            return
        config = fitted(_default_config() if config is None else config)
        address = task.address_of(target)
        server, filtered_for = _server_definitions.get(address), None
        if server is None and task.is_own_address(address) and not task.is_listening(address):
            target = ""
            del config.device_filters[:]
        elif server is not None and sum(len(job.tasks) for job in server.cluster.job) > 1:
            styles.found("between_graph")
            if not (config.device_filters or server.default_session_config.device_filters or config.cluster_def.job):
                graph = module.ops.get_default_graph() if graph is None else graph
                config.device_filters.extend(_needed_tasks(graph, server))
                filtered_for = server
        original(session, target, graph, config)
        if address and target:
            _follow_remote_graphs(module, open_session)
            session._pairun_remote = _Remote(filtered_for)


def server_at(target: Any) -> Any:
    """The definition of this process's server that a session's target names, or None."""
    return _server_definitions.get(task.address_of(target))


def _default_config() -> Any:
    """What a session takes when it is given none: the eager context's, since 1.14."""
    eager = sys.modules["tensorflow.python.eager.context"]
    return eager.context().config if hasattr(eager.Context, "config") else None


def _needed_tasks(graph: Any, server: Any) -> list[str]:
    """Device filters for the ps job, this task, and whatever else the graph places ops on."""
    parse = sys.modules["tensorflow.python.framework.device"].DeviceSpec.from_string
    needed = {"/job:ps", "/job:%s/task:%d" % (server.job_name, server.task_index)}
    for device in {operation.device for operation in graph.get_operations()}:
        placement = parse(device)
        job = "/job:" + placement.job if placement.job else ""
        if placement.task is not None and placement.job != "ps":
            needed.add("%s/task:%d" % (job, placement.task))
        elif placement.job not in (None, server.job_name):
            needed.add(job)
    return sorted(needed)


class _Remote(object):
    def __init__(self, filtered_for: Any) -> None:
        self.filtered_for = filtered_for  # the server's definition, if the session's filters are ours
        self.sent_version: int | None = None


def _follow_remote_graphs(module: Any, open_session: Any) -> None:
    """Patched only once there is a remote session, since every run comes this way."""
    if hasattr(module.BaseSession, "_pairun_remote"):
        return
    module.BaseSession._pairun_remote = None

    @around(module, "BaseSession._extend_graph")
    def extend_graph(original: Any, session: Any) -> None:
        remote, version = session._pairun_remote, session.graph.version
        if remote is None or remote.sent_version == version:
            original(session)
            return
        if remote.filtered_for is not None:
            _widen_filters(session, remote.filtered_for, open_session)
        with activity.waiting(FOR_PEERS):  # sending the graph is what waits for their servers
            original(session)
        remote.sent_version = version


def _widen_filters(session: Any, server: Any, open_session: Any) -> None:
    """A script may place an op on another worker after it has made its session.

    Filters cannot change, so the session is opened again. Nothing is lost: variables and queues live in the servers.
    """
    missing = set(_needed_tasks(session.graph, server)) - set(session._config.device_filters)
    if missing:
        session._config.device_filters.extend(missing)
        open_session(session, session._target, session.graph, session._config)
