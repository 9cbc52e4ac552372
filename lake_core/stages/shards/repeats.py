"""`upsample` by `copies`, which only the whole dataset can tell.

An output on top of the ledger has each document's repeats. Shards are keyed by those and not by the counts, so a new
copy rewrites a segment only if it changes how often a document is read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from lake_core.base.keys import cache_key, sha256_of
from lake_core.base.parallel import batched
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import (
    Chunk,
    Rows,
    StageOutput,
    batches,
    kept_rows,
    output_path,
    read_base,
    read_columns,
    spread,
    write_output,
)
from lake_core.runtime.statistics import KEPT_ROWS
from lake_core.runtime.work import StageResult, Work
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.rows import RowShape
from lake_format.errors import REPAIR, DamagedError
from lake_format.manifest import CopyTable
from lake_format.published import labels_key
from lake_format.schema import COPIES, REPEATS
from lake_format.storage import Store

_CHUNKS_A_TASK = 64


@dataclass(frozen=True)
class Counts:
    published: Store
    dataset: str
    tables: Sequence[CopyTable]

    def copies_of(self, ids: pa.ChunkedArray) -> Rows:
        """It holds one table at a time."""
        copies, ids = np.ones(len(ids), np.int64), ids.combine_chunks()
        for table in self.tables:
            key = labels_key(self.dataset, table.sha256)
            data = self.published.read(key)
            if sha256_of(data) != table.sha256:
                raise DamagedError(f"{self.published.url(key)} is damaged. {REPAIR}")
            rows = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
            copies += rows["others"].take(pc.index_in(ids, rows["id"].combine_chunks())).fill_null(0).to_numpy()
        return copies


def repeats_of(ledgers: ChunkList, shape: RowShape, counts: Counts) -> ChunkList:
    return ChunkList(ledgers, REPEATS, cache_key(shape.identity(shape.schema.names), counts.tables))


def write_repeats(work: Work, shape: RowShape, counts: Counts) -> StageResult:
    engine, write = work.workspace.engine, partial(_write_group, work.chunks.store, shape, counts)
    for pages, chunks in work.batches():
        groups = batched(chunks, min(_CHUNKS_A_TASK, len(chunks) // engine.workers + 1))
        work.chunks.finish_with(pages, chain.from_iterable(engine.map(REPEATS, write, groups)))
    return work.result()


def _write_group(store: Store, shape: RowShape, counts: Counts, ledgers: Sequence[Chunk]) -> list[StageOutput]:
    kept = [kept_rows(read_base(store, chunk)) for chunk in ledgers]
    ids = (read_columns(store, chunk, ["id"], rows) for chunk, rows in zip(ledgers, kept, strict=True))
    copies = np.split(counts.copies_of(pa.concat_tables(ids)["id"]), np.cumsum([*map(len, kept)])[:-1])
    return [_write(store, shape, *one) for one in zip(ledgers, kept, copies, strict=True)]


def _write(store: Store, shape: RowShape, chunk: Chunk, rows: Rows, copies: Rows) -> StageOutput:
    upsample, parts = shape.upsample, []
    assert upsample
    names = list({"split", *upsample.used} & {*shape.offered.names} - {REPEATS})
    stored = read_columns(store, chunk.up_to(ScreeningStage.name), shape.reads(names), rows)
    for batch in batches(stored.append_column(COPIES, [copies])):
        parts.append(upsample.repeats(shape.build(batch, names) | {COPIES: batch[COPIES]}, shape.source))
    repeats = pa.concat_arrays(parts)
    digest = xxhash.xxh3_64_intdigest(rows.tobytes() + repeats.to_numpy().tobytes())
    key, base = cache_key(chunk.top.key, digest), read_base(store, chunk)
    table = base.append_column(REPEATS, spread(repeats, rows, len(base)))
    write_output(store, output_path(chunk.folder, REPEATS, key), table)
    return StageOutput(REPEATS, key, (REPEATS,), replace(chunk.top.statistics, counts={KEPT_ROWS: digest}))
