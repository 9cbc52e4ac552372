"""What the stores below a prefix of a bucket have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import ClassVar, Self

from lake_format.errors import StorageError
from lake_format.storage.base import Store

CONNECTIONS = 64  # that a client keeps open
DELETES_AT_ONCE = 16
TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)


class RefusedError(StorageError):
    """The server answered with an error code that the caller may know what to do about."""

    code = ""


@dataclass(frozen=True)
class BucketStore(Store):
    cloud: ClassVar[str]  # as `lake policy --cloud` names it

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

    def _key(self, key: str) -> str:
        if key.startswith("/") or ".." in key.split("/"):
            raise StorageError(f"The key {key!r} points outside {self.url()}.")
        return f"{self.prefix}/{key}" if self.prefix and key else self.prefix or key

    def _folder(self, prefix: str) -> str:
        return f"{self._key(prefix.strip('/'))}/".lstrip("/")

    def _relative(self, full_key: str) -> str:
        return full_key.removeprefix(self._folder(""))

    def delete_empty_folders(self, prefix: str) -> None:
        objects = list(self._folder_objects(prefix))
        in_use = {
            str(folder)
            for entry in (self.list(prefix) if objects else ())
            for folder in PurePosixPath(entry.key).parents
        }
        for key in sorted(objects, reverse=True):
            if key.rstrip("/") not in in_use:
                self._delete_folder_object(key)

    @abstractmethod
    def _folder_objects(self, prefix: str) -> Iterator[str]:
        """The keys below `prefix` that `list` leaves out, because they stand for folders."""

    def _delete_folder_object(self, key: str) -> None:
        self.delete(key)
