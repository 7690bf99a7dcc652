"""Checks, before a job starts, the buckets that it names."""

from __future__ import annotations

import os

from pairun.base.errors import InputError, did_you_mean
from pairun.base.urls import is_oss_url, parse_oss_url
from pairun.config.settings import Settings
from pairun.job.model import Job
from pairun.storage.failures import storage_errors
from pairun.storage.filesystems import as_s3, display, local_path, open_files


def check_buckets(job: Job, settings: Settings, makes_bucket: bool = True) -> None:
    """The store must answer, and the checkpoints must have somewhere to go. In a folder, their bucket is made."""
    for url in job.buckets:
        if local_path(url, settings, job.oss_host) is None:
            # Commands often list buckets that their script never opens, so an absent one stops nothing.
            with storage_errors(f"-Dbuckets: {display(url)}"):
                _bucket_exists(url, settings, job.oss_host)
    for url in job.checkpoint_dirs:
        with storage_errors(f"-DcheckpointDir: {display(url)}"):
            _check_checkpoint_dir(url, settings, job.oss_host, makes_bucket)


def _check_checkpoint_dir(url: str, settings: Settings, oss_host: str | None, makes_bucket: bool) -> None:
    path = local_path(url, settings, oss_host)
    if path is None:
        if not _bucket_exists(url, settings, oss_host):
            raise _absent_bucket(url, settings, oss_host)
        return
    if makes_bucket and is_oss_url(url) and (bucket := local_path(f"oss://{parse_oss_url(url).bucket}", settings)):
        os.makedirs(bucket, exist_ok=True)
    while not os.path.exists(path):
        path = os.path.dirname(path)
    if not os.path.isdir(path):
        raise InputError(f"-DcheckpointDir: {display(url)} cannot be a folder, since {path} is a file")


def _bucket_exists(url: str, settings: Settings, oss_host: str | None) -> bool:
    s3 = as_s3(open_files(url, settings, oss_host))
    return s3 is None or s3.has_bucket()


def _absent_bucket(url: str, settings: Settings, oss_host: str | None) -> InputError:
    place = open_files(url, settings, oss_host)
    bucket = place.root.split("/")[1]
    try:
        hint = did_you_mean(bucket, place.folders("/"))
    except OSError:
        hint = ""
    return InputError(
        f'-DcheckpointDir: the S3 server has no bucket "{bucket}"{hint}\n'
        f"copying any file there makes it: pairun oss cp FILE oss://{bucket}/"
    )
