"""What an export format declares."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import pyarrow as pa

from lake_core.exports.rows import Rows
from lake_format.manifest import Shard
from lake_format.storage import Store
from lake_reader import Version


@dataclass(frozen=True)
class File:
    """A file of rows that was written."""

    name: str
    split: str | None
    documents: int
    tokens: int
    bytes: int
    notes: Any  # what `Format.write` returned


@dataclass(frozen=True)
class Description:
    files: Mapping[str, bytes] = field(default_factory=dict)  # by name
    warnings: Sequence[str] = ()


class Format(ABC):
    file_bytes: int | None = 256_000_000  # about; None puts all rows in one file
    every_split = False  # whether it takes every split unless it is given one
    columns: Sequence[str] | None = None  # those that it reads, `token_count` among them
    other_files: Sequence[str] = ()  # what it writes beside the files of rows

    def check(self, version: Version) -> None:  # noqa: B027
        """Raise if the version cannot be written in this format."""

    def size_of(self, shard: Shard) -> int:
        """A guess at the bytes that a shard's rows take, by which files are planned."""
        return 2 * shard.bytes + 300 * shard.documents

    @abstractmethod
    def file_name(self, number: int, split: str | None, place: int, count: int) -> str:
        """`number` counts all files from 0. This one is at `place` among the `count` of its split."""

    @abstractmethod
    def write(self, rows: Rows, store: Store, name: str) -> Any:
        """Write one file, on a worker. Whatever small thing it returns reaches `describe`."""

    def describe(self, version: Version, schema: pa.Schema, files: Sequence[File]) -> Description:
        """What is added once all rows are written, such as an index or a card."""
        return Description()


def streamed(chunks: Iterable[bytes], length: int = 0) -> BinaryIO:
    """The chunks as a file that a store can take, which so needs neither the memory nor a disk for all of them."""
    return io.BufferedReader(_Chunks(chunks, length), 1 << 20)


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes], length: int) -> None:
        self.length = length  # from which an upload chooses the size of its parts
        self._chunks, self._left = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._chunks, b""))
        count = min(len(buffer), len(self._left))
        buffer[:count], self._left = self._left[:count], self._left[count:]
        return count
