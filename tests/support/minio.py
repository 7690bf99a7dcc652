"""A real MinIO on loopback, installed from conda-forge under .tools/ if it is missing."""

import fcntl
import os
import secrets
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

from pairun.config.settings import Settings
from pairun.runtimes.conda import create_environment
from tests.support.oss_proxy import DOMAIN

TOOLS = Path(__file__).resolve().parents[2] / ".tools"


def minio_program():
    if on_path := shutil.which("minio"):
        return on_path
    program = TOOLS / "minio/bin/minio"
    TOOLS.mkdir(exist_ok=True)
    with open(TOOLS / "minio.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            shutil.rmtree(TOOLS / "minio", ignore_errors=True)
            settings = Settings(str(TOOLS), str(TOOLS / "oss"), str(TOOLS / "warehouse"))
            create_environment(str(TOOLS / "minio"), ["minio-server"], settings)
    return str(program)


class Minio:
    def __init__(self, port):
        self.port = port
        self.endpoint = f"http://127.0.0.1:{port}"
        self.env = {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": "pairun-tests",
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(16),
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def filesystem(self):
        import s3fs

        return s3fs.S3FileSystem(
            key=self.env["AWS_ACCESS_KEY_ID"],
            secret=self.env["AWS_SECRET_ACCESS_KEY"],
            endpoint_url=self.endpoint,
            client_kwargs={"region_name": "us-east-1"},
            use_listings_cache=False,
        )

    def new_bucket(self):
        bucket = f"test-{secrets.token_hex(6)}"
        self.filesystem().mkdir(bucket)
        return bucket

    def is_ready(self):
        no_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with no_proxy.open(f"{self.endpoint}/minio/health/cluster", timeout=5):
                return True
        except OSError:
            return False


@contextmanager
def running_minio(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        server = Minio(probe.getsockname()[1])
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": server.env["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": server.env["AWS_SECRET_ACCESS_KEY"],
        "MINIO_DOMAIN": DOMAIN,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    address = f"127.0.0.1:{server.port}"
    command = [minio_program(), "server", "--address", address, "--certs-dir", f"{folder}/certs", f"{folder}/data"]
    log_path = Path(folder, "minio.log")
    with open(log_path, "w") as log, subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process:
        try:
            deadline = time.monotonic() + 120
            while not server.is_ready():
                assert process.poll() is None and time.monotonic() < deadline, log_path.read_text()
                time.sleep(0.1)
            yield server
        finally:
            process.kill()


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    with running_minio(folder) as server:
        yield server
    shutil.rmtree(folder)
