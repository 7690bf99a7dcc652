"""Version 2 on a stand-in tree, which keeps the kernel's rules on delegation."""

import errno
import os
from pathlib import Path

import pytest

from pairun.agent import cgroups


class Tree:
    def __init__(self, root):
        self.root = root

    def populate(self, folder):
        has_memory = folder == self.root or "memory" in (folder.parent / "cgroup.subtree_control").read_text()
        files = {"cgroup.procs": "", "cgroup.subtree_control": "", "cgroup.controllers": "memory" * has_memory}
        for name, text in {**files, **({"memory.max": "max", "memory.swap.max": "max"} if has_memory else {})}.items():
            (folder / name).write_text(text)

    def write(self, folder, name, value):
        file = Path(folder, name)
        if name == "cgroup.subtree_control" and Path(folder, "cgroup.procs").read_text().split():
            raise OSError(errno.EBUSY, "a group with members cannot hand controllers down")
        if name == "cgroup.procs":
            for each in self.root.rglob(name):
                each.write_text(" ".join(pid for pid in each.read_text().split() if pid != str(value)))
            value = f"{file.read_text()} {value}"
        file.read_text()  # the kernel makes no new files
        file.write_text(str(value))


@pytest.fixture
def join(tmp_path, monkeypatch):
    tree, mkdir = Tree(tmp_path / "cgroup"), os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, *rest: (mkdir(path, *rest), tree.populate(Path(path))))
    monkeypatch.setattr(cgroups, "_write", tree.write)
    monkeypatch.setattr(cgroups, "ROOT", str(tree.root))
    monkeypatch.setattr(cgroups, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(cgroups, "_is_kin", lambda pid: pid == os.getpid())

    def join(path, others=(), delegated=True):
        folder = tree.root
        for name in path.split("/"):
            os.mkdir(folder)
            (folder / "cgroup.subtree_control").write_text("memory" * delegated)
            folder /= name
        os.mkdir(folder)
        (folder / "cgroup.procs").write_text(" ".join(map(str, [os.getpid(), *others])))
        (tmp_path / "memberships").write_text(f"0::/{path}\n")
        return folder

    cgroups._parent.cache_clear()
    yield join
    cgroups._parent.cache_clear()


def test_in_a_delegated_group_pairun_steps_down_first(join):
    own = join("job.scope")
    assert cgroups.make_cgroup("task", 1000) == (f"{own}/task", 2)
    assert (own / "task/memory.max").read_text() == "1000" and (own / "task/memory.swap.max").read_text() == "0"
    assert (own / "pairun-host/cgroup.procs").read_text().split() == [str(os.getpid())]


def test_a_group_that_is_shared_with_strangers_is_left_as_it_is(join):
    own = join("session.scope", others=[4_000_000])
    assert cgroups.make_cgroup("task", 1000) is None
    assert len((own / "cgroup.procs").read_text().split()) == 2


def test_in_a_users_own_slice_the_group_is_made_beside(join):
    own = join("app.slice/terminal.scope", others=[4_000_000])
    assert cgroups.make_cgroup("task", 1000) == (f"{own.parent}/task", 2)


def test_without_the_controller_there_is_none(join):
    join("job.scope", delegated=False)
    assert cgroups.make_cgroup("task", 1000) is None
