"""The calls in which a task waits for its peers."""

from __future__ import annotations

from ..protocol.report import FOR_PEERS
from ..wrapping import replace_on_import
from .activity import as_quiet, as_wait

# These run sessions while they wait, which is no progress.
_POLLS = {
    "tensorflow.python.training.session_manager": ("SessionManager.wait_for_session",),
    "tensorflow.python.training.basic_session_run_hooks": ("GlobalStepWaiterHook.before_run",),
}
_WAITS = {
    "tensorflow.python.training.session_manager": ("SessionManager.prepare_session", "SessionManager.recover_session"),
    "tensorflow.python.client.session": ("BaseSession.list_devices",),
    "tensorflow.python.eager.context": ("Context.set_server_def", "Context.update_server_def"),
    "tensorflow.python.distribute.collective_all_reduce_strategy": (
        "CollectiveAllReduceExtended._initialize_multi_worker",
    ),
    "tensorflow.python.distribute.parameter_server_strategy_v2": ("ParameterServerStrategyV2.__init__",),
    "tensorflow.python.distribute.coordinator.cluster_coordinator": (
        "ClusterCoordinator.join",
        "ClusterCoordinator.schedule",  # blocks while its queue is full
    ),
    "tensorflow.python.distribute.coordinator.values": ("RemoteValueImpl.fetch", "RemoteValueImpl.get"),
    "tensorflow.python.ops.collective_ops": (
        "all_reduce_v2",
        "all_gather_v2",
        "broadcast_send",
        "broadcast_send_v2",
        "broadcast_recv",
        "broadcast_recv_v2",
    ),
}

replace_on_import(_POLLS, as_quiet)
replace_on_import(_POLLS, as_wait(FOR_PEERS))
replace_on_import(_WAITS, as_wait(FOR_PEERS))
