"""Counting the copies that each document stands for.

The counts lie beside the shards, in a table for each run of the drops that the copies came in. So a new copy of an old
document adds a row to a small table, and rewrites nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import pyarrow as pa

from lake_core.base.keys import stored_sha256
from lake_core.base.parallel import batched
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk, read_top
from lake_core.runtime.hashed import DatasetStore
from lake_core.runtime.statistics import stage_of
from lake_core.stages.dedup.policy import DEDUP_STAGES
from lake_core.stages.shards.labels import store_labels
from lake_core.stages.shards.segments import DropRun, even_parts, plan_runs
from lake_format.manifest import CopyTable
from lake_format.published import labels_key
from lake_format.storage import Store

TABLE_COPIES = 1_000_000


def count_copies(ledgers: ChunkList, dataset: str) -> list[CopyTable]:
    """Of one source's removed records. It writes the tables that are not stored yet."""
    workspace = ledgers.workspace

    def chunks(run: DropRun) -> Iterator[Chunk]:
        own = (replace(chunk, weight=_copies_in(chunk)) for chunk in ledgers.chunks(range(run.start, run.stop)))
        return (chunk for chunk in own if chunk.weight)

    def advance(value: Mapping[str, Any], drops: range) -> dict[str, Any]:
        known = {DropRun(**run): tables for run, tables in value["open"]}
        by_drop = groupby(ledgers.read(drops), key=lambda page: page.drop)
        weights = (sum(_copies_in(chunk) for page in own for chunk in page.chunks) for _, own in by_drop)
        closing, tiers = plan_runs(known, weights, drops.start, TABLE_COPIES)
        for run in (run for run in (*closing, *tiers) if run not in known):
            parts = even_parts(chunks(run), run.weight, max(1, run.weight // TABLE_COPIES)) if run.weight else ()
            tasks = (_Count(workspace.outputs, workspace.dataset_store(dataset), part) for part in parts)
            batches = batched(tasks, workspace.engine.workers)
            known[run] = [table for some in batches for table in workspace.engine.run("counting copies", some)]
        closed = [*value["closed"], *(table for run in closing for table in known[run])]
        return {"closed": closed, "open": [(run, known[run]) for run in tiers]}

    def holds(value: Mapping[str, Any], marker: str) -> bool:
        hashes = (table["sha256"] for _, tables in value["open"] for table in tables)
        return all(stored_sha256(workspace.published, labels_key(dataset, one)) == one for one in hashes)

    value = ledgers.cached_total(("copies", dataset, TABLE_COPIES), {"closed": [], "open": []}, advance, holds)
    return [CopyTable(**table) for table in (*value["closed"], *(one for _, own in value["open"] for one in own))]


def _copies_in(ledger: Chunk) -> int:
    return sum(count for reason, count in ledger.top.statistics.removed.items() if stage_of(reason) in DEDUP_STAGES)


@dataclass(frozen=True)
class _Count:
    store: Store
    dataset_store: DatasetStore
    ledgers: Sequence[Chunk]

    def __str__(self) -> str:
        return f"counting the copies in {self.ledgers[0]}"

    def run(self) -> CopyTable:
        twins = pa.concat_tables(read_top(self.store, chunk, ["duplicate_of"]).drop_null() for chunk in self.ledgers)
        table = twins.group_by("duplicate_of", use_threads=False).aggregate([([], "count_all")])
        table = table.rename_columns(["id", "others"]).sort_by("id").combine_chunks()
        return CopyTable(*store_labels(self.dataset_store, table), len(table), len(twins))
