"""Archives made in memory, and a Feedback that remembers."""

import io
import tarfile
import textwrap
import zipfile
from contextlib import contextmanager

from pairun.base.feedback import Feedback


class Heard(Feedback):
    def __init__(self):
        self.notices = []
        self.transfers = []  # [label, total, bytes counted]

    def notice(self, text):
        self.notices.append(text)

    @contextmanager
    def transfer(self, label, total_bytes):
        record = [label, total_bytes, 0]
        self.transfers.append(record)

        def advance(count):
            record[2] += count

        yield advance


def tar_member(name, kind, **fields):
    info = tarfile.TarInfo(name)
    info.type = kind
    for field, value in fields.items():
        setattr(info, field, value)
    return info


def tar_bytes(files, *members, compression="gz"):
    """`members` are TarInfo objects without content, such as links; they come after the files."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            archive.addfile(tar_member(name, tarfile.REGTYPE, size=len(data)), io.BytesIO(data))
        for member in members:
            archive.addfile(member)
    return buffer.getvalue()


def zip_bytes(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def put(url, data, settings):
    from tests.support.outside import resolve

    filesystem, path = resolve(str(url), settings)
    filesystem.pipe_file(path, data)
    return str(url)


def new_bucket(site, request):
    """The URL of an empty bucket on the site's own store."""
    return f"oss://{request.getfixturevalue('minio').new_bucket() if site.settings.oss == 's3://' else 'demo'}"
