import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairun.guest.protocol import report
from pairun.guest.tables.reader import TableReader
from pairun.guest.tables.works import Taker, Works, sliced
from tests.support.data_host import DataHost
from tests.support.warehouse import url


@pytest.fixture(scope="module", autouse=True)
def host(shared_warehouse):
    shared_warehouse.drop_in("shop/numbers/0.parquet", {"id": range(100)})
    with DataHost(shared_warehouse, ["numbers"]):
        yield


@pytest.fixture
def finished(monkeypatch):
    """Stands in for the supervisor, and notes what each question reported as finished."""
    positions, reported = itertools.count(), []

    def ask(question):
        reported.append(question["finished"])
        return {"item": position if (position := next(positions)) < question["items"] else None, "seed": None}

    monkeypatch.setattr(report, "ask", ask)
    monkeypatch.setattr("pairun.guest.protocol.context.attempt_id", lambda: "worker-0.1")
    return reported


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(0, 100), st.integers(1, 120))
def test_slices_cover_the_tables_once(cut, num_slices):
    tables = [f"{url('numbers')}?end={cut}", f"{url('numbers')}?start={cut}"]
    *items, other = sliced([*tables, "oss://bucket/file"], num_slices)
    readers = [TableReader(item) for item in items]
    assert [row for reader in readers for row in range(reader.start_pos, reader.end_pos)] == list(range(100))
    assert abs(len(items) - min(num_slices, 100)) <= 1
    assert other == "oss://bucket/file"


def test_tasks_agree_on_each_epochs_order_however_they_listed_the_items(finished):
    items = [f"item{number}" for number in range(20)]
    queues = [Works(listed, 2, True, None, "queue") for listed in (items, items[::-1])]
    taken = [queues[turn % 2].take([])[1] for turn in range(40)]
    assert sorted(taken[:20]) == sorted(taken[20:]) == sorted(items)
    assert taken[:20] not in (taken[20:], sorted(items))
    assert queues[0].take([]) is None
    assert queues[0].name == queues[1].name != Works(items[1:], 2, True, None, "queue").name


def test_an_item_is_finished_once_it_cannot_be_in_a_buffer(finished):
    taker = Taker(Works(list("abc"), 1, False, None, "queue"), held=2)
    assert list(iter(taker.take, None)) == list("abc")
    assert finished == [[], [], [0], [1]]
