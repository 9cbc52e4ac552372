"""`upsample` by `copies`, which only the whole dataset can tell.

A layer on top of the ledger has each document's repeats. Shards are keyed by those and not by the counts, so a new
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
from lake_core.runtime.figures import KEPT_ROWS
from lake_core.runtime.pages import Page, Pages, Place
from lake_core.runtime.units import (
    Layer,
    Rows,
    Unit,
    batches,
    kept_rows,
    layer_path,
    read_base,
    read_columns,
    spread,
    write_layer,
)
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.rows import RowShape
from lake_format.errors import REPAIR, DamagedError
from lake_format.manifest import CopyTable
from lake_format.published import labels_key
from lake_format.schema import COPIES, REPEATS
from lake_format.storage import Store

_UNITS_A_TASK = 64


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


class Repeated(Pages):
    def __init__(self, ledgers: Pages, shape: RowShape, counts: Counts) -> None:
        super().__init__(ledgers, REPEATS, cache_key(shape.identity(shape.schema.names), counts.tables))
        self._shape, self._counts = shape, counts

    def compute(self, places: Sequence[Place]) -> list[Page]:
        pages, engine = self.below.load(places), self.workspace.engine
        units = [unit for page in pages for unit in page.units]
        teams = batched(units, min(_UNITS_A_TASK, len(units) // engine.workers + 1))
        tasks = [_Repeat(self.workspace.outputs, self._shape, self._counts, team) for team in teams]
        layers = chain.from_iterable(engine.run(REPEATS, tasks))
        return self.keep([page.under(list(islice(layers, len(page.units)))) for page in pages])


@dataclass(frozen=True)
class _Repeat:
    store: Store
    shape: RowShape
    counts: Counts
    ledgers: Sequence[Unit]

    def __str__(self) -> str:
        return f"the repeats of {self.ledgers[0]}"

    def run(self) -> list[Layer]:
        kept = [kept_rows(read_base(self.store, unit)) for unit in self.ledgers]
        ids = (read_columns(self.store, unit, ["id"], rows) for unit, rows in zip(self.ledgers, kept, strict=True))
        copies = np.split(self.counts.copies_of(pa.concat_tables(ids)["id"]), np.cumsum([*map(len, kept)])[:-1])
        return [self._write(*one) for one in zip(self.ledgers, kept, copies, strict=True)]

    def _write(self, unit: Unit, rows: Rows, copies: Rows) -> Layer:
        shape, upsample, parts = self.shape, self.shape.upsample, []
        assert upsample
        names = list({"split", *upsample.used} & {*shape.offered.names} - {REPEATS})
        stored = read_columns(self.store, unit.up_to(ScreeningStage.name), shape.reads(names), rows)
        for batch in batches(stored.append_column(COPIES, [copies])):
            parts.append(upsample.repeats(shape.build(batch, names) | {COPIES: batch[COPIES]}, shape.source))
        repeats = pa.concat_arrays(parts)
        digest = xxhash.xxh3_64_intdigest(rows.tobytes() + repeats.to_numpy().tobytes())
        key, base = cache_key(unit.top.key, digest), read_base(self.store, unit)
        table = base.append_column(REPEATS, spread(repeats, rows, len(base)))
        write_layer(self.store, layer_path(unit.folder, REPEATS, key), table)
        return Layer(REPEATS, key, (REPEATS,), replace(unit.top.figures, counts={KEPT_ROWS: digest}))
