"""Reaches a store as another program would, through plain fsspec."""

import os

import fsspec
from fsspec.implementations.local import LocalFileSystem

from pairun.storage.filesystems import locate


def resolve(url, settings):
    """A file system, and the path in it."""
    target = locate(url, settings).target
    if target.startswith("/"):
        return LocalFileSystem(auto_mkdir=True), target
    if not target.startswith("s3://"):
        return fsspec.core.url_to_fs(target)
    import s3fs

    key, secret, endpoint = (
        os.environ[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "ENDPOINT_URL")
    )
    filesystem = s3fs.S3FileSystem(key=key, secret=secret, endpoint_url=endpoint, use_listings_cache=False)
    return filesystem, target.removeprefix("s3://").strip("/")
