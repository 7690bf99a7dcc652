"""Stand-in GPUs: the real nvidia-ml-py, loading a fake NVML library."""

import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

NOT_SUPPORTED = -3
NO_PERMISSION = -4
GPU_IS_LOST = -15


class FakeGpus:
    def __init__(self, site, library_folder):
        self._folder = site.root / "gpus"
        self._folder.mkdir()
        self.uuids = []
        site.env.update(FAKE_NVML=str(self._folder), LD_LIBRARY_PATH=str(library_folder))
        del site.env["CUDA_VISIBLE_DEVICES"]

    def install(self, count, **state):
        self.uuids = [f"GPU-{uuid.uuid4()}" for _ in range(count)]
        for index in range(count):
            self.set(index, **state)

    def set(self, index, utilisation=0, used_mb=0, pids=(), handle=0):
        (self._folder / f"{index}.handle").write_text(str(handle))
        draft = self._folder / "draft"
        draft.write_text(" ".join(map(str, [self.uuids[index], utilisation, used_mb, *pids])))
        draft.rename(self._folder / str(index))


@pytest.fixture(scope="session")
def fake_nvml_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvml")
    source = Path(__file__).with_name("fake_nvml.c")
    compiler = ["cc"] if shutil.which("cc") else [sys.executable, "-m", "ziglang", "cc"]
    if compiler != ["cc"]:
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "ziglang"], check=True)
    subprocess.run([*compiler, "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source], check=True)
    return folder


@pytest.fixture
def gpus(site, fake_nvml_folder):
    return FakeGpus(site, fake_nvml_folder)
