import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pairun.base.errors import InputError, PairunError
from pairun.warehouse import staging
from pairun.warehouse.catalog import create_table, drop_table
from pairun.warehouse.commit import committed_rows, discard_staging, staged_jobs
from pairun.warehouse.staging import adopt_folder
from tests.support.warehouse import ref, url


def test_outputs_appear_together_at_the_commit_and_only_once(warehouse):
    warehouse.drop_in("shop/a/old.parquet", {"id": [0]})
    job = warehouse.job(outputs=["a", "b/ds=1"])
    job.write("a", slice_id=1, id=[3, 4])
    job.write("a", slice_id=0, id=[1, 2])
    job.write("b/ds=1", col0=["x"])
    job.manifests.append(job.manifests[0])
    assert warehouse.files("shop") == ["shop/a/old.parquet"]
    assert committed_rows(job.id, warehouse.settings) is None

    assert job.commit() == {url("a"): 4, url("b/ds=1"): 1}
    assert warehouse.rows("a") == [(1,), (2,), (3,), (4,)]
    assert warehouse.rows("b") == [("x",)]
    assert committed_rows(job.id, warehouse.settings) is not None
    assert staged_jobs(warehouse.settings) == []

    warehouse.overwrite("a", id=[9])
    assert job.commit() == {url("a"): 4, url("b/ds=1"): 1}
    assert warehouse.rows("a") == [(9,)]


def test_a_discarded_job_and_a_dead_attempt_leave_no_row(warehouse):
    warehouse.overwrite("t", id=[1])
    failed, retried = warehouse.job(["t"], ["t"]), warehouse.job(outputs=["t"])
    failed.write("t", id=[2])
    retried.write("t", id=[3])
    assert {job.job_id for job in staged_jobs(warehouse.settings)} == {failed.id, retried.id}
    discard_staging(failed.id, warehouse.settings)
    assert warehouse.rows("t") == [(1,)]

    retried.manifests.clear()
    retried.write("t", id=[4])
    retried.commit()
    assert warehouse.rows("t") == [(4,)]
    assert staged_jobs(warehouse.settings) == []


def test_an_unopened_output_is_untouched_and_one_without_rows_is_emptied(warehouse):
    for name in ("unopened", "emptied"):
        warehouse.drop_in(f"shop/{name}/old.parquet", {"id": [1], "name": ["a"]})
    job = warehouse.job(outputs=["unopened", "emptied", "never"])
    job.write("emptied")
    job.write("never")
    assert job.commit() == {url("emptied"): 0}
    assert warehouse.rows("unopened") == [(1, "a")]
    assert warehouse.rows("emptied") == []
    assert warehouse.open("emptied").schema.names == ["id", "name"]
    assert "no task opened output shop.unopened" in warehouse.notices
    assert "shop.never was not created" in warehouse.notices


def test_a_new_table_gets_one_schema_from_writers_that_inferred_differently(warehouse):
    job = warehouse.job(outputs=["t/ds=1", "t/ds=2"])
    writer = job.writer("t/ds=1")
    writer.write(pa.record_batch({"col4": [None], "col0": [1]}))
    writer.write(pa.record_batch({"col0": [2], "col1": [None], "col3": [b"\xff"]}))
    job.manifests.append(writer.close())
    job.write("t/ds=2", col0=[0.5], col1=[True], col3=["text"])
    job.commit()

    assert warehouse.rows("t") == [
        (1.0, None, None, None, None),
        (2.0, None, None, b"\xff", None),
        (0.5, True, None, b"text", None),
    ]
    schemas = {
        pq.read_schema(f"{warehouse.root}/{p}", filesystem=warehouse.filesystem) for p in warehouse.files("shop")
    }
    assert len(schemas) == 1
    assert "col0 double, col1 boolean, col2 string, col3 binary, col4 string" in warehouse.notices
    assert "create table if not exists shop.t (NAME TYPE, ...) partitioned by (ds string);" in warehouse.notices


@pytest.mark.parametrize(("first", "second"), [(1, "one"), (True, 1), (2**53 + 1, 0.5)])
def test_types_that_cannot_be_reconciled_change_nothing(folder_warehouse, first, second):
    folder_warehouse.overwrite("other", id=[1])
    job = folder_warehouse.job(outputs=["other", "t"])
    job.write("other", id=[2])
    job.write("t", 0, col0=[first])
    job.write("t", 1, col0=[second])
    with pytest.raises(PairunError, match=r'(?s)shop\.t: column "col0".*no table was changed'):
        job.commit()
    assert folder_warehouse.rows("other") == [(1,)]
    assert folder_warehouse.files("shop/t") == []


def test_a_wrong_value_is_refused_at_its_write(folder_warehouse):
    create_table(ref("t"), [("id", "int"), ("day", "date"), ("name", "string")], [], folder_warehouse.settings)
    job = folder_warehouse.job(outputs=["t"])
    writer = job.writer("t")
    for columns, message in [
        ({"id": ["1"]}, 'column "id" is int, and cannot take string'),
        ({"id": [2**31]}, 'column "id" is int'),
        ({"id": [1.5]}, 'column "id" is int'),
        ({"name": [b"\xff"]}, 'column "name" is string'),
        ({"day": pa.array([1], pa.timestamp("ms"))}, "a time of day"),
        ({"nmae": ["x"]}, 'no column "nmae"; did you mean "name"'),
    ]:
        with pytest.raises(PairunError, match=message):
            writer.write(pa.record_batch(columns))
    writer.write(pa.record_batch({"NAME": [b"a"], "id": [7.0]}))
    job.manifests.append(writer.close())
    job.commit()
    assert folder_warehouse.rows("t") == [(7, None, "a")]


def test_outputs_are_checked_before_the_job(folder_warehouse):
    folder_warehouse.overwrite("parts/ds=1/hh=2", id=[1])
    folder_warehouse.overwrite("flat", id=[1])
    for outputs, message in [
        (["parts"], "must give a value for ds, hh"),
        (["parts/ds=1"], r"name it as odps://shop/tables/parts/ds=1/hh=\.\.\."),
        (["parts/dss=1/hh=2"], 'did you mean "ds"'),
        (["flat/ds=1"], "is not partitioned"),
        (["flat?start=1"], "row range"),
        (["new/ds=1", "new"], "different partition keys"),
    ]:
        with pytest.raises(InputError, match=message):
            folder_warehouse.job(outputs=outputs)
    with pytest.raises(PairunError, match="not among this job's outputs"):
        folder_warehouse.job(outputs=["flat"]).writer("other")

    folder_warehouse.overwrite("PARTS/HH=2/ds=1", id=[5])
    assert folder_warehouse.rows("parts") == [(5,)]


def test_an_overwrite_touches_only_its_partition_and_takes_sparks_markers_along(warehouse):
    for day in ("1", "10"):
        warehouse.drop_in(f"Shop/Clicks/DS={day}/part-0.parquet", {"id": [int(day)]})
    for marker in ("_SUCCESS", ".part-0.parquet.crc", "NOTES.txt"):
        warehouse.filesystem.pipe_file(f"{warehouse.root}/Shop/Clicks/DS=1/{marker}", b"x")
    warehouse.overwrite("clicks/ds=1", id=[2])
    assert warehouse.rows("clicks") == [(2,), (10,)]
    assert [path.rpartition(".")[2] for path in warehouse.files("Shop/Clicks/DS=1")] == ["txt", "parquet"]


def test_concurrent_jobs_leave_one_jobs_rows_in_every_table(warehouse):
    jobs = [warehouse.job(outputs=["a/ds=1", "b"]) for _ in range(5)]
    for number, job in enumerate(jobs):
        for slice_id in range(2):
            job.write("a/ds=1", slice_id, id=[number])
            job.write("b", slice_id, id=[number])
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: job.commit(), jobs))
    winner = warehouse.rows("b")[0]
    assert warehouse.rows("a") == warehouse.rows("b") == [winner, winner]
    assert len(warehouse.files("shop")) == 4
    assert all(committed_rows(job.id, warehouse.settings) is not None for job in jobs)


def test_a_table_that_changed_during_the_job(folder_warehouse):
    settings = folder_warehouse.settings
    create_table(ref("t"), [("id", "int"), ("name", "string")], [], settings)
    first, second = folder_warehouse.job(outputs=["t"]), folder_warehouse.job(outputs=["t"])
    first.write("t", id=[1])
    second.write("t", id=[2])
    drop_table(ref("t"), settings)
    first.commit()
    assert folder_warehouse.rows("t") == [(1, None)]

    drop_table(ref("t"), settings)
    create_table(ref("t"), [("id", "int"), ("name", "string")], ["ds"], settings)
    with pytest.raises(PairunError, match="no table was changed") as refusal:
        second.commit()
    assert refusal.value.exit_status == 1


def test_a_scripts_own_parquet_files_are_committed_like_rows(warehouse, tmp_path):
    create_table(ref("t"), [("id", "bigint"), ("name", "string")], [], warehouse.settings)
    job = warehouse.job(outputs=["t"])
    folder = tmp_path / "outputs"
    folder.mkdir()

    def adopt():
        return adopt_folder(job.plan, job.id, "worker-0.1", url("t"), str(folder), 0, warehouse.settings)

    assert adopt() is None
    pd.DataFrame({"Name": pd.Categorical(["b"]), "id": [2]}, index=[7]).to_parquet(folder / "part.10.parquet")
    pd.DataFrame({"id": [1.0, None]}).to_parquet(folder / "part.9.parquet")
    job.manifests.append(adopt())
    job.commit()
    assert warehouse.rows("t") == [(1, None), (None, None), (2, "b")]

    (folder / "cut.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(PairunError, match=r"cut\.parquet is damaged"):
        adopt()


def test_a_full_disk_fails_the_writer_for_good(folder_warehouse):
    job = folder_warehouse.job(outputs=["t"])
    writer = job.writer("t")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(PairunError, match=r"cannot store the rows of table shop\.t"):
            writer.write(pa.record_batch({"id": range(100_000)}))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    for carry_on in (lambda: writer.write(pa.record_batch({"id": [1]})), writer.close):
        with pytest.raises(PairunError, match="cannot store the rows"):
            carry_on()
    assert not [path for path in folder_warehouse.files() if path.endswith(".draft")]


def test_files_and_row_groups_have_bounded_sizes(folder_warehouse, monkeypatch):
    monkeypatch.setattr(staging, "FILE_BYTES", 300_000)
    job = folder_warehouse.job(outputs=["narrow", "wide"])
    writer = job.writer("narrow")
    for start in range(0, 150_000, 150):
        writer.write(pa.record_batch({"id": range(start, start + 150)}))
    job.manifests.append(writer.close())
    job.write("wide", blob=[os.urandom(1 << 20) for _ in range(20)])
    job.commit()
    assert folder_warehouse.rows("narrow") == [(number,) for number in range(150_000)]
    assert len(folder_warehouse.files("shop/narrow")) > 1
    edges = folder_warehouse.open("narrow").row_group_edges()
    assert edges[1] == 65_536 and len(edges) < 8
    assert folder_warehouse.open("wide").row_group_edges() == [0, 16, 20]


def test_other_programs_read_the_folders(folder_warehouse):
    create_table(ref("empty"), [("id", "bigint")], [], folder_warehouse.settings)
    create_table(ref("no_partition"), [("id", "bigint")], ["ds"], folder_warehouse.settings)
    create_table(ref("parts"), [("id", "bigint")], ["ds"], folder_warehouse.settings)
    folder_warehouse.overwrite("parts/ds=a:1%", id=[1, 2])
    folder_warehouse.overwrite("parts/ds=b")
    folder_warehouse.job(outputs=["parts/ds=c"]).write("parts/ds=c", id=[3])
    for name, rows in [("empty", []), ("no_partition", []), ("parts", [(1, "a:1%"), (2, "a:1%")])]:
        folder = f"{folder_warehouse.root}/shop/{name}"
        frame = pd.read_parquet(folder)
        assert frame.columns[0] == "id"
        assert list(frame.itertuples(index=False, name=None)) == rows
        assert duckdb.sql(f"select * from '{folder}/**/*.parquet'").fetchall() == rows
