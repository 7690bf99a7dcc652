"""All that needs a real NVIDIA card. See `make test-gpu`."""

import json
import subprocess

import pytest

from tests.support.plain_jobs import cluster

pytestmark = pytest.mark.gpu

ON_THE_CARD = """
import tensorflow as tf
tf.config.set_soft_device_placement(False)
with tf.device("/gpu:0"):
    product = tf.matmul(tf.random.normal([512, 512]), tf.random.normal([512, 512]))
print("ran on", product.device)
"""


@pytest.fixture(autouse=True)
def card(site):
    assert "GPU 0" in subprocess.check_output(["nvidia-smi", "--list-gpus"], text=True)
    site.env["CUDA_VISIBLE_DEVICES"] = "0"


def test_the_doctor_runs_its_kernels_there(site):
    checks = json.loads(site.pairun("doctor", "--json", check=0).stdout)
    assert "GPU:0" in checks[-1]["detail"]


def test_a_job_trains_on_its_card(site):
    job = site.run(ON_THE_CARD, "--strict", gpuRequired=100, cpuRequired=100, memRequired=8000)
    assert job.status == 0 and "device:GPU:0" in job.log, job


def test_two_halves_both_fit(site, marks):
    script = marks.script(ON_THE_CARD + "mark(TASK); await_mark('worker-0'); await_mark('worker-1')")
    assert site.run(script, cluster=cluster(2, gpu=50)).log.count("device:GPU:0") == 2


def test_a_hung_task_gives_its_card_to_its_replacement(site, marks):
    script = marks.script(ON_THE_CARD + "if ATTEMPT == 1: sleep_for_ever()")
    job = site.run(script, gpuRequired=100, enableDynamicCluster=True, maxHungTimeBeforeGCInSeconds=30)
    assert (job.status, job.attempts, job.log.count("device:GPU:0")) == (0, {"worker-0": 2}, 2), job


def test_a_second_job_waits_for_the_card(site, marks):
    first = site.start(marks.script(ON_THE_CARD + "mark('holds'); await_mark('go')"), gpuRequired=100)
    assert marks["holds"]
    second = site.start(ON_THE_CARD, gpuRequired=100)
    second.wait_for_log("waiting for a GPU")
    marks.set("go")
    assert (first.wait().status, second.wait().status) == (0, 0)
