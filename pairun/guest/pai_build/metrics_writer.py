"""`tf.summary.MetricsWriter`. PAI's console shows its scalars; here they are summaries, which TensorBoard shows."""

from __future__ import annotations

import atexit

from tensorflow.core.framework.summary_pb2 import Summary
from tensorflow.python.summary.writer.event_file_writer import EventFileWriter
from tensorflow.python.summary.writer.writer import SummaryToEventTransformer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# Not a FileWriter, which refuses to work under eager execution.
class MetricsWriter(SummaryToEventTransformer):  # type: ignore[misc]
    def __init__(self, logdir: str, graph: Any = None, max_queue: int = 10, flush_secs: float = 120) -> None:
        SummaryToEventTransformer.__init__(self, EventFileWriter(logdir, max_queue, flush_secs), graph)
        self._is_open = True
        atexit.register(self.close)  # scripts seldom do

    def add_scalar(self, tag: Any = None, value: Any = None, step: Any = None, name: Any = None) -> None:
        scalar = Summary.Value(tag=name if tag is None else tag, simple_value=float(value))
        self.add_summary(Summary(value=[scalar]), None if step is None else int(step))

    def flush(self) -> None:
        if self._is_open:
            self.event_writer.flush()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self.event_writer.close()

    def __enter__(self) -> MetricsWriter:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()
