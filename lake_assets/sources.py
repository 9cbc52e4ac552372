"""The assets that every source goes through, and their job."""

from collections.abc import Iterator

import dagster as dg

from lake_assets.checks import COUNTS_BALANCE, balance_result, balance_spec
from lake_assets.metadata import stage_metadata
from lake_assets.partitions import SOURCES
from lake_assets.steps import partition_step, reported
from lake_core.pipeline.build import Build
from lake_core.pipeline.plans import SOURCE_STAGES

SOURCE_JOB = "curate"

_DESCRIPTIONS = {
    "raw": "The source's files as they were received. Materializing it lands what is complete in the inbox.",
    "extracted": "A document for each record that could be read, with the main text of HTML.",
    "language": "Each document's language, and only the wanted languages.",
    "heuristics": "The documents that pass the quality rules.",
    "perplexity": "The documents that a KenLM model finds fluent, if the source names one.",
    "classifier": "The documents that a quality classifier accepts, if the source names one.",
    "screened": "The documents with personal data and secrets replaced by placeholders.",
    "exact_dedup": "The documents that are no copy of an earlier one.",
    "near_dedup": "The documents with no earlier kept one above the similarity threshold.",
}


def _stage_asset(stage: str, before: str | None) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=stage,
        specs=[dg.AssetSpec(stage, deps=[before] if before else [], description=_DESCRIPTIONS[stage])],
        group_name="curation",
        partitions_def=SOURCES,
        check_specs=[balance_spec(dg.AssetKey(stage))] if before else [],
    )
    def asset(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> Iterator[object]:
        source = context.partition_key
        step = partition_step(build.lake, stage, before, source)
        with reported(context, build.lake, {source: step}):
            report = build.curate(source, stage)
            step.counted(report.total)
            balance = balance_result([report.total])
            step.checks = {COUNTS_BALANCE: balance.passed} if before else {}
        for warning in report.warnings:
            context.log.warning(warning)
        yield dg.MaterializeResult(metadata=stage_metadata(report))
        if before:
            yield balance

    return asset


def source_definitions() -> dg.Definitions:
    assets = [_stage_asset(stage, before) for before, stage in zip((None, *SOURCE_STAGES), SOURCE_STAGES, strict=False)]
    job = dg.define_asset_job(SOURCE_JOB, assets, description="Lands one source's drops and curates them.")
    return dg.Definitions(assets=assets, jobs=[job])
