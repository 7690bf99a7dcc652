import errno
import fcntl

import pytest

from pairun.base.errors import InputError
from pairun.history.folder import JobFolder


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_home_without_flock_is_named(tmp_path, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, "no")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(InputError, match=r"(?s)has no flock.*PAIRUN_HOME"):
        JobFolder(str(tmp_path)).lock()
