"""Some consecutive drops that are judged together, and what their steps run on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from lake_core.base.parallel import batched
from lake_core.base.tasks import ONE_CORE, Engine, Needs, Result, Task
from lake_core.runtime.chunks import StageOutput
from lake_core.runtime.statistics import Statistics, Stopwatch, added
from lake_core.stages.dedup.candidates import EarlierDrop
from lake_core.stages.dedup.index import Run, Tier
from lake_core.stages.dedup.numbering import ChunkGroup
from lake_core.stages.dedup.sizes import Sizes
from lake_format.storage import Store

TASKS_AT_ONCE = 20_000


class MeteredEngine(Engine):
    """Adds up what the tasks of another engine cost, so that each chunk can be charged its share."""

    def __init__(self, engine: Engine, stage: str) -> None:
        super().__init__(engine.workers)
        self._engine, self._stage, self.spent = engine, stage, Statistics()

    def map(
        self, label: str, function: Callable[..., Result], *items: Iterable[Any], needs: Needs = ONE_CORE
    ) -> list[Result]:
        results = []
        for some in batched(zip(*items, strict=True), TASKS_AT_ONCE):
            timed = self._engine.map(f"{self._stage}: {label}", partial(_timed, function), some, needs=needs)
            self.spent = added([self.spent, *(statistics for _, statistics in timed)])
            results += [result for result, _ in timed]
        return results

    def _completed(self, tasks: Sequence[Task[Result]], needs: Needs) -> Iterator[tuple[int, Result]]:
        return self._engine._completed(tasks, needs)


def _timed(function: Callable[..., Result], arguments: Sequence[Any]) -> tuple[Result, Statistics]:
    watch = Stopwatch()
    return function(*arguments), watch.stamp(Statistics())


@dataclass(frozen=True)
class Batch:
    engine: MeteredEngine
    store: Store
    scratch: Store
    index: Store
    sizes: Sizes
    tiers: Sequence[Tier]  # of the index, which has all the earlier drops
    earlier: Sequence[EarlierDrop]
    keys: Mapping[int, str]  # for each of its drops, by position: a key of it and of all before it


@dataclass(frozen=True)
class Judged:
    """A batch whose decisions are made."""

    write: Callable[[ChunkGroup], list[StageOutput]]  # the task that writes them as a group's outputs
    entries: int = 0  # that it has added to the index
    runs: tuple[Run, ...] = ()  # which hold those
