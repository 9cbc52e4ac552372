"""A store that reads through to another, and never writes to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, TypeVar

from lake_format.errors import MissingObjectError
from lake_format.storage import Bytes, Entry, Store

T = TypeVar("T")


@dataclass(frozen=True)
class Overlay(Store):
    """Writes and deletes go to `upper`. A read takes its object if it has one, and otherwise that of `lower`."""

    upper: Store
    lower: Store

    def url(self, key: str = "") -> str:
        return (self.upper if key and self.upper.exists(key) else self.lower).url(key)

    def child(self, prefix: str) -> "Overlay":
        return Overlay(self.upper.child(prefix), self.lower.child(prefix))

    def read(self, key: str) -> bytes:
        return self._from_either(lambda store: store.read(key))

    def read_range(self, key: str, start: int, length: int) -> bytes:
        return self._from_either(lambda store: store.read_range(key, start, length))

    def open(self, key: str) -> BinaryIO:
        return (self.upper if self.upper.exists(key) else self.lower).open(key)

    def stat(self, key: str) -> Entry | None:
        return self.upper.stat(key) or self.lower.stat(key)

    def list(self, prefix: str = "") -> Iterator[Entry]:
        own = {entry.key: entry for entry in self.upper.list(prefix)}
        yield from own.values()
        yield from (entry for entry in self.lower.list(prefix) if entry.key not in own)

    def folders(self, prefix: str = "") -> Iterator[str]:
        return iter({*self.upper.folders(prefix), *self.lower.folders(prefix)})

    def write(self, key: str, data: Bytes | BinaryIO) -> None:
        self.upper.write(key, data)

    def create(self, key: str, data: Bytes | BinaryIO) -> bool:
        return not self.lower.exists(key) and self.upper.create(key, data)

    def delete(self, key: str) -> None:
        self.upper.delete(key)

    def delete_folder(self, prefix: str) -> None:
        self.upper.delete_folder(prefix)

    def delete_empty_folders(self, prefix: str) -> None:
        self.upper.delete_empty_folders(prefix)

    def forget_history(self, key: str) -> None:
        self.upper.forget_history(key)

    def discard_partial_writes(self) -> None:
        self.upper.discard_partial_writes()

    def _from_either(self, get: Callable[[Store], T]) -> T:
        try:
            return get(self.upper)
        except MissingObjectError:
            return get(self.lower)
