"""What the rest of pairun may count on, on every kind of store."""

import secrets

import pytest

from pairun.storage.filesystems import open_files


@pytest.fixture(params=["folder", "s3", "fsspec"])
def files(request):
    if request.param == "fsspec":
        settings = request.getfixturevalue("folder_warehouse").settings
        return open_files(f"memory://{secrets.token_hex(4)}", settings)
    settings = request.getfixturevalue(f"{request.param}_warehouse").settings
    return open_files(settings.warehouse, settings)


def test_files_and_folders_are_told_apart(files):
    files.write("a/b/c.txt", b"123")
    files.write("a/d.txt", b"")
    files.write("ab.txt", b"x")
    assert files.info("a").is_folder and files.stat("a") is None and files.info("a/none") is None
    assert files.names("a") == {"b": True, "d.txt": False} and files.names("a", "d") == {"d.txt": False}
    assert sorted((file.path, file.size) for file in files.files("a")) == [("a/b/c.txt", 3), ("a/d.txt", 0)]
    assert files.at("a/b").read("c.txt") == b"123" and files.read("none") is None
    assert all(map(files.is_unchanged, files.files()))
    files.remove_tree("a")
    assert [file.path for file in files.files()] == ["ab.txt"]


def test_a_write_that_fails_leaves_the_old_file(files):
    files.write("a", b"old")
    with pytest.raises(KeyError), files.writing("a") as file:
        file.write(b"new")
        raise KeyError
    assert [(file.path, files.read(file.path)) for file in files.files()] == [("a", b"old")]


def test_only_the_first_creates_a_file(files):
    assert [files.create("a", data) for data in (b"1", b"2", b"1")] == [True, False, True]


def test_ranges_and_copies(files):
    files.write("a", b"0123456789")
    files.duplicate("a", "b/c")
    with files.open_ranges(files.stat("b/c"), [(2, 6)]) as file:
        file.seek(3)
        assert (file.read(2), file.read(100)) == (b"34", b"56789")
    with pytest.raises(FileNotFoundError):
        files.place("none", "d")
