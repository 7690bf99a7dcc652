import os
import signal
from pathlib import Path

from hypothesis import settings
from hypothesis.internal.conjecture import providers

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".tools/cache")

# `nohup` and a shell's `&` ignore these, and every process that a test starts and signals would inherit that.
for number in (signal.SIGHUP, signal.SIGINT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)  # unlike SIG_IGN, a handler does not outlive exec

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Hypothesis also draws on the literals of whichever modules are loaded, so examples would vary with the tests' order.
providers._get_local_constants = lambda: providers._local_constants

pytest_plugins = [
    "tests.support.gpus",
    "tests.support.minio",
    "tests.support.runtimes",
    "tests.support.site",
    "tests.support.kube_site",
    "tests.support.slurm",
    "tests.support.lsf",
    "tests.support.plain_jobs",
    "tests.support.warehouses",
]
