import json
import tarfile

import pytest

from tests.support.xflows import call, install, script, sql, xml


def test_a_team_shares_xflows_through_its_warehouse(any_site):
    site = any_site
    site.write("kit/flow.xml", xml([script("f"), sql("create table t (a int)")]))
    site.write("kit/flow.lua", "function f() end")
    site.write("kit/._flow.xml", "what macOS adds")
    with tarfile.open(site.root / "kit.tar.gz", "w:gz") as archive:
        archive.add(site.root / "kit", "./kit")
    assert "added" in site.pairun("xflow", "add", "kit.tar.gz", "--project", "team", check=0).stdout
    assert "replaced" in site.pairun("xflow", "add", "kit", "--project", "team", check=0).stdout
    colleague = {"PAIRUN_HOME": str(site.root / "other"), "PAIRUN_WAREHOUSE": site.settings.warehouse}
    assert site.pairun("-e", "use team; show xflows", env=colleague, check=0).stdout == "\nteam:flow\n"
    assert "-project team" in site.pairun("-name", "flow", env=colleague, check=2).stderr
    site.pairun("-name", "FLOW", "-project", "team", env=colleague, check=0)
    assert [each["table"] for each in json.loads(site.pairun("table", "ls", "--json").stdout)] == ["default.t"]
    assert site.pairun("xflow", "ls", "--project", "team", check=0).stdout == "flow\n"
    assert 'did you mean "flow"' in site.pairun("xflow", "rm", "flwo", "--project", "team", check=2).stderr
    site.pairun("xflow", "rm", "flow", "--project", "team", check=0)
    assert "pairun xflow add" in site.pairun("-name", "flow", "-project", "team", check=2).stderr


@pytest.mark.parametrize(
    ("parts", "said"),
    [
        ({"steps": [sql("select 1")] * 2, "edges": {1: ("a0", "failed")}}, 'flow, action "a1": the workflow loops'),
        ({"steps": [sql("select 1")], "edges": {0: ("end", "a0")}}, "loops (a0 -> a0)"),
        ({"steps": [sql("select 1")], "edges": {0: ("edn", "failed")}}, 'does not exist; did you mean "end"'),
        ({"steps": ["<MR/>"]}, 'action "a0": pairun cannot run <mr>'),
        ({"steps": [script("g")], "lua": "function f() end"}, 'action "a0": its Lua has no function "g"'),
        ({"steps": [script("f")], "lua": "function f(\nend"}, "flow.lua:2"),
        ({"steps": [call("x")], "name": "tensorflow_kit"}, "pairun's own tensorflow"),
        ({"steps": ["<SQL>"]}, "not well-formed"),
    ],
)
def test_a_bad_xflow_is_not_installed(site, parts, said):
    assert said in install(site, check=2, **parts).stderr
    assert site.pairun("xflow", "ls", check=0).stdout == ""


@pytest.mark.parametrize("entity", ['"aaaa"', 'SYSTEM "secret.txt"'])
def test_entities_are_refused(site, entity):
    site.write("kit/flow.xml", f"<!DOCTYPE xflow [<!ENTITY e {entity}>]>" + xml(["<SQL><sql>&e;</sql></SQL>"]))
    assert "flow.xml has a DOCTYPE or XML entities" in site.pairun("xflow", "add", "kit", check=2).stderr


def test_what_is_no_package(site):
    site.write("text.tar.gz", "words")
    site.write("empty/readme.txt", "words")
    for path, said in (("text.tar.gz", "not a tar.gz"), ("empty", "no XML file"), ("absent", "does not exist")):
        assert said in site.pairun("xflow", "add", path, check=2).stderr
