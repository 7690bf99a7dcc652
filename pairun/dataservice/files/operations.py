"""What one attempt can do with `oss://` and `s3://` files, by the same rules on a folder and on S3."""

from __future__ import annotations

import errno
import itertools
import os
import threading
from typing import NamedTuple

from pairun.base.errors import InputError
from pairun.base.urls import clean_key, is_oss_url, parse_oss_url
from pairun.dataservice.files import glob
from pairun.dataservice.files.bucket_path import BucketPath, Draft, PathStat
from pairun.dataservice.files.folder import FolderPath
from pairun.dataservice.host import RunContext
from pairun.dataservice.server import Reply
from pairun.guest.protocol import wire
from pairun.guest.protocol.wire import ServiceError
from pairun.storage.filesystems import display, locate, resolve


class _OpenDraft(NamedTuple):
    url: str
    draft: Draft


class AttemptFiles:
    """The operations take a request's arguments: first a URL, or the handle of a file that is being written."""

    def __init__(self, host: RunContext) -> None:
        self._host = host
        self._drafts: dict[str, _OpenDraft] = {}
        self._handles = itertools.count()
        self._is_over = threading.Event()

    def end(self) -> None:
        """Frees what was left unclosed. A request that waits for S3 stops, lest it overwrite a later attempt's file."""
        self._is_over.set()
        for handle in list(self._drafts):
            self.discard(handle)

    def url_of(self, url_or_handle: str) -> str:
        return found.url if (found := self._drafts.get(url_or_handle)) else url_or_handle

    def stat(self, url: str) -> Reply:
        entry = _existing(self._place(url))
        return Reply([str(entry.size), str(entry.modified_ns), str(int(entry.is_folder))])

    def size(self, url: str) -> Reply:
        return Reply([str(_existing(self._place(url), is_folder=False).size)])

    def children(self, url: str) -> Reply:
        place = self._place(url)
        if not (children := place.children()):
            _existing(place, is_folder=True)
        return Reply(sorted(children))

    def glob(self, pattern: str) -> Reply:
        place, parts = self._place(pattern), _key(pattern).split("/")
        fixed = len(list(itertools.takewhile(lambda part: not glob.WILDCARD.search(part), parts)))
        if fixed == len(parts):
            return Reply([pattern] if place.stat() else [])
        # Scripts cut their own prefix off what they find, so it keeps their spelling wherever that can be joined to.
        given, wild = pattern.rstrip("/"), "/".join(parts[fixed:])
        folder = (given if given.endswith(wild) else _with_host(given)).removesuffix(wild)
        return Reply([folder + found for found in glob.matches(self._place(folder), parts[fixed:])])

    def open(self, url: str) -> Reply:
        place = self._place(url)
        if (opened := place.open()) is None:
            raise _error(errno.EISDIR if (entry := place.stat()) and entry.is_folder else errno.ENOENT)
        return Reply([opened.local_path, opened.version], [opened.start])

    def read(self, url: str, version: str, offset: str, size: str) -> Reply:
        return Reply(body=[self._place(url).read(version, int(offset), int(size))])

    def create(self, url: str) -> Reply:
        return self._start_draft(url, append=False)

    def append(self, url: str) -> Reply:
        return self._start_draft(url, append=True)

    def flush(self, handle: str) -> None:
        self._draft(handle).flush()

    def publish(self, handle: str) -> None:
        self._draft(handle).publish()

    def close(self, handle: str) -> None:
        try:
            self.publish(handle)
        finally:
            self.discard(handle)

    def discard(self, handle: str) -> None:
        if found := self._drafts.pop(handle, None):
            found.draft.discard()

    def make_folder(self, url: str) -> None:
        place = self._place(url)
        if (entry := place.stat()) is None:
            place.make_folder()
        elif not entry.is_folder:
            raise _error(errno.ENOTDIR)

    def remove(self, url: str) -> None:
        place = self._place(url)
        _existing(place, is_folder=False)
        place.remove_file()

    def remove_folder(self, url: str) -> None:
        place = self._place(url)
        _existing(place, is_folder=True)
        if place.children():
            raise _error(errno.ENOTEMPTY)
        if _key(url):
            place.remove_empty_folder()

    def remove_tree(self, url: str) -> None:
        place = self._place(url)
        is_folder = _existing(place).is_folder
        # A bucket is emptied, never removed.
        doomed = {place: is_folder} if _key(url) else {place.child(n): kind for n, kind in place.children().items()}
        for each, is_folder in doomed.items():
            if is_folder:
                each.remove_tree()
            else:
                each.remove_file()

    def rename(self, url: str, target_url: str) -> None:
        source, target = self._pair(url, target_url)
        is_folder = _existing(source).is_folder
        if source.holds(target) and target.holds(source):
            return
        if source.holds(target) or not _key(url):
            raise OSError(errno.EINVAL, f"it cannot be moved to {display(target_url)}")
        if (entry := target.stat()) and (entry.is_folder != is_folder or (is_folder and target.children())):
            raise OSError(errno.EEXIST, f"{display(target_url)} is in the way")
        if is_folder:
            source.move_folder(target)
        else:
            source.move_file(target)

    def copy(self, url: str, target_url: str) -> None:
        source, target = self._pair(url, target_url)
        _existing(source, is_folder=False)
        if (entry := target.stat()) and entry.is_folder:
            target = target.child(_key(url).rpartition("/")[2])
        if not (source.holds(target) and target.holds(source)):
            source.copy_file(target)

    def _start_draft(self, url: str, append: bool) -> Reply:
        place = self._place(url)
        if not _key(url) or ((entry := place.stat()) and entry.is_folder):
            raise _error(errno.EISDIR)
        handle, draft = str(next(self._handles)), place.draft(append)
        self._drafts[handle] = _OpenDraft(url, draft)
        return Reply([handle, draft.path])

    def _draft(self, handle: str) -> Draft:
        if found := self._drafts.get(handle):
            return found.draft
        raise ServiceError(wire.FAILED_PRECONDITION, "the file was closed by another process")

    def _pair(self, url: str, target_url: str) -> tuple[BucketPath, BucketPath]:
        source, target = self._place(url), self._place(target_url)
        if not source.shares_store_with(target):
            raise OSError(errno.EXDEV, f"{display(target_url)} is in another store; read one and write the other")
        return source, target

    def _place(self, url: str) -> BucketPath:
        if url.startswith("odps://"):
            hint = "read it with tf.data.TableRecordDataset or tf.python_io.TableReader"
            raise ServiceError(wire.FAILED_PRECONDITION, f"{url} is a table, not a file; {hint}")
        job, settings = self._host.job, self._host.settings
        location = locate(url, settings, job["oss_host"])
        if location.is_local:
            return FolderPath(location.target)
        from pairun.dataservice.files.s3 import S3Access, S3Path

        filesystem, path = resolve(url, settings, job["oss_host"])
        bucket, _, key = path.partition("/")
        if not bucket or not hasattr(filesystem, "call_s3"):
            raise InputError(f"{display(url)} is in no bucket; PAIRUN_OSS must be a folder or s3://")
        access = S3Access(filesystem, settings.storage_outage_seconds, job["scratch"], self._is_over)
        return S3Path(access, bucket, clean_key(key, f"s3://{bucket}/"))


def _key(url: str) -> str:
    """The path within the bucket, with no slash at either end."""
    key = parse_oss_url(url).key if is_oss_url(url) else clean_key(url.partition("://")[2].partition("/")[2], "")
    return key.rstrip("/")


def _with_host(url: str) -> str:
    """A plain spelling that still reaches the same store."""
    if not is_oss_url(url):
        return "/".join([*url.split("/")[:3], _key(url)])
    bucket, _, host = parse_oss_url(url)
    return f"oss://{bucket}.{host}/{_key(url)}" if host and "/" not in host else f"oss://{bucket}/{_key(url)}"


def _existing(place: BucketPath, is_folder: bool | None = None) -> PathStat:
    entry = place.stat()
    if entry is None:
        raise _error(errno.ENOENT)
    if is_folder not in (None, entry.is_folder):
        raise _error(errno.ENOTDIR if is_folder else errno.EISDIR)
    return entry


def _error(number: int) -> OSError:
    return OSError(number, os.strerror(number))
