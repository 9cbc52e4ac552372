"""Ranges of one object through a URL that is signed once.

boto3 spends more time on making a request than on receiving a megabyte. This is only a short cut: whatever goes wrong
here is left to boto3, which retries it, renews credentials and explains it.
"""

import os
import time
import urllib.request
from functools import lru_cache
from typing import Any

from lake_format.errors import StorageError
from lake_format.storage.s3_client import CONNECTIONS, Connection, client_for
from lake_format.storage.usage import USAGE

_SIGNED_SECONDS = 120  # a URL is used for so long, and is valid for longer, as clocks differ
_PAUSE_SECONDS = 1.0  # after a failure


class _Reader:
    def __init__(self, client: Any) -> None:
        import urllib3

        self._client, self._paused_until = client, 0.0
        self._url = lru_cache(8192)(self._sign)
        self._pool = urllib3.PoolManager(
            maxsize=CONNECTIONS,
            retries=False,
            timeout=urllib3.Timeout(connect=10, read=20),
            ca_certs=os.environ.get("AWS_CA_BUNDLE"),
        )
        if urllib.request.getproxies().keys() & {"http", "https"}:
            host = urllib3.util.parse_url(client.meta.endpoint_url).host or ""
            self._paused_until = 0.0 if urllib.request.proxy_bypass(host) else float("inf")

    def read(self, bucket: str, key: str, start: int, length: int) -> bytes | None:
        from botocore.exceptions import BotoCoreError, ClientError
        from urllib3.exceptions import HTTPError

        if (now := time.monotonic()) < self._paused_until:
            return None
        USAGE.requests += 1
        try:
            pool, target = self._url(bucket, key, now // _SIGNED_SECONDS)
            headers = {"Range": f"bytes={start}-{start + length - 1}"}
            answer = pool.urlopen("GET", target, headers=headers, redirect=False)
        except (BotoCoreError, ClientError, HTTPError, OSError):
            return None
        if answer.status == 206 and len(answer.data) == length:
            return answer.data
        if answer.status < 500:
            self._url.cache_clear()
            self._paused_until = now + _PAUSE_SECONDS
        return None

    def _sign(self, bucket: str, key: str, period: float) -> tuple[Any, str]:
        from urllib3.util import parse_url

        url = self._client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": key}, 5 * _SIGNED_SECONDS)
        return self._pool.connection_from_url(url), parse_url(url).request_uri


_reader = lru_cache(4)(_Reader)  # a client is of one process, and so is its reader


def read_signed(connection: Connection, bucket: str, key: str, start: int, length: int) -> bytes | None:
    """None unless all of the range came."""
    from botocore.exceptions import BotoCoreError

    try:
        return _reader(client_for(connection)).read(bucket, key, start, length)
    except (BotoCoreError, StorageError):
        return None
