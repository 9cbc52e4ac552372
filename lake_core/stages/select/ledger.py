"""A dataset's last word on each record: the ledger output.

It stands alone, so that it can outlive the outputs below it. The sample is drawn here, from the deduplicated documents,
so that a sample is exactly a part of the whole dataset.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from lake_core.base.keys import cache_key
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import (
    ERASED,
    Chunk,
    Records,
    StageOutput,
    kept_rows,
    output_path,
    read_base,
    read_columns,
    rows_among,
    write_ledger,
)
from lake_core.runtime.layers import Layered
from lake_core.runtime.statistics import KEPT_ROWS, Stopwatch, compare
from lake_core.stages.paragraphs.tasks import DECISIONS
from lake_core.stages.select.placement import in_sample
from lake_format.errors import REPAIR, DamagedError
from lake_format.storage import Store

OUTPUT = "ledger"
FORMAT = 2
# The stages whose removals it counts, in the order of the funnel.
STAGES = ("exact_dedup", "near_dedup", "templated", "selected", "decontaminated", "cross_source_dedup", "top")
_AS_LANDED = ("source_id", "url", "key")
_AS_LAST_WRITTEN = ("id", "duplicate_of", "similarity", "detail", "twin_key")
READS = _AS_LANDED + _AS_LAST_WRITTEN
SAMPLED_OUT = "selected:sample"


def ledgers_of(pages: ChunkList, fraction: float, seed: int) -> ChunkList:
    workspace, identity = pages.workspace, cache_key(OUTPUT, FORMAT, fraction, seed if fraction < 1 else 0)
    revised, erased_in = {drop.folder for drop in pages.drops if drop.revision}, cache(workspace.record.erased_in)

    def task(chunk: Chunk) -> Conclude:
        erased = erased_in(chunk.folder) if chunk.folder in revised else {}
        return Conclude(workspace.outputs, cache_key(identity, chunk.top.key), chunk, fraction, seed, erased)

    return Layered(pages, OUTPUT, identity, task)


@dataclass(frozen=True)
class Conclude:
    store: Store
    key: str
    chunk: Chunk
    fraction: float
    seed: int
    erased: Records
    elsewhere: Store | None = None  # to write it to

    def __str__(self) -> str:
        return f"the ledger of {self.chunk}"

    def run(self) -> StageOutput:
        watch, chunk, every = Stopwatch(), self.chunk, np.arange(self.chunk.rows)
        base = read_base(self.store, chunk)
        if not pc.all(
            pc.equal(base["reason"].filter(rows_among(base, self.erased)), ERASED).fill_null(False), min_count=0
        ).as_py():
            raise DamagedError(f"A stage output of {chunk} has erased records again, as an older backup has. {REPAIR}")
        raw = read_columns(self.store, chunk.up_to("extracted"), _AS_LANDED, every)
        last = read_columns(self.store, chunk, _AS_LAST_WRITTEN, every)
        reasons, twins, similarities = base["reason"], last["duplicate_of"], last["similarity"]
        if self.fraction < 1:
            keys = pc.coalesce(last["twin_key"], raw["key"], pa.scalar(0, pa.uint64())).to_numpy()
            out = pc.and_(pc.or_(reasons.is_null(), twins.is_valid()), ~in_sample(keys, self.fraction, self.seed))
            reasons = pc.if_else(out, SAMPLED_OUT, reasons)
            twins, similarities = pc.if_else(out, None, twins), pc.if_else(out, None, similarities)
        columns = {
            "source_id": raw["source_id"],
            "url": raw["url"],
            "id": last["id"],
            "duplicate_of": twins,
            "similarity": similarities,
            "detail": last["detail"],
        }
        if DECISIONS[0] in chunk.columns:
            columns |= zip(DECISIONS, read_columns(self.store, chunk, DECISIONS, every).columns, strict=True)
        table = base.set_column(2, "reason", reasons)
        for name, values in columns.items():
            table = table.append_column(name, values)
        sha256 = write_ledger(self.elsewhere or self.store, output_path(chunk.folder, OUTPUT, self.key), table)
        statistics = compare(read_base(self.store, chunk.up_to("screened")), table)
        statistics = replace(statistics, counts={KEPT_ROWS: xxhash.xxh3_64_intdigest(kept_rows(table).tobytes())})
        return StageOutput(OUTPUT, self.key, tuple(columns), watch.stamp(statistics), sha256)
