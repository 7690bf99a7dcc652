"""A private installation's worth of state, and the `pairun` program run against it as a user would."""

import itertools
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

from pairun.config.settings import Settings

PAIRUN = str(Path(sys.executable).with_name("pairun"))
PATIENCE_SECONDS = 240
_FOREIGN = ("PAIRUN_", "AWS_", "TF_", "CUDA_", "OMP_", "SLURM_", "LSB_")


def wait_for(predicate, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {predicate}"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Outcome:
    def __init__(self, status, stdout, log):
        self.status = status
        self.json = json.loads(stdout) if stdout.strip() else None
        self.log = log  # stderr: pairun's own words, and the tasks' output

    def task(self, name):
        return next(task for task in self.json["tasks"] if task["task"] == name)

    @property
    def attempts(self):
        return {task["task"]: task["attempts"] for task in self.json["tasks"]}

    def __repr__(self):
        return f"exit status {self.status}\n{self.log[-6000:]}"


class RunningJob:
    def __init__(self, command, env, folder, stem):
        self._stdout, self._stderr = folder / f"{stem}.out", folder / f"{stem}.err"
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            self.process = subprocess.Popen(
                command, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, process_group=0
            )

    @property
    def log(self):
        return self._stderr.read_text(errors="replace")

    def wait_for_log(self, text):
        wait_for(lambda: self.process.poll() is not None or text in self.log)
        assert text in self.log, self.log

    def wait(self):
        try:
            status = self.process.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            pytest.fail(f"the job did not end:\n{self.log[-6000:]}")
        return Outcome(status, self._stdout.read_text(), self.log)


class Site:
    def __init__(self, root):
        self.root = root
        self.program = [PAIRUN]
        home = root / "home"
        self.settings = Settings(str(home), str(home / "oss"), str(home / "warehouse"))
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(_FOREIGN)}
        self.env.update(
            PAIRUN_HOME=str(home),
            XDG_CONFIG_HOME=str(root / "config"),
            AWS_EC2_METADATA_DISABLED="true",
            CUDA_VISIBLE_DEVICES="",
            PAIRUN_FORK=os.environ.get("PAIRUN_FORK", "true"),  # `make test-cold` turns it off
        )
        self._jobs = []
        self._numbers = itertools.count()

    def use_minio(self, minio):
        warehouse = f"s3://{minio.new_bucket()}/warehouse"
        self.settings = self.settings._replace(oss="s3://", warehouse=warehouse)
        self.env.update(minio.env, PAIRUN_OSS="s3://", PAIRUN_WAREHOUSE=warehouse)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def pairun(self, *arguments, check=None, env=None, input=None):
        done = subprocess.run(
            [*self.program, *map(str, arguments)],
            env={**self.env, **(env or {})},
            cwd=self.root,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert check is None or done.returncode == check, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def command(self, script, name="tensorflow", **params):
        """The words of a pai command. `script` is a path, a URL or the script's text; a dict is given as JSON."""
        if isinstance(script, str) and not script.endswith((".py", ".tar.gz", ".zip")):
            script = self.write(f"scripts/{next(self._numbers)}/main.py", script)
        values = {key: value if isinstance(value, str | Path) else json.dumps(value) for key, value in params.items()}
        return ["-name", name, f"-Dscript={script}", *(f"-D{key}={value}" for key, value in values.items())]

    def start(self, script, *options, env=None, **params):
        command = [*self.program, *self.command(script, **params), "--json", *map(str, options)]
        self._jobs.append(RunningJob(command, {**self.env, **(env or {})}, self.root, f"job-{next(self._numbers)}"))
        return self._jobs[-1]

    def run(self, script, *options, env=None, **params):
        return self.start(script, *options, env=env, **params).wait()

    def status(self, reference="last"):
        return json.loads(self.pairun("status", reference, "--json").stdout)

    def make_table(self, name, columns):
        """`name` is `project.table` or an odps:// URL. Gives the URL."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        from pairun.warehouse.urls import parse_table

        table = parse_table(name, "default")
        filesystem, folder = self._table_folder(table)
        filesystem.makedirs(folder, exist_ok=True)
        with filesystem.open(f"{folder}/given.parquet", "wb") as file:
            pq.write_table(columns if isinstance(columns, pa.Table) else pa.table(columns), file)
        return table.url

    def rows(self, name):
        """Read as any other Parquet reader would, without pairun."""
        import pyarrow.parquet as pq

        from pairun.warehouse.urls import parse_table

        filesystem, folder = self._table_folder(parse_table(name, "default"))
        filesystem.invalidate_cache()
        rows = []
        for path in sorted(filesystem.find(folder)):
            if not any(part.startswith(("_", ".")) for part in path[len(folder) :].split("/")):
                with filesystem.open(path) as file:
                    rows += zip(*(column.to_pylist() for column in pq.read_table(file).columns), strict=True)
        return rows

    def _table_folder(self, table):
        from tests.support.outside import resolve

        parts = [self.settings.warehouse, table.project, table.table, *map("=".join, table.partition)]
        return resolve("/".join(parts), self.settings)

    def close(self):
        for job in self._jobs:
            job.process.kill()
            job.process.wait()


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    site.close()


@pytest.fixture
def s3_site(site, minio, monkeypatch):
    site.use_minio(minio)
    for name, value in minio.env.items():
        monkeypatch.setenv(name, value)
    return site


@pytest.fixture(params=["folder", "minio"])
def any_site(request):
    return request.getfixturevalue("site" if request.param == "folder" else "s3_site")
