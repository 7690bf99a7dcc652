"""Puts the demo's code and tables in place, and words its command."""

from __future__ import annotations

import csv
import gzip
import json
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from pairun.base.errors import InputError
from pairun.base.feedback import Feedback
from pairun.config.settings import Settings
from pairun.storage import transfer
from pairun.storage.failures import storage_errors
from pairun.storage.filesystems import display, open_files
from pairun.tablefiles.importing import import_table
from pairun.warehouse.catalog import create_table
from pairun.warehouse.urls import make_table

# Names of its own, since the demo replaces what it finds under them.
BUCKET = "oss://pairun-demo/"
ARCHIVE = BUCKET + "code/job.tar.gz"
CHECKPOINTS = BUCKET + "ckpt/"
TRAINING, HELD_OUT, SCORES = (make_table("pairun_demo", name) for name in ("digits_train", "digits_test", "scores"))

_HERE = Path(__file__).parent
_HOLD_OUT_ONE_IN = 5
_SCORE_COLUMNS = [("id", "bigint"), ("label", "bigint"), ("prediction", "bigint"), ("confidence", "double")]


def upload_code(settings: Settings, feedback: Feedback) -> None:
    """Also clears the last run's checkpoints, from which there would be nothing left to train."""
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(f"{folder}/job.tar.gz", "w:gz") as archive:
            archive.add(_HERE / "job" / "main.py", "main.py")
        transfer.copy(f"{folder}/job.tar.gz", ARCHIVE, settings, feedback)
    with suppress(InputError):  # there are none
        transfer.remove(CHECKPOINTS, settings, recursive=True)


def import_digits(settings: Settings, feedback: Feedback) -> tuple[int, int]:
    """Gives the numbers of training rows and of held-out rows."""
    with storage_errors(display(settings.warehouse)):
        transfer.make_bucket(open_files(settings.warehouse, settings), feedback)
    with gzip.open(_HERE / "data" / "digits.csv.gz", "rt") as file:
        lines = list(enumerate(csv.reader(file)))
    counts = []
    with tempfile.TemporaryDirectory() as folder:
        for table in (TRAINING, HELD_OUT):
            rows = [
                {"id": number, "label": int(cells[-1]), "pixels": " ".join(cells[:-1])}
                for number, cells in lines
                if (number % _HOLD_OUT_ONE_IN == 0) == (table == HELD_OUT)
            ]
            pq.write_table(pa.Table.from_pylist(rows), f"{folder}/digits.parquet")
            counts.append(import_table(f"{folder}/digits.parquet", table, settings, feedback, overwrite=True))
    create_table(SCORES, _SCORE_COLUMNS, [], settings, if_not_exists=True)
    return counts[0], counts[1]


def command(kill_worker: bool) -> str:
    task = {"cpu": 100, "gpu": 0, "memory": 2000}
    parameters = {
        "script": ARCHIVE,
        "entryFile": "main.py",
        "buckets": BUCKET,
        "tables": f"{TRAINING.url},{HELD_OUT.url}",
        "outputs": SCORES.url,
        "checkpointDir": CHECKPOINTS,
        "cluster": json.dumps({"ps": {"count": 1, **task}, "worker": {"count": 2, **task}}, separators=(",", ":")),
        "jobName": "demo",
    }
    if kill_worker:
        parameters |= {"enableDynamicCluster": "true", "userDefinedParameters": "--kill_worker"}
    lines = ["pai -name tensorflow1150_ext", "-project algo_public"]
    return "\n    ".join(lines + [f"-D{key}='{value}'" for key, value in parameters.items()]) + ";"
