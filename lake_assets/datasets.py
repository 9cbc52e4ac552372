"""The assets of one dataset or mix, and its job.

A dataset's steps judge its sources against each other, so any run works on all of them, and reports each partition.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import dagster as dg

from lake_assets import checks
from lake_assets.metadata import stage_metadata, version_metadata
from lake_assets.partitions import identifier, sources_of
from lake_core.pipeline.build import Build, StageReport
from lake_core.pipeline.plans import DATASET_STAGES, SOURCE_STAGES
from lake_core.shards.tasks import UnscreenedError

Step = Callable[[dg.AssetExecutionContext, Build, str, str], Iterator[object]]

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


def _report(context: dg.AssetExecutionContext, reports: Mapping[str, StageReport]) -> dg.MaterializeResult[None]:
    for source in set(context.partition_keys) & set(reports):
        context.add_asset_metadata(stage_metadata(reports[source]), partition_key=source)
    return dg.MaterializeResult()


def _filter_step(context: dg.AssetExecutionContext, build: Build, dataset: str, stage: str) -> Iterator[object]:
    reports = build.assemble(dataset, stage)
    yield _report(context, reports)
    totals = [report.total for report in reports.values()]
    removed = sum(sum(total.removed.values()) for total in totals)
    yield checks.balance_result(sum(t.records_in for t in totals), sum(t.records_out for t in totals), removed)


def _shards_step(context: dg.AssetExecutionContext, build: Build, dataset: str, stage: str) -> Iterator[object]:
    try:
        reports = build.assemble(dataset, stage)
    except UnscreenedError as error:
        yield checks.unscreened_result(str(error))
        raise
    yield _report(context, reports)
    totals = [report.total for report in reports.values()]
    yield checks.screened_result(sum(t.records_in for t in totals), sum(t.records_out for t in totals))


def _publish_step(context: dg.AssetExecutionContext, build: Build, dataset: str, stage: str) -> Iterator[object]:
    publication = build.publish(dataset)
    yield dg.MaterializeResult(metadata=version_metadata(publication))
    stages = publication.manifest.stages
    removed = sum(sum(step.removed.values()) for step in stages)
    yield checks.balance_result(stages[0].records_in, publication.manifest.documents, removed)


def _dataset_asset(dataset: str, stage: str, dependency: dg.AssetDep) -> dg.AssetsDefinition:
    key = dg.AssetKey([dataset, stage])
    step: Step = {"shards": _shards_step, "published": _publish_step}.get(stage, _filter_step)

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
        yield from step(context, build, dataset, stage)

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
    def asset(build: dg.ResourceParam[Build]) -> dg.MaterializeResult[None]:
        return dg.MaterializeResult(metadata=version_metadata(build.publish_mix(mix)))

    return dg.Definitions(assets=[asset], jobs=[dg.define_asset_job(publish_job(mix), [asset])])
