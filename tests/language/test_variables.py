import pytest

from pairun.base.errors import InputError
from pairun.language.statements import Pai
from pairun.language.text import parse_text
from pairun.language.variables import fill


def filled(text, **variables):
    return [fill(statement, variables) for statement in parse_text(text)]


def test_options_win_over_the_environment(monkeypatch):
    monkeypatch.setenv("day", "environment")
    monkeypatch.setenv("version", "1120")
    (pai,) = filled("pai -name tensorflow$version -project ${day} -Da='$day/${day}x/${e}'", day="option", e="")
    assert pai.to_json() == {"name": "tensorflow1120", "project": "option", "params": {"a": "option/optionx/"}}


def test_a_value_is_text_and_is_filled_once():
    value = "'; drop table t; -Db=${a} \\1 $a"
    assert filled("pai -name t -Da=${a}", a=value)[0].params == {"a": value}


def test_other_dollars_stay():
    assert filled("pai -name t -Da='^x$|$1|$no_such_name|$'")[0].params == {"a": "^x$|$1|$no_such_name|$"}


def test_every_kind_of_statement_is_filled():
    text = "use ${p}; create table t_$p (${p} int); alter table t add partition (ds='${p}'); add py ${p}.py"
    use, create, alter, add = filled(text, p="x")
    assert (use.project, create.table, create.columns[0].name) == ("x", "t_x", "x")
    assert (alter.partitions, add.path) == (((("ds", "x"),),), "x.py")


def test_an_unfilled_variable_is_named_and_marked():
    with pytest.raises(InputError) as caught:
        filled("pai -name t\n -Da='x/${biz.date}'", bizdate="1")
    assert str(caught.value).splitlines() == [
        '${biz.date} has no value; did you mean "bizdate"?',
        "-e:2   -Da='x/${biz.date}'",
        "              ^^^^^^^^^^^",
        "pass --var biz.date=VALUE, or set it in the environment",
    ]


def test_growth_is_limited():
    with pytest.raises(InputError, match="4 MiB"):
        fill(Pai("t", None, {"a": "${x}" * 100_000}), {"x": "y" * 100_000})
