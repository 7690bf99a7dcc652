import itertools

import pytest

from pairun.dataservice.server import Reply
from pairun.dataservice.tables.cursors import MAX_CURSORS_AN_ATTEMPT, Cursors
from pairun.dataservice.tables.streams import Chunk
from tests.support.site import wait_for


class Endless:
    """A stream of chunks of ten rows, which notes where it was opened and what was read."""

    def __init__(self):
        self.opened, self.read, self.failing = [], [], set()

    def __call__(self, start):
        self.opened.append(start)
        for position in itertools.count(start, 10):
            is_failing = position in self.failing
            self.read.append(position)
            if is_failing:
                raise OSError("the store is down")
            yield Chunk(10, Reply([str(position)]))


def fetch(cursors, stream, position, attempt="worker-0.1"):
    return int(cursors.chunk(attempt, "url", position, stream).reply.fields[0])


def test_each_consumer_is_read_one_chunk_ahead_and_no_more():
    cursors, stream = Cursors(), Endless()
    for position in (0, 0, 10, 10, 20, 20):
        assert fetch(cursors, stream, position) == position
    wait_for(lambda: stream.read.count(30) == 2)
    assert (stream.opened, max(stream.read)) == ([0, 0], 30)


def test_the_oldest_cursor_gives_way_and_is_opened_again():
    cursors, stream = Cursors(), Endless()
    for start in range(MAX_CURSORS_AN_ATTEMPT + 1):
        fetch(cursors, stream, start * 100)
    stream.opened.clear()
    assert (fetch(cursors, stream, 110), fetch(cursors, stream, 10), stream.opened) == (110, 10, [10])


def test_a_failure_to_read_ahead_counts_only_if_it_lasts():
    cursors, stream = Cursors(), Endless()
    stream.failing = {10}
    fetch(cursors, stream, 0)
    wait_for(lambda: 10 in stream.read)
    stream.failing = {20}
    assert fetch(cursors, stream, 10) == 10
    with pytest.raises(OSError, match="down"):
        fetch(cursors, stream, 20)
