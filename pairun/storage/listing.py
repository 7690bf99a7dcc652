"""Lists files and folders on any store."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from pairun.base.errors import InputError
from pairun.config.settings import Settings
from pairun.storage.failures import storage_errors
from pairun.storage.filesystems import display, missing_file, resolve


class Entry(NamedTuple):
    name: str  # relative to what was listed; empty if that is a file itself
    size: int | None  # None for a folder, or where the store does not say
    is_folder: bool
    version: str  # changes when the file does


def list_entries(url: str, settings: Settings, what: str, recursive: bool = False) -> list[Entry]:
    """A folder's children, or with `recursive` all the files below it; for a file, one entry with an empty name."""
    filesystem, path = resolve(url, settings)
    with storage_errors(display(url)):
        try:
            info = filesystem.info(path)
        except (FileNotFoundError, NotADirectoryError):
            raise missing_file(url, settings, what) from None
        if not _is_folder(info):
            return [_entry("", info)]
        return files_below(filesystem, path) if recursive else _entries(path, filesystem.ls(path, detail=True))


def list_buckets(settings: Settings) -> list[str]:
    filesystem, path = resolve(settings.oss, settings)
    with storage_errors(f"PAIRUN_OSS={display(settings.oss)}"), suppress(FileNotFoundError):
        return [entry.name for entry in _entries(path, filesystem.ls(path, detail=True)) if entry.is_folder]
    return []


def files_below(filesystem: Any, path: str) -> list[Entry]:
    return _entries(path, _infos_below(filesystem, path))


def objects_below(filesystem: Any, path: str) -> Iterator[dict[str, Any]]:
    """Straight from the server: s3fs's own walk and removal take brackets and stars in a name for patterns."""
    bucket, _, key = path.partition("/")
    request = {"Bucket": bucket, "Prefix": key and key + "/"}
    while True:
        page = filesystem.call_s3("list_objects_v2", **request)
        for item in page.get("Contents", ()):
            yield {"name": f"{bucket}/{item['Key']}", "type": "file", "size": item["Size"], "ETag": item.get("ETag")}
        if not page.get("IsTruncated"):
            return
        request["ContinuationToken"] = page["NextContinuationToken"]


def holds_folder(filesystem: Any, path: str) -> bool:
    try:
        return _is_folder(filesystem.info(path))
    except FileNotFoundError:
        return False


def _infos_below(filesystem: Any, path: str) -> Iterator[dict[str, Any]]:
    if "file" in filesystem.protocol:
        yield from _local_files_below(path, frozenset())
        return
    is_s3 = "s3" in filesystem.protocol
    for info in objects_below(filesystem, path) if is_s3 else filesystem.find(path, detail=True).values():
        if ".." in info["name"].removeprefix(path).split("/"):
            raise InputError(f'{info["name"]}: a name with ".." cannot be copied safely')
        # Keys that end in a slash are the markers that consoles make for folders.
        if not info["name"].endswith("/"):
            yield info


def _local_files_below(folder: str, ancestors: frozenset[str]) -> Iterator[dict[str, Any]]:
    """Follows links, except back into a folder that it came through. Pipes and broken links are no files."""
    if (real := os.path.realpath(folder)) in ancestors:
        return
    for entry in list(os.scandir(folder)):
        if entry.is_dir():
            yield from _local_files_below(entry.path, ancestors | {real})
        elif entry.is_file():
            yield {"name": entry.path, "type": "file", "size": entry.stat().st_size, "mtime": entry.stat().st_mtime}


def _is_folder(info: dict[str, Any]) -> bool:
    return bool(info["type"] == "directory" or (info.get("islink") and os.path.isdir(info["name"])))


def _entries(root: str, infos: Iterable[dict[str, Any]]) -> list[Entry]:
    entries = (_entry(info["name"].removeprefix(root).strip("/"), info) for info in infos)
    return sorted((entry for entry in entries if entry.name), key=lambda entry: entry.name)


def _entry(name: str, info: dict[str, Any]) -> Entry:
    is_folder = _is_folder(info)
    return Entry(name, None if is_folder else info.get("size"), is_folder, str(info.get("ETag") or info.get("mtime")))
