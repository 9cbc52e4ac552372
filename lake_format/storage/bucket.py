"""A store below a prefix of a bucket: retries with a deadline, ranged reads, uploads in parts, and old versions.

A subclass makes the single requests, with its cloud's own library.
"""

import builtins
import io
import os
import random
import time
import uuid
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, takewhile
from pathlib import PurePosixPath
from typing import Any, BinaryIO, ClassVar, Self, TypeVar

from lake_format.errors import (
    AccessDeniedError,
    CredentialsError,
    LakeError,
    MissingExtraError,
    MissingObjectError,
    StorageError,
)
from lake_format.storage import clients
from lake_format.storage.base import Bytes, Entry, Store
from lake_format.storage.failures import BEGIN_AGAIN, PAST_THE_END, UNMET, Failure, RefusedError
from lake_format.storage.pieces import READ_BUFFER, RangeFile, parts_of
from lake_format.storage.usage import USAGE

T = TypeVar("T")

PAGE = 1000
PART_BYTES = 16 << 20
WRITER = "lake_writer"  # metadata by which a writer knows its own object when the answer to its request was lost
_MOST_BEGINNINGS = 8
_DELETES_AT_ONCE = 16


@dataclass(frozen=True)
class Revision(Entry):
    tag: str  # it changes with every write
    writer: str | None = field(default=None, compare=False)

    @property
    def is_folder(self) -> bool:
        """Consoles make such objects to show empty folders."""
        return not self.key or self.key.endswith("/")


@dataclass(frozen=True)
class ObjectVersion:
    name: str  # in the bucket
    is_current: bool
    which: dict[str, Any]  # the arguments that pick it for `_delete`


@dataclass(frozen=True)
class BucketStore(Store):
    cloud: ClassVar[str]  # as `lake policy --cloud` names it
    service: ClassVar[str]
    packages: ClassVar[str]  # those of the extra, which is named as the cloud is
    variables: ClassVar[tuple[str, ...]]  # a change to one of them makes another client
    how_to_sign_in: ClassVar[str]

    bucket: str
    prefix: str = ""  # with no slash at either end
    patience: float = field(default=30.0, kw_only=True)  # seconds for which a failing request is tried again

    @classmethod
    @abstractmethod
    def from_url(cls, url: str) -> Self:
        """Makes no request. An error does not repeat the URL, as it may have keys in it."""

    @property
    @abstractmethod
    def bucket_url(self) -> str: ...

    def url(self, key: str = "") -> str:
        return f"{self.bucket_url}/{self._key(key)}".rstrip("/")

    def child(self, prefix: str) -> Self:
        return replace(self, prefix=self._key(prefix).strip("/"))

    def impatient(self, seconds: float = 2.0) -> Self:
        return replace(self, patience=min(self.patience, seconds))

    def read(self, key: str) -> bytes:
        return self.request("read", key, lambda client: self._get(client, key, None, None))

    def read_range(self, key: str, start: int, length: int) -> bytes:
        return self._range(key, None, start, length)

    def open(self, key: str) -> BinaryIO:
        found = self.stat(key)
        if found is None:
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

    def list(self, prefix: str = "") -> Iterator[Entry]:
        return (entry for entry in self._objects(prefix) if not entry.is_folder)

    def write(self, key: str, data: Bytes | BinaryIO) -> None:
        self._send(key, data, if_absent=False)

    def create(self, key: str, data: Bytes | BinaryIO) -> bool:
        return self._send(key, data, if_absent=True)

    def copy(self, key: str, source: Store, seen: Entry) -> bool:
        if isinstance(source, type(self)) and isinstance(seen, Revision):
            with suppress(StorageError):  # writing it the usual way says what is wrong, if anything is
                return self._copy(key, source, seen)
        return False

    def delete(self, key: str) -> None:
        self._purge(self._versions(key, below=False))

    def delete_folder(self, prefix: str) -> None:
        self._purge(self._versions(prefix, below=True))

    def delete_empty_folders(self, prefix: str) -> None:
        folders = [entry.key for entry in self._objects(prefix) if entry.is_folder]
        if not folders:
            return
        in_use: set[str] = set()
        for entry in self.list(prefix):
            in_use.update(map(str, PurePosixPath(entry.key).parents))
        for key in sorted(folders, reverse=True):
            if key.rstrip("/") not in in_use:
                self._delete_folder_object(key)

    def forget_history(self, key: str) -> None:
        """With an empty key, of the whole store: that reaches objects which others have hidden by deleting them."""
        self._remove_all(version for version in self._versions(key, below=not key) if not version.is_current)

    def keeps_deleted(self) -> str | None:
        try:
            days, switch_off = self.request("read the settings of", "", self._soft_delete)
        except StorageError:
            return (
                f"{self.bucket_url} may keep deleted objects: its soft delete setting could not be read. "
                "`lake policy pipeline` has the permission."
            )
        if not days:
            return None
        return (
            f"{self.bucket_url} has soft delete, so what was deleted can be restored for {days:g} days, and the lake "
            f"cannot purge it. To switch it off: {switch_off}"
        )

    def allowed(self, known_key: str) -> set[str]:
        """Which of list, read, write and delete this identity may do. Nothing is changed, whatever the answer."""
        nothing = f".lake-probe-{uuid.uuid4().hex}"
        trials: dict[str, Callable[[], object]] = {
            "list": lambda: next(self.folders(), None),
            "read": lambda: self.read_range(known_key, 0, 1),
            "write": self._try_writing,
            "delete": lambda: self._probe_delete(nothing),
        }
        return {action for action, trial in trials.items() if _is_allowed(trial)}

    def may_write(self) -> bool:
        return _is_allowed(self._try_writing)

    def _try_writing(self) -> None:
        nothing = f".lake-probe-{uuid.uuid4().hex}"
        self.request("check", nothing, lambda client: self._probe_write(client, nothing))

    def client(self) -> Any:
        try:
            return clients.client_for(self._identity(), self._connect)
        except ImportError:
            raise MissingExtraError(
                f"{self.service} needs the `{self.cloud}` extra. Run: pip install {self.packages}"
            ) from None

    def request(self, action: str, key: str, call: Callable[[Any], T], *, again: bool = True) -> T:
        """`call(client)`, tried again for up to `patience` seconds. It must read the whole body of its response."""
        deadline, pause = time.monotonic() + self.patience, 0.05
        cannot, client, renewed = f"Cannot {action} {self.url(key)}", None, False
        while True:
            try:
                client = self.client()
                USAGE.requests += 1
                return call(client)
            except LakeError:
                raise
            except Exception as error:
                failure = self._failure(error)
                if failure is None:
                    raise
            if client and not renewed and (failure.status == 401 or failure.is_vague):
                renewed = True  # a new client reads the credentials anew, which an agent may have replaced
                if clients.forget(self._identity(), client) and again:
                    continue
            if not failure.is_transient:
                raise failure.explained(cannot, self.service, self.how_to_sign_in)
            if not again or time.monotonic() >= deadline:
                raise StorageError(
                    f"{cannot}: {self._server(client)} kept failing for {self.patience:g} s ({failure.code}). "
                    f"Check that it can be reached from this machine. {failure.fix}".rstrip()
                )
            time.sleep(min(random.uniform(pause / 2, pause), max(0.0, deadline - time.monotonic())))
            pause = min(2 * pause, 4.0)

    @abstractmethod
    def _connect(self) -> Any:
        """A new client, which tries no request again."""

    @abstractmethod
    def _failure(self, error: Exception) -> Failure | None:
        """None if it is not the library's."""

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
    def _probe_write(self, client: Any, key: str) -> None:
        """A write that stores nothing, even if it is allowed."""

    @abstractmethod
    def _objects(self, prefix: str) -> Iterator[Revision]:
        """All below the folder `prefix`, with those that stand for folders."""

    @abstractmethod
    def _list_versions(self, place: str, start: str) -> Iterator[ObjectVersion]:
        """Of the objects whose names begin with `start`, in the order of their names. Errors name `place`."""

    @abstractmethod
    def _delete(self, client: Any, key: str, **which: Any) -> None: ...

    def _copy(self, key: str, source: Self, seen: Revision) -> bool:
        return False

    def _soft_delete(self, client: Any) -> tuple[float, str]:
        """For how many days what is deleted can be restored, and the command that switches that off."""
        return 0, ""

    def _probe_delete(self, absent_key: str) -> None:
        self._remove(absent_key)

    def _delete_folder_object(self, key: str) -> None:
        self.delete(key)

    def _server(self, client: Any) -> str:
        return self.service

    def _identity(self) -> Hashable:
        """Stores for which it is equal share a client."""
        return self.bucket_url, *map(os.environ.get, self.variables)

    def _key(self, key: str) -> str:
        if key.startswith("/") or ".." in key.split("/"):
            raise StorageError(f"The key {key!r} points outside {self.url()}.")
        return f"{self.prefix}/{key}" if self.prefix and key else self.prefix or key

    def _folder(self, prefix: str) -> str:
        return f"{self._key(prefix.strip('/'))}/".lstrip("/")

    def _relative(self, full_key: str) -> str:
        return full_key.removeprefix(self._folder(""))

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
                self._upload(key, parts_of(file, PART_BYTES), writer, if_absent)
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

    def _pages(self, prefix: str, page: Callable[..., tuple[Iterable[T], Any]]) -> Iterator[T]:
        """`page(client, token)` gives one page's items and the next one's token."""
        token = None
        while True:
            items, token = self.request("list", prefix, partial(page, token=token))
            yield from items
            if not token:
                return

    def _versions(self, key: str, below: bool) -> builtins.list[ObjectVersion]:
        """All versions of a key, or of all below it."""
        if below:
            return [*self._list_versions(key, self._folder(key))]
        name = self._key(key)  # it sorts before all that it is a prefix of
        return [*takewhile(lambda version: version.name == name, self._list_versions(key, name))]

    def _purge(self, versions: builtins.list[ObjectVersion]) -> None:
        # The current ones go last, or a kill in between would bring an old one back, or leave it in no listing.
        self._remove_all(version for version in versions if not version.is_current)
        self._remove_all(version for version in versions if version.is_current)

    def _remove(self, key: str, **which: Any) -> None:
        with suppress(MissingObjectError):
            self.request("delete", key, lambda client: self._delete(client, key, **which))

    def _remove_all(self, versions: Iterable[ObjectVersion]) -> None:
        with ThreadPoolExecutor(_DELETES_AT_ONCE) as threads:
            tuple(threads.map(lambda version: self._remove(self._relative(version.name), **version.which), versions))


def _is_allowed(trial: Callable[[], object]) -> bool:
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
