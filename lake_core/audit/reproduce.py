"""`lake reproduce`: building a version again from raw, with its recorded settings, and comparing the two."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc

from lake_core.audit.diff import differences
from lake_core.audit.remake import Remake
from lake_core.audit.signatures import Proof
from lake_core.audit.verify import check_ledger
from lake_core.base.tasks import Engine
from lake_core.erasure import journal
from lake_core.lake import Lake
from lake_core.pipeline.drafts import DISTRIBUTION, provenance
from lake_core.pipeline.executor import DatasetExecutor
from lake_core.pipeline.graph import merged_order
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import Recipe, read_recipe
from lake_core.runtime.chunks import (
    ERASED,
    Chunk,
    read_base,
    read_output,
)
from lake_core.runtime.document_stage import DocumentStage
from lake_core.runtime.hashed import hash_files, hash_in_name
from lake_core.runtime.statistics import stage_of
from lake_core.stages.extract.stage import Extraction
from lake_core.stages.paragraphs.stage import RepeatedParagraphs
from lake_core.stages.shards.stage import Shards
from lake_format.errors import REPAIR, DamagedError, MissingObjectError
from lake_format.fingerprint import fingerprint
from lake_format.manifest import CopyTable, Manifest
from lake_format.published import shard_key
from lake_format.storage import Entry, Store

_DECIDED = ("exact_dedup", "near_dedup", "cross_source_dedup", "semantic_dedup", "selected", "top")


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
    recipe = read_recipe(lake.zones.curated, manifest)
    remake, other_rules = Remake.of(lake, manifest, recipe), has_older_labels(manifest, recipe)
    with remake.executor(lake.workspace(engine)) as again:
        shards = [shard for result in again.published() for shard in result.shards]
        labels = [table.sha256 for result in again.published() for table in result.labels]
        copies = [table for result in again.published() for table in result.copies]
        stage = None
        if fingerprint(shards) != manifest.fingerprint:
            stage = _first_difference(lake.zones.curated, recipe, again)
        # A successor's labels are its predecessor's less some rows, where a build would fall back on older rows.
        elif not manifest.predecessors and labels != [t.sha256 for t in manifest.labels] and not other_rules:
            stage = "labels"
        elif not remake.was_erased_from and manifest.copies is not None and _others(manifest.copies) != _others(copies):
            stage = "copies"
    now = provenance(remake.recorded, lake.document.path)
    return {
        "version": manifest.name,
        "same": stage is None,
        "fingerprint": fingerprint(shards),
        "recorded_fingerprint": manifest.fingerprint,
        "same_bytes": {shard.sha256 for shard in shards} == {shard.sha256 for shard in manifest.shards},
        "first_difference": stage,
        "started_after": remake.started_after,
        "labels_compared": not other_rules or labels == [table.sha256 for table in manifest.labels],
        "made_by": _release(manifest),
        "taken_from_ledger": remake.taken_from_ledger,
        "replayed": remake.replayed,
        "stored_scores": remake.stored_scores,
        "changed": differences(_code(manifest.provenance), _code(now)),
    }


def _release(manifest: Manifest) -> str:
    commit = manifest.provenance["commits"]["product"]
    release = f"{DISTRIBUTION} {manifest.provenance['libraries'].get(DISTRIBUTION)} (format {manifest.format}"
    return f"{release}, commit {commit['sha'][:7]})" if commit else f"{release})"


def _others(tables: Sequence[CopyTable]) -> list[tuple[int, int]]:
    return [(table.rows, table.others) for table in tables]


def has_older_labels(manifest: Manifest, recipe: Recipe) -> bool:
    """Format 1 matched keys only as they were spelled, and format 2 could be told to."""
    return any(manifest.format == 1 or table.get("as_given") for table in recipe.settings["labels"])


def _code(made: Mapping[str, Any]) -> dict[str, Any]:
    return {"stages": made["stage_versions"], "libraries": made["libraries"], "commit": made["commits"]["product"]}


def _first_difference(curated: Store, recipe: Recipe, again: DatasetExecutor) -> str:
    remade = [chunk for result in again.run(Shards.name).values() for chunk in result.chunks.read()]
    sides = [(curated, list(recipe.ledgers())), (again.workspace.outputs, remade)]
    stages = merged_order(
        [stage.name for stage in chain.stages if isinstance(stage, Extraction | DocumentStage | RepeatedParagraphs)]
        for chain in again.spec.chains.values()
    )
    for stage, by_ledger in [*((stage, False) for stage in stages), *((stage, True) for stage in _DECIDED)]:
        recorded, rebuilt = (
            again.workspace.engine.map("comparing", partial(_digest, store, stage, by_ledger), chunks)
            for store, chunks in sides
        )
        if None not in recorded and sum(filter(None, recorded)) != sum(filter(None, rebuilt)):
            return stage
    return "shards"


def _digest(store: Store, stage: str, by_ledger: bool, chunk: Chunk) -> int | None:
    """The sum of the hashes of what a stage said about each record, which is the same however chunks were cut."""
    try:
        if by_ledger:
            table = read_base(store, chunk).drop_columns("size")
            table = table.filter(np.array([stage_of(r or "") == stage for r in table["reason"].to_pylist()], bool))
        elif any(output.stage == stage for output in chunk.outputs):
            table = read_output(store, chunk.path(chunk.up_to(stage).top))
            table = table.filter(pc.not_equal(table["reason"], ERASED).fill_null(True))
        else:
            return 0
    except (DamagedError, MissingObjectError):
        return None
    rows: Sequence[object] = table.to_pylist()
    return sum(int.from_bytes(hashlib.sha256(ascii((chunk.folder, row)).encode()).digest()) for row in rows)
