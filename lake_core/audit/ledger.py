"""Reading a version's ledger: the fate of every input record."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.audit.explain import FREED
from lake_core.base.listing import read_listing
from lake_core.base.progress import log
from lake_core.lake import Lake
from lake_core.pipeline.metrics import read_metrics
from lake_core.pipeline.specs import recorded_spec
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.chunks import Chunk, batches, read_columns, read_top, spread
from lake_core.stages.privacy.stage import ScreeningStage
from lake_format.errors import MissingObjectError
from lake_format.manifest import Manifest
from lake_format.published import Published
from lake_format.storage import Store

_STORED = ("source_id", "reason", "id", "duplicate_of", "similarity", "detail")
_NUMBERS = {"file_number": pa.int32(), "record": pa.int64(), "similarity": pa.float64()}
_NAMES = ("version", "source", "drop", "file", "file_number", "record", "outcome", *_STORED)
_SCHEMA = pa.schema((name, _NUMBERS.get(name, pa.string())) for name in _NAMES)
_TEXTS = dict.fromkeys(("url", "language", "genre", "redactions"), pa.string())


def ledger_tables(published: Published, curated: Store, manifest: Manifest) -> Iterator[pa.Table]:
    """A table per chunk, in order of source and drop. It names files, so it is for the terminal only."""
    return (table for *_, table in _by_chunk(published, curated, manifest))


class LedgerTable:
    """For DuckDB, which takes a new stream for each scan."""

    def __init__(self, lake: Lake, manifest: Manifest, wanted: Callable[[Collection[str]], bool]) -> None:
        """`wanted` says, of the measured columns, whether to have them. Measuring reads every text."""
        self._published, self._curated, self._manifest = lake.published, lake.zones.curated, manifest
        self._stages, names, is_stored = {}, dict[str, None](), True
        for part in data_manifests(lake.published, manifest):
            recipe = read_recipe(self._curated, part)
            for source, chain in recorded_spec(part, recipe, lake.artifacts).chains.items():
                self._stages[part.name, source] = chain.by_name
            firsts = ((source.name, chunk) for source in recipe.sources for chunk in islice(source.chunks(), 1))
            try:
                for source, chunk in firsts:
                    names |= dict.fromkeys(self._measured(part.name, source, chunk, 0))
            except MissingObjectError:
                log.warning("%s Its measured values are left out.", FREED)
                is_stored = False
        self._more = pa.schema((name, _TEXTS.get(name, pa.float64())) for name in names if is_stored and wanted(names))
        self._has_text = is_stored and wanted(["text"])
        self._schema = pa.schema([*_SCHEMA, *self._more, *[("text", pa.string())] * self._has_text])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self._schema, self._batches()).__arrow_c_stream__(requested_schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        for version, source, chunk, table in _by_chunk(self._published, self._curated, self._manifest):
            own = self._measured(version, source, chunk, chunk.rows) if self._more else {}
            more = [own.get(field.name, pa.nulls(chunk.rows)) for field in self._more]
            more += [self._screened_text(version, source, chunk)] if self._has_text else []
            yield from pa.table([*table.columns, *more], self._schema.names).cast(self._schema).to_batches()

    def _screened_text(self, version: str, source: str, chunk: Chunk) -> pa.ChunkedArray:
        """What was removed before screening is screened now. It is null where that fails, or the record has none."""
        stage, parts = self._stages[version, source][ScreeningStage.name], []
        assert isinstance(stage, ScreeningStage)
        stage = replace(stage, pictures=None)
        records = read_columns(self._curated, chunk, stage.reads, np.arange(chunk.rows))
        rows = np.flatnonzero(records["text"].is_valid().to_numpy())
        for batch in batches(records.take(rows)) if len(rows) else ():
            screened = stage.judge(batch).columns
            texts = pc.coalesce(screened["text"], batch["text"].cast(pa.string()))
            parts.append(pc.if_else(screened["id"].is_valid(), texts, None))
        return spread(pa.chunked_array(parts, pa.string()), rows, chunk.rows)

    def _measured(self, version: str, source: str, chunk: Chunk, count: int) -> dict[str, pa.ChunkedArray]:
        """Of the chunk's first so many records."""
        texts = read_columns(self._curated, chunk, list(_TEXTS), np.arange(count))
        columns, stages = dict(zip(_TEXTS, texts.columns, strict=True)), dict.fromkeys([*_SCHEMA.names, *_TEXTS], "")
        for metric in read_metrics(self._curated, self._stages[version, source], chunk, np.arange(count)):
            is_free = stages.setdefault(metric.name, metric.stage) == metric.stage
            name, values = (
                metric.name if is_free else f"{metric.stage}:{metric.name}",
                pa.array(metric.values, from_pandas=True),
            )
            columns[name] = pc.coalesce(columns.get(name, values), values)  # each language has a metric of its own
        return columns


def _by_chunk(published: Published, curated: Store, manifest: Manifest) -> Iterator[tuple[str, str, Chunk, pa.Table]]:
    @lru_cache(maxsize=1)
    def file_names(folder: str) -> pa.Array:
        return pa.array([file.name for file in read_listing(curated, folder)])

    for part in data_manifests(published, manifest):
        for source in read_recipe(curated, part).sources:
            for chunk in source.chunks():
                stored = read_top(curated, chunk)
                columns = [
                    *(pa.repeat(value, chunk.rows) for value in (part.name, source.name, chunk.drop)),
                    file_names(chunk.folder).take(stored["file"]),
                    stored["file"],
                    stored["record"],
                    pc.if_else(stored["reason"].is_null(), "kept", "dropped"),
                    *(stored[name] for name in _STORED),
                ]
                yield part.name, source.name, chunk, pa.table(columns, _SCHEMA.names)
