"""The assets of the sources' stages, and their job. One step runs whichever of them are selected."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace

import dagster as dg

from lake_assets.checks import COUNTS_BALANCE, balance_result, balance_spec
from lake_assets.metadata import stage_metadata
from lake_assets.results import Results
from lake_assets.steps import partition_step
from lake_assets.versions import Stamp
from lake_core.pipeline.funnel import UnbalancedError
from lake_core.pipeline.shape import SKIPPED, Node
from lake_core.pipeline.steps import run_source_stage
from lake_core.stages.registry import RAW
from lake_resources.names import Names


def source_definitions(names: Names, nodes: Mapping[str, Node]) -> dg.Definitions:
    specs = [
        dg.AssetSpec(
            names.key(name),
            deps=[names.key(earlier) for earlier in node.inputs],
            description=node.description,
            code_version=node.code_version,
            skippable=True,
        )
        for name, node in nodes.items()
    ]

    @dg.multi_asset(
        name=names.of("curation"),
        specs=specs,
        group_name=names.of("curation"),
        partitions_def=names.sources,
        check_specs=[balance_spec(names.key(name)) for name in nodes if name != RAW],
        required_resource_keys={names.of("build")},
        can_subset=True,
    )
    def assets(context: dg.AssetExecutionContext) -> Iterator[object]:
        results, source = Results(context, names), context.partition_key
        if results.is_selected(names.key(RAW)):
            results.build.land(source)
        results.build.derive([source])
        chain = results.build.specs.source(source).chain
        wanted = [name for name in nodes if results.is_wanted(names.key(name))]
        yield from run_source_stages(results, nodes, source, chain.with_ancestors(wanted))

    description = "Lands one source's drops and curates them."
    job = dg.define_asset_job(names.source_job, [assets], description=description, tags=names.run_tags)
    return dg.Definitions(assets=[assets], jobs=[job])


def source_stamp(names: Names, node: Node, data: str, settings: str) -> Stamp:
    return Stamp(data, node.code_version, frozenset(map(names.key, node.inputs)), settings)


def run_source_stages(
    results: Results, nodes: Mapping[str, Node], source: str, needed: Collection[str]
) -> Iterator[object]:
    configured = results.build.specs.source(source).chain.by_name
    for name, node in nodes.items():
        if name in needed:
            yield from _run_stage(results, node, source, name, needed)
        elif name not in configured:
            stamp = source_stamp(results.names, node, SKIPPED, SKIPPED)
            yield from results.skipped(results.names.key(name), stamp, [source])


def _run_stage(results: Results, node: Node, source: str, stage: str, later: Collection[str]) -> Iterator[object]:
    """One that the run did not ask for is reported only if Dagster's last word on it is out of date."""
    build, key = results.build, results.names.key(stage)
    spec, wanted = build.specs.source(source), results.is_wanted(key)
    step = partition_step(build.lake.event_names, stage, spec.chain.inputs[stage], source, spec.origin)
    if stage == RAW and spec.derivation:
        step = replace(step, inputs=[build.lake.event_names.parent(spec.derivation.described)])
    try:
        with results.announced({source: step}) if wanted else nullcontext():
            report = run_source_stage(build, source, stage, later)
            balance = balance_result(key, [report.total])
            step.counted(report.total)
            step.checks = {} if stage == RAW else {COUNTS_BALANCE: balance.passed}
    except UnbalancedError as error:
        yield from results.failed(key, COUNTS_BALANCE, error)
        raise
    stamp = source_stamp(results.names, node, report.result.key, spec.chain.settings_keys[stage])
    if wanted or results.outdated(key, {source: stamp}):
        with nullcontext() if wanted else results.announced({source: step}):
            results.warn(report.result.warnings)
    yield from results.materialized(key, {source: stamp}, lambda _: stage_metadata(report))
    yield from results.checked(balance)
