import glob

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pairun.dataservice.files.glob import matches
from pairun.storage.local import LocalFiles

PART = st.lists(st.sampled_from(["a", "b", "*", "?", "[ab]", "[!a]", "[a-c]"]), min_size=1, max_size=3).map("".join)


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    root = tmp_path_factory.mktemp("tree")
    for name in ("a/a/ab", "a/ab", "a/b/c", "ab/ba", "b", "ba/a/b", "c/*", "c/[a]", "c/a"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@settings(derandomize=True, deadline=None, max_examples=200)
@given(parts=st.lists(PART, min_size=1, max_size=3))
def test_it_finds_what_the_standard_library_does(tree, parts):
    assert sorted(matches(LocalFiles(str(tree)), parts)) == sorted(glob.glob("/".join(parts), root_dir=tree))


@pytest.mark.parametrize(("part", "found"), [(r"\*", "*"), (r"\[a\]", "[a]"), ("[^a]", "*"), (r"\a", "a")])
def test_tensorflows_own_spellings(tree, part, found):
    assert list(matches(LocalFiles(str(tree / "c")), [part])) == [found]
