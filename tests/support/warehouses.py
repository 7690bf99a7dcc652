import pytest

from tests.support.relay import Relay
from tests.support.warehouse import Warehouse


@pytest.fixture
def folder_warehouse(tmp_path):
    return Warehouse(tmp_path, str(tmp_path / "warehouse"))


@pytest.fixture
def s3_warehouse(tmp_path, minio, monkeypatch):
    for name, value in minio.env.items():
        monkeypatch.setenv(name, value)
    return Warehouse(tmp_path, f"s3://{minio.new_bucket()}/warehouse")


@pytest.fixture(params=["folder", "s3"])
def warehouse(request):
    return request.getfixturevalue(f"{request.param}_warehouse")


@pytest.fixture
def relay(s3_warehouse, minio, monkeypatch):
    """pairun reaches `s3_warehouse` through this, while the test's own file system goes round it."""
    relay = Relay(minio.port)
    monkeypatch.setenv("AWS_ENDPOINT_URL", relay.endpoint)
    yield relay
    relay.close()
