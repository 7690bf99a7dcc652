"""The one S3 client: s3fs, set up to fail within seconds and to see other processes' writes."""

from __future__ import annotations

import asyncio
import base64
import functools
import hashlib
import os
from contextlib import suppress
from typing import Any

from aiobotocore.session import AioSession
from botocore.exceptions import ClientError, ConnectTimeoutError
from fsspec.asyn import sync_wrapper
from s3fs import S3FileSystem

CONNECT_SECONDS = 3
FIRST_ANSWER_SECONDS = 8
READ_SECONDS = 30


class _S3(S3FileSystem):  # type: ignore[misc]
    cachable = False
    retries = 2
    _has_answered = False

    async def _call_s3(self, method: str, *args: Any, **kwargs: Any) -> Any:
        if not self._has_answered:
            await self._await_first_answer(kwargs.get("Bucket"))
        return await super()._call_s3(method, *args, **kwargs)

    call_s3 = sync_wrapper(_call_s3)

    async def _get_bytes(
        self, bucket: str, key: str, span: tuple[int, int] | None, version: str | None
    ) -> tuple[bytes, str]:
        conditions = {"Range": span and f"bytes={span[0]}-{span[1] - 1}", "IfMatch": version}
        given = {name: value for name, value in conditions.items() if value}
        answer = await self._call_s3("get_object", Bucket=bucket, Key=key, **given)
        try:
            if span and "ContentRange" not in answer:
                # OSS answers a range that goes past the end with the whole object.
                data = await answer["Body"].read() if span[0] < answer["ContentLength"] else b""
                return data[span[0] : span[1]], answer["ETag"]
            return await answer["Body"].read(), answer["ETag"]
        finally:
            answer["Body"].close()

    get_bytes = sync_wrapper(_get_bytes)

    async def _await_first_answer(self, bucket: str | None) -> None:
        """A server that accepts connections and says nothing would otherwise cost minutes of read timeouts."""
        await self.set_session()
        try:
            with suppress(ClientError):
                request = self._s3.head_bucket(Bucket=bucket) if bucket else self._s3.list_buckets()
                await asyncio.wait_for(request, FIRST_ANSWER_SECONDS)
        except TimeoutError:
            raise ConnectTimeoutError(endpoint_url=self._s3.meta.endpoint_url) from None
        self._has_answered = True


def s3_client(endpoint: str | None = None) -> Any:
    """Keys, and the endpoint if none is given, come from the usual AWS variables and files."""
    variables = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
    return _filesystem(endpoint, variables, os.getpid())


@functools.cache
def _filesystem(endpoint: str | None, _variables: tuple[tuple[str, str], ...], _pid: int) -> Any:
    session = AioSession()
    # Off EC2 the search for an instance's role stalls on an address that never answers, so it is opt-in.
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        session.get_component("credential_provider").remove("iam-role")
    session.register("before-sign.s3.DeleteObjects", _add_md5)
    return _S3(
        session=session,
        endpoint_url=endpoint,
        use_listings_cache=False,
        config_kwargs={
            "connect_timeout": CONNECT_SECONDS,
            "read_timeout": READ_SECONDS,
            "retries": {"mode": "standard", "total_max_attempts": 2},
            # Many S3 servers other than Amazon's reject the checksums that botocore 1.36 began to add.
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
        },
    )


def _add_md5(request: Any, **_: Any) -> None:
    """botocore 1.36 replaced this header with a checksum that OSS and older servers do not know."""
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    del request.headers["Content-MD5"]
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()
