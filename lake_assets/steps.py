"""Telling OpenLineage about the partitions that an asset works on."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

import dagster as dg

from lake_core.lake import Lake
from lake_core.lineage.build_events import Step, recorded
from lake_core.lineage.events import source_dataset, stage_dataset


def partition_step(lake: Lake, asset: str, before: str | None, source: str) -> Step:
    """`before` is the asset that it reads. The partitions of `raw` are the sources themselves."""
    if before is None:
        origin = lake.settings.origin(source)
        return Step(
            f"{asset}/{source}", [source_dataset(lake, origin)] * (origin != source), [source_dataset(lake, source)]
        )
    read = source_dataset(lake, source) if before == "raw" else stage_dataset(lake, before, source)
    return Step(f"{asset}/{source}", [read], [stage_dataset(lake, asset, source)])


def reported(context: dg.AssetExecutionContext, lake: Lake, steps: Mapping[str, Step]) -> AbstractContextManager[None]:
    return recorded(lake, steps, context.run.job_name, context.run.run_id)
