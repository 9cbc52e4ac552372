"""Describing an assembled dataset: its recipe, and its manifest but for the number."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import orjson

from lake_core.base import clock
from lake_core.base.keys import library_versions
from lake_core.pipeline.executor import DatasetExecutor
from lake_core.pipeline.funnel import funnel
from lake_core.pipeline.specs import DatasetSpec, SourceSpec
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


def draft_recipe(executor: DatasetExecutor, statistics: Mapping[str, Sequence[Statistics]]) -> Recipe:
    def of(source: SourceSpec) -> SourceRecipe:
        last = executor.result(executor.spec.chains[source.name].last, source.name)
        settings = source.settings.model_dump(mode="json")
        read = executor.workspace.outputs.read
        return SourceRecipe(source.name, source.origin, settings, source.artifacts, tree_of(last.chunks), read)

    return Recipe(
        settings=executor.spec.settings.model_dump(mode="json"),
        artifacts=executor.spec.artifacts,
        fraction=executor.published()[0].fraction,
        sources=[of(source) for source in executor.spec.sources],
        tables=[of(table) for table in executor.spec.tables],
        workers={stage: by_worker(stage, own) for stage, own in statistics.items()},
    )


def draft_manifest(
    executor: DatasetExecutor,
    statistics: Mapping[str, Sequence[Statistics]],
    settings_key: str,
    settings_file: Path | None,
) -> Manifest:
    spec, results = executor.spec, executor.published()
    pages = [page for result in results for page in pages_of(result.shards)]
    rest = [shard for result in results for shard in rest_of(result.shards)]
    listed = paged(Shard, spec.name, pages, rest, executor.workspace.published.read)
    shards = summands(listed)
    counts = {name: add_counts({getattr(s, name): s.documents} for s in shards) for name in ("source", "split")}
    counts |= {name: add_counts(result.counts.get(name, {}) for result in results) for name in results[0].counts}
    erased_from = [drop.folder for source in spec.sources for drop in source.drops if drop.revision]
    return Manifest(
        dataset=spec.name,
        number=0,
        position=0,
        created=clock.now(),
        fingerprint=fingerprint(shards),
        modality=spec.modality,
        tokenizer=spec.tokenizer.info if spec.tokenizer else None,
        documents=sum(shard.documents for shard in shards),
        tokens=sum(shard.tokens for shard in shards),
        bytes=sum(shard.bytes for shard in shards),
        shards=listed,
        order=ORDER,
        columns=spec.columns,
        labels=tuple(table for result in results for table in result.labels),
        copies=tuple(table for result in results for table in result.copies),
        sources=tuple(map(_source_info, spec.inputs)),
        counts=counts,
        stages=funnel(statistics, executor.workspace.history.count_erased(erased_from)),
        provenance=provenance(spec, settings_file) | {"settings_key": settings_key, "costs": _costs(statistics)},
    )


def _source_info(source: SourceSpec) -> SourceInfo:
    drops = tuple(DropInfo(drop.name, drop.digest, drop.files, drop.bytes) for drop in source.drops)
    parent = source.derivation.described if source.derivation else None
    return SourceInfo(source.name, source.origin, source.settings.owner, source.settings.license, drops, parent)


def _costs(statistics: Mapping[str, Sequence[Statistics]]) -> dict[str, dict[str, int]]:
    """What each stage's tasks asked of storage."""
    totals = {stage: added(own) for stage, own in statistics.items()}
    return {s: {"requests": round(f.requests), "bytes_written": round(f.bytes_written)} for s, f in totals.items()}


def provenance(spec: DatasetSpec, settings_file: Path | None) -> dict[str, Any]:
    """`settings_file` is None if the settings are those of record."""
    stages = [stage for chain in spec.chains.values() for stage in chain.stages]
    settings, template = settings_file and commit_of(settings_file), spec.tokenizer and spec.tokenizer.template
    optional = {"chat_template": template and template.source.sha256, "regions": spec.regions}
    return {name: value for name, value in optional.items() if value} | {
        "settings": {
            "dataset": public_values(spec.settings),
            "sources": {source.name: public_values(source.settings) for source in spec.inputs},
        },
        "stage_versions": {stage.family or stage.name: stage.version for stage in stages if stage.name != RAW},
        "libraries": library_versions({*_ALWAYS_USED, *(n for stage in stages for n in stage.libraries)}),
        "artifacts": {name: sha256 for one in spec.inputs for name, sha256 in one.artifacts.items()}
        | {**spec.artifacts},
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
