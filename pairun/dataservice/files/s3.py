"""Buckets on an S3 server. A folder is a common prefix, and an empty one is an object whose key ends in a slash.

These are single S3 requests, not s3fs's file operations, which read paths as globs and take an outage for a missing
file. Each is safe to repeat, so an outage is ridden out wherever it falls.
"""

from __future__ import annotations

import errno
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from fsspec.asyn import sync

from pairun.dataservice.files.bucket_path import BucketPath, Opened, PathStat
from pairun.dataservice.files.s3_draft import S3Draft
from pairun.storage.failures import Result, retry

_FIRST_READ_BYTES = 256 << 10
_PART_BYTES = 16 << 20
_COPY_PART_BYTES = 256 << 20  # a server says nothing while it copies, so a larger part could time out
_MAX_PARTS = 10_000
_ANY_VERSION = "*"
# Readers take these as proof that a checkpoint or a SavedModel is whole.
_PROOFS = (".index", "saved_model.pb", "saved_model.pbtxt", "/checkpoint")


class S3Access(NamedTuple):
    filesystem: Any
    outage_seconds: float
    scratch: str
    is_unwanted: threading.Event

    def persist(self, call: Callable[[], Result]) -> Result:
        def call_if_wanted() -> Result:
            if self.is_unwanted.is_set():
                raise OSError(errno.ECANCELED, "the attempt is over")
            return call()

        return retry(call_if_wanted, self.outage_seconds)


class S3Path(BucketPath):
    def __init__(self, access: S3Access, bucket: str, key: str) -> None:
        self.access, self.bucket, self.key = access, bucket, key
        self._prefix = f"{key}/" if key else ""

    def child(self, name: str) -> S3Path:
        return S3Path(self.access, self.bucket, self._prefix + name)

    def shares_store_with(self, other: BucketPath) -> bool:
        return isinstance(other, S3Path) and other.access.filesystem is self.access.filesystem

    def holds(self, other: S3Path) -> bool:
        return other.bucket == self.bucket and other._prefix.startswith(self._prefix)

    def stat(self) -> PathStat | None:
        if self.key:
            with suppress(FileNotFoundError):
                head = self._request("head_object", Key=self.key)
                return PathStat(False, head["ContentLength"], int(head["LastModified"].timestamp()) * 10**9)
        with suppress(FileNotFoundError):
            if self._request("list_objects_v2", Prefix=self._prefix, MaxKeys=1).get("Contents") or not self.key:
                return PathStat(True)
        return None

    def children(self, starting_with: str = "") -> dict[str, bool]:
        found: dict[str, bool] = {}
        with suppress(FileNotFoundError):
            for page in self._pages(Prefix=self._prefix + starting_with, Delimiter="/"):
                found |= {item["Key"][len(self._prefix) :]: False for item in page.get("Contents", ())}
                found |= {item["Prefix"][len(self._prefix) : -1]: True for item in page.get("CommonPrefixes", ())}
        return {name: is_folder for name, is_folder in found.items() if name and "/" not in name}

    def open(self) -> Opened | None:
        if not self.key:
            return None
        try:
            start, version = self._get(0, _FIRST_READ_BYTES, _ANY_VERSION)
        except FileNotFoundError:
            return None
        if "tfevents" in self.key.rpartition("/")[2]:
            return Opened(version=_ANY_VERSION, start=start)  # it only grows, and is read while it does
        return Opened(version=version if len(start) == _FIRST_READ_BYTES else "", start=start)

    def read(self, version: str, offset: int, size: int) -> bytes:
        return self._get(offset, size, version)[0]

    def draft(self, append: bool) -> S3Draft:
        draft = S3Draft(self.access.scratch, self._upload)
        if append and (opened := self.open()):
            with open(draft.path, "wb") as file:
                file.write(opened.start)
                while opened.version and (data := self.read(opened.version, file.tell(), _PART_BYTES)):
                    file.write(data)
        return draft

    def make_folder(self) -> None:
        if not self.key:
            raise self._no_bucket()
        self._write("put_object", Key=self._prefix, Body=b"")

    def remove_file(self) -> None:
        self._request("delete_object", Key=self.key)

    def remove_empty_folder(self) -> None:
        self._request("delete_object", Key=self._prefix)

    def remove_tree(self) -> None:
        for names in reversed(self._names_proofs_last()):
            _for_each(names, lambda name: self.child(name).remove_file())

    def copy_file(self, target: S3Path) -> None:
        if self.key.endswith("/"):
            target._write("put_object", Key=target.key, Body=b"")
            return
        head = self._request("head_object", Key=self.key)
        source = {"Bucket": self.bucket, "Key": self.key}

        def copy_part(start: int, stop: int, **part: Any) -> Any:
            part |= {"CopySourceRange": f"bytes={start}-{stop - 1}", "CopySourceIfMatch": head["ETag"]}
            return target._request("upload_part_copy", CopySource=source, **part)["CopyPartResult"]

        if head["ContentLength"] <= _COPY_PART_BYTES:
            target._write("copy_object", Key=target.key, CopySource=source)
        else:
            target._write_in_parts(head["ContentLength"], _COPY_PART_BYTES, copy_part)

    def move_file(self, target: S3Path) -> None:
        self.copy_file(target)
        self.remove_file()

    def move_folder(self, target: S3Path) -> None:
        for names in self._names_proofs_last():
            _for_each(names, lambda name: self.child(name).copy_file(target.child(name)))
        self.remove_tree()

    def _request(self, method: str, **arguments: Any) -> Any:
        return self.access.persist(lambda: self.access.filesystem.call_s3(method, Bucket=self.bucket, **arguments))

    def _write(self, method: str, **arguments: Any) -> Any:
        try:
            return self._request(method, **arguments)
        except FileNotFoundError as error:
            if _code(error) == "NoSuchBucket":
                raise self._no_bucket() from None
            raise

    def _upload(self, file: BinaryIO, size: int) -> None:
        def send_part(start: int, stop: int, **part: Any) -> Any:
            return self._request("upload_part", Body=file.read(stop - start), **part)

        if size <= _PART_BYTES:
            self._write("put_object", Key=self.key, Body=file.read(size))
        else:
            self._write_in_parts(size, _PART_BYTES, send_part)

    def _write_in_parts(self, size: int, part_size: int, send_part: Callable[..., Any]) -> None:
        part_size = max(part_size, -(-size // _MAX_PARTS))
        upload = {"Key": self.key, "UploadId": self._write("create_multipart_upload", Key=self.key)["UploadId"]}
        try:
            parts = []
            for number, start in enumerate(range(0, size, part_size), 1):
                sent = send_part(start, min(start + part_size, size), PartNumber=number, **upload)
                parts.append({"PartNumber": number, "ETag": sent["ETag"]})
            try:
                self._request("complete_multipart_upload", MultipartUpload={"Parts": parts}, **upload)
            except FileNotFoundError:
                # The server forgets an upload once it is complete, so a repeat after a lost answer ends here.
                if (entry := self.stat()) is None or entry.size != size:
                    raise
        except Exception:
            with suppress(Exception):
                self.access.filesystem.call_s3("abort_multipart_upload", Bucket=self.bucket, **upload)
            raise

    def _no_bucket(self) -> OSError:
        return FileNotFoundError(errno.ENOENT, f"the S3 server has no bucket {self.bucket}; create it there first")

    def _pages(self, **arguments: Any) -> Iterator[Any]:
        while True:
            page = self._request("list_objects_v2", **arguments)
            yield page
            if not page["IsTruncated"]:
                return
            arguments["ContinuationToken"] = page["NextContinuationToken"]

    def _names_proofs_last(self) -> tuple[list[str], list[str]]:
        """All that is below, in two lots: a folder moves object by object, and must not look whole half-way."""
        keys = [item["Key"] for page in self._pages(Prefix=self._prefix) for item in page.get("Contents", ())]
        lots: tuple[list[str], list[str]] = [], []
        for key in keys:
            lots[key.endswith(_PROOFS)].append(key[len(self._prefix) :])
        return lots

    def _get(self, offset: int, size: int, version: str) -> tuple[bytes, str]:
        filesystem = self.access.filesystem
        arguments = {"Bucket": self.bucket, "Key": self.key, "Range": f"bytes={offset}-{offset + size - 1}"}
        if version != _ANY_VERSION:
            arguments["IfMatch"] = version

        def get() -> tuple[bytes, str]:
            answer = filesystem.call_s3("get_object", **arguments)
            return sync(filesystem.loop, answer["Body"].read), answer["ETag"]

        try:
            return self.access.persist(get)
        except OSError as error:
            if _code(error) == "InvalidRange":
                return b"", version
            if _code(error) == "PreconditionFailed":
                raise OSError(errno.ESTALE, "it was replaced while being read") from None
            raise


def _code(error: OSError) -> str | None:
    """S3's own name for a failure, which s3fs keeps as the cause."""
    code: str | None = getattr(error.__cause__, "response", {}).get("Error", {}).get("Code")
    return code


def _for_each(names: list[str], action: Callable[[str], None]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(action, names))
