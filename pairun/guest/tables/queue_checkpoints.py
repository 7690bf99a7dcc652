"""Saves how far each WorkQueue has come beside a checkpoint, and takes that up when the checkpoint is restored.

It is a file of its own, so that a checkpoint without one restores as ever, and one with it restores anywhere.
"""

from __future__ import annotations

import json
import os
import sys
import weakref

from ..imports import after_import
from ..protocol import context
from ..protocol.wire import native_text
from ..wrapping import around

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .works import Works

SUFFIX = ".work_queues"
FORMAT = 1


class _Scope(object):
    """The queues of one graph, or of eager execution, and the checkpoint that was last restored there."""

    def __init__(self) -> None:
        self.queues: list[Works] = []
        self.restored: str | None = None


_eager = _Scope()
_by_graph: Any = weakref.WeakKeyDictionary()


def _scope(graph: Any) -> _Scope:
    scope: _Scope = _eager if graph is None else _by_graph.setdefault(graph, _Scope())
    return scope


def _current_graph() -> Any:
    ops = sys.modules["tensorflow.python.framework.ops"]
    with ops.init_scope():
        return None if ops.context.executing_eagerly() else ops.get_default_graph()


def _file_io() -> Any:
    return sys.modules["tensorflow.python.lib.io.file_io"]


def track(works: Works) -> None:
    if context.job()["outputs"]:
        return  # an output is written anew, so it needs every item
    scope = _scope(_current_graph())
    scope.queues.append(works)
    _resume([works], scope.restored)


def _resume(queues: list[Works], checkpoint: str | None) -> None:
    if queues and checkpoint and _file_io().file_exists(checkpoint + SUFFIX):
        stored = json.loads(_file_io().read_file_to_string(checkpoint + SUFFIX))
        for works in queues:
            if stored["format"] == FORMAT and works.name in stored["queues"]:
                works.resume(stored["queues"][works.name])


def _restoring(graph: Any, checkpoint: Any) -> None:
    """Called before the variables are restored, since that lets the other workers start."""
    scope = _scope(graph)
    if isinstance(checkpoint, (bytes, type(b"".decode()))):
        scope.restored = native_text(checkpoint)
        _resume(scope.queues, scope.restored)


def _saving(graph: Any, save: Callable[[], Any]) -> Any:
    """Progress is read first, so that the checkpoint holds all the work that it calls done."""
    progress = {works.name: works.progress() for works in _scope(graph).queues}
    saved = save()
    if progress and saved is not None:
        checkpoint = native_text(saved.numpy() if hasattr(saved, "numpy") else saved)
        unfinished = {name: each for name, each in progress.items() if each}
        _file_io().atomic_write_string_to_file(
            checkpoint + SUFFIX, json.dumps({"format": FORMAT, "queues": unfinished})
        )
        _remove_orphans(os.path.dirname(checkpoint) or ".")
    return saved


def _remove_orphans(folder: str) -> None:
    """TensorFlow deletes old checkpoints by the endings that it knows."""
    names = set(_file_io().list_directory(folder))
    for name in names:
        if name.endswith(SUFFIX) and names.isdisjoint([name[: -len(SUFFIX)] + ".index", name[: -len(SUFFIX)]]):
            _file_io().delete_file(os.path.join(folder, name))


def _graph_of(session: Any) -> Any:
    try:
        return getattr(session, "graph", None)
    except NotImplementedError:  # TF 1.12's object checkpoints pass a wrapper that does not say
        return _current_graph()


@after_import("tensorflow.python.training.saver")
def _follow_savers(module: Any) -> None:
    @around(module, "Saver.save")
    def save(original: Any, saver: Any, sess: Any, *args: Any, **kwargs: Any) -> Any:
        return _saving(_graph_of(sess), lambda: original(saver, sess, *args, **kwargs))

    @around(module, "Saver.restore")
    def restore(original: Any, saver: Any, sess: Any, save_path: Any) -> Any:
        _restoring(_graph_of(sess), save_path)
        return original(saver, sess, save_path)


@after_import("tensorflow.python.checkpoint.checkpoint", "tensorflow.python.training.tracking.util")
def _follow_object_checkpoints(module: Any) -> None:
    @around(module, "TrackableSaver.save")
    def save(original: Any, *args: Any, **kwargs: Any) -> Any:
        graph = _current_graph()
        if graph is None and not module.context.executing_eagerly():
            return original(*args, **kwargs)  # it is being traced, and saves nothing yet
        return _saving(graph, lambda: original(*args, **kwargs))

    @around(module, "TrackableSaver.restore")
    def restore(original: Any, saver: Any, save_path: Any, *args: Any, **kwargs: Any) -> Any:
        _restoring(_current_graph(), save_path)
        return original(saver, save_path, *args, **kwargs)
