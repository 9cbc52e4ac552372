"""The assets of one dataset, and its job.

A dataset's stages judge its sources against each other, so any run works on all of them, and reports each partition.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import dagster as dg

from lake_assets import checks
from lake_assets.metadata import stage_metadata, version_metadata
from lake_assets.results import Results
from lake_assets.sources import run_source_stages
from lake_assets.steps import partition_step
from lake_assets.versions import Stamp
from lake_core.base.keys import cache_key
from lake_core.catalog.versions import sources_in
from lake_core.events.steps import PartitionRun
from lake_core.pipeline.funnel import UnbalancedError
from lake_core.pipeline.publication import publish_version
from lake_core.pipeline.shape import SKIPPED, Node, Shape
from lake_core.pipeline.steps import assemble
from lake_core.publishing.card import removed_by_rule
from lake_core.stages.registry import PUBLISHED
from lake_core.stages.shards.stage import Shards
from lake_core.stages.shards.tasks import UnscreenedError
from lake_resources.names import Names, identifier


def dataset_definitions(names: Names, shape: Shape, dataset: str) -> dg.Definitions:
    own = shape.datasets[dataset]

    def dependency(stage: str, sources: list[str]) -> dg.AssetDep:
        if stage in own.nodes:
            return dg.AssetDep(names.key(dataset, stage))
        landed = [source for source in sources if source in own.sources]
        mapping = dg.SpecificPartitionsPartitionMapping(landed) if landed else dg.AllPartitionMapping()
        return dg.AssetDep(names.key(stage), partition_mapping=mapping)

    specs = [
        dg.AssetSpec(
            names.key(dataset, name),
            deps=[dependency(*edge) for edge in _joined(own.nodes, node).items()],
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


def _joined(nodes: Mapping[str, Node], node: Node) -> dict[str, list[str]]:
    """A step has one partition mapping for each input, so an edge has the sources of all the stages that share it."""
    return {
        stage: list(dict.fromkeys(source for other in nodes.values() for source in other.inputs.get(stage, ())))
        for stage in node.inputs
    }


class _DatasetRun:
    def __init__(self, results: Results, shape: Shape, dataset: str) -> None:
        self._results, self._build, self._names = results, results.build, results.names
        self._source_nodes, self._nodes, self._dataset = shape.nodes, shape.datasets[dataset].nodes, dataset
        self._spec = self._build.specs.dataset(dataset)
        self._sources = [source.name for source in self._spec.inputs if source.drops]

    def run(self) -> Iterator[object]:
        wanted = {name for name in self._nodes if self._results.is_wanted(self._key(name))}
        wanted.update(self._spec.publishing if PUBLISHED in wanted else ())
        # A stage runs for all of its sources, so what one of them needs of it is needed of all.
        for chain in [*self._spec.chains.values()] * 2:
            wanted.update(name for name in chain.with_ancestors(wanted) if name in self._spec.stages)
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
        steps = self._steps(stage, {s: self._spec.chains[s].inputs[stage] for s in self._spec.stages[stage]})
        try:
            with self._results.announced(steps):
                reports = assemble(self._build, self._dataset, stage)
                for source, step in steps.items():
                    result = check(key, [reports[source].total])
                    step.counted(reports[source].total)
                    step.checks = {str(result.check_name): result.passed}
        except UnscreenedError as error:
            if stage == Shards.name:
                yield from self._results.failed(key, checks.ALL_ROWS_SCREENED, error)
            raise
        stamp = self._stamp(stage, cache_key([(source, report.key) for source, report in reports.items()]))
        statistics = {source: stage_metadata(reports[source]) if source in reports else {} for source in self._sources}
        yield from self._results.materialized(key, stamp, statistics)
        yield from self._results.checked(check(key, [report.total for report in reports.values()]))

    def _publish(self) -> Iterator[object]:
        spec, key = self._spec, self._key(PUBLISHED)
        steps = self._steps(PUBLISHED, {s: [n for n in spec.publishing if s in spec.stages[n]] for s in self._sources})
        with self._results.announced(steps):
            for step in steps.values():
                step.outputs = []
            publication = publish_version(self._build, self._dataset)
            manifest = publication.manifest
            for source, _ in sources_in(manifest):
                if source.name in steps:
                    steps[source.name].outputs = [
                        self._build.lake.event_names.version(manifest.name, manifest.fingerprint)
                    ]
        settings = manifest.provenance.get("settings_key", spec.settings_key)
        stamp, metadata = replace(self._stamp(PUBLISHED, manifest.name), code=settings), version_metadata(publication)
        yield from self._results.published(key, stamp, dict.fromkeys(self._sources, metadata))
        whole = replace(manifest.stages[0], records_out=manifest.documents, removed=removed_by_rule(manifest.stages))
        yield from self._results.checked(checks.balance_result(key, [whole]))

    def _key(self, stage: str) -> dg.AssetKey:
        return self._names.key(self._dataset, stage) if stage in self._nodes else self._names.key(stage)

    def _stamp(self, stage: str, data: str) -> Stamp:
        node = self._nodes[stage]
        return Stamp(data, node.code_version, frozenset(map(self._key, node.inputs)))

    def _steps(self, stage: str, inputs: Mapping[str, list[str]]) -> dict[str, PartitionRun]:
        def asset(name: str) -> str:
            return f"{self._dataset}/{name}" if name in self._nodes else name

        names = self._build.lake.event_names
        return {
            source: partition_step(names, asset(stage), [*map(asset, own)], source) for source, own in inputs.items()
        }
