"""A job of four empty scripts, beside a shell loop and other launchers that start the same four."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pairun
from tests.benchmarks.harness import interleaved_medians, report
from tests.support.site import PAIRUN, Site

RIVALS = Path(__file__).resolve().parents[2] / ".tools/launchers"

SUBMITIT = """
import submitit, sys
executor = submitit.LocalExecutor("submitit")
executor.update_parameters(timeout_min=1, tasks_per_node=4)
executor.submit(submitit.helpers.CommandFunction([sys.argv[1], "empty.py"])).results()
"""


def install_rivals():
    if not (RIVALS / "bin/torchx").exists():
        subprocess.run([sys.executable, "-m", "venv", RIVALS], check=True)
        subprocess.run([RIVALS / "bin/python", "-m", "pip", "install", "--quiet", "torchx", "submitit"], check=True)


def main():
    install_rivals()
    compileall.compile_dir(os.path.dirname(pairun.__file__), quiet=1)  # as pip does when it installs the wheel
    with tempfile.TemporaryDirectory() as root:
        site = Site(Path(root))
        site.write("empty.py", "")
        python, cluster = sys.executable, json.dumps({"worker": {"count": 4}})
        torchx = [RIVALS / "bin/torchx", "run", "--scheduler", "local_cwd", "--wait", "utils.sh"]
        commands = {
            "shell loop": ["sh", "-c", 'for i in 1 2 3 4; do "$0" empty.py & done; wait', python],
            "pairun": [PAIRUN, "-name", "tensorflow", "-Dscript=empty.py", f"-Dcluster={cluster}"],
            "torchx": [*torchx, "--num_replicas", "4", python, "empty.py"],
            "submitit": [RIVALS / "bin/python", "-c", SUBMITIT, python],
        }

        def starter(command):
            return lambda: subprocess.run(command, cwd=root, env=site.env, capture_output=True, check=True)

        loop, ours, *rivals = map(starter, commands.values())
        ours()  # fills the caches
        loop_seconds, seconds = interleaved_medians(41, loop, ours)
        work = f"four empty scripts: pairun ({seconds * 1000:.0f} ms) / a shell loop ({loop_seconds * 1000:.0f} ms)"
        report(work, seconds / loop_seconds, "at most 6", seconds <= 6 * loop_seconds)
        seconds, *others = interleaved_medians(5, ours, *rivals)
        for name, other in zip(list(commands)[2:], others, strict=True):
            report(
                f"four empty scripts: pairun / {name} ({other * 1000:.0f} ms)",
                seconds / other,
                "under 1",
                seconds < other,
            )


if __name__ == "__main__":
    main()
