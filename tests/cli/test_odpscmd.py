import io
import subprocess
import sys
from pathlib import Path

import pytest

from pairun.base.errors import InputError
from pairun.cli.odpscmd import translate


def test_connection_options_are_dropped():
    argv = ["--config=a.ini", "--endpoint", "http://x", "-u", "id", "-p", "-e", "--project=shop", "--json", "-e", "-p"]
    assert translate(argv) == ["--project", "shop", "--json", "-e", "-p"]


def test_statements_may_be_piped_in(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert translate(["--project", "shop"]) == ["--project", "shop", "-f", "-"]
    assert translate(["-f", "job.sql"]) == ["-f", "job.sql"]


def test_refusals(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InputError, match="no interactive console"):
        translate([])
    with pytest.raises(InputError, match="--config needs a value"):
        translate(["-e", "use p", "--config"])


def test_pairun_linked_as_odpscmd(site):
    link = site.root / "odpscmd"
    link.symlink_to(Path(sys.executable).with_name("pairun"))
    script = site.write("job.py", "import sys; print('got', sys.argv[1:])")
    statements = f"""-- nightly
        add py {script};
        pai -name tensorflow -Dscript=shop/resources/job.py -DuserDefinedParameters='--token=hunter22 --n=1';"""
    command = [link, "--config=absent.ini", "-u", "me", "-p", "open-sesame", "--project=shop"]
    result = subprocess.run(command, input=statements, env=site.env, cwd=site.root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "got ['--token=***', '--n=1']" in result.stdout + result.stderr
    assert not any(b"open-sesame" in path.read_bytes() for path in site.root.rglob("*") if path.is_file())
