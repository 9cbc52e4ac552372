"""Running a version's stages again, with its recorded settings.

Raw alone does not always give the version back. A stage may have changed since, or an erased record may have had a part
in a verdict, or a model's scores may have come from a GPU. The version's own stage outputs and ledgers then stand in
for what cannot be computed again.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, takewhile
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.audit.stored_scores import StoredScores, with_stored_scores
from lake_core.base.keys import cache_key
from lake_core.base.parallel import each
from lake_core.base.zones import Zones
from lake_core.lake import Lake
from lake_core.pipeline.executor import DatasetExecutor, SourceExecutor
from lake_core.pipeline.graph import StageChain, merged_order
from lake_core.pipeline.specs import DatasetSpec, recorded_spec
from lake_core.publishing.recipe import Recipe
from lake_core.runtime.chunk_lists import ChunkList, ChunkPage
from lake_core.runtime.chunks import (
    ERASED,
    Chunk,
    StageOutput,
    output_path,
    read_base,
    read_output,
    with_reasons,
    write_output,
)
from lake_core.runtime.stage import Stage, StandIn, stage_key
from lake_core.runtime.statistics import compare
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.runtime.workspace import Workspace
from lake_core.settings.model import Sample
from lake_core.stages.dedup import held_out, policy
from lake_core.stages.dedup.stages import CopiesAcrossSources
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.select.ledger import OUTPUT as LEDGER
from lake_core.stages.select.ledger import SAMPLED_OUT
from lake_core.stages.select.placement import in_sample
from lake_core.stages.select.replay import Replayed
from lake_core.stages.shards.repeats import Counts
from lake_core.stages.shards.stage import Shards
from lake_format.errors import REPAIR, MissingObjectError
from lake_format.manifest import Manifest
from lake_format.storage import Store

_Removals = Mapping[str, Mapping[tuple[int, int], str]]  # by drop: the reason of each file and record


@dataclass(frozen=True)
class Remake:
    recorded: DatasetSpec  # as the version was built
    spec: DatasetSpec  # with the stand-ins
    started_after: str | None  # the last stage that this release computes otherwise
    was_erased_from: bool
    taken_from_ledger: int  # removals whose twin has been erased

    @classmethod
    def of(cls, lake: Lake, manifest: Manifest, recipe: Recipe) -> "Remake":
        spec = recorded = recorded_spec(manifest, recipe, lake.artifacts)
        changed = _last_changed_stage(recorded, manifest)
        if changed:
            spec = _starting_after(spec, changed, recipe, lake.zones.curated)
        spec = with_stored_scores(spec, recipe, lake.zones.curated)
        was_erased_from = lake.history.count_erased(drop.folder for source in spec.inputs for drop in source.drops) > 0
        if was_erased_from:
            spec = _replaying(spec, lake.zones, manifest, recipe)
        removals = _orphaned_removals(lake.zones.curated, recipe)
        taken = sum(len(rows) for source in removals for rows in source.values())
        return cls(recorded, _as_recorded(spec, recipe.fraction, removals), changed, was_erased_from, taken)

    @property
    def replayed(self) -> list[str]:
        return self._names_of(Replayed)

    @property
    def stored_scores(self) -> list[str]:
        return self._names_of(StoredScores)

    def _names_of(self, kind: type[Stage]) -> list[str]:
        return sorted({s.name for chain in self.spec.chains.values() for s in chain.stages if isinstance(s, kind)})

    @contextmanager
    def executor(self, own: Workspace) -> Iterator[DatasetExecutor]:
        """It writes to scratch space, and so finds no stored work."""
        with own.scratch() as scratch:
            stores = {name: scratch.child(name) for name in ("outputs", "published", "copies")}
            workspace = Workspace(
                own.engine, own.raw, history=own.history, versions=own.versions, damaged=set(), **stores
            )
            sources = [SourceExecutor(workspace, source, checks_losses=False) for source in self.spec.inputs]
            yield DatasetExecutor(workspace, self.spec, sources)


def _last_changed_stage(spec: DatasetSpec, manifest: Manifest) -> str | None:
    """Of those before the shards, which are always made again."""
    then = manifest.provenance["stage_versions"]
    chains = [
        [stage for stage in chain.stages if not stage.aside and not stage.publishes] for chain in spec.chains.values()
    ]
    changed = {s.name for stages in chains for s in stages if then.get(s.family or s.name, s.version) != s.version}
    order = merged_order([stage.name for stage in stages] for stages in chains)
    return next((name for name in reversed(order) if name in changed), None)


def _starting_after(spec: DatasetSpec, last: str, recipe: Recipe, curated: Store) -> DatasetSpec:
    """With the recorded outputs in place of that stage and of all before it."""
    order = merged_order([stage.name for stage in chain.stages] for chain in spec.chains.values())
    computed = {LEDGER, *order[order.index(last) + 1 :]}
    if CopiesAcrossSources.name in computed:
        computed |= {held_out.OUTPUT, policy.OUTPUT}

    chains = {}
    for source in (*recipe.sources, *recipe.tables):
        chunks: dict[str, list[Chunk]] = {}
        for chunk in source.chunks():
            outputs = tuple(takewhile(lambda output: output.stage not in computed, chunk.outputs))
            chunks.setdefault(chunk.folder, []).append(replace(chunk, outputs=outputs))
        stages, content = spec.chains[source.name].stages, MODALITIES[source.settings["modality"]].content
        chains[source.name] = StageChain(
            tuple(_without_rescan(s) if s.name in computed else Recorded(s, curated, chunks, content) for s in stages)
        )
    return spec.with_chains(chains)


def _without_rescan(stage: Any) -> Stage:
    """Today's rules would find what those of the version's release did not look for."""
    screening = getattr(stage, "screening", None)
    return replace(stage, screening=replace(screening, rescans=False)) if screening else stage


@dataclass(frozen=True)
class Recorded(StandIn):
    curated: Store
    chunks: Mapping[str, Sequence[Chunk]]  # by drop folder, with all the outputs that are not computed again
    content: str

    @property
    def aside(self) -> bool:  # type: ignore[override]
        return self.stage.aside

    def identity(self) -> Mapping[str, Any]:
        return {"recorded": stage_key(self.stage)}

    def plan(self, inputs: Inputs) -> Work:
        is_first = not isinstance(inputs.chunks, _RecordedChunks)
        return Work.to_finish(inputs, _RecordedChunks(inputs.chunks, self)) if is_first else Work(inputs, inputs.chunks)

    def run(self, work: Work) -> StageResult:
        """The first of them copies the outputs of all."""
        for drop in work.unfinished:
            chunks = tuple(self.chunks.get(work.chunks.drops[drop].folder, ()))
            paths = [chunk.path(output) for chunk in chunks for output in chunk.outputs]
            list(each(self.curated, partial(self._copy, work.chunks.store), paths))
            work.chunks.finish([ChunkPage(drop, 0, 1, chunks)])
        outputs = (output for own in self.chunks.values() for chunk in own for output in chunk.outputs)
        return StageResult(work.chunks.key, work.chunks, [one.statistics for one in outputs if one.stage == self.name])

    def _copy(self, target: Store, path: str) -> None:
        try:
            target.write(path, self.curated.read(path))
        except MissingObjectError:
            raise MissingObjectError(f"The stage output {self.curated.url(path)} is missing. {REPAIR}") from None


class _RecordedChunks(ChunkList):
    def __init__(self, landed: ChunkList, stage: Recorded) -> None:
        super().__init__(landed, "recorded", stage_key(stage))
        self.content = stage.content


def _replaying(spec: DatasetSpec, zones: Zones, manifest: Manifest, recipe: Recipe) -> DatasetSpec:
    """With the recorded verdicts and counts, in place of those that an erased record has had a part in."""
    chains = {name: StageChain(tuple(s for s in chain.stages if not s.replayed)) for name, chain in spec.chains.items()}
    for source in recipe.sources:
        by_drop = groupby(source.chunks(), key=lambda chunk: chunk.drop)
        stages, ledgers = list(spec.chains[source.name].stages), {drop: list(chunks) for drop, chunks in by_drop}
        for at, stage in enumerate(stages):
            if isinstance(stage, Shards):
                stages[at] = replace(stage, counts=Counts(zones.published, manifest.dataset, manifest.copies or ()))
            elif stage.replayed:
                stages[at] = Replayed(stage, zones.curated, ledgers)
        chains[source.name] = StageChain(tuple(stages))
    return spec.with_chains(chains)


def _orphaned_removals(store: Store, recipe: Recipe) -> list[_Removals]:
    """By source, the records that went for a twin which has since been erased. Raw alone would bring them back."""

    def ledger(chunk: Chunk) -> pa.Table:
        return read_output(store, chunk.path(chunk.top), ["file", "record", "reason", "id", "duplicate_of"])

    chunks = list(recipe.ledgers())
    found: list[defaultdict[str, dict[tuple[int, int], str]]] = [defaultdict(dict) for _ in recipe.sources]
    if not any(pc.any(pc.equal(read_base(store, chunk)["reason"], ERASED)).as_py() for chunk in chunks):
        return [{} for _ in found]
    twins = pa.chunked_array([c for u in chunks for c in ledger(u)["duplicate_of"].drop_null().chunks], pa.string())
    gone = set(twins.unique().to_pylist())
    for table in map(ledger, chunks):
        gone -= set(table.filter(pc.and_(table["reason"].is_null(), pc.is_in(table["id"], twins)))["id"].to_pylist())
    for own, source in zip(found, recipe.sources, strict=True):
        for chunk in source.chunks():
            table = ledger(chunk)
            taken = pc.is_in(table["duplicate_of"], pa.array(gone, pa.string())).to_numpy()
            if recipe.fraction < 1:
                # The ledger names no twin for a copy that is out of the sample because its twin is.
                keys = read_output(store, chunk.path(chunk.outputs[0]), ["key"])["key"].fill_null(0).to_numpy()
                drawn = in_sample(keys, recipe.fraction, recipe.settings["sample"]["seed"])
                taken = taken | drawn & pc.equal(table["reason"], SAMPLED_OUT).fill_null(False).to_numpy()
            own[chunk.drop] |= {(row["file"], row["record"]): row["reason"] for row in table.filter(taken).to_pylist()}
    return [*found]


def _as_recorded(spec: DatasetSpec, fraction: float, removals: Sequence[_Removals]) -> DatasetSpec:
    """With the share that the sample took then, and with the removals that raw alone would not repeat."""
    chains = dict(spec.chains)
    for source, own in zip(spec.sources, removals, strict=True):
        stages: list[Stage] = []
        for stage in chains[source.name].stages:
            if isinstance(stage, CopiesAcrossSources) and any(own.values()):
                stages.append(_Taken(own))
            if isinstance(stage, Shards) and stage.sample:
                stage = replace(stage, sample=Sample(fraction=fraction, seed=stage.sample.seed))
            stages.append(stage)
        chains[source.name] = StageChain(tuple(stages))
    return replace(spec, chains=chains)


@dataclass(frozen=True)
class _Taken(Stage):
    name = "taken"
    version = 1

    removals: _Removals

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    def identity(self) -> Mapping[str, Any]:
        return {"removals": repr(self.removals)}

    def run(self, work: Work) -> StageResult:
        take = partial(_take, work.chunks.store, stage_key(self))
        return work.map(take, lambda chunk: self.removals.get(chunk.drop, {}))


def _take(store: Store, identity: str, chunk: Chunk, removals: Mapping[tuple[int, int], str]) -> StageOutput:
    before, key = read_base(store, chunk), cache_key(identity, chunk.top.key)
    places = zip(before["file"].to_pylist(), before["record"].to_pylist(), strict=True)
    after = with_reasons(before, pa.array([removals.get(place) for place in places], pa.string()))
    write_output(store, output_path(chunk.folder, _Taken.name, key), after)
    return StageOutput(_Taken.name, key, (), compare(before, after))
