"""A short job's time is mostly imports, so a job of plain scripts loads nothing heavy."""

import json
import re

HEAVY = {
    *("asyncio", "charset_normalizer", "fsspec", "jinja2", "lupa", "numpy", "pandas", "psutil", "pyarrow", "rich"),
    *("s3fs", "tensorflow"),
}


def imported_by(site, *arguments):
    site.pairun(*arguments)  # fills the caches
    done = site.pairun(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, check=0)
    logs = [done.stdout, done.stderr, *(path.read_text() for path in site.root.glob("home/jobs/*/launcher.log"))]
    return set(re.findall(r"import time: .*\| +([\w.]+)", "\n".join(logs)))


def test_a_job_of_plain_scripts_imports_nothing_heavy_in_any_process(site):
    imported = imported_by(site, *site.command("pass", cluster=json.dumps({"worker": {"count": 2, "gpu": 0}})))
    assert {"lark", "pairun.supervisor.machine", "pairun.agent.attempt", "_pairun.hooks"} <= imported
    assert not imported & HEAVY


def test_a_verb_that_reads_tables_does_import_them(site):
    assert imported_by(site, "table", "ls") & HEAVY
