"""Reading the rows of a published shard where it lies, with no more than a trainer's access."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.drop import MadeFrom
from lake_format.errors import MissingObjectError
from lake_format.index import document_table, read_head
from lake_format.manifest import Shard
from lake_format.published import Published, index_key, shard_key
from lake_format.storage import Store, open_store
from lake_reader.fetch import Fetcher
from lake_reader.rows import RowReader

_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class ParentShard:
    zone: Store
    dataset: str
    entry: Shard

    @classmethod
    def of(cls, made_from: MadeFrom | None, own_zone: Store) -> Self | None:
        if made_from is None or made_from.shard is None:
            return None
        zone = open_store(made_from.lake) if made_from.lake else own_zone
        return cls(zone, made_from.dataset, Shard(**made_from.shard))

    def groups(self, numbers: Collection[int], columns: Sequence[str]) -> Iterator[pa.Table]:
        """Those of the columns that it has, for each of these row groups that is not empty."""
        with closing(Fetcher(self.zone, timeout=_PATIENCE_SECONDS)) as fetcher:
            head, reader = fetcher.wait(fetcher.request_head(self.dataset, self.entry)), RowReader(fetcher)
            for number in numbers:
                if head.groups["documents"][number]:
                    yield reader.read(self.dataset, self.entry, head, number, list(columns))

    def rows_by_id(self, ids: Collection[str], columns: Sequence[str]) -> dict[str, dict[str, Any]]:
        """From the shard, or from what erasures have left of it."""
        shard = self if self.zone.exists(shard_key(self.dataset, self.entry.sha256)) else self._successor()
        index = self.zone.read(index_key(self.dataset, shard.entry.index))
        wanted = pa.array(ids, pa.string())
        rows = np.flatnonzero(pc.is_in(document_table(shard.entry, index)["id"], wanted).to_numpy())
        ends = np.cumsum(read_head(shard.entry, index).groups["documents"])
        tables = shard.groups(np.unique(ends.searchsorted(rows, "right")).tolist(), ["id", *columns])
        return {row["id"]: row for table in tables for row in table.filter(pc.is_in(table["id"], wanted)).to_pylist()}

    def _successor(self) -> Self:
        """A successor has each shard in the place of its predecessor's."""
        published = Published(self.zone)
        live = set(published.numbers(self.dataset)) - set(published.withdrawn_numbers(self.dataset))
        for version in (published.manifest(f"{self.dataset}@{number}") for number in sorted(live)):
            for earlier in (published.manifest(f"{self.dataset}@{number}") for number in version.predecessors):
                for old, new in zip(earlier.shards, version.shards, strict=True):
                    if old.sha256 == self.entry.sha256:
                        return replace(self, entry=new)
        raise MissingObjectError(
            f"{self.zone.url(shard_key(self.dataset, self.entry.sha256))} is gone, and the documents that were taken "
            f"from it unchanged are read there. If its version is live, run `lake repair` in the lake that has it."
        )
