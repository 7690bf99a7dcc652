"""A private Docker engine. No image can be pulled in a box, so a stand-in for the base image is imported."""

import fcntl
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
from contextlib import contextmanager

from tests.support.container_tools import CACHE, PYTHON_ROOT, REPOSITORY, WHEELHOUSE, program
from tests.support.daemons import Daemons

IMAGE = "pairun:local"
BUILD_SECONDS = 3000

_BRIDGE = "172.17.0.1"
_WHEELS_PORT = 8000
_PIP_CONF = f"[global]\nno-index = true\nfind-links = http://{_BRIDGE}:{_WHEELS_PORT}/\ntrusted-host = {_BRIDGE}\n"


class Engine:
    def __init__(self, folder):
        self._folder = folder
        self.env = {
            "PATH": os.environ["PATH"],
            "DOCKER_HOST": "unix:///run/docker.sock",  # the box has a /run of its own
            "DOCKER_CONFIG": str(folder / "client"),
            "DOCKER_BUILDKIT": "0",
            "CONDA_CHANNEL": f"http://{_BRIDGE}:{_WHEELS_PORT}/conda",
        }
        # A newer client, as on PATH, may refuse an old engine.
        self._client = shutil.which("docker", path=f"/usr/bin:{os.environ['PATH']}")

    def docker(self, *arguments, **options):
        return self._run([self._client, *arguments], **options)

    def compose(self, *arguments, **options):
        return self._run([program("docker-compose"), "-f", "docker/compose.yaml", *arguments], **options)

    def inspect(self, name):
        return json.loads(self.docker("inspect", name).stdout)[0]

    def import_base(self):
        """The image is kept between runs, so that the layers built on it are too."""
        state = repr([PYTHON_ROOT.stat().st_mtime, _PIP_CONF]).encode()
        image = self.env["PYTHON_IMAGE"] = f"stand-in/python:{hashlib.sha256(state).hexdigest()[:12]}"
        if self.docker("image", "inspect", image, check=False).returncode:
            (pip_conf := self._folder / "pip.conf").write_text(_PIP_CONF)
            with tarfile.open(path := self._folder / "root.tar", "w") as archive:
                archive.add(PYTHON_ROOT, ".")
                archive.add(pip_conf, "etc/pip.conf")
            self.docker("import", "-c", "ENV PATH=/usr/sbin:/usr/bin", "-c", 'CMD ["python3"]', path, image)
            path.unlink()

    def build(self):
        self.docker("build", "-f", "docker/Dockerfile", "-t", IMAGE, "--build-arg", "PYTHON_IMAGE", ".")

    def _run(self, command, check=True, env=None):
        """Both streams are in `stdout`."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        environment = {**self.env, **(env or {})}
        done = subprocess.run(command, cwd=REPOSITORY, env=environment, text=True, timeout=BUILD_SECONDS, **streams)
        assert not check or done.returncode == 0, f"{command}\n{done.stdout[-6000:]}"
        return done


@contextmanager
def running_docker(folder):
    engine = Engine(folder)
    settings = {"data-root": str(CACHE.resolve() / "engine"), "bip": f"{_BRIDGE}/16", "dns": ["127.0.0.1"]}
    (folder / "daemon.json").write_text(json.dumps({**settings, "deprecated-key-path": str(folder / "key.json")}))
    with open(CACHE / "engine.lock", "w") as lock, Daemons(folder) as daemons:
        fcntl.flock(lock, fcntl.LOCK_EX)
        daemons.start("dockerd", "--config-file", folder / "daemon.json")
        daemons.wait_until(lambda: engine.docker("info", check=False).returncode == 0)
        daemons.start(sys.executable, "-m", "http.server", "--bind", _BRIDGE, "--directory", WHEELHOUSE, _WHEELS_PORT)
        engine.import_base()
        yield engine
        engine.docker("image", "prune", "--force")
