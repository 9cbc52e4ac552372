"""`upsample` by `copies`, which only the whole dataset can tell.

An output on top of the ledger has each document's repeats. Shards are keyed by those and not by the counts, so a new
copy rewrites a segment only if it changes how often a document is read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import xxhash

from lake_core.base.keys import cache_key, sha256_of
from lake_core.base.parallel import batched
from lake_core.runtime.chunk_lists import ChunkList, ChunkPage, Place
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


class Repeated(ChunkList):
    def __init__(self, ledgers: ChunkList, shape: RowShape, counts: Counts) -> None:
        super().__init__(ledgers, REPEATS, cache_key(shape.identity(shape.schema.names), counts.tables))
        self._shape, self._counts = shape, counts

    def compute(self, places: Sequence[Place]) -> list[ChunkPage]:
        pages, engine = self.below.load(places), self.workspace.engine
        chunks = [chunk for page in pages for chunk in page.chunks]
        teams = batched(chunks, min(_CHUNKS_A_TASK, len(chunks) // engine.workers + 1))
        tasks = [_Repeat(self.workspace.outputs, self._shape, self._counts, team) for team in teams]
        outputs = chain.from_iterable(engine.run(REPEATS, tasks))
        return self.keep([page.under(list(islice(outputs, len(page.chunks)))) for page in pages])


@dataclass(frozen=True)
class _Repeat:
    store: Store
    shape: RowShape
    counts: Counts
    ledgers: Sequence[Chunk]

    def __str__(self) -> str:
        return f"the repeats of {self.ledgers[0]}"

    def run(self) -> list[StageOutput]:
        kept = [kept_rows(read_base(self.store, chunk)) for chunk in self.ledgers]
        ids = (read_columns(self.store, chunk, ["id"], rows) for chunk, rows in zip(self.ledgers, kept, strict=True))
        copies = np.split(self.counts.copies_of(pa.concat_tables(ids)["id"]), np.cumsum([*map(len, kept)])[:-1])
        return [self._write(*one) for one in zip(self.ledgers, kept, copies, strict=True)]

    def _write(self, chunk: Chunk, rows: Rows, copies: Rows) -> StageOutput:
        shape, upsample, parts = self.shape, self.shape.upsample, []
        assert upsample
        names = list({"split", *upsample.used} & {*shape.offered.names} - {REPEATS})
        stored = read_columns(self.store, chunk.up_to(ScreeningStage.name), shape.reads(names), rows)
        for batch in batches(stored.append_column(COPIES, [copies])):
            parts.append(upsample.repeats(shape.build(batch, names) | {COPIES: batch[COPIES]}, shape.source))
        repeats = pa.concat_arrays(parts)
        digest = xxhash.xxh3_64_intdigest(rows.tobytes() + repeats.to_numpy().tobytes())
        key, base = cache_key(chunk.top.key, digest), read_base(self.store, chunk)
        table = base.append_column(REPEATS, spread(repeats, rows, len(base)))
        write_output(self.store, output_path(chunk.folder, REPEATS, key), table)
        return StageOutput(REPEATS, key, (REPEATS,), replace(chunk.top.statistics, counts={KEPT_ROWS: digest}))
