"""`lake reproduce`: building a version again from raw, with its recorded settings and no stored output."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.audit.diff import differences
from lake_core.audit.recorded import has_older_labels, last_changed_stage, starting_after
from lake_core.audit.signatures import Proof
from lake_core.audit.verify import check_ledger
from lake_core.base.keys import cache_key
from lake_core.base.tasks import Engine
from lake_core.base.zones import Zones
from lake_core.erasure import journal
from lake_core.lake import Lake
from lake_core.pipeline.drafts import DISTRIBUTION, provenance
from lake_core.pipeline.graph import Chain, merged_order
from lake_core.pipeline.plans import DatasetPlan, recorded_plan
from lake_core.pipeline.walks import DatasetWalk
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import Recipe, read_recipe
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
from lake_core.runtime.document_stage import DocumentStage
from lake_core.runtime.hashed import hash_files, hash_in_name
from lake_core.runtime.layers import Layered
from lake_core.runtime.stage import Inputs, Stage, StageResult, stage_key
from lake_core.runtime.statistics import compare, stage_of
from lake_core.runtime.workspace import Workspace
from lake_core.settings.model import Sample
from lake_core.stages.dedup.stages import CopiesAcrossSources
from lake_core.stages.extract.stage import Extraction
from lake_core.stages.paragraphs.stage import RepeatedParagraphs
from lake_core.stages.select.ledger import SAMPLED_OUT
from lake_core.stages.select.placement import in_sample
from lake_core.stages.select.replay import Replayed
from lake_core.stages.shards.repeats import Counts
from lake_core.stages.shards.stage import Shards
from lake_format.errors import REPAIR, DamagedError, MissingObjectError
from lake_format.fingerprint import fingerprint
from lake_format.manifest import CopyTable, Manifest
from lake_format.published import shard_key
from lake_format.storage import Entry, Store

_DECIDED = ("exact_dedup", "near_dedup", "cross_source_dedup", "selected", "top")
# By drop, the (file, record) of each removal that is taken over, with its reason.
Removals = Mapping[str, Mapping[tuple[int, int], str]]


def reproduce(lake: Lake, engine: Engine, ref: str) -> list[dict[str, Any]]:
    """JSON values for the version, or for each part of a mix."""
    if lake.history.head() is None:  # only a history has the hashes of the raw files that erasures rewrote
        lake.prepare()
    with lake.in_use():
        journal.check_finished(lake.history)
        proof, manifest = Proof(lake.history), lake.published.live_manifest(ref)
        _refuse([*proof.of_history(), *proof.of_dataset(manifest.dataset), *proof.of_version(manifest)])
        parts = data_manifests(lake.published, manifest)
        for part in (lake.published.live_manifest(part.name) for part in parts):
            _refuse([*proof.of_dataset(part.dataset), *proof.of_version(part)])
            _refuse(list(check_ledger(lake.zones.curated, engine, proof, part)))
            _refuse(list(_altered_shards(lake.zones.published, engine, part)))
        return [_reproduce(lake, engine, lake.published.live_manifest(part.name)) for part in parts]


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        raise DamagedError(
            f"{problems[0].removesuffix(REPAIR).rstrip()} So there is nothing sure to compare with. {REPAIR}"
        )


def _altered_shards(store: Store, engine: Engine, manifest: Manifest) -> Iterator[str]:
    entries = [Entry(shard_key(manifest.dataset, shard.sha256), shard.bytes, 0) for shard in manifest.shards]
    for key, found in hash_files(engine, "checking shards", store, entries).items():
        if found not in (None, hash_in_name(key)):
            yield f"{store.url(key)} does not match its SHA-256."


def _reproduce(lake: Lake, engine: Engine, manifest: Manifest) -> dict[str, Any]:
    recipe, own = read_recipe(lake.zones.curated, manifest), lake.workspace(engine)
    plan, removals = recorded_plan(manifest, recipe, lake.artifacts), _orphaned_removals(lake.zones.curated, recipe)
    erased = own.record.count_erased(drop.folder for source in plan.inputs for drop in source.drops)
    changed, other_rules = last_changed_stage(plan, manifest), has_older_labels(manifest, recipe)
    replaying = starting_after(plan, changed, recipe, lake.zones.curated) if changed else plan
    replaying = _replaying(replaying, lake.zones, manifest, recipe) if erased else replaying
    with own.scratch() as scratch:
        workspace = replace(
            own, outputs=scratch.child("outputs"), published=scratch.child("published"), copies=scratch.child("copies")
        )
        again = DatasetWalk(workspace, _as_recorded(replaying, recipe.fraction, removals))
        shards = [shard for output in again.published() for shard in output.shards]
        labels = [table.sha256 for output in again.published() for table in output.labels]
        copies = [table for output in again.published() for table in output.copies]
        stage = None
        if fingerprint(shards) != manifest.fingerprint:
            stage = _first_difference(lake.zones.curated, workspace, recipe, again)
        # A successor's labels are its predecessor's less some rows, where a build would fall back on older rows.
        elif not manifest.predecessors and labels != [t.sha256 for t in manifest.labels] and not other_rules:
            stage = "labels"
        elif not erased and manifest.copies is not None and _others(manifest.copies) != _others(copies):
            stage = "copies"
    now = provenance(plan, lake.document.path)
    return {
        "version": manifest.name,
        "same": stage is None,
        "fingerprint": fingerprint(shards),
        "recorded_fingerprint": manifest.fingerprint,
        "same_bytes": {shard.sha256 for shard in shards} == {shard.sha256 for shard in manifest.shards},
        "first_difference": stage,
        "started_after": changed,
        "labels_compared": not other_rules or labels == [table.sha256 for table in manifest.labels],
        "made_by": _release(manifest),
        "taken_from_ledger": sum(len(rows) for source in removals for rows in source.values()),
        "replayed": sorted(
            {s.name for chain in replaying.chains.values() for s in chain.stages if isinstance(s, Replayed)}
        ),
        "changed": differences(_code(manifest.provenance), _code(now)),
    }


def _release(manifest: Manifest) -> str:
    commit = manifest.provenance["commits"]["product"]
    release = f"{DISTRIBUTION} {manifest.provenance['libraries'].get(DISTRIBUTION)} (format {manifest.format}"
    return f"{release}, commit {commit['sha'][:7]})" if commit else f"{release})"


def _others(tables: Sequence[CopyTable]) -> list[tuple[int, int]]:
    return [(table.rows, table.others) for table in tables]


def _replaying(plan: DatasetPlan, zones: Zones, manifest: Manifest, recipe: Recipe) -> DatasetPlan:
    """With the recorded verdicts and counts, in place of those that an erased record has had a part in."""
    chains = {name: Chain(tuple(s for s in chain.stages if not s.replayed)) for name, chain in plan.chains.items()}
    for source in recipe.sources:
        by_drop = groupby(source.chunks(), key=lambda chunk: chunk.drop)
        stages, ledgers = list(plan.chains[source.name].stages), {drop: list(chunks) for drop, chunks in by_drop}
        for at, stage in enumerate(stages):
            if isinstance(stage, Shards):
                stages[at] = replace(stage, counts=Counts(zones.published, manifest.dataset, manifest.copies or ()))
            elif stage.replayed:
                stages[at] = Replayed(stage, zones.curated, ledgers)
        chains[source.name] = Chain(tuple(stages))
    return plan.with_chains(chains)


def _code(made: Mapping[str, Any]) -> dict[str, Any]:
    return {"stages": made["stage_versions"], "libraries": made["libraries"], "commit": made["commits"]["product"]}


def _orphaned_removals(store: Store, recipe: Recipe) -> list[Removals]:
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


def _as_recorded(plan: DatasetPlan, fraction: float, removals: Sequence[Removals]) -> DatasetPlan:
    """With the share that the sample took then, and with the removals that raw alone would not repeat."""
    chains = dict(plan.chains)
    for source, own in zip(plan.sources, removals, strict=True):
        stages: list[Stage] = []
        for stage in chains[source.name].stages:
            if isinstance(stage, CopiesAcrossSources) and any(own.values()):
                stages.append(_Taken(own))
            if isinstance(stage, Shards) and stage.sample:
                stage = replace(stage, sample=Sample(fraction=fraction, seed=stage.sample.seed))
            stages.append(stage)
        chains[source.name] = Chain(tuple(stages))
    return replace(plan, chains=chains)


@dataclass(frozen=True)
class _Taken(Stage):
    name = "taken"
    version = 1

    removals: Removals

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    def identity(self) -> Mapping[str, Any]:
        return {"removals": repr(self.removals)}

    def run(self, workspace: Workspace, inputs: Inputs) -> StageResult:
        identity = stage_key(self)

        def task(chunk: Chunk) -> _Take:
            return _Take(workspace.outputs, identity, chunk, self.removals.get(chunk.drop, {}))

        return StageResult.of_chunks(Layered(inputs.pages, self.name, identity, task))


@dataclass(frozen=True)
class _Take:
    store: Store
    identity: str
    chunk: Chunk
    removals: Mapping[tuple[int, int], str]

    def __str__(self) -> str:
        return f"the recorded removals of {self.chunk}"

    def run(self) -> StageOutput:
        before, key = read_base(self.store, self.chunk), cache_key(self.identity, self.chunk.top.key)
        places = zip(before["file"].to_pylist(), before["record"].to_pylist(), strict=True)
        reasons = pa.array([self.removals.get(place) for place in places], pa.string())
        after = with_reasons(before, reasons)
        write_output(self.store, output_path(self.chunk.folder, "taken", key), after)
        return StageOutput("taken", key, (), compare(before, after))


def _first_difference(curated: Store, workspace: Workspace, recipe: Recipe, again: DatasetWalk) -> str:
    sides = [
        (curated, list(recipe.ledgers())),
        (
            workspace.outputs,
            [chunk for output in again.outputs(Shards.name).values() for chunk in output.pages.chunks()],
        ),
    ]
    layered = merged_order(
        [stage.name for stage in chain.stages if isinstance(stage, Extraction | DocumentStage | RepeatedParagraphs)]
        for chain in again.plan.chains.values()
    )
    for stage, by_ledger in [*((stage, False) for stage in layered), *((stage, True) for stage in _DECIDED)]:
        recorded, rebuilt = (
            workspace.engine.run("comparing", [_Digest(store, chunk, stage, by_ledger) for chunk in chunks])
            for store, chunks in sides
        )
        if None not in recorded and sum(filter(None, recorded)) != sum(filter(None, rebuilt)):
            return stage
    return "shards"


@dataclass(frozen=True)
class _Digest:
    """The sum of the hashes of what a stage said about each record, which is the same however chunks were cut."""

    store: Store
    chunk: Chunk
    stage: str
    by_ledger: bool

    def __str__(self) -> str:
        return f"{self.stage} of {self.chunk}"

    def run(self) -> int | None:
        try:
            if self.by_ledger:
                table = read_base(self.store, self.chunk).drop_columns("size")
                table = table.filter(
                    np.array([stage_of(r or "") == self.stage for r in table["reason"].to_pylist()], bool)
                )
            elif output := next((one for one in self.chunk.outputs if one.stage == self.stage), None):
                table = read_output(self.store, self.chunk.path(output))
                table = table.filter(pc.not_equal(table["reason"], ERASED).fill_null(True))
            else:
                return 0
        except (DamagedError, MissingObjectError):
            return None
        rows: Sequence[object] = table.to_pylist()
        return sum(int.from_bytes(hashlib.sha256(ascii((self.chunk.folder, row)).encode()).digest()) for row in rows)
