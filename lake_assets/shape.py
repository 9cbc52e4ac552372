"""The part of a lake that decides which assets there are."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import dagster as dg

from lake_assets.datasets import dataset_definitions, mix_definitions
from lake_assets.erasure import erasure_definitions
from lake_assets.sources import source_definitions
from lake_core.lake import Lake
from lake_core.pipeline.plans import Planner
from lake_format.names import Ref


@dataclass(frozen=True)
class Shape:
    """When a lake's shape is no longer the one that was loaded, the code location has to be reloaded."""

    datasets: Mapping[str, list[str]] = field(default_factory=dict)  # with the sources and tables that have drops
    mixes: Mapping[str, list[str]] = field(default_factory=dict)  # with the datasets of their parts

    @classmethod
    def of(cls, lake: Lake) -> "Shape":
        planner, datasets = Planner(lake), lake.settings.datasets
        landed = set(planner.source_names())
        return cls(
            {name: [source for source in planner.inputs_of(name) if source in landed] for name in datasets},
            {
                name: sorted({Ref.parse(part).dataset for part in parts} & set(datasets))
                for name, parts in lake.settings.mixes.items()
            },
        )

    def definitions(self) -> list[dg.Definitions]:
        return [
            source_definitions(),
            erasure_definitions(),
            *(dataset_definitions(name, sources) for name, sources in self.datasets.items()),
            *(mix_definitions(name, datasets) for name, datasets in self.mixes.items()),
        ]
