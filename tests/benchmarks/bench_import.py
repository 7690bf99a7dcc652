"""Memory and time of `pairun table import`, `tunnel upload` and `export` as the file grows tenfold.

Arguments: the two sizes in GB (default: 0.1 1), as in `python -m tests.benchmarks.bench_import 1 10`.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.growth import measure, report_growth
from tests.benchmarks.harness import report

_PAIRUN = "from pairun.cli.main import main; assert main() == 0"


def write_clicks(path, size):
    """A label, an id, 13 floats and 26 short strings a row."""
    noise = random.Random(0)
    names = ["label", "id", *(f"f{index}" for index in range(13)), *(f"s{index}" for index in range(26))]
    lines = []
    for _ in range(100_000):
        floats = [f"{noise.random():.6f}" for _ in range(13)]
        words = [f"w{noise.getrandbits(4 + index):x}" for index in range(26)]
        lines.append(",".join([str(noise.getrandbits(1)), str(noise.getrandbits(62)), *floats, *words]) + "\n")
    block = "".join(lines).encode()
    with open(path, "wb") as file:
        file.write(",".join(names).encode() + b"\n")
        while file.tell() < size:
            file.write(block)
        return file.tell()


def main(sizes=(0.1, 1)):
    results = []
    for gigabytes in sizes:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "clicks.csv")
            size = write_clicks(file, gigabytes * 1e9)
            uses = {"import": measure(folder, _PAIRUN, "table", "import", str(file), "clicks")}
            upload = f"create table more like clicks; tunnel upload {file} more -h true; drop table more;"
            uses["upload"] = measure(folder, _PAIRUN, "-e", upload)
            file.unlink()
            uses["export"] = measure(folder, _PAIRUN, "table", "export", "clicks", os.devnull, "--format", "csv")
        for verb, use in uses.items():
            speed = size / 1e6 / use.cpu_seconds
            print(f"  {verb} of {size / 1e9:.2f} GB of CSV: peak {use.mebibytes:.0f} MiB, {speed:.0f} MB a CPU second")
        results.append((size, uses))
    (small_size, small), (large_size, large) = results
    for verb in small:
        work = f"{verb}, {sizes[1]:g} GB against {sizes[0]:g} GB"
        report_growth(work, small[verb], large[verb], large_size / small_size)
    ratio = large["upload"].cpu_seconds / large["import"].cpu_seconds
    report("tunnel upload / table import, CPU time", ratio, "at most 1", ratio <= 1)


if __name__ == "__main__":
    main([float(size) for size in sys.argv[1:3]] or (0.1, 1))
