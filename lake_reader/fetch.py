"""Reading a version's bytes: checked, cached, counted, and many at a time."""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

from lake_format.errors import (
    REPAIR,
    AccessDeniedError,
    CredentialsError,
    DamagedError,
    MissingObjectError,
    StorageError,
)
from lake_format.index import IndexHead, checksum, read_head
from lake_format.manifest import CopyTable, LabelTable, Manifest, Shard
from lake_format.published import index_key, labels_key, shard_key
from lake_format.storage import Store
from lake_reader.cache import Cache

T = TypeVar("T")

TIMEOUT = 600.0
# An object store answers in tens of milliseconds, so its rate is set by the number of requests in flight.
_REMOTE_THREADS = 48
_LOCAL_THREADS = 8
_HEADS_KEPT = 8192
_INDEXES_AHEAD = 32


def through_outages(read: Callable[[], T], timeout: float, is_closed: Callable[[], bool] = lambda: False) -> T:
    """A long job should outlast an outage of its storage, and credentials that are renewed late."""
    deadline, pause = time.monotonic() + timeout, 0.1
    while True:
        try:
            return read()
        except StorageError as error:
            lasts = isinstance(error, MissingObjectError | AccessDeniedError) and not isinstance(
                error, CredentialsError
            )
            if lasts or is_closed() or time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(2 * pause, 2.0)


class Fetcher:
    """Belongs to one process. Its threads start with the first request."""

    def __init__(
        self,
        store: Store,
        cache: Cache | None = None,
        timeout: float = TIMEOUT,
        verify: bool = True,
        signed: bool = False,
    ) -> None:
        """With `signed`, whole indexes are read, since the manifest vouches for no part of one."""
        self._signed = signed
        self.store, self.timeout, self._cache, self._verify = store, timeout, cache, verify
        self.pool = ThreadPoolExecutor(_LOCAL_THREADS if store.local_path() else _REMOTE_THREADS, "lake-fetch")
        self.bytes_read = self.bytes_cached = self.requests = 0
        self.closed = False
        self._counting = threading.Lock()
        self.request_head = lru_cache(_HEADS_KEPT)(self._request_head)

    def close(self) -> None:
        self.closed = True
        self.pool.shutdown(wait=False, cancel_futures=True)

    def wait(self, future: Future[T]) -> T:
        try:
            return future.result(self.timeout)
        except TimeoutError:
            raise self.overdue() from None

    def overdue(self) -> StorageError:
        return StorageError(
            f"No data came from {self.store.url()} in {self.timeout:g} s. Check the storage, or raise `timeout`."
        )

    def heads(self, manifest: Manifest, shards: list[Shard]) -> list[IndexHead]:
        return [self.wait(future) for future in [self.request_head(manifest.dataset, shard) for shard in shards]]

    def page(self, key: str) -> bytes:
        """It outlasts `close`, since plans do."""
        return through_outages(lambda: self._counted(self.store.read(key)), self.timeout)

    def index(self, dataset: str, shard: Shard) -> bytes:
        return self._whole(index_key(dataset, shard.index), shard.index)

    def indexes(self, shards: Iterable[tuple[str, Shard]]) -> Iterator[bytes]:
        """Of shards with their datasets, a few ahead of need."""
        waiting: deque[Future[bytes]] = deque()
        for dataset, shard in shards:
            waiting.append(self.pool.submit(self.index, dataset, shard))
            if len(waiting) == _INDEXES_AHEAD:
                yield self.wait(waiting.popleft())
        yield from map(self.wait, waiting)

    def labels(self, dataset: str, table: LabelTable | CopyTable) -> bytes:
        return self._whole(labels_key(dataset, table.sha256), table.sha256)

    def shard_range(self, version: str, shard: Shard, start: int, end: int, expected: int) -> bytes:
        key, name = shard_key(version.partition("@")[0], shard.sha256), f"{shard.sha256}-{start}-{end}"
        if self._cache and (data := self._cache.get(version, name)) and checksum(data) == expected:
            with self._counting:
                self.bytes_cached += len(data)
            return data

        def read() -> bytes:
            data = self._counted(self.store.read_often(key, start, end - start))
            if len(data) != end - start or (self._verify and checksum(data) != expected):
                raise DamagedError(
                    f"The shard {self.store.url(key)} is damaged: bytes {start} to {end} do not match their checksum. "
                    f"{REPAIR}"
                )
            return data

        data = self._retried(read)
        if self._cache and not self.closed:
            self._cache.put(version, name, data)
        return data

    def _request_head(self, dataset: str, shard: Shard) -> Future[IndexHead]:
        def read() -> IndexHead:
            key = index_key(dataset, shard.index)
            return read_head(shard, self._counted(self.store.read_range(key, 0, shard.index_head)))

        if self._signed:
            return self.pool.submit(lambda: read_head(shard, self.index(dataset, shard)))
        return self.pool.submit(self._retried, read)

    def _whole(self, key: str, sha256: str) -> bytes:
        def read() -> bytes:
            data = self._counted(self.store.read(key))
            if hashlib.sha256(data).hexdigest() != sha256:
                raise DamagedError(f"{self.store.url(key)} does not match its SHA-256. {REPAIR}")
            return data

        return self._retried(read)

    def _counted(self, data: bytes) -> bytes:
        with self._counting:
            self.bytes_read += len(data)
            self.requests += 1
        return data

    def _retried(self, read: Callable[[], T]) -> T:
        try:
            return through_outages(read, self.timeout, lambda: self.closed)
        except DamagedError:  # it may have been on the way
            return through_outages(read, self.timeout, lambda: self.closed)
