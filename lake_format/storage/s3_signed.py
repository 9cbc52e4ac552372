"""Ranges of one object through a URL that is signed once.

boto3 spends more time on making a request than on receiving a megabyte. This is only a short cut: whatever goes wrong
here is left to boto3, which retries it, renews credentials and explains it.
"""

import os
import ssl
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import SplitResult, urlsplit

from lake_format.errors import StorageError
from lake_format.storage.clients import READ_SECONDS
from lake_format.storage.usage import USAGE

_SIGNED_SECONDS = 120  # a URL is used for so long, and is valid for longer, as clocks differ
_PAUSE_SECONDS = 1.0  # after a failure


class _Reader:
    """It uses http.client, because urllib3 parses and quotes the long URL again for every request."""

    def __init__(self, client: Any) -> None:
        self._client, self._paused_until = client, 0.0
        self._url = lru_cache(8192)(self._sign)
        self._idle: defaultdict[str, list[HTTPConnection]] = defaultdict(list)
        if urllib.request.getproxies().keys() & {"http", "https"}:
            host = urlsplit(client.meta.endpoint_url).hostname or ""
            self._paused_until = 0.0 if urllib.request.proxy_bypass(host) else float("inf")

    def read(self, bucket: str, key: str, start: int, length: int) -> bytes | None:
        from botocore.exceptions import BotoCoreError, ClientError

        now = time.monotonic()
        if now < self._paused_until:
            return None
        USAGE.requests += 1
        try:
            status, data = self._get(self._url(bucket, key, now // _SIGNED_SECONDS), start, length)
        except ssl.SSLCertVerificationError:
            self._paused_until = float("inf")  # boto3 has certificates of its own
            return None
        except (BotoCoreError, ClientError, HTTPException, OSError):
            return None
        if status == 206 and len(data) == length:
            return data
        if status < 500:
            self._url.cache_clear()
            self._paused_until = now + _PAUSE_SECONDS
        return None

    def _get(self, url: SplitResult, start: int, length: int) -> tuple[int, bytes]:
        try:
            connection = self._idle[url.netloc].pop()
        except IndexError:
            connect = partial(HTTPSConnection, context=self._tls) if url.scheme == "https" else HTTPConnection
            connection = connect(url.netloc, timeout=READ_SECONDS)
        try:
            connection.request(
                "GET", f"{url.path}?{url.query}", headers={"Range": f"bytes={start}-{start + length - 1}"}
            )
            answer = connection.getresponse()
            found = answer.status, answer.read()
        except BaseException:
            connection.close()
            raise
        self._idle[url.netloc].append(connection)
        return found

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=os.environ.get("AWS_CA_BUNDLE"))

    def _sign(self, bucket: str, key: str, period: float) -> SplitResult:
        url = self._client.generate_presigned_url("get_object", {"Bucket": bucket, "Key": key}, 5 * _SIGNED_SECONDS)
        return urlsplit(str(url))


_reader = lru_cache(4)(_Reader)  # a client is of one process, and so is its reader


def read_signed(client: Callable[[], Any], bucket: str, key: str, start: int, length: int) -> bytes | None:
    """None unless all of the range came."""
    from botocore.exceptions import BotoCoreError

    try:
        return _reader(client()).read(bucket, key, start, length)
    except (BotoCoreError, StorageError):
        return None
