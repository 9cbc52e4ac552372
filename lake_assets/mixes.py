"""The asset of one mix, and its job."""

from collections.abc import Iterator

import dagster as dg

from lake_assets.metadata import version_metadata
from lake_assets.results import Results
from lake_assets.versions import Stamp
from lake_core.events.steps import PartitionRun
from lake_core.pipeline.publication import publish_version
from lake_core.pipeline.shape import Node
from lake_core.stages.registry import PUBLISHED
from lake_resources.names import Names, identifier


def mix_definitions(names: Names, mix: str, node: Node) -> dg.Definitions:
    key, parts = names.key(mix, PUBLISHED), [names.key(dataset, PUBLISHED) for dataset in node.inputs]
    spec = dg.AssetSpec(key, deps=parts, description=node.description, code_version=node.code_version, skippable=True)

    @dg.multi_asset(
        name=names.of(f"mix_{identifier(mix)}"),
        specs=[spec],
        group_name=names.of("mixes"),
        required_resource_keys={names.of("build")},
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[object]:
        results, step = Results(context, names), PartitionRun(f"{mix}/{PUBLISHED}", [])
        version = results.build.lake.event_names.version
        with results.announced({mix: step}):
            publication = publish_version(results.build, mix)
            manifest = publication.manifest
            step.inputs = [version(part.version, part.fingerprint) for part in manifest.parts]
            step.outputs = [] if publication.candidate else [version(manifest.name, manifest.fingerprint)]
        stamp, metadata = Stamp(manifest.name, node.code_version, frozenset(parts)), version_metadata(publication)
        if publication.candidate:
            results.observed(key, metadata)
        else:
            yield from results.published(key, {None: stamp}, metadata)

    job = dg.define_asset_job(names.publish_job(mix), [asset], tags=names.run_tags)
    return dg.Definitions(assets=[asset], jobs=[job])
