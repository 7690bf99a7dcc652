import socket

import pytest

from pairun.base.errors import InputError
from pairun.storage import s3_client
from pairun.storage.failures import is_outage, retry, storage_errors
from pairun.storage.filesystems import open_files, read_small
from tests.support.archives import new_bucket, put


@pytest.fixture
def dead_port(s3_site, monkeypatch):
    """Bound, so that nothing else can be there, but not listening."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port.getsockname()[1]}")
        yield port


def refusal(site, url="oss://demo/a.txt"):
    with pytest.raises(InputError) as raised:
        read_small(url, site.settings, 10, "-Dx")
    return raised.value


def test_a_server_that_is_down_is_named(s3_site, dead_port):
    error = refusal(s3_site)
    assert f"http://127.0.0.1:{dead_port.getsockname()[1]} does not answer" in str(error)
    assert is_outage(error)


def test_a_server_that_says_nothing_is_not_waited_for(s3_site, dead_port, monkeypatch):
    monkeypatch.setattr(s3_client, "FIRST_ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(s3_client, "READ_SECONDS", 3600)
    dead_port.listen()
    assert "does not answer" in str(refusal(s3_site))


@pytest.mark.parametrize("variable", ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"])
def test_refused_keys_are_not_taken_for_a_missing_file(s3_site, minio, monkeypatch, variable):
    url = put(f"oss://{minio.new_bucket()}/a.txt", b"a", s3_site.settings)
    monkeypatch.setenv(variable, "mistaken-value")
    error = refusal(s3_site, url)
    assert "refused the keys" in str(error)
    assert "mistaken-value" not in str(error)
    assert not is_outage(error)


def test_without_keys_no_metadata_service_is_asked(s3_site, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as metadata:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", f"http://127.0.0.1:{metadata.getsockname()[1]}")
        monkeypatch.setenv("HOME", str(s3_site.root))
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
            monkeypatch.delenv(name)
        assert "no keys" in str(refusal(s3_site))
        metadata.setblocking(False)
        with pytest.raises(BlockingIOError):
            metadata.accept()


def test_an_endpoint_without_a_scheme_is_explained(s3_site, minio, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"127.0.0.1:{minio.port}")
    assert "http://HOST:PORT" in str(refusal(s3_site))


def test_a_mapped_host_is_reached_whatever_the_default_store(s3_site, minio, dead_port):
    bucket = minio.new_bucket()
    minio.filesystem().pipe_file(f"{bucket}/a.txt", b"mapped")
    settings = s3_site.settings._replace(oss=str(s3_site.root), oss_hosts={"oss.example": minio.endpoint})
    assert read_small(f"oss://{bucket}.oss.example/a.txt", settings, 10, "-Dx") == b"mapped"


def test_reading_a_small_file(any_site, request):
    bucket = new_bucket(any_site, request)
    put(f"{bucket}/conf/params.txt", b"0123456789", any_site.settings)
    put(f"{bucket}/conf/long.txt", b"0123456789a", any_site.settings)
    assert read_small(f"{bucket}/conf/params.txt", any_site.settings, 10, "-Dx") == b"0123456789"
    assert "limit of 10 bytes" in str(refusal(any_site, f"{bucket}/conf/long.txt"))
    assert "is a folder" in str(refusal(any_site, f"{bucket}/conf"))
    assert 'did you mean "params.txt"' in str(refusal(any_site, f"{bucket}/conf/parms.txt"))
    assert 'did you mean "conf"' in str(refusal(any_site, f"{bucket}/confs/params.txt"))
    assert f'did you mean "{bucket[6:]}"' in str(refusal(any_site, f"{bucket}x/conf/params.txt"))


def test_an_outage_is_ridden_out(s3_site, minio, dead_port, monkeypatch):
    calls = []

    def list_buckets():
        if calls:
            monkeypatch.setenv("AWS_ENDPOINT_URL", minio.endpoint)
        calls.append(open_files("s3://", s3_site.settings))
        return calls[-1].folders()

    assert minio.new_bucket() in retry(list_buckets, 60)
    assert len(calls) == 2


@pytest.mark.parametrize(("error", "seconds"), [(FileNotFoundError(), 3600), (ConnectionResetError(), 0.01)])
def test_other_failures_and_long_outages_are_raised(error, seconds):
    def fail():
        raise error

    with pytest.raises(type(error)):
        retry(fail, seconds)


def test_a_bug_is_not_dressed_up_as_bad_input():
    with pytest.raises(KeyError), storage_errors("x"):
        raise KeyError
