"""A dataset's last word on each record: the ledger output.

It stands alone, so that it can outlive the outputs below it. The sample is drawn here, from the deduplicated documents,
so that a sample is exactly a part of the whole dataset.
"""

from dataclasses import replace
from functools import cache, partial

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
from lake_core.runtime.statistics import KEPT_ROWS, Stopwatch, compare
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.stages.paragraphs.tasks import DECISIONS
from lake_core.stages.select.placement import in_sample
from lake_format.errors import REPAIR, DamagedError
from lake_format.schema import PARENTS
from lake_format.storage import Store

OUTPUT = "ledger"
FORMAT = 2
# The stages whose removals it counts, in the order of the funnel.
STAGES = (
    "exact_dedup",
    "near_dedup",
    "templated",
    "selected",
    "decontaminated",
    "cross_source_dedup",
    "embedded",
    "semantic_dedup",
    "top",
)
_AS_LANDED = ("source_id", "url", "key")
_AS_LAST_WRITTEN = ("id", "duplicate_of", "similarity", "detail", "twin_key")
READS = _AS_LANDED + _AS_LAST_WRITTEN
SAMPLED_OUT = "selected:sample"


def plan_ledgers(inputs: Inputs, fraction: float, seed: int) -> Work:
    return Work.to_finish(inputs, ChunkList(inputs.chunks, OUTPUT, _identity(fraction, seed)))


def write_ledgers(work: Work, fraction: float, seed: int) -> StageResult:
    store, identity = work.chunks.store, _identity(fraction, seed)
    revised = {drop.folder for drop in work.drops if drop.revision}
    erased_in = cache(partial(work.workspace.history.erased_in, pending=False))

    def key_and_erased(chunk: Chunk) -> tuple[str, Records]:
        return cache_key(identity, chunk.top.key), erased_in(chunk.folder) if chunk.folder in revised else {}

    return work.map(partial(conclude, store, store, fraction, seed), key_and_erased)


def _identity(fraction: float, seed: int) -> str:
    return cache_key(OUTPUT, FORMAT, fraction, seed if fraction < 1 else 0)


def conclude(
    store: Store, target: Store, fraction: float, seed: int, chunk: Chunk, key_and_erased: tuple[str, Records]
) -> StageOutput:
    """Write one chunk's ledger to `target`."""
    watch, (key, erased), every = Stopwatch(), key_and_erased, np.arange(chunk.rows)
    base = read_base(store, chunk)
    if set(base["reason"].filter(rows_among(base, erased)).unique().to_pylist()) - {ERASED}:
        raise DamagedError(f"A stage output of {chunk} has erased records again, as an older backup has. {REPAIR}")
    raw = read_columns(store, chunk.up_to("extracted"), _AS_LANDED, every)
    last = read_columns(store, chunk, _AS_LAST_WRITTEN, every)
    reasons, twins, similarities = base["reason"], last["duplicate_of"], last["similarity"]
    if fraction < 1:
        keys = pc.coalesce(last["twin_key"], raw["key"], pa.scalar(0, pa.uint64())).to_numpy()
        out = pc.and_(pc.or_(reasons.is_null(), twins.is_valid()), ~in_sample(keys, fraction, seed))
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
        columns |= zip(DECISIONS, read_columns(store, chunk, DECISIONS, every).columns, strict=True)
    if PARENTS in chunk.outputs[0].columns:
        columns[PARENTS] = read_columns(store, chunk.up_to("extracted"), [PARENTS], every)[0]
    table = base.set_column(2, "reason", reasons)
    for name, values in columns.items():
        table = table.append_column(name, values)
    sha256 = write_ledger(target, output_path(chunk.folder, OUTPUT, key), table)
    statistics = compare(read_base(store, chunk.up_to("screened")), table)
    statistics = replace(statistics, counts={KEPT_ROWS: xxhash.xxh3_64_intdigest(kept_rows(table).tobytes())})
    return StageOutput(OUTPUT, key, tuple(columns), watch.stamp(statistics), sha256)
