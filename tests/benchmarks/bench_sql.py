"""A join, group and window into a table, beside plain DuckDB on the same files. The argument is millions of rows."""

import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

from tests.benchmarks.harness import interleaved_medians, report
from tests.support.site import Site

QUERY = """
select user_id, kind, total, row_number() over (partition by user_id order by total desc) as place
from (select e.user_id, i.kind, sum(e.amount) as total from {events} e join {items} i on e.item = i.item
      group by e.user_id, i.kind) g
"""


def make_tables(folder, rows):
    tables = {
        "events": f"select cast(hash(i) % {rows // 10} as bigint) user_id, i % 100000 item, i / 7 amount "
        f"from range({rows}) t(i)",
        "items": "select i item, 'kind ' || (i % 7) kind from range(100000) t(i)",
    }
    for name, query in tables.items():
        (folder / name).mkdir(parents=True)
        duckdb.sql(f"copy ({query}) to '{folder}/{name}/a.parquet'")


def main(millions):
    with tempfile.TemporaryDirectory() as root:
        site = Site(Path(root))
        folder = Path(site.settings.warehouse, "default")
        make_tables(folder, millions * 10**6)
        ours = "drop table if exists out; create table out as " + QUERY.format(events="events", items="items")
        files = {name: f"'{folder}/{name}/*.parquet'" for name in ("events", "items")}
        plain = f'import duckdb; duckdb.sql("""copy ({QUERY.format(**files)}) to \'{root}/out.parquet\'""")'
        through, direct, one, tensorflow = interleaved_medians(
            3,
            lambda: site.pairun("-e", ours, check=0),
            lambda: subprocess.run([sys.executable, "-c", plain], check=True, capture_output=True),
            lambda: site.pairun("-e", "select 1 + 1", check=0),
            lambda: subprocess.run([sys.executable, "-c", "import tensorflow"], check=True, capture_output=True),
        )
        report(
            f"a query of {millions} million rows, against plain DuckDB",
            through / direct,
            "1.3",
            through / direct <= 1.3,
        )
        report("select 1 + 1, against importing TensorFlow", one / tensorflow, "under 0.6", one / tensorflow < 0.6)

        make_tables(folder.with_name("large"), millions * 10**7)
        env = {**site.env, "PAIRUN_SQL_MEMORY_MB": "1000"}
        status = subprocess.run([*site.program, "--project", "large", "-e", ours], env=env).returncode
        report("exit status at ten times the rows, in 1 GB", status, "0", status == 0)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
