"""Counting the copies that each document stands for.

The counts lie beside the shards, in a table for each run of the drops that the copies came in. So a new copy of an old
document adds a row to a small table, and rewrites nothing.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa

from lake_core.base.keys import stored_sha256
from lake_core.base.parallel import batched
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk, read_top
from lake_core.runtime.hashed import DatasetStore
from lake_core.runtime.statistics import stage_of
from lake_core.runtime.totals import CachedTotal
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup.policy import DEDUP_STAGES
from lake_core.stages.shards.labels import store_labels
from lake_core.stages.shards.segments import DropRun, even_parts, plan_runs
from lake_format.manifest import CopyTable
from lake_format.published import labels_key
from lake_format.storage import Store

TABLE_COPIES = 1_000_000


def count_copies(workspace: Workspace, ledgers: ChunkList, dataset: str) -> list[CopyTable]:
    """Of one source's removed records. It writes the tables that are not stored yet."""
    total = _total(ledgers, dataset)
    hashes = (table["sha256"] for _, tables in total.value["open"] for table in tables)
    if any(stored_sha256(workspace.published, labels_key(dataset, one)) != one for one in hashes):
        total.start_again()
    if total.new_drops:
        total.update(_with_new_drops(workspace, total, dataset))
    return _tables(total)


def copies_counted(ledgers: ChunkList, dataset: str) -> list[CopyTable]:
    """As far as earlier builds have."""
    return _tables(_total(ledgers, dataset))


def _total(ledgers: ChunkList, dataset: str) -> CachedTotal:
    return CachedTotal(ledgers, ("copies", dataset, TABLE_COPIES), {"closed": [], "open": []})


def _tables(total: CachedTotal) -> list[CopyTable]:
    still_open = [table for _, tables in total.value["open"] for table in tables]
    return [CopyTable(**table) for table in (*total.value["closed"], *still_open)]


def _with_new_drops(workspace: Workspace, total: CachedTotal, dataset: str) -> dict[str, Any]:
    ledgers, known = total.chunks, {DropRun(**run): tables for run, tables in total.value["open"]}
    by_drop = groupby(ledgers.pages(total.new_drops), key=lambda page: page.drop)
    weights = (sum(_copies_in(chunk) for page in own for chunk in page.chunks) for _, own in by_drop)
    closing, tiers = plan_runs(known, weights, total.covered, TABLE_COPIES)
    count = partial(_count, workspace.outputs, workspace.dataset_store(dataset))
    for run in (run for run in (*closing, *tiers) if run not in known):
        known[run] = []
        if run.weight:
            weighed = (replace(chunk, weight=_copies_in(chunk)) for chunk in ledgers.read(range(run.start, run.stop)))
            parts = even_parts((one for one in weighed if one.weight), run.weight, max(1, run.weight // TABLE_COPIES))
            for some in batched(parts, workspace.engine.workers):
                known[run] += workspace.engine.map("counting copies", count, some)
    closed = [*total.value["closed"], *(table for run in closing for table in known[run])]
    return {"closed": closed, "open": [(run, known[run]) for run in tiers]}


def _copies_in(ledger: Chunk) -> int:
    return sum(count for reason, count in ledger.top.statistics.removed.items() if stage_of(reason) in DEDUP_STAGES)


def _count(store: Store, dataset_store: DatasetStore, ledgers: Sequence[Chunk]) -> CopyTable:
    twins = pa.concat_tables(read_top(store, chunk, ["duplicate_of"]).drop_null() for chunk in ledgers)
    table = twins.group_by("duplicate_of", use_threads=False).aggregate([([], "count_all")])
    table = table.rename_columns(["id", "others"]).sort_by("id").combine_chunks()
    return CopyTable(*store_labels(dataset_store, table), len(table), len(twins))
