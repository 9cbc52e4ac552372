"""Describing an assembled dataset: its recipe, and its manifest but for the number."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import orjson

from lake_core.base import clock
from lake_core.base.keys import library_versions
from lake_core.pipeline.funnel import funnel, stage_statistics
from lake_core.pipeline.plans import DatasetPlan, SourcePlan
from lake_core.pipeline.walks import DatasetWalk
from lake_core.publishing.recipe import Recipe, SourceRecipe, tree_of
from lake_core.runtime.statistics import Statistics, add_counts, added, by_worker
from lake_core.settings.public import public_values
from lake_core.stages.registry import RAW
from lake_format.commit import commit_of
from lake_format.fingerprint import fingerprint
from lake_format.manifest import ORDER, DropInfo, Manifest, Shard, SourceInfo, summands
from lake_format.pages import paged, pages_of, rest_of

DISTRIBUTION = "training-data-lake"
_ALWAYS_USED = (DISTRIBUTION, "datasketch", "duckdb", "numba", "numpy", "pyarrow", "tokenizers")


def draft_recipe(walk: DatasetWalk) -> Recipe:
    def of(source: SourcePlan) -> SourceRecipe:
        last = walk.output(walk.plan.chains[source.name].last, source.name)
        settings = source.settings.model_dump(mode="json")
        read = walk.workspace.outputs.read
        return SourceRecipe(source.name, source.origin, settings, source.artifacts, tree_of(last.pages), read)

    return Recipe(
        settings=walk.plan.settings.model_dump(mode="json"),
        artifacts=walk.plan.artifacts,
        fraction=walk.published()[0].fraction,
        sources=[of(source) for source in walk.plan.sources],
        tables=[of(table) for table in walk.plan.tables],
        workers={stage: by_worker(stage, statistics) for stage, statistics in stage_statistics(walk).items()},
    )


def draft_manifest(walk: DatasetWalk, settings_key: str, settings_file: Path) -> Manifest:
    plan, outputs = walk.plan, walk.published()
    pages = [page for output in outputs for page in pages_of(output.shards)]
    rest = [shard for output in outputs for shard in rest_of(output.shards)]
    listed = paged(Shard, plan.name, pages, rest, walk.workspace.published.read)
    shards, statistics = summands(listed), stage_statistics(walk)
    counts = {name: add_counts({getattr(s, name): s.documents} for s in shards) for name in ("source", "split")}
    counts |= {name: add_counts(output.counts.get(name, {}) for output in outputs) for name in outputs[0].counts}
    erased_from = [drop.folder for source in plan.sources for drop in source.drops if drop.revision]
    return Manifest(
        dataset=plan.name,
        number=0,
        position=0,
        created=clock.now(),
        fingerprint=fingerprint(shards),
        modality=plan.modality,
        tokenizer=plan.tokenizer.info if plan.tokenizer else None,
        documents=sum(shard.documents for shard in shards),
        tokens=sum(shard.tokens for shard in shards),
        bytes=sum(shard.bytes for shard in shards),
        shards=listed,
        order=ORDER,
        columns=plan.columns,
        labels=tuple(table for output in outputs for table in output.labels),
        copies=tuple(table for output in outputs for table in output.copies),
        sources=tuple(map(_source_info, plan.inputs)),
        counts=counts,
        stages=funnel(statistics, walk.workspace.record.count_erased(erased_from)),
        provenance=provenance(plan, settings_file) | {"settings_key": settings_key, "costs": _costs(statistics)},
    )


def _source_info(source: SourcePlan) -> SourceInfo:
    drops = tuple(DropInfo(drop.name, drop.digest, drop.files, drop.bytes) for drop in source.drops)
    return SourceInfo(source.name, source.origin, source.settings.owner, source.settings.license, drops)


def _costs(statistics: Mapping[str, Sequence[Statistics]]) -> dict[str, dict[str, int]]:
    """What each stage's tasks asked of storage."""
    totals = {stage: added(own) for stage, own in statistics.items()}
    return {s: {"requests": round(f.requests), "bytes_written": round(f.bytes_written)} for s, f in totals.items()}


def provenance(plan: DatasetPlan, settings_file: Path) -> dict[str, Any]:
    stages = [stage for chain in plan.chains.values() for stage in chain.stages]
    settings, template = commit_of(settings_file), plan.tokenizer and plan.tokenizer.template
    return ({"chat_template": template.source.sha256} if template else {}) | {
        "settings": {
            "dataset": public_values(plan.settings),
            "sources": {source.name: public_values(source.settings) for source in plan.inputs},
        },
        "stage_versions": {stage.family or stage.name: stage.version for stage in stages if stage.name != RAW},
        "libraries": library_versions({*_ALWAYS_USED, *(n for stage in stages for n in stage.libraries)}),
        "artifacts": {name: sha256 for one in plan.inputs for name, sha256 in one.artifacts.items()}
        | {**plan.artifacts},
        "commits": {"product": _product_commit(), "settings": settings and asdict(settings)},
    }


def _product_commit() -> dict[str, Any] | None:
    """From the checkout that this code runs in, or else from the git URL that it was installed from."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists() and (commit := commit_of(root)):
        return asdict(commit)
    try:
        origin = orjson.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    return {"sha": origin["vcs_info"]["commit_id"], "dirty": False} if "vcs_info" in origin else None
