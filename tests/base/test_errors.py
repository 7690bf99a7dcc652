import pytest

from pairun.base.errors import near_miss


@pytest.mark.parametrize(("word", "meant"), [("gup", "gpu"), ("CUP", "cpu"), ("memroy", "memory"), ("ram", None)])
def test_near_miss(word, meant):
    assert near_miss(word, ["count", "cpu", "gpu", "memory"]) == meant
