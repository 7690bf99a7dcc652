import os
from urllib.parse import unquote

import pytest

from tests.support.oss_proxy import OssProxy


@pytest.fixture
def oss(site, minio):
    with OssProxy(minio) as proxy:
        site.env.update(minio.env, **proxy.env, PAIRUN_OSS="s3://")
        proxy.bucket = minio.new_bucket()
        proxy.url = f"oss://{proxy.bucket}"
        yield proxy
        proxy.shutdown()


def test_files_go_there_and_back_and_are_removed(site, oss):
    data = os.urandom(20 << 20)  # in parts, and read by ranges
    (site.root / "big").write_bytes(data)
    site.pairun("oss", "cp", "big", f"{oss.url}/a/big", check=0)
    site.pairun("oss", "cp", f"{oss.url}/a/big", "back", check=0)
    assert (site.root / "back").read_bytes() == data
    site.pairun("oss", "rm", "-r", f"{oss.url}/a", check=0)
    assert oss.files.find(oss.bucket) == []


def test_a_script_reads_each_line_once(site, oss):
    oss.files.pipe_file(f"{oss.bucket}/lines.txt", "".join(f"{number}\n" for number in range(900_000)).encode())
    script = f"""
        import tensorflow as tf
        lines = tf.data.TextLineDataset("{oss.url}/lines.txt").batch(100_000)
        print("lines:", sum(len(batch) for batch in lines))
    """
    assert "lines: 900000" in site.run(script, gpuRequired=0).log


def test_a_range_other_than_the_one_asked_for_is_an_error(site, oss):
    oss.files.pipe_file(f"{oss.bucket}/a", b"0123456789")
    oss.rewrite = lambda headers: {**headers, "Content-Range": "bytes 5-14/20"}
    assert "when asked for bytes 0-9" in site.pairun("oss", "cp", f"{oss.url}/a", "a", check=1).stderr


@pytest.mark.parametrize(
    ("status", "code"), [(400, "ExpiredToken"), (403, "RequestTimeTooSkewed"), (403, "UserDisable")]
)
def test_the_servers_reason_is_passed_on(site, oss, status, code):
    oss.refusal = lambda method, url: (status, code)
    assert f"{code}: as the proxy says" in site.pairun("oss", "cp", f"{oss.url}/a", "a", check=2).stderr


def test_keys_that_are_limited_to_one_folder(site, oss):
    def policy(method, url):
        is_read = method in ("GET", "HEAD") and not url.query
        is_inside = url.path.startswith("/team/") and (not is_read or oss.files.exists(oss.bucket + url.path))
        is_allowed = is_inside or "prefix=team/" in unquote(url.query) or url.hostname.count(".") == 1
        return None if is_allowed else (403, "AccessDenied")

    oss.refusal = policy
    site.pairun("oss", "cp", site.write("a.txt", "a"), f"{oss.url}/team/a.txt", check=0)
    assert "a.txt" in site.pairun("oss", "ls", f"{oss.url}/team/", check=0).stdout
    assert "does not exist" in site.pairun("oss", "ls", f"{oss.url}/team/b.txt", check=2).stderr
    assert "AccessDenied" in site.pairun("oss", "ls", f"{oss.url}/other/", check=2).stderr


def test_a_bucket_is_made_in_the_users_region(site, oss):
    del site.env["AWS_DEFAULT_REGION"]
    site.pairun("oss", "cp", site.write("a", "a"), f"{oss.url}-new/a", env={"AWS_REGION": "eu-west-1"}, check=0)
    assert any(b"<LocationConstraint>eu-west-1" in body for _, _, body in oss.requests)
