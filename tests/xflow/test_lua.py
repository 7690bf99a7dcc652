from contextlib import closing

import psutil
import pytest

from pairun.base.errors import InputError
from pairun.xflow import lua
from pairun.xflow.lua import Lua


def call(body, *arguments, results=1, **hooks):
    with closing(Lua({"a.lua": f"function f(a, b)\n{body}\nend"}, **hooks)) as sandbox:
        return sandbox.call("f", arguments, results)


def test_arguments_and_results_go_by_position_in_lua_5_1():
    body = "return b .. a, table.getn({1, 2}), nil, true, 0.5, _VERSION"
    assert call(body, "值", "x", results=7) == ["x值", "2", "", "true", "0.5", "Lua 5.1", ""]


@pytest.mark.parametrize(
    "name",
    [
        *("io", "python", "require", "package", "debug", "dofile", "loadfile", "load", "getfenv", "module"),
        *("os.execute", "os.getenv", "os.remove", "os.exit", "string.dump", "getmetatable('').__index.dump"),
    ],
)
def test_nothing_leads_outside(name):
    assert call(f'return type({name}), loadstring("return type({name})")()', results=2) == ["nil", "nil"]


def test_no_python_object_is_in_reach():
    def columns(table):
        raise InputError("no such table")

    body = """
        local seen = {}
        local function holds_userdata(value)
          if type(value) ~= "table" or seen[value] then return type(value) == "userdata" end
          seen[value] = true
          for _, each in pairs(value) do if holds_userdata(each) then return true end end
          return false
        end
        return holds_userdata(_G), type(select(2, pcall(Builtin.GetAllColumnNames, {}, f))), loadstring("\\27Lua")"""
    assert call(body, results=3, columns=columns) == ["false", "string", ""]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("error('bad cmd')", "a.lua:2: bad cmd"),
        ("error({})", "raised a table"),
        ("return {}", "result 1 of f is a table"),
        ("return (", "a.lua:3"),
        ("return 1 + f()", "stack overflow"),
        ("while true do pcall(function() while true do end end) end", "time limit"),
        ("return string.find(('a'):rep(500), ('a-'):rep(30) .. 'b')", "time limit"),
        ("local t = {} for i = 1, 1e9 do t[i] = ('x'):rep(1e6) .. i end", "memory|time limit"),
        ("return ('x'):rep(1e6):rep(2000)", "memory"),
        ("return ('x'):rep(1e3):rep(9e3)", "more text than"),
        ("while true do Builtin.GetAllColumnNames('t', ',') end", "calls Builtin more"),
    ],
)
def test_faults_and_limits(body, said, monkeypatch):
    monkeypatch.setattr(lua, "CPU_SECONDS", 0.5)
    before = psutil.Process().children()
    with pytest.raises(InputError, match=said):
        call(body, columns=lambda table: [])
    assert psutil.Process().children() == before


def test_builtins_and_print():
    printed = []
    body = "for i = 1, 99 do print(i, nil) end "
    body += "return Builtin.GetAllColumnNames(a, ';'), Builtin.GetColumnDataTypes(a, ',')"
    columns = {"p.t": [("id", "bigint"), ("name", "string")]}
    assert call(body, "p.t", results=2, columns=columns.get, show=printed.append) == ["id;name", "bigint,string"]
    assert printed[0] == "1\tnil" and len(printed) == lua.MAX_PRINTED_LINES
