from contextlib import closing

import numpy as np
import pytest

from pairun.guest.protocol import client
from pairun.guest.protocol.wire import ServiceError
from pairun.guest.tables.reader import TableReader
from pairun.guest.tables.source import stream_url
from tests.support.data_host import DataHost
from tests.support.relay import Relay
from tests.support.warehouse import Warehouse, url


def test_a_reader_fetches_only_its_slice_and_its_columns_from_s3(minio, tmp_path, monkeypatch):
    for name, value in minio.env.items():
        monkeypatch.setenv(name, value)
    warehouse = Warehouse(tmp_path, f"s3://{minio.new_bucket()}/warehouse")
    columns = dict(zip("abcd", np.random.default_rng(1).random((4, 400_000)), strict=True))
    warehouse.drop_in("shop/wide/0.parquet", columns, row_group_size=50_000, use_dictionary=False)
    with closing(Relay(minio.port)) as relay, DataHost(warehouse, ["wide"], AWS_ENDPOINT_URL=relay.endpoint):
        reader = TableReader(url("wide"), "c", slice_id=1, slice_count=4)
        assert [value for (value,) in reader.read(100_000)] == columns["c"][100_000:200_000].tolist()
        assert 800_000 < relay.bytes_fetched < 1_000_000  # of 12,800,000


def test_a_dataset_that_ignores_a_refused_chunk_gets_one_notice(tmp_path):
    warehouse = Warehouse(tmp_path, str(tmp_path / "warehouse"))
    warehouse.drop_in("shop/big/0.parquet", {"id": [2**40]})
    options = {"selected": "", "excluded": "", "form": "columns", "defaults": [("int32", 0)]}
    with DataHost(warehouse, ["big"]) as host:
        for _ in range(30):
            with pytest.raises(ServiceError, match="does not fit int32"):
                client.call("table_chunk", [stream_url(options, url("big"), 0, 1) + "0"])
        (event,) = host.events()
    assert event["kind"] == "notice" and '"id"' in event["text"]
