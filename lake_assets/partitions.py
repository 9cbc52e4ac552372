"""Everything is partitioned by source. The sets are dynamic, so a new source needs no reload."""

from collections.abc import Sequence
from contextlib import suppress

import dagster as dg
from sqlalchemy.exc import IntegrityError

from lake_core.pipeline.specs import Specs
from lake_resources.names import Names


def add_partitions(
    instance: dg.DagsterInstance, partitions: dg.DynamicPartitionsDefinition, keys: Sequence[str]
) -> None:
    assert partitions.name is not None
    known = set(instance.get_dynamic_partitions(partitions.name))
    for key in keys:
        if key not in known:
            # Dagster looks and then inserts, so another build or a sensor can add the key in between.
            with suppress(IntegrityError):
                instance.add_dynamic_partitions(partitions.name, [key])


def cover_dataset(instance: dg.DagsterInstance, names: Names, dataset: str, sources: Sequence[str]) -> None:
    """Make the dataset's partitions its sources."""
    partitions = names.sources_of(dataset)
    assert partitions.name is not None
    add_partitions(instance, names.sources, sources)
    add_partitions(instance, partitions, sources)
    for key in set(instance.get_dynamic_partitions(partitions.name)) - set(sources):
        instance.delete_dynamic_partition(partitions.name, key)


def run_partition(specs: Specs, sources: Sequence[str]) -> dict[str, str]:
    """The tags of a dataset's run. It is for the source with the newest drop, and reports the others if they change."""
    landed = {source: max((drop.landed for drop in specs.source(source).drops), default="") for source in sources}
    return {"dagster/partition": max(sources, key=landed.__getitem__)} if sources else {}
