"""The partitions that an asset works on, as OpenLineage jobs."""

from collections.abc import Sequence

from lake_core.base.openlineage import EventNames
from lake_core.events.steps import PartitionRun
from lake_core.stages.registry import RAW


def partition_step(names: EventNames, asset: str, inputs: Sequence[str], source: str, origin: str = "") -> PartitionRun:
    """`inputs` are the assets that it reads. The partitions of `raw` are the sources themselves."""
    if asset == RAW:
        return PartitionRun(f"{asset}/{source}", [names.source(origin)] * (origin != source), [names.source(source)])
    read = [names.source(source) if name == RAW else names.stage(name, source) for name in inputs]
    return PartitionRun(f"{asset}/{source}", read, [names.stage(asset, source)])
