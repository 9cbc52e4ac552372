"""What a stage declares. The order of work, keys, the published schema, assets and lineage all follow from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pyarrow as pa

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key, library_versions
from lake_core.base.tasks import ONE_CORE, Needs
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.metrics import Metric, metric_of
from lake_core.runtime.statistics import Statistics
from lake_core.runtime.workspace import Workspace
from lake_format.manifest import CopyTable, LabelTable, Shard


@dataclass(frozen=True)
class StageResult:
    """What a stage made of one source."""

    key: str  # stands for it, and is its asset's data version
    pages: ChunkList  # with the stage's outputs on top
    statistics: Sequence[Statistics]  # by worker
    warnings: Sequence[str] = ()
    # What a stage that writes to the published zone gives the manifest:
    shards: Sequence[Shard] = ()
    labels: Sequence[LabelTable] = ()
    copies: Sequence[CopyTable] = ()
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    fraction: float = 1.0  # the share that the sample took
    ledger: Mapping[str, Sequence[Statistics]] = field(default_factory=dict)  # its last word on earlier stages

    @classmethod
    def of_chunks(cls, pages: ChunkList) -> Self:
        return cls(pages.key, pages, *pages.totals())


@dataclass(frozen=True)
class Inputs:
    """What a stage is given of one source: the outputs of the stages that it has an edge from, and no others."""

    source: str
    landed: Sequence[Drop]
    outputs: Mapping[str, StageResult]
    pages: ChunkList  # as the stage before it left them


class Stage(ABC):
    """A stage as one source has it set.

    It is a small frozen dataclass that is pickled to workers. Making one imports nothing heavy and loads no model,
    because `lake status` makes them too; a worker loads those on first use and keeps them.
    """

    name: str  # the asset, and the first part of a ledger reason
    version: int  # raise it whenever the output changes

    family: str | None = None  # the name that manifests give its version under, if several stages share one
    aside = False  # whether the next stage passes it by, and takes the records of the one before
    # Whether its verdict on a record hangs on other records. After an erasure, only the ledger can then repeat it.
    replayed = False
    publishes = False  # whether it writes files that the manifest lists
    is_computed = True  # false for one that stands for a version's stored outputs

    @property
    @abstractmethod
    def reads(self) -> tuple[str, ...]:
        """The columns that it needs, of the records that the stage before it kept."""

    @property
    def description(self) -> str:
        """For one that the registry does not list."""
        return ""

    @property
    def uses(self) -> tuple[str, ...]:
        """The stages aside whose outputs it reads, where the source has them."""
        return ()

    @property
    def writes(self) -> tuple[str, ...]:
        """The columns that it adds or changes."""
        return ()

    @property
    def columns(self) -> Mapping[str, str]:
        """Those of them that it adds to the published schema, with their Arrow types."""
        return {}

    @property
    def needs(self) -> Needs:
        return ONE_CORE

    @property
    def libraries(self) -> tuple[str, ...]:
        """The distributions whose versions shape the output."""
        return ()

    @abstractmethod
    def identity(self) -> Mapping[str, Any]:
        """The settings that shape the output, as JSON values, with models and code by content hash."""

    @abstractmethod
    def run(self, workspace: Workspace, inputs: Inputs) -> StageResult:
        """Compute whatever is not stored yet."""

    @classmethod
    def run_together(cls, workspace: Workspace, sources: Sequence[tuple[Any, Inputs]]) -> list[StageResult]:
        """For all the sources of a dataset, each with its own instance of the stage."""
        return [stage.run(workspace, inputs) for stage, inputs in sources]

    def other_files(self, workspace: Workspace, inputs: Inputs, output: StageResult) -> Iterable[str]:
        """The keys of stored work that is no part of its output, and that a later build goes on from."""
        return ()

    def metrics(self, batch: pa.RecordBatch, written: Mapping[str, pa.Array]) -> list[Metric]:
        """Every value that it measures, on documents that it has judged. It runs no model: `written` has its scores."""
        own = {name: written[name] for name in self.columns if name in written}
        return [metric_of(n, v) for n, v in own.items() if pa.types.is_integer(v.type) or pa.types.is_floating(v.type)]

    def setting_behind(self, rule: str) -> str:
        """The key, within its source's or dataset's settings, that decides on the removals by this rule."""
        return self.name

    def warm_up(self) -> None:  # noqa: B027
        """Import and load what it needs, and raise a `SettingsError` if a model or an extra is unusable."""


class JointStage(Stage):
    """A stage that judges a dataset's sources against each other."""

    def run(self, workspace: Workspace, inputs: Inputs) -> StageResult:
        return self.run_together(workspace, [(self, inputs)])[0]

    @classmethod
    @abstractmethod
    def run_together(cls, workspace: Workspace, sources: Sequence[tuple[Any, Inputs]]) -> list[StageResult]: ...


def stage_key(stage: Stage) -> str:
    """Stands for everything that shapes a stage's output, apart from its input."""
    return cache_key(stage.name, stage.version, dict(stage.identity()), library_versions(stage.libraries))


def published_columns(stages: Sequence[Stage]) -> dict[str, str]:
    return dict(sorted(column for stage in stages for column in stage.columns.items()))
