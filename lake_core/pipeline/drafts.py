"""Describing an assembled dataset: its recipe, and its manifest but for the number."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from importlib import metadata
from pathlib import Path
from typing import Any

import orjson

from lake_core.base import clock
from lake_core.base.keys import library_versions
from lake_core.pipeline.assembly import LEDGER_STAGES, Assembly
from lake_core.pipeline.plans import DOCUMENT_STAGES, DatasetPlan, SourcePlan
from lake_core.publishing.recipe import Recipe, SourceRecipe
from lake_core.runtime.figures import Figures, add_counts, by_worker, summarize
from lake_core.runtime.runner import DropUnits, units_of
from lake_core.runtime.units import ERASED
from lake_core.settings.public import public_values
from lake_core.stages.dedup import policy
from lake_core.stages.extract import contract
from lake_core.stages.shards import stage as writing
from lake_core.stages.shards.tasks import COUNTED
from lake_format.commit import commit_of
from lake_format.fingerprint import fingerprint
from lake_format.manifest import DropInfo, Manifest, SourceInfo, StageFigures

DISTRIBUTION = "training-data-lake"
_ALWAYS_USED = (DISTRIBUTION, "datasketch", "duckdb", "numba", "numpy", "pyarrow", "tokenizers")


def stage_figures(assembly: Assembly) -> dict[str, list[Figures]]:
    """Each stage of the funnel, over all sources."""
    sources = range(len(assembly.curations))
    figures = {
        stage: [one for curation in assembly.curations for one in curation.figures(stage)]
        for stage in ("extracted", *DOCUMENT_STAGES)
    }
    figures |= {stage: [f for n in sources for f in assembly.final_figures(stage, n)] for stage in LEDGER_STAGES}
    return figures | {"shards": [one for n in sources for one in assembly.figures("shards", n)]}


def funnel(figures: Mapping[str, Sequence[Figures]]) -> tuple[StageFigures, ...]:
    steps = [summarize(stage, own) for stage, own in figures.items()]
    # A stored stage's figures still count records that were erased after it ran.
    for at in reversed(range(len(steps) - 1)):
        step, following = steps[at], steps[at + 1]
        if gone := step.records_out - following.records_in:
            removed = add_counts([step.removed, {ERASED: gone}])
            steps[at] = replace(step, records_out=following.records_in, bytes_out=following.bytes_in, removed=removed)
    return tuple(steps)


def draft_recipe(assembly: Assembly) -> Recipe:
    def of(source: SourcePlan, drops: Sequence[DropUnits]) -> SourceRecipe:
        settings = source.settings.model_dump(mode="json")
        return SourceRecipe(source.name, source.origin, settings, source.artifacts, source.drops, units_of(drops))

    return Recipe(
        settings=assembly.plan.settings.model_dump(mode="json"),
        artifacts=assembly.plan.artifacts,
        fraction=assembly.fraction,
        sources=[of(*pair) for pair in zip(assembly.plan.sources, assembly.ledgers, strict=True)],
        tables=[of(table.plan, table.after("screened")) for table in assembly.tables],
        workers={stage: by_worker(stage, figures) for stage, figures in stage_figures(assembly).items()},
    )


def draft_manifest(assembly: Assembly, settings_file: Path) -> Manifest:
    plan, shards = assembly.plan, [shard for written in assembly.written for shard in written.shards]
    counts = {name: add_counts({getattr(s, name): s.documents} for s in shards) for name in ("source", "split")}
    counts |= {name: add_counts(written.counts[name] for written in assembly.written) for name in COUNTED}
    return Manifest(
        dataset=plan.name,
        number=0,
        position=0,
        created=clock.now(),
        fingerprint=fingerprint(shards),
        modality=plan.modality,
        tokenizer=assembly.tokenizer.info if assembly.tokenizer else None,
        documents=sum(shard.documents for shard in shards),
        tokens=sum(shard.tokens for shard in shards),
        bytes=sum(shard.bytes for shard in shards),
        shards=tuple(shards),
        labels=tuple(assembly.labels),
        sources=tuple(map(_source_info, plan.inputs)),
        counts=counts,
        stages=funnel(stage_figures(assembly)),
        provenance=provenance(plan, settings_file),
    )


def _source_info(source: SourcePlan) -> SourceInfo:
    drops = tuple(DropInfo(drop.name, drop.digest, drop.files, drop.bytes) for drop in source.drops)
    return SourceInfo(source.name, source.origin, source.settings.owner, source.settings.license, drops)


def provenance(plan: DatasetPlan, settings_file: Path) -> dict[str, Any]:
    stages = [*filter(None, [*(stage for s in plan.inputs for stage in s.stages.values()), plan.decontamination])]
    libraries = {name for source in plan.inputs for name in contract.libraries(source.settings)}
    settings = commit_of(settings_file)
    return {
        "settings": {
            "dataset": public_values(plan.settings),
            "sources": {source.name: public_values(source.settings) for source in plan.inputs},
        },
        "stage_versions": {"extracted": contract.VERSION, "dedup": policy.VERSION, writing.STAGE: writing.VERSION}
        | {stage.name: stage.version for stage in stages},
        "libraries": library_versions({*_ALWAYS_USED, *libraries, *(n for stage in stages for n in stage.libraries)}),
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
