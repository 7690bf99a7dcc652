"""What an xflow adds to a command: a dry run through one, beside a dry run of the job that it ends in."""

import json
import tempfile
from pathlib import Path

from tests.benchmarks.harness import interleaved_medians, report
from tests.support.site import Site

TOOLKIT = Path(__file__).resolve().parents[2] / "fixtures/toolkit"


def main():
    with tempfile.TemporaryDirectory() as root:
        site = Site(Path(root))
        site.pairun("xflow", "add", TOOLKIT / "xflow", check=0)
        prepare = (
            f"use algo_public; add py {TOOLKIT}/code/linefit.py; create table t (label string, x double, y double);"
        )
        site.pairun("-e", prepare, check=0)
        typed = ["-name", "linefit", "-Dcmd=train", "-Dinput=odps://algo_public/tables/t", f"-Dmodel={root}/model"]
        became = json.loads(site.pairun(*typed, "--dry-run", "--json", check=0).stdout)["xflow"]["statements"][-1]
        through, direct = interleaved_medians(
            15,
            lambda: site.pairun(*typed, "--dry-run", check=0),
            lambda: site.pairun("-e", became, "--dry-run", check=0),
        )
        report("seconds that an xflow adds to a command", through - direct, "under 0.3", through - direct < 0.3)


if __name__ == "__main__":
    main()
