"""Jobs of 20 and of 200 tasks that each write rows: on this machine, and with an agent for every ten tasks."""

import compileall
import os
import re
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pairun
from pairun.ipc.handshake import new_secret
from tests.benchmarks.harness import report
from tests.support.remote_job import PROGRAM
from tests.support.scheduler import role
from tests.support.site import PAIRUN, Site

FEW, MANY, TASKS_PER_HOST, ROWS = 20, 200, 10, 100
MOST_MIB = 150

WRITER = f"""
    import os
    import common_io

    index = int(os.environ["PAIRUN_TASK"].split("-")[1])
    with common_io.table.TableWriter("odps://p/tables/out", slice_id=index) as writer:
        writer.write([(index * {ROWS} + row,) for row in range({ROWS})], (0,))
"""


def measure(site, tasks, across_hosts):
    """The seconds from the command to the committed table, and the supervisor's peak in MiB."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = ["127.0.0.1", str(probe.getsockname()[1])]
    code = str(site.root / "code.tar")
    site.program = [*PROGRAM, "supervise", *place, str(TASKS_PER_HOST), code] if across_hosts else [PAIRUN]
    start = time.perf_counter()
    job = site.start(WRITER, cluster={"worker": role(tasks)}, outputs="odps://p/tables/out")
    hosts = range(tasks // TASKS_PER_HOST if across_hosts else 0)
    agents = [subprocess.Popen([*PROGRAM, "serve", *place, str(host), code], env=site.env) for host in hosts]
    peak_kib = 0
    while job.process.poll() is None:
        with suppress(OSError, TypeError):  # it has just ended
            peak_kib = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{job.process.pid}/status").read_text())[1])
        time.sleep(0.005)
    seconds, outcome = time.perf_counter() - start, job.wait()
    assert outcome.status == 0 and not any(agent.wait() for agent in agents), outcome
    assert sorted(site.rows("p.out")) == [(number,) for number in range(tasks * ROWS)]
    return seconds, peak_kib / 1024


def main():
    compileall.compile_dir(os.path.dirname(pairun.__file__), quiet=1)  # as pip does when it installs the wheel
    for across_hosts, where in ((False, "on one host"), (True, f"with {TASKS_PER_HOST} a host")):
        with tempfile.TemporaryDirectory() as root:
            site = Site(Path(root))
            site.env["PAIRUN_SECRET"] = new_secret()
            site.env.pop("PYTHONDONTWRITEBYTECODE", None)
            measure(site, TASKS_PER_HOST, across_hosts)  # fills the caches
            few, _ = measure(site, FEW, across_hosts)
            many, peak = measure(site, MANY, across_hosts)
        growth = (many / MANY) / (few / FEW)
        report(
            f"time a task {where}: {MANY} ({many:.1f} s) / {FEW} ({few:.1f} s)", growth, "at most 1.2", growth <= 1.2
        )
        report(
            f"the supervisor of {MANY} tasks {where}: {peak:.0f} MiB / {MOST_MIB}",
            peak / MOST_MIB,
            "under 1",
            peak < MOST_MIB,
        )


if __name__ == "__main__":
    main()
