import gzip
import os
import random
import stat
import tarfile
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pairun.base.errors import InputError
from pairun.base.feedback import Feedback
from pairun.code import archives
from tests.support.archives import tar_bytes, tar_member, zip_bytes

FILES = {"main.py": b"print(1)\n", "lib/weights.bin": random.Random(0).randbytes(3000)}


@pytest.fixture
def unpack(tmp_path_factory):
    def unpack(data):
        root = tmp_path_factory.mktemp("unpack")
        (root / "archive").write_bytes(data)
        (root / "code").mkdir()
        try:
            archives.unpack(str(root / "archive"), str(root / "code"), "job.tar.gz", Feedback())
        finally:
            assert sorted(os.listdir(root)) == ["archive", "code"]
        return root / "code"

    return unpack


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def symlink(name, target):
    return tar_member(name, tarfile.SYMTYPE, linkname=target)


def zip_link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


AS_PEOPLE_MAKE_THEM = {
    "gzip": tar_bytes(FILES),
    "plain": tar_bytes(FILES, compression=""),
    "bzip2": tar_bytes(FILES, compression="bz2"),
    "xz": tar_bytes(FILES, compression="xz"),
    "dot": tar_bytes({f"./{name}": data for name, data in FILES.items()}, tar_member(".", tarfile.DIRTYPE)),
    "macos": tar_bytes({"._main.py": b"\0\5", ".DS_Store": b"", **FILES, "lib/._weights.bin": b"\0\5"}),
    "appended": tar_bytes({"./main.py": b"old", **FILES}),
    "zip": zip_bytes({"lib/": b"", **FILES, "__MACOSX/lib/x": b""}),
    "windows": zip_bytes({name.replace("/", "\\"): data for name, data in FILES.items()}),
}


@pytest.mark.parametrize("kind", AS_PEOPLE_MAKE_THEM)
def test_archives_as_people_make_them(unpack, kind):
    assert contents(unpack(AS_PEOPLE_MAKE_THEM[kind])) == FILES


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_a_zip_that_does_not_mark_its_encoding(unpack, encoding):
    name = "词表.txt".encode(encoding)
    data = zip_bytes({"?" * len(name): b"x"}).replace(b"?" * len(name), name)
    assert contents(unpack(data)) == {"词表.txt": b"x"}


def test_inner_links_and_the_right_to_execute_are_kept(unpack):
    hard = tar_member("copy.py", tarfile.LNKTYPE, linkname="./main.py")
    tool = tar_member("run.sh", tarfile.REGTYPE, mode=0o4500)
    folder = unpack(tar_bytes(FILES, symlink("lib/entry.py", "../main.py"), hard, tool))
    assert (folder / "lib/entry.py").readlink().as_posix() == "../main.py"
    assert (folder / "copy.py").read_bytes() == FILES["main.py"]
    assert (folder / "run.sh").stat().st_mode & 0o4700 == 0o700


UNSAFE = {
    "parent": (tar_bytes({"a/../../x": b""}), "leads outside"),
    "absolute": (tar_bytes({"/nonexistent/x": b""}), "leads outside"),
    "zip parent": (zip_bytes({"..\\x": b""}), "leads outside"),
    "link": (tar_bytes(FILES, symlink("up", "../archive")), "points outside"),
    "absolute link": (tar_bytes(FILES, symlink("up", "/nonexistent")), "points outside"),
    "chain": (tar_bytes(FILES, symlink("a", "lib/b/.."), symlink("lib/b", "..")), "points outside"),
    "zip link": (zip_bytes({zip_link("up"): b"../archive"}), "points outside"),
    "through a link": (tar_bytes({}, symlink("up", ".."), tar_member("up/x", tarfile.REGTYPE)), "both as a folder"),
    "hard link": (tar_bytes({}, tar_member("x", tarfile.LNKTYPE, linkname="../archive")), "leads outside"),
    "pipe": (tar_bytes({}, tar_member("x", tarfile.FIFOTYPE)), "device or a pipe"),
    "long name": (tar_bytes({"x/" * 600 + "y": b""}), "past the limit"),
    "huge header": (tar_bytes({"x" * 3_000_000: b""}), "absurd size"),
    "claimed size": (gzip.compress(tar_member("x", tarfile.REGTYPE, size=2**40).tobuf()), "unpacks to more"),
    "not an archive": (b"<html>404</html>" * 100, "not a tar or zip"),
    "empty": (b"", "not a tar or zip"),
}


@pytest.mark.parametrize("kind", UNSAFE)
def test_unsafe_archives_are_refused(unpack, kind):
    data, words = UNSAFE[kind]
    with pytest.raises(InputError, match=words):
        unpack(data)


@pytest.mark.parametrize("pack", [tar_bytes, zip_bytes])
def test_the_limits_on_count_and_size(unpack, monkeypatch, pack):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 3)
    monkeypatch.setattr(archives, "RATIO_FREE_BYTES", 2**20)
    assert len(contents(unpack(pack({"a": b"", "b": b"", "c": bytes(2**20)})))) == 3
    with pytest.raises(InputError, match="limit of 3 members"):
        unpack(pack(dict.fromkeys("abcd", b"")))
    with pytest.raises(InputError, match="limit of 1 MiB"):
        unpack(pack({"a": bytes(2**20), "b": b"x"}))


def test_a_tar_cut_between_members_is_refused(unpack):
    with pytest.raises(InputError, match="truncated"):
        unpack(AS_PEOPLE_MAKE_THEM["plain"][:2048])


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(kind=st.sampled_from(["gzip", "bzip2", "xz", "zip"]), share=st.floats(0, 0.999), cut=st.booleans())
def test_a_damaged_archive_is_refused_or_gives_the_same_bytes(unpack, kind, share, cut):
    data = bytearray(AS_PEOPLE_MAKE_THEM[kind])
    position = int(len(data) * share)
    data[position] ^= 0x55
    try:
        found = contents(unpack(data[:position] if cut else data))
    except InputError:
        return
    assert not cut
    assert set(found.values()) <= set(FILES.values())
