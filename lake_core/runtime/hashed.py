"""Files whose hashes are known: storing them, and checking many."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from lake_core.base.keys import sha256_of, stored_sha256
from lake_core.base.parallel import batched_by_size
from lake_core.base.tasks import Engine
from lake_format.published import index_key, shard_key
from lake_format.shard import EncodedShard
from lake_format.storage import Bytes, Entry, Store

T = TypeVar("T")
_TASK_BYTES, _TASK_FILES = 256 << 20, 500


def store_by_hash(store: Store, key: str, data: Bytes) -> None:
    """The key stands for the content, so a file that is there stays, unless it is damaged."""
    if not store.create(key, data) and stored_sha256(store, key) != sha256_of(data):
        store.write(key, data)


@dataclass(frozen=True)
class DatasetStore:
    """A dataset's place in the published zone, and the place of the copies of its indexes and labels."""

    published: Store
    copies: Store
    dataset: str

    def add_shard(self, shard: EncodedShard) -> None:
        # The index goes first: it is how an erasure finds a shard that no manifest came to list.
        self.add_with_copy(index_key(self.dataset, shard.entry.index), shard.index)
        store_by_hash(self.published, shard_key(self.dataset, shard.entry.sha256), shard.data)

    def add_with_copy(self, key: str, data: Bytes) -> None:
        for store in (self.published, self.copies):
            store_by_hash(store, key, data)


def hash_in_name(key: str) -> str:
    return key.rpartition("/")[2].partition(".")[0]


def hash_files(engine: Engine, label: str, store: Store, entries: Sequence[Entry]) -> dict[str, str | None]:
    """By key. None is for one that has gone."""
    batches = file_batches(entries, lambda entry: entry.size)
    hashes = engine.map(label, partial(_hash_batch, store), batches)
    return {key: sha256 for found in hashes for key, sha256 in found.items()}


def file_batches(files: Iterable[T], size_of: Callable[[T], int]) -> list[list[T]]:
    """Each is enough reading for one task."""
    return list(batched_by_size(files, size_of, _TASK_BYTES, _TASK_FILES))


def _hash_batch(store: Store, entries: Sequence[Entry]) -> dict[str, str | None]:
    return {entry.key: stored_sha256(store, entry.key) for entry in entries}
