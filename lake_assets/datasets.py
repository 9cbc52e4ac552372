"""The assets of one dataset or mix, and its job.

A dataset's steps judge its sources against each other, so any run works on all of them, and reports each partition.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import dagster as dg

from lake_assets import checks
from lake_assets.metadata import stage_metadata, version_metadata
from lake_assets.partitions import identifier, sources_of
from lake_assets.steps import partition_step, reported
from lake_core.catalog.versions import sources_in
from lake_core.events.steps import Step
from lake_core.pipeline.build import Build
from lake_core.pipeline.plans import DATASET_STAGES, SOURCE_STAGES
from lake_core.publishing.card import removed_by_rule
from lake_core.stages.shards.tasks import UnscreenedError

Steps = Mapping[str, Step]  # by source
Results = tuple[dg.MaterializeResult[None], dg.AssetCheckResult]

_DESCRIPTIONS = {
    "selected": "The screened documents that meet the dataset's `where`.",
    "decontaminated": "The documents that hold no item of the dataset's eval sets.",
    "cross_source_dedup": "One copy of each document, over all of the dataset's sources.",
    "shards": "The sample, tokenized and written as Parquet shards by source and split.",
    "published": "The numbered version: its manifest, and its Iceberg snapshot and tag.",
}


def publish_job(name: str) -> str:
    return f"publish_{identifier(name)}"


def published_key(name: str) -> dg.AssetKey:
    return dg.AssetKey([name, "published"])


def _assemble(context: dg.AssetExecutionContext, build: Build, dataset: str, stage: str, steps: Steps) -> Results:
    check = checks.screened_result if stage == "shards" else checks.balance_result
    reports = build.assemble(dataset, stage)
    for source, report in reports.items():
        if source in context.partition_keys:
            context.add_asset_metadata(stage_metadata(report), partition_key=source)
        if step := steps.get(source):
            result = check([report.total])
            step.counted(report.total)
            step.checks = {str(result.check_name): result.passed}
    return dg.MaterializeResult(), check([report.total for report in reports.values()])


def _publish(context: dg.AssetExecutionContext, build: Build, dataset: str, stage: str, steps: Steps) -> Results:
    for step in steps.values():
        step.outputs = []
    publication = build.publish(dataset)
    manifest = publication.manifest
    for source, _ in sources_in(manifest):
        if source.name in steps:
            steps[source.name].outputs = [build.lake.event_names.version(manifest.name, manifest.fingerprint)]
    whole = replace(manifest.stages[0], records_out=manifest.documents, removed=removed_by_rule(manifest.stages))
    return dg.MaterializeResult(metadata=version_metadata(publication)), checks.balance_result([whole])


def _dataset_asset(dataset: str, stage: str, dependency: dg.AssetDep) -> dg.AssetsDefinition:
    key, work = dg.AssetKey([dataset, stage]), _publish if stage == "published" else _assemble
    name, before = key.to_user_string(), dependency.asset_key.to_user_string()

    @dg.multi_asset(
        name=f"{identifier(dataset)}__{stage}",
        specs=[
            dg.AssetSpec(key, deps=[dependency], description=_DESCRIPTIONS[stage], partitions_def=sources_of(dataset))
        ],
        group_name=f"dataset_{identifier(dataset)}",
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=[checks.screened_spec(key) if stage == "shards" else checks.balance_spec(key)],
    )
    def asset(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> Iterator[object]:
        steps = {source: partition_step(build.lake, name, before, source) for source in context.partition_keys}
        try:
            with reported(context, build.lake, steps):
                results = work(context, build, dataset, stage, steps)
        except UnscreenedError as error:
            if stage == "shards":
                yield checks.unscreened_result(str(error))
            raise
        yield from results

    return asset


def dataset_definitions(dataset: str, sources: Sequence[str]) -> dg.Definitions:
    mapping = dg.SpecificPartitionsPartitionMapping(list(sources)) if sources else dg.AllPartitionMapping()
    dependencies = [dg.AssetDep(SOURCE_STAGES[-1], partition_mapping=mapping)]
    dependencies += [dg.AssetDep([dataset, stage]) for stage in DATASET_STAGES[:-1]]
    assets = [_dataset_asset(dataset, *pair) for pair in zip(DATASET_STAGES, dependencies, strict=True)]
    job = dg.define_asset_job(publish_job(dataset), assets, description="Publishes a version if the rows have changed.")
    return dg.Definitions(assets=assets, jobs=[job])


def mix_definitions(mix: str, datasets: Sequence[str]) -> dg.Definitions:
    """`datasets` are those of its parts that are in the graph."""
    description = "A numbered mix of other versions, which copies no data."
    spec = dg.AssetSpec(published_key(mix), deps=map(published_key, datasets), description=description)

    @dg.multi_asset(name=f"{identifier(mix)}__published", specs=[spec], group_name="mixes")
    def asset(context: dg.AssetExecutionContext, build: dg.ResourceParam[Build]) -> dg.MaterializeResult[None]:
        step = Step(f"{mix}/published", [])
        with reported(context, build.lake, {mix: step}):
            publication = build.publish_mix(mix)
            manifest = publication.manifest
            step.inputs = [build.lake.event_names.version(part.version, part.fingerprint) for part in manifest.parts]
            step.outputs = [build.lake.event_names.version(manifest.name, manifest.fingerprint)]
        return dg.MaterializeResult(metadata=version_metadata(publication))

    return dg.Definitions(assets=[asset], jobs=[dg.define_asset_job(publish_job(mix), [asset])])
