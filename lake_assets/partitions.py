"""Everything is partitioned by source. The sets are dynamic, so a new source needs no reload."""

from collections.abc import Sequence
from contextlib import suppress

import dagster as dg
from sqlalchemy.exc import IntegrityError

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


def cover_dataset(instance: dg.DagsterInstance, names: Names, dataset: str, sources: Sequence[str]) -> dict[str, str]:
    """Make the dataset's partitions its sources. Returns the tags of a run that covers them all."""
    partitions = names.sources_of(dataset)
    assert partitions.name is not None
    add_partitions(instance, names.sources, sources)
    add_partitions(instance, partitions, sources)
    known = instance.get_dynamic_partitions(partitions.name)
    for key in set(known) - set(sources):
        instance.delete_dynamic_partition(partitions.name, key)
    keys = [key for key in known if key in sources]
    return (
        {"dagster/asset_partition_range_start": keys[0], "dagster/asset_partition_range_end": keys[-1]} if keys else {}
    )
