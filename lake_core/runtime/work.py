"""What a stage is given of one source, what it has left to do there, and what comes of that."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from lake_core.base.drop import Drop
from lake_core.base.parallel import batched
from lake_core.base.tasks import ONE_CORE, Needs
from lake_core.runtime.chunk_lists import PAGES_AT_ONCE, ChunkList, ChunkPage
from lake_core.runtime.chunks import Chunk, StageOutput
from lake_core.runtime.one_pass import Step, then_steps
from lake_core.runtime.statistics import Statistics, passed_on
from lake_core.runtime.totals import StageTotal
from lake_core.runtime.workspace import Workspace
from lake_format.manifest import CopyTable, LabelTable, Shard


@dataclass(frozen=True)
class StageResult:
    """What a stage made of one source."""

    key: str  # stands for it, and is its asset's data version
    chunks: ChunkList  # with the stage's outputs on top
    statistics: Sequence[Statistics]  # by worker
    warnings: Sequence[str] = ()
    # What a stage that writes to the published zone gives the manifest:
    shards: Sequence[Shard] = ()
    labels: Sequence[LabelTable] = ()
    copies: Sequence[CopyTable] = ()
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    fraction: float = 1.0  # the share that the sample took
    ledger: Mapping[str, Sequence[Statistics]] = field(default_factory=dict)  # its last word on earlier stages


@dataclass(frozen=True)
class Inputs:
    """The results of the stages that it has an edge from, and no others."""

    workspace: Workspace
    source: str
    results: Mapping[str, StageResult]
    chunks: ChunkList  # as the stage before it left them

    def passed_on(self) -> list[Statistics]:
        """The statistics of a stage that removes nothing."""
        return [passed_on(one) for one in StageTotal(self.chunks).add_new_drops().statistics]


@dataclass(frozen=True)
class Work:
    """One stage's part of a plan, for one source."""

    inputs: Inputs
    chunks: ChunkList  # where its outputs lie, or will
    # The drops that it has yet to work on, by position, each with the number of the page at which it goes on.
    unfinished: Mapping[int, int] = field(default_factory=dict)
    total: StageTotal | None = None  # none where it passes its input on
    steps: Sequence[Step] = ()  # of the stages after it, which its tasks run too

    @classmethod
    def to_finish(cls, inputs: Inputs, chunks: ChunkList, purpose: object = None) -> "Work":
        """Only the drops that its cached total does not cover are looked at, so the cost follows what is new."""
        total = StageTotal(chunks, purpose)
        drops = range(len(chunks.drops)) if chunks.identity in inputs.workspace.damaged else total.new_drops
        return cls(inputs, chunks, chunks.unfinished(drops), total)

    @property
    def workspace(self) -> Workspace:
        return self.inputs.workspace

    @property
    def drops(self) -> list[Drop]:
        return [self.chunks.drops[drop] for drop in self.unfinished]

    @property
    def pages_at_once(self) -> int:
        return max(PAGES_AT_ONCE, self.workspace.engine.workers // 16)

    def batches(self) -> Iterator[tuple[list[ChunkPage], list[Chunk]]]:
        """The pages of its input that it has not finished, a few at a time, with their chunks."""
        pages = self.chunks.below.pages(list(self.unfinished))
        for some in batched((page for page in pages if page.number >= self.unfinished[page.drop]), self.pages_at_once):
            yield some, [chunk for page in some for chunk in page.chunks]

    def map(
        self,
        function: Callable[..., StageOutput],
        argument: Callable[[Chunk], Any] | None = None,
        needs: Needs = ONE_CORE,
    ) -> StageResult:
        """Do it all, with a task for each chunk: `function(chunk)`, or `function(chunk, argument(chunk))`."""
        if self.steps and needs == ONE_CORE:
            function = partial(then_steps, function, self.steps)
        for pages, chunks in self.batches():
            items = [chunks, map(argument, chunks)] if argument else [chunks]
            self.chunks.finish_with(pages, self.workspace.engine.map(self.chunks.stage, function, *items, needs=needs))
        return self.result()

    def result(self) -> StageResult:
        """Once it is done."""
        if self.total:
            self.total.add_new_drops()
        return self.result_so_far()

    def result_so_far(self) -> StageResult:
        """From which the later stages can be planned before it is done."""
        if self.total is None:
            return StageResult(self.chunks.key, self.chunks, [])
        return StageResult(self.chunks.key, self.chunks, self.total.statistics, self.total.warnings)
