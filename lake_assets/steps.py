"""Telling OpenLineage about the partitions that an asset works on."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

import dagster as dg

from lake_core.events.steps import Step, recorded
from lake_core.lake import Lake


def partition_step(lake: Lake, asset: str, before: str | None, source: str) -> Step:
    """`before` is the asset that it reads. The partitions of `raw` are the sources themselves."""
    if before is None:
        origin = lake.settings.origin(source)
        return Step(
            f"{asset}/{source}",
            [lake.event_names.source(origin)] * (origin != source),
            [lake.event_names.source(source)],
        )
    read = lake.event_names.source(source) if before == "raw" else lake.event_names.stage(before, source)
    return Step(f"{asset}/{source}", [read], [lake.event_names.stage(asset, source)])


def reported(context: dg.AssetExecutionContext, lake: Lake, steps: Mapping[str, Step]) -> AbstractContextManager[None]:
    return recorded(lake, steps, context.run.job_name, context.run.run_id)
