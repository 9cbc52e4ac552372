"""What a stage declares. The order of work, keys, the published schema, assets and lineage all follow from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lake_core.base.keys import cache_key, library_versions
from lake_core.base.tasks import ONE_CORE, Needs
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.metrics import Metric, metric_of
from lake_core.runtime.one_pass import Step
from lake_core.runtime.work import Inputs, StageResult, Work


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

    def plan(self, inputs: Inputs) -> Work:
        """Compare its keys with what is stored. It changes nothing, and may be called before its inputs are finished.

        A key that hangs on unfinished work, as the cut of `top` does, is taken from what is cached.
        """
        return Work.to_finish(inputs, ChunkList(inputs.chunks, self.name, stage_key(self)))

    @abstractmethod
    def run(self, work: Work) -> StageResult:
        """Carry out what `plan` gave. Its inputs are finished."""

    @classmethod
    def plan_together(cls, sources: Sequence[tuple[Any, Inputs]]) -> list[Work]:
        """For all the sources of a dataset, each with its own instance of the stage."""
        return [stage.plan(inputs) for stage, inputs in sources]

    @classmethod
    def run_together(cls, sources: Sequence[tuple[Any, Work]]) -> list[StageResult]:
        return [stage.run(work) for stage, work in sources]

    def step(self, results: Mapping[str, StageResult], chunks: ChunkList) -> Step | None:
        """What the task of an earlier stage can do for it, if anything. `results` and `chunks` are not finished yet."""
        return None

    def other_files(self, result: StageResult) -> Iterable[str]:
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

    def run(self, work: Work) -> StageResult:
        return self.run_together([(self, work)])[0]

    @classmethod
    @abstractmethod
    def run_together(cls, sources: Sequence[tuple[Any, Work]]) -> list[StageResult]: ...


@dataclass(frozen=True)
class StandIn(Stage):
    """Takes a stage's place while a version is made again, and gives what that version has stored."""

    version = 1

    stage: Stage

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.stage.name

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    @property
    def writes(self) -> tuple[str, ...]:
        return self.stage.writes


def stage_key(stage: Stage) -> str:
    """Stands for everything that shapes a stage's output, apart from its input."""
    return cache_key(stage.name, stage.version, dict(stage.identity()), library_versions(stage.libraries))


def published_columns(stages: Sequence[Stage]) -> dict[str, str]:
    return dict(sorted(column for stage in stages for column in stage.columns.items()))
