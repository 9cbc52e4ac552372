"""Making, storing and checking the passage indexes of shards."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from lake_core.base.parallel import each
from lake_core.base.tasks import Engine
from lake_core.passages.index import PassageIndex, encode_index
from lake_core.publishing.inventory import distinct_shards
from lake_core.runtime.parents import ParentShard
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.manifest import Manifest
from lake_format.published import passages_key
from lake_format.storage import Store


@dataclass(frozen=True)
class IndexedShard(ParentShard):
    version: str = ""  # one that has it

    @property
    def key(self) -> str:
        return passages_key(self.dataset, self.entry.sha256)

    @property
    def where(self) -> str:
        return f"shard {self.entry.sha256[:12]} of `{self.dataset}`"

    def texts(self) -> Iterable[pa.Array]:
        return (table["text"].combine_chunks() for table in self.groups(range(self.entry.groups), ["text"]))

    def stored_index(self) -> PassageIndex:
        return PassageIndex.opened(self.entry, partial(self.zone.read_often, self.key))

    def index_in(self, data: bytes) -> PassageIndex:
        return PassageIndex.opened(self.entry, lambda start, length: data[start : start + length])


def shards_of(zone: Store, manifests: Iterable[Manifest]) -> list[IndexedShard]:
    """Each once, but for empty ones."""
    return [
        IndexedShard(zone, one.dataset, shard, one.name) for one, shard in distinct_shards(manifests) if shard.documents
    ]


def write_index(shard: IndexedShard) -> None:
    """The caller holds the lake, so that no erasure deletes the shard meanwhile."""
    shard.zone.write(shard.key, encode_index(shard.entry, shard.texts()))


def write_missing(engine: Engine, shards: Sequence[IndexedShard]) -> None:
    if shards:
        stored = each(shards[0].zone, lambda shard: shard.zone.exists(shard.key), shards)
        if missing := [shard for shard, is_stored in zip(shards, stored, strict=True) if not is_stored]:
            engine.map("indexing passages", write_index, missing)


def is_damaged(shard: IndexedShard) -> bool:
    """One that has not been made is not."""
    with suppress(MissingObjectError):
        try:
            shard.index_in(shard.zone.read(shard.key)).check()
        except DamagedError:
            return True
    return False
