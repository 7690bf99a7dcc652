"""`pai.data.WorkQueue`: one queue of tables or files for all of a job's workers."""

from __future__ import annotations

import collections
import threading

import numpy
import tensorflow as tf

from ..protocol.wire import native_text
from . import queue_checkpoints, source
from .errors import TableError
from .placement import keep_callbacks_here, py_func
from .sharding import unsharded
from .versions import IS_TF2, v1
from .works import Taker, Works, sliced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_EMPTY = "the work queue is empty"
_eager_names: collections.Counter[str] = collections.Counter()


class WorkQueue(object):
    def __init__(
        self,
        works: Any,
        num_epochs: Any = 1,
        shuffle: bool = True,
        seed: Any = None,
        prefix: Any = None,
        num_slices: Any = None,
        name: str | None = "work_queue",
        num_clients: int = 1,
    ) -> None:
        items = [native_text(prefix or "") + item for item in source.table_urls(works)]
        if not items or not source.whole_number(num_epochs, "num_epochs"):
            raise TableError("a WorkQueue needs at least one work item and one epoch")
        if num_slices is not None:
            items = sliced(items, source.whole_number(num_slices, "num_slices"))
        self.name = _unique(name or "work_queue")
        self._works = Works(items, int(num_epochs), shuffle, seed, self.name)
        self.num_clients = num_clients  # on PAI, how many threads take items
        self._per_thread = threading.local()
        self._length = len(items)
        queue_checkpoints.track(self._works)

    def __len__(self) -> int:
        """The items of one epoch."""
        return self._length

    def take(self, name: str | None = None) -> Any:
        """The next item, as a string tensor. It raises OutOfRangeError once none is left."""
        return _take_op(self._taker_of_thread(), name)

    def input_dataset(self) -> Any:
        def generate() -> Iterator[bytes]:
            for item in iter(Taker(self._works, held=2).take, None):
                yield tf.compat.as_bytes(item)

        keep_callbacks_here()
        is_v2 = IS_TF2 and v1.executing_eagerly_outside_functions()
        dataset = (tf if is_v2 else v1).data.Dataset.from_generator(generate, tf.string, tf.TensorShape([]))
        if IS_TF2:
            options = tf.data.Options()
            options.experimental_optimization.inject_prefetch = False  # it would hoard items that others could take
            dataset = dataset.with_options(options)
        return unsharded(dataset)

    def input_producer(self) -> Any:
        """A queue for readers, filled by a queue runner."""
        queue = v1.FIFOQueue(1, [tf.string], [tf.TensorShape([])])
        # One item is being read, one is in the queue, and the runner holds a third.
        enqueue = queue.enqueue([_take_op(Taker(self._works, held=3), None)])
        v1.train.add_queue_runner(v1.train.QueueRunner(queue, [enqueue]))
        return queue

    def add_summary(self) -> Any:
        """The share of the items that was left when this task last took one."""
        share = py_func(lambda: numpy.float32(self._works.left / self._works.total), [], tf.float32)
        return v1.summary.scalar(self.name + "/fraction_left", tf.reshape(share, []))

    def _taker_of_thread(self) -> Taker:
        if not tf.executing_eagerly():
            return Taker(self._works, held=1)
        taker: Taker = vars(self._per_thread).setdefault("taker", Taker(self._works, held=1))
        return taker


def _take_op(taker: Taker, name: str | None) -> Any:
    if tf.executing_eagerly():
        item = taker.take()
        if item is None:
            raise tf.errors.OutOfRangeError(None, None, _EMPTY)
        return tf.constant(item)

    def take() -> bytes:
        item = taker.take()
        if item is None:
            raise StopIteration(_EMPTY)  # which TensorFlow turns into OutOfRangeError
        encoded: bytes = tf.compat.as_bytes(item)
        return encoded

    return tf.reshape(py_func(take, [], tf.string), [], name=name)


def _unique(name: str) -> str:
    """Tasks that build their queues in the same order give them the same names."""
    if not tf.executing_eagerly():
        return str(v1.get_default_graph().unique_name(name))
    _eager_names[name] += 1
    return name if _eager_names[name] == 1 else "%s_%d" % (name, _eager_names[name] - 1)
