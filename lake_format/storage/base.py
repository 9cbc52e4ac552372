"""What every storage back end offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

Bytes = bytes | bytearray | memoryview


@dataclass(frozen=True)
class Entry:
    key: str
    size: int
    modified: float  # seconds since the epoch

    @property
    def is_backdated(self) -> bool:
        """Whether `modified` is when its writing began, which may be long before it appeared."""
        return False

    @property
    def is_unfinished(self) -> bool:
        """Whether it shows although it does not have its bytes, as Azure's copies do until they succeed."""
        return False


class Store(ABC):
    """Objects under `/`-separated keys, in a folder or below a prefix of a bucket.

    A write is atomic: readers see all of an object or none of it. A store can be pickled and used after a fork.
    Failures are `StorageError`s that name the place; reading what is absent is a `MissingObjectError`.
    """

    @abstractmethod
    def url(self, key: str = "") -> str:
        """An absolute path or a URL."""

    @abstractmethod
    def child(self, prefix: str) -> "Store":
        """The store whose keys are this one's below `prefix`."""

    @abstractmethod
    def read(self, key: str) -> bytes: ...

    @abstractmethod
    def read_range(self, key: str, start: int, length: int) -> bytes:
        """Fewer than `length` bytes come back only when the object ends first."""

    @abstractmethod
    def open(self, key: str) -> BinaryIO:
        """A buffered, seekable reader, for objects too large to hold in memory."""

    @abstractmethod
    def stat(self, key: str) -> Entry | None: ...

    @abstractmethod
    def list(self, prefix: str = "") -> Iterator[Entry]:
        """Every object below the folder `prefix`, at any depth, in no promised order. Keys include the prefix."""

    @abstractmethod
    def folders(self, prefix: str = "") -> Iterator[str]:
        """The names of the folders directly below `prefix`."""

    @abstractmethod
    def write(self, key: str, data: Bytes | BinaryIO) -> None:
        """Create or replace. A file is read from its position to its end; if reading raises, nothing is stored."""

    @abstractmethod
    def create(self, key: str, data: Bytes | BinaryIO) -> bool:
        """Write only if the key is free. Among racing writers exactly one gets True."""

    @abstractmethod
    def delete(self, key: str) -> None:
        """Remove the object, with every old version of it. A missing one is no error."""

    @abstractmethod
    def delete_folder(self, prefix: str) -> None: ...

    @abstractmethod
    def delete_empty_folders(self, prefix: str) -> None:
        """The folder `prefix` and those below it, if they hold no object.

        In a bucket, a console or a file system driver makes an object for each folder.
        """

    @abstractmethod
    def forget_history(self, key: str) -> None:
        """Remove the versions that an overwrite left behind, on back ends that keep them."""

    @abstractmethod
    def discard_partial_writes(self) -> None:
        """Remove what killed writers left. The caller makes sure that nobody is writing."""

    def local_path(self, key: str = "") -> Path | None:
        """Where the object lies on this machine's file system, if it does."""
        return None

    def keeps_deleted(self) -> str | None:
        """A sentence with the cause and the fix, if what is deleted here may be restored and cannot be purged."""
        return None

    def exists(self, key: str) -> bool:
        return self.stat(key) is not None

    def read_often(self, key: str, start: int, length: int) -> bytes:
        """As `read_range`, for an object of which many ranges are read."""
        return self.read_range(key, start, length)

    def shows(self, key: str) -> bool:
        """As `exists`, in one request that is no listing. An object that this identity may not see counts as absent."""
        return self.exists(key)

    def copy(self, key: str, source: "Store", seen: Entry) -> bool:
        """Have the server copy an object, if it can and the object is still as it was seen. Else it returns False."""
        return False

    def names(self, prefix: str) -> Iterator[str]:
        """Of the objects in a folder that has no folders."""
        return (entry.key.rpartition("/")[2] for entry in self.list(prefix))
