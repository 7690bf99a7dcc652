import sys
from pathlib import Path

import pytest

from pairun.guest.files.checkpoints import is_checkpoint


@pytest.mark.parametrize(
    ("path", "folder"),
    [
        ("/work/ckpt/model.pkl", "/work/ckpt/"),
        (b"/work/ckpt/step-3/logits.npy", "/work/ckpt"),
        (Path("/work/x/../ckpt/catalog"), "/work/ckpt"),
        ("file:///logs/ckpt/model", "/logs/ckpt"),
        ("oss://b.oss-cn-beijing.aliyuncs.com/ckpt//model", "oss://b/ckpt/"),
        ("oss://b\x01id=i\x02key=k\x02host=h/ckpt/model", "oss://b/ckpt/"),
        ("oss://b/ckpt/?role_arn=acs:ram::1:role/pai&host=h/model", "oss://b/ckpt/"),
    ],
)
def test_these_are_checkpoints(path, folder):
    assert is_checkpoint(path, folder)


@pytest.mark.parametrize(
    "name", ["train.log", "logs/1.txt", "log.txt", "train_log.csv", "job.err", "events.out.tfevents.1", "graph.pbtxt"]
)
def test_logs_are_not(name):
    assert not is_checkpoint(f"/work/ckpt/{name}", "/work/ckpt")


@pytest.mark.parametrize("path", ["/work/ckpt-old/model", "/work/ckpt/../model", "oss://work/ckpt/model", 3])
def test_other_places_are_not(path):
    assert not is_checkpoint(path, "/work/ckpt")


COUNTING = """
    import io, os, sys

    report = sys.modules["_pairun.protocol.report"]
    folder = sys.argv[1].partition("=")[2]

    def counts(action):
        before = report.reporter().counters[report.CHECKPOINTS]
        action()
        return report.reporter().counters[report.CHECKPOINTS] > before
"""


def test_plain_files_count_without_tensorflow(site):
    script = """
    import pathlib

    class Keeper:
        opener = open

    os.makedirs(folder, exist_ok=True)
    model = os.path.join(folder, "model")
    assert counts(lambda: open(model, "wb").close())
    assert counts(lambda: Keeper().opener(file=model, mode="a").close())
    assert counts(lambda: pathlib.Path(model).write_text("x"))
    assert not counts(lambda: open(model).read())
    assert not counts(lambda: open(model + ".log", "a").close())
    assert not counts(lambda: open(folder.rstrip("/") + "-draft", "w").close())
    assert counts(lambda: os.replace(folder.rstrip("/") + "-draft", model))
    """
    outcome = site.run(COUNTING + script, checkpointDir=str(site.root / "ckpt"))
    assert outcome.status == 0, outcome


@pytest.mark.parametrize("is_old", [False, True])
def test_gfile_counts(site, tf112_py27, is_old):
    script = """
    import tensorflow as tf

    def write(path):
        with tf.gfile.GFile(path, "w") as file:
            file.write("x")

    tf.gfile.MakeDirs(folder)
    model = os.path.join(folder, "model")
    assert counts(lambda: write(model))
    assert not counts(lambda: tf.gfile.GFile(model).close())
    assert not counts(lambda: write("draft"))
    assert counts(lambda: tf.gfile.Copy("draft", model, overwrite=True))
    assert counts(lambda: open(model, mode="w").close())
    assert counts(lambda: io.open(model, "wb").close())
    """
    python = tf112_py27 if is_old else sys.executable
    outcome = site.run(COUNTING + script, "--python", python, checkpointDir=str(site.root / "ckpt"))
    assert outcome.status == 0, outcome
