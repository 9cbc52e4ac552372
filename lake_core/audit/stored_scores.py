"""Taking a model's scores from a version's stage outputs, since running the model again may give others."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.pipeline.graph import StageChain
from lake_core.pipeline.specs import DatasetSpec
from lake_core.publishing.recipe import Recipe
from lake_core.runtime.chunks import Chunk, StageOutput, output_path, read_base, read_top, with_reasons, write_output
from lake_core.runtime.document_stage import DocumentStage
from lake_core.runtime.stage import StandIn, stage_key
from lake_core.runtime.statistics import compare
from lake_core.runtime.work import StageResult, Work
from lake_core.stages.select.replay import places_of
from lake_format.storage import Store


def with_stored_scores(spec: DatasetSpec, recipe: Recipe, curated: Store) -> DatasetSpec:
    """With a stand-in for each stage that is not repeatable. The stages before and after it still run."""
    chains = dict(spec.chains)
    for source in (*recipe.sources, *recipe.tables):
        stages = list(chains[source.name].stages)
        for at, stage in enumerate(stages):
            if isinstance(stage, DocumentStage) and not stage.is_repeatable:
                by_drop = defaultdict(list)
                for chunk in source.chunks():
                    by_drop[chunk.drop].append(chunk.up_to(stage.name))
                stages[at] = StoredScores(stage, curated, dict(by_drop))
        chains[source.name] = StageChain(tuple(stages))
    return spec.with_chains(chains)


@dataclass(frozen=True)
class StoredScores(StandIn):
    curated: Store
    recorded: Mapping[str, Sequence[Chunk]]  # by drop, as the stage left them

    @property
    def columns(self) -> Mapping[str, str]:
        return self.stage.columns

    def identity(self) -> Mapping[str, Any]:
        return {"stored": stage_key(self.stage)}

    def run(self, work: Work) -> StageResult:
        copy = partial(_copy_scores, work.chunks.store, self.curated, self.name, self.writes, stage_key(self))
        return work.map(copy, self._overlapping)

    def _overlapping(self, chunk: Chunk) -> list[Chunk]:
        """Chunks are cut otherwise after an erasure, so several may have its records."""
        first, last = chunk.files
        return [one for one in self.recorded[chunk.drop] if one.files[0] <= last and first <= one.files[1]]


def _copy_scores(
    store: Store,
    curated: Store,
    stage: str,
    columns: tuple[str, ...],
    identity: str,
    chunk: Chunk,
    recorded: Sequence[Chunk],
) -> StageOutput:
    before, key = read_base(store, chunk), cache_key(identity, chunk.top.key)
    places = pa.array(places_of(before))
    tables = (read_top(curated, one, ["file", "record", "reason", *columns]) for one in recorded)
    found = pa.concat_tables(table.filter(pc.is_in(places_of(table), places)) for table in tables)
    found = found.take(pc.index_in(places, pa.array(places_of(found))))
    is_own = pc.starts_with(found["reason"], f"{stage}:")
    after = with_reasons(before, pc.if_else(is_own, found["reason"], None))
    for name in columns:
        after = after.append_column(name, found[name])
    write_output(store, output_path(chunk.folder, stage, key), after)
    return StageOutput(stage, key, columns, compare(before, after))
