"""The assets of one dataset, and its job.

A dataset's stages judge its sources against each other, so any run works on all of them. It reports its own
partitions and those others that have changed, so that its cost in Dagster does not grow with the untouched sources.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import dagster as dg

from lake_assets import checks
from lake_assets.metadata import stage_metadata, version_metadata
from lake_assets.results import NOT_CONFIGURED, Results
from lake_assets.sources import run_source_stages
from lake_assets.steps import partition_step
from lake_assets.versions import Stamp
from lake_core.base.keys import cache_key
from lake_core.catalog.versions import sources_in
from lake_core.events.steps import PartitionRun
from lake_core.pipeline.funnel import UnbalancedError
from lake_core.pipeline.publication import publish_version
from lake_core.pipeline.shape import SKIPPED, Shape
from lake_core.pipeline.steps import run_dataset_stage
from lake_core.publishing.card import removed_by_rule
from lake_core.stages.registry import PUBLISHED
from lake_core.stages.shards.stage import Shards
from lake_core.stages.shards.tasks import UnscreenedError
from lake_resources.names import Names, identifier


def dataset_definitions(names: Names, shape: Shape, dataset: str) -> dg.Definitions:
    own = shape.datasets[dataset]

    def dependency(stage: str) -> dg.AssetDep:
        key = names.key(dataset, stage) if stage in own.nodes else names.key(stage)
        return dg.AssetDep(key, partition_mapping=dg.IdentityPartitionMapping())

    specs = [
        dg.AssetSpec(
            names.key(dataset, name),
            deps=[dependency(stage) for stage in node.inputs],
            description=node.description,
            code_version=node.code_version,
            skippable=True,
        )
        for name, node in own.nodes.items()
    ]

    @dg.multi_asset(
        name=names.of(f"dataset_{identifier(dataset)}"),
        specs=specs,
        group_name=names.of(f"dataset_{identifier(dataset)}"),
        partitions_def=names.sources_of(dataset),
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=[
            (checks.screened_spec if name == Shards.name else checks.balance_spec)(names.key(dataset, name))
            for name in own.nodes
        ],
        required_resource_keys={names.of("build")},
        can_subset=True,
    )
    def assets(context: dg.AssetExecutionContext) -> Iterator[object]:
        yield from _DatasetRun(Results(context, names), shape, dataset).run()

    description = "Publishes a version if the rows have changed."
    job = dg.define_asset_job(names.publish_job(dataset), [assets], description=description, tags=names.run_tags)
    return dg.Definitions(assets=[assets], jobs=[job])


class _DatasetRun:
    def __init__(self, results: Results, shape: Shape, dataset: str) -> None:
        self._results, self._build, self._names = results, results.build, results.names
        self._source_nodes, self._nodes, self._dataset = shape.nodes, shape.datasets[dataset].nodes, dataset
        self._build.derive(self._build.specs.inputs_of(dataset))
        self._spec = self._build.specs.dataset(dataset)
        self._sources = [source.name for source in self._spec.inputs if source.drops]

    def run(self) -> Iterator[object]:
        wanted = {name for name in self._nodes if self._results.is_wanted(self._key(name))}
        wanted.update(self._spec.publishing if PUBLISHED in wanted else ())
        # A stage runs for all of its sources, so what one of them needs of it is needed of all.
        for stage in reversed(self._spec.stages):
            for source in self._spec.stages[stage] if stage in wanted else ():
                wanted.update(name for name in self._spec.chains[source].inputs[stage] if name in self._spec.stages)
        for source in self._sources:
            needed = self._spec.chains[source].with_ancestors(wanted)
            yield from run_source_stages(self._results, self._source_nodes, source, needed)
        for name in (name for name in self._nodes if name in wanted):
            if name == PUBLISHED:
                try:
                    yield from self._publish()
                except UnbalancedError as error:
                    yield from self._results.failed(self._key(name), checks.COUNTS_BALANCE, error)
                    raise
            elif name in self._spec.stages:
                yield from self._assemble(name)
            else:  # lake.yaml has changed since the definitions were loaded
                yield from self._results.skipped(self._key(name), self._stamp(name, SKIPPED), self._sources)

    def _assemble(self, stage: str) -> Iterator[object]:
        key, check = self._key(stage), checks.screened_result if stage == Shards.name else checks.balance_result
        inputs = {source: self._spec.chains[source].inputs[stage] for source in self._spec.stages[stage]}

        def fill_in(steps: Mapping[str, PartitionRun]) -> None:
            for source, step in steps.items():
                result = check(key, [reports[source].total])
                step.counted(reports[source].total)
                step.checks = {str(result.check_name): result.passed}

        own = self._steps(stage, inputs, self._results.own(key))
        try:
            with self._results.announced(own):
                reports = run_dataset_stage(self._build, self._dataset, stage)
                fill_in(own)
        except UnscreenedError as error:
            if stage == Shards.name:
                yield from self._results.failed(key, checks.ALL_ROWS_SCREENED, error)
            raise
        stamps = {s: self._stamp(stage, reports[s].result.key if s in reports else SKIPPED, s) for s in self._sources}
        others = self._steps(stage, inputs, set(self._results.outdated(key, stamps)) - own.keys())
        with self._results.announced(others):
            fill_in(others)

        def metadata(source: str) -> Mapping[str, object]:
            return stage_metadata(reports[source]) if source in reports else NOT_CONFIGURED

        yield from self._results.materialized(key, stamps, metadata)
        yield from self._results.checked(check(key, [report.total for report in reports.values()]))

    def _publish(self) -> Iterator[object]:
        spec, key = self._spec, self._key(PUBLISHED)
        inputs = {source: [n for n in spec.publishing if source in spec.stages[n]] for source in self._sources}
        steps = self._steps(PUBLISHED, inputs, self._sources)
        with self._results.announced(steps):
            for step in steps.values():
                step.outputs = []
            publication = publish_version(self._build, self._dataset)
            manifest = publication.manifest
            version = self._build.lake.event_names.version(manifest.name, manifest.fingerprint)
            for source, _ in sources_in(manifest):
                if source.name in steps and not publication.candidate:
                    steps[source.name].outputs = [version]
        settings = manifest.provenance.get("settings_key", spec.settings_key)
        stamps = {s: replace(self._stamp(PUBLISHED, manifest.name, s), code=settings) for s in self._sources}
        if publication.candidate:
            self._results.observed(key, version_metadata(publication))
        else:
            yield from self._results.published(key, stamps, version_metadata(publication))
        whole = replace(manifest.stages[0], records_out=manifest.documents, removed=removed_by_rule(manifest.stages))
        yield from self._results.checked(checks.balance_result(key, [whole]))

    def _key(self, stage: str) -> dg.AssetKey:
        return self._names.key(self._dataset, stage) if stage in self._nodes else self._names.key(stage)

    def _stamp(self, stage: str, data: str, source: str = "") -> Stamp:
        node = self._nodes[stage]
        given = [self._results.data_version(self._key(name), source) for name in node.inputs]
        return Stamp(data, node.code_version, frozenset(map(self._key, node.inputs)), given=cache_key(given))

    def _steps(self, stage: str, inputs: Mapping[str, list[str]], sources: Collection[Any]) -> dict[str, PartitionRun]:
        def asset(name: str) -> str:
            return f"{self._dataset}/{name}" if name in self._nodes else name

        names = self._build.lake.event_names
        return {s: partition_step(names, asset(stage), [*map(asset, inputs[s])], s) for s in inputs if s in sources}
