"""A store over a cloud's own library: a client for each process, retries with a deadline, errors that name the place.

A subclass makes the single requests.
"""

import builtins
import io
import os
import random
import threading
import time
import uuid
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, ClassVar, TypeVar

from lake_format.errors import (
    AccessDeniedError,
    CredentialsError,
    MissingExtraError,
    MissingObjectError,
    StorageError,
)
from lake_format.storage.base import Bytes, Entry
from lake_format.storage.bucket import CONNECTIONS, DELETES_AT_ONCE, TRANSIENT_STATUSES, BucketStore, RefusedError
from lake_format.storage.pieces import READ_BUFFER, RangeFile, parts_of
from lake_format.storage.usage import USAGE

T = TypeVar("T")

PAGE = 1000
PART_BYTES = 16 << 20
CONNECT_SECONDS, READ_SECONDS = 10, 20
WRITER = "lake_writer"  # metadata by which a writer knows its own object when the answer to its request was lost
# The codes that every cloud's answers are turned into, where the caller acts on them.
NO_BUCKET, UNMET, PAST_THE_END, BEGIN_AGAIN = "NoSuchBucket", "PreconditionFailed", "InvalidRange", "UploadDiscarded"
_MOST_BEGINNINGS = 8

# By process id, because a connection or a lock inherited across a fork hangs or gives another request's bytes.
_clients: dict[tuple[object, ...], Any] = {}
_locks: dict[int, threading.Lock] = {}


@dataclass(frozen=True)
class Failure:
    """Never the server's message, which can quote the signed request."""

    status: int | None  # None if no whole answer came
    code: str


@dataclass(frozen=True)
class Revision(Entry):
    tag: str  # it changes with every write
    writer: str | None = field(default=None, compare=False)


class SdkStore(BucketStore):
    service: ClassVar[str]
    packages: ClassVar[str]  # those of the extra, which is named as the cloud is
    variables: ClassVar[tuple[str, ...]]  # a change to one of them makes another client
    how_to_sign_in: ClassVar[str]

    def read(self, key: str) -> bytes:
        return self.request("read", key, lambda client: self._get(client, key, None, None))

    def read_range(self, key: str, start: int, length: int) -> bytes:
        return self._range(key, None, start, length)

    def open(self, key: str) -> BinaryIO:
        if (found := self.stat(key)) is None:
            raise MissingObjectError(f"Cannot read {self.url(key)}: it does not exist.")
        # An object that is replaced meanwhile fails to be read, rather than giving parts of both.
        return io.BufferedReader(RangeFile(partial(self._range, key, found.tag), found.size), READ_BUFFER)

    def stat(self, key: str) -> Revision | None:
        with suppress(MissingObjectError):
            return self.request("read", key, lambda client: self._head(client, key)) if self._key(key) else None
        return None

    def shows(self, key: str) -> bool:
        try:
            return self.exists(key)
        except CredentialsError:
            raise
        except AccessDeniedError:
            return False

    def write(self, key: str, data: Bytes | BinaryIO) -> None:
        self._send(key, data, if_absent=False)

    def create(self, key: str, data: Bytes | BinaryIO) -> bool:
        return self._send(key, data, if_absent=True)

    def delete(self, key: str) -> None:
        self._purge(self._versions(key, below=False), current_too=True)

    def delete_folder(self, prefix: str) -> None:
        self._purge(self._versions(prefix, below=True), current_too=True)

    def forget_history(self, key: str) -> None:
        """With an empty key, of the whole store: that reaches objects which others have hidden by deleting them."""
        self._purge(self._versions(key, below=not key), current_too=False)

    def keeps_deleted(self) -> str | None:
        try:
            days = self.request("read the settings of", "", self._soft_delete_days)
        except StorageError:
            return (
                f"{self.bucket_url} may keep deleted objects: its soft delete setting could not be read. "
                "`lake policy pipeline` has the permission."
            )
        if not days:
            return None
        return (
            f"{self.bucket_url} has soft delete, so what was deleted can be restored for {days:g} days, and the lake "
            f"cannot purge it. To switch it off: {self._soft_delete_off()}"
        )

    def allowed(self, known_key: str) -> set[str]:
        """Which of list, read, write and delete this identity may do. Nothing is changed, whatever the answer."""
        nothing = f".lake-probe-{uuid.uuid4().hex}"
        trials: dict[str, Callable[[], object]] = {
            "list": lambda: next(self.folders(), None),
            "read": lambda: self.read_range(known_key, 0, 1),
            "write": lambda: self.request("check", nothing, lambda client: self._replace_absent(client, nothing)),
            "delete": lambda: self._remove(nothing),
        }
        return {action for action, trial in trials.items() if _is_let(trial)}

    def request(self, action: str, key: str, call: Callable[[Any], T], *, again: bool = True) -> T:
        """`call(client)`, tried again for up to `patience` seconds. It must read the whole body of its response."""
        deadline, pause = time.monotonic() + self.patience * again, 0.05
        cannot = f"Cannot {action} {self.url(key)}"
        while True:
            client = self._client(cannot)
            USAGE.requests += 1
            try:
                return call(client)
            except Exception as error:
                if (failure := self._failure(error)) is None:
                    raise
            if failure.status == 401:
                _clients.pop(self._identity(), None)  # the next one reads them anew, which an agent may have renewed
            if failure.status is not None and failure.status not in TRANSIENT_STATUSES:
                raise self._explained(cannot, failure)
            if time.monotonic() >= deadline:
                raise StorageError(
                    f"{cannot}: {self.service} kept failing for {self.patience:g} s ({failure.code}). "
                    "Check that it can be reached from this machine."
                )
            time.sleep(min(random.uniform(pause / 2, pause), max(0.0, deadline - time.monotonic())))
            pause = min(2 * pause, 4.0)

    @abstractmethod
    def _connect(self) -> Any:
        """A new client for the bucket, which tries no request again."""

    @abstractmethod
    def _failure(self, error: Exception) -> Failure | None:
        """None if it is not the library's. Credentials that are missing or refused have the status 401."""

    @abstractmethod
    def _get(self, client: Any, key: str, span: range | None, tag: str | None) -> bytes:
        """The bytes as they are stored, whatever their content encoding."""

    @abstractmethod
    def _head(self, client: Any, key: str) -> Revision | None: ...

    @abstractmethod
    def _put(self, client: Any, key: str, data: bytes, writer: str, if_absent: bool) -> None: ...

    @abstractmethod
    def _put_parts(self, key: str, parts: Iterator[bytes], size: int, writer: str, if_absent: bool) -> None:
        """All but the last have `size` bytes."""

    @abstractmethod
    def _replace_absent(self, client: Any, key: str) -> None:
        """A write on a condition that cannot hold."""

    @abstractmethod
    def _versions(self, key: str, below: bool) -> builtins.list[Any]:
        """All versions of a key, or of all below it."""

    @abstractmethod
    def _purge(self, versions: builtins.list[Any], current_too: bool) -> None: ...

    @abstractmethod
    def _delete(self, client: Any, key: str, **which: Any) -> None: ...

    @abstractmethod
    def _soft_delete_days(self, client: Any) -> float: ...

    @abstractmethod
    def _soft_delete_off(self) -> str:
        """The command for it."""

    def _identity(self) -> tuple[object, ...]:
        return os.getpid(), self.bucket_url, *map(os.environ.get, self.variables)

    def _client(self, cannot: str) -> Any:
        if (found := _clients.get(key := self._identity())) is not None:
            return found
        with _locks.setdefault(os.getpid(), threading.Lock()):
            if (found := _clients.get(key)) is not None:
                return found
            try:
                found = _clients[key] = self._connect()
            except ImportError:
                raise MissingExtraError(
                    f"{self.service} needs the `{self.cloud}` extra. Run: pip install {self.packages}"
                ) from None
            except Exception as error:
                if (failure := self._failure(error)) is None:
                    raise
                raise self._explained(cannot, failure) from None
        return found

    def _explained(self, cannot: str, failure: Failure) -> StorageError:
        if failure.code == NO_BUCKET:
            return StorageError(f"{cannot}: the bucket does not exist. Create it, or correct its name.")
        if failure.status == 404:
            return MissingObjectError(f"{cannot}: it does not exist.")
        if failure.status == 401:
            return CredentialsError(
                f"{cannot}: there are no credentials that {self.service} accepts ({failure.code}). "
                + self.how_to_sign_in
            )
        if failure.status == 403:
            return AccessDeniedError(
                f"{cannot}: access is denied ({failure.code}). `lake policy` prints the permissions for each role."
            )
        cause = "it was replaced meanwhile" if failure.code == UNMET else f"{self.service} refused the request"
        error = RefusedError(f"{cannot}: {cause} ({failure.code}).")
        error.code = failure.code
        return error

    def _range(self, key: str, tag: str | None, start: int, length: int) -> bytes:
        span = range(start, start + max(1, length))
        try:
            return self.request("read", key, lambda client: self._get(client, key, span, tag))[:length]
        except RefusedError as error:
            if error.code != PAST_THE_END:
                raise
            return b""

    def _send(self, key: str, data: Bytes | BinaryIO, if_absent: bool) -> bool:
        file = io.BytesIO(data) if isinstance(data, bytes | bytearray | memoryview) else data
        start, writer, beginnings = file.tell() if file.seekable() else None, uuid.uuid4().hex, 1
        while True:
            try:
                self._upload(key, _counted(parts_of(file, PART_BYTES)), writer, if_absent)
                return True
            except RefusedError as error:
                if error.code not in (UNMET, BEGIN_AGAIN):
                    raise
                found = None
                with suppress(AccessDeniedError):
                    found = self.stat(key)
                if found and found.writer == writer:
                    return True
                if if_absent and (found or error.code == UNMET):
                    return False
                if start is None or beginnings == _MOST_BEGINNINGS:
                    raise
            beginnings += 1
            time.sleep(random.uniform(0, 0.05 * 2**beginnings))
            file.seek(start)

    def _upload(self, key: str, parts: Iterator[bytes], writer: str, if_absent: bool) -> None:
        first, second = next(parts, b""), next(parts, None)
        if second is None:
            self.request("write", key, lambda client: self._put(client, key, first, writer, if_absent))
        else:
            self._put_parts(key, chain([first, second], parts), len(first), writer, if_absent)

    def _pages(self, prefix: str, page: Callable[[Any, str | None], tuple[Iterable[T], str | None]]) -> Iterator[T]:
        """`page(client, token)` gives one page's items and the next one's token."""
        token = None
        while True:
            items, token = self.request("list", prefix, partial(_turn, page, token))
            yield from items
            if not token:
                return

    def _remove(self, key: str, **which: Any) -> None:
        with suppress(MissingObjectError):
            self.request("delete", key, lambda client: self._delete(client, key, **which))

    def _remove_all(self, objects: Iterable[tuple[str, dict[str, Any]]]) -> None:
        """Each is a name in the bucket, and what picks a version of it."""
        with ThreadPoolExecutor(DELETES_AT_ONCE) as threads:
            tuple(threads.map(lambda one: self._remove(self._relative(one[0]), **one[1]), objects))


def widen(session: Any) -> Any:
    """Let a session of `requests` keep a connection for each of the reader's threads."""
    from requests.adapters import HTTPAdapter

    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(pool_maxsize=CONNECTIONS))
    return session


def _turn(page: Callable[[Any, str | None], T], token: str | None, client: Any) -> T:
    return page(client, token)


def _counted(parts: Iterator[bytes]) -> Iterator[bytes]:
    for part in parts:
        USAGE.bytes_written += len(part)
        yield part


def _is_let(trial: Callable[[], object]) -> bool:
    """Permissions are checked before all else, so a missing object or a condition that fails is a yes."""
    try:
        trial()
    except CredentialsError:
        raise  # being nobody proves nothing about the identity that was meant
    except AccessDeniedError:
        return False
    except MissingObjectError:
        pass
    except RefusedError as error:
        if error.code != UNMET:
            raise
    return True
