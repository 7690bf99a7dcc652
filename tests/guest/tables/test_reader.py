import datetime
import os
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairun.dataservice.tables.cursors import MAX_CURSORS_AN_ATTEMPT
from pairun.guest.protocol import report
from pairun.guest.tables.errors import OutOfRangeException, TableError
from pairun.guest.tables.reader import TableReader
from tests.support.data_host import DataHost
from tests.support.warehouse import url

ROWS = [(number, f"n{number}", number / 4) for number in range(100)]
TABLE = url("people")


@pytest.fixture(scope="module", autouse=True)
def host(shared_warehouse):
    columns = dict(zip(["ID", "name", "score"], zip(*ROWS, strict=True), strict=True))
    shared_warehouse.drop_in("shop/people/ds=1/0.parquet", columns, row_group_size=7)
    foreign = {
        "tags": [{"a": 1}],
        "kind": pa.array(["x"]).dictionary_encode(),
        "huge": pa.array([2**64 - 1], pa.uint64()),
        "zoned": pa.array([3_600_000_000], pa.timestamp("us", "Asia/Shanghai")),
        "nothing": pa.nulls(1),
    }
    shared_warehouse.drop_in("shop/foreign/0.parquet", foreign)
    shared_warehouse.drop_in("shop/images/0.parquet", {"image": [bytes([size]) * (size << 20) for size in range(7)]})
    with DataHost(shared_warehouse, ["people"]) as host:
        yield host


def read_all(reader, size=1000):
    rows = []
    with pytest.raises(OutOfRangeException):
        while True:
            rows += reader.read(size, allow_smaller_final_batch=True)
    return rows


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 110), st.integers(0, 110), st.integers(1, 9), st.integers(1, 30))
def test_slices_cover_a_range_exactly_once(start, length, slice_count, size):
    table = f"{TABLE}?start={start}&end={start + length}"
    readers = [TableReader(table, slice_id=each, slice_count=slice_count) for each in range(slice_count)]
    slices = [read_all(reader, size) for reader in readers]
    assert [row for rows in slices for row in rows] == ROWS[start : start + length]
    for reader, rows in zip(readers, slices, strict=True):
        assert rows == ROWS[reader.start_pos : reader.end_pos]
        assert reader.get_row_count() == len(rows)


def test_a_short_last_batch_is_kept_until_it_is_allowed():
    reader = TableReader(TABLE)
    assert reader.read(98) == ROWS[:98]
    with pytest.raises(OutOfRangeException, match=r"only 2 rows.*allow_smaller_final_batch"):
        reader.read(3)
    assert reader.read(3, allow_smaller_final_batch=True) == ROWS[98:]


def test_seek_takes_positions_in_the_whole_table():
    reader = TableReader(TABLE, slice_id=1, slice_count=2)
    for position in (98, 50, 51, 70, 50):
        reader.seek(position)
        assert reader.read(2) == ROWS[position : position + 2]
    with pytest.raises(OutOfRangeException, match="from 50 to 100"):
        reader.seek(49)


def test_columns_are_chosen_in_any_case_and_order():
    assert TableReader(TABLE, " SCORE , id,ds").read() == [(0.0, 0, "1")]
    schema = TableReader(TABLE, excluded_cols="score").get_schema()
    assert schema.tolist() == [("ID", "bigint", int), ("name", "string", str)]
    assert schema.dtype.names[:2] == ("colname", "typestr")


def test_columns_that_other_programs_wrote():
    with pytest.raises(TableError, match='excluded_cols="tags"'):
        TableReader(url("foreign"))
    row = ("x", 2**64 - 1, datetime.datetime(1970, 1, 1, 1), None)
    assert TableReader(url("foreign"), excluded_cols="tags").read() == [row]


def test_rows_larger_than_a_chunk_usually_is():
    assert [(len(image), set(image[:1])) for (image,) in read_all(TableReader(url("images")))[1:]] == [
        (size << 20, {size}) for size in range(1, 7)
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"table": url("peopel")}, "people"),
        ({"table": None}, "named by a string"),
        ({"table": ""}, "no table"),
        ({"table": "odps://shop/tables/../x"}, r"\.\."),
        ({"slice_id": -1}, "slice_id"),
        ({"slice_id": "0"}, "slice_id"),
        ({"slice_count": 0}, "slice_count"),
        ({"selected_cols": 3}, "id,label"),
    ],
)
def test_mistakes_are_refused_at_once(arguments, message):
    with pytest.raises(TableError, match=message):
        TableReader(**{"table": TABLE, **arguments})


def test_a_closed_reader_says_so():
    with TableReader(TABLE) as reader:
        pass
    with pytest.raises(TableError, match="closed"):
        reader.read()


def test_an_idle_reader_goes_on_after_the_service_has_forgotten_it():
    idle = TableReader(TABLE)
    first = idle.read(7)
    for _ in range(MAX_CURSORS_AN_ATTEMPT + 1):
        TableReader(TABLE, "name").read()
    assert first + read_all(idle) == ROWS


def test_threads_share_a_reader_without_losing_a_row():
    reader = TableReader(TABLE)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda _: read_all(reader, 3), range(4)))
    assert sorted(row for part in parts for row in part) == ROWS


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_does_not_disturb_its_parent():
    reader = TableReader(TABLE)
    reader.read(10)
    if not (child := os.fork()):
        try:
            os._exit(reader.read(90) != ROWS[10:])
        finally:
            os._exit(2)
    assert reader.read(90) == ROWS[10:]
    assert os.waitpid(child, 0)[1] == 0


def test_every_read_is_progress():
    reader, counters = TableReader(TABLE), report.reporter().counters
    reader.read()
    before = counters[report.ROWS_READ]
    reader.read(2)
    assert counters[report.ROWS_READ] == before + 2
