"""Judging the documents of some consecutive turns, against each other and against the index.

Rows pass between the steps through exchanges, and the driver sees only counts:

    Spread, Join    which documents share a bucket
    Fetch           those, with their features, to their partitions
    JudgePartition       and while any is undecided: FindHeads, Lend, JudgePartition
    Report          the verdicts to Mark, which writes the outputs, and the kept documents to IndexKept
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from lake_core.base.parallel import batched
from lake_core.base.shuffle import Shuffle
from lake_core.base.tasks import Result, Task
from lake_core.runtime.chunks import StageOutput
from lake_core.runtime.statistics import Statistics, Stopwatch, added, charged
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup import sizes as limits
from lake_core.stages.dedup.candidates import Fetch, Join, Spread, Turn
from lake_core.stages.dedup.decisions import IndexKept, Mark, Report
from lake_core.stages.dedup.index import Run, Tier
from lake_core.stages.dedup.pool import Team
from lake_core.stages.dedup.replicas import FindHeads, Lend
from lake_core.stages.dedup.sizes import Sizes
from lake_core.stages.dedup.verification import JudgePartition
from lake_format.storage import Store

_TASKS_AT_ONCE = 20_000
_REPLICAS = 4  # that a partition has room for, for each document that it is meant to hold


@dataclass(frozen=True, slots=True)
class _Timed(Generic[Result]):
    task: Task[Result]

    def __str__(self) -> str:
        return str(self.task)

    def run(self) -> tuple[Result, Statistics]:
        watch = Stopwatch()
        return self.task.run(), watch.stamp(Statistics())


class Batch(ABC):
    def __init__(self, workspace: Workspace, scratch: Store, index: Store, label: str, sizes: Sizes) -> None:
        self._engine, self._store, self._scratch, self._index = workspace.engine, workspace.outputs, scratch, index
        self._label, self._sizes, self._policy, self._teams = label, sizes, sizes.policy, sizes.teams
        self._firsts = np.array([team[0].first for team in sizes.teams], np.int64)
        self._spent = Statistics()
        self._verdicts: Shuffle | None = None

    @abstractmethod
    def judge(self, tiers: Sequence[Tier], turns: Sequence[Turn]) -> tuple[int, tuple[Run, ...]]:
        """Returns how many entries it has indexed, and their runs."""

    @abstractmethod
    def _mark(self, keys: Mapping[int, str], number: int, team: Team) -> Task[list[StageOutput]]: ...

    def outputs(self, keys: Mapping[int, str]) -> Iterator[StageOutput]:
        """Of every chunk in order, each with its share of the costs of the steps before."""
        marks = (self._mark(keys, *one) for one in enumerate(self._teams))
        for some in batched(marks, _TASKS_AT_ONCE // 4):
            for output in (output for own in self._engine.run(f"{self._label}: mark", some) for output in own):
                share = output.statistics.records_in / max(self._sizes.documents, 1)
                yield replace(output, statistics=charged(output.statistics, self._spent, share))

    def _exchange(self, name: str, senders: int, parts: int) -> Shuffle:
        return Shuffle.between(self._scratch, name, senders, parts)

    def _step(self, name: str, tasks: Iterable[Task[Result]], *sent: Shuffle) -> list[Result]:
        results = []
        for some in batched(map(_Timed, tasks), _TASKS_AT_ONCE):
            timed = self._engine.run(f"{self._label}: {name}", some)
            self._spent = added([self._spent, *(statistics for _, statistics in timed)])
            results += [result for result, _ in timed]
        for exchange in sent:
            self._relay(exchange)
        return results

    def _relay(self, exchange: Shuffle) -> None:
        for relays in exchange.relays():
            self._engine.map(f"{self._label}: relay", exchange.relay, relays)


class CopyBatch(Batch):
    def judge(self, tiers: Sequence[Tier], turns: Sequence[Turn]) -> tuple[int, tuple[Run, ...]]:
        sizes, teams = self._sizes, len(self._teams)
        if not sizes.documents:
            return 0, ()
        keys = self._exchange("keys", teams, sizes.joins(tiers))
        self._step("keys", (Spread(self._store, self._policy, keys, *one) for one in enumerate(self._teams)), keys)
        links = self._exchange("links", keys.parts, teams + (sizes.old_fetches if tiers else 0))
        alone = Run.new(keys.parts, sizes.entries)
        joins = (Join(self._index, tiers, alone, keys, links, self._firsts, n) for n in range(keys.parts))
        indexed, shared, old = np.sum(self._step("join", joins, links), axis=0).tolist()
        keys.discard()
        if not shared:
            return indexed, (alone,)

        partitions = self._exchange("homes", links.parts if old else teams, sizes.partitions(shared, old))
        fetch = Fetch(self._store, self._policy, links, partitions, limits.CROWD, 0, ())
        fetches = (
            replace(fetch, number=n, team=self._teams[n]) if n < teams else replace(fetch, number=n, turns=turns)
            for n in range(partitions.senders)
        )
        self._step("read", fetches, partitions)
        links.discard()
        rounds, gathered = self._rounds(partitions)

        verdicts = self._verdicts = self._exchange("verdicts", partitions.parts, teams)
        kept = self._exchange("kept", partitions.parts, sizes.tasks_for(shared))
        reports = (
            Report(self._scratch, verdicts, kept, self._firsts, rounds + (gathered and n == 0), n)
            for n in range(partitions.parts)
        )
        self._step("report", reports, verdicts, kept)
        run = Run.new(kept.parts, shared)
        indexed += sum(self._step("index", (IndexKept(self._index, kept, run, n) for n in range(kept.parts))))
        return indexed, (alone, run)

    def _mark(self, keys: Mapping[int, str], number: int, team: Team) -> Mark:
        return Mark(self._store, self._verdicts, keys, number, team)

    def _rounds(self, arrivals: Shuffle) -> tuple[int, bool]:
        """Returns how many there were, and whether the first partition then took over what was left."""
        partitions, round, most = arrivals.parts, 0, self._sizes.partition_documents
        while True:
            offers = self._exchange(f"offers-{round}", partitions, partitions)
            judge = JudgePartition(self._scratch, self._policy, round, 0, arrivals, offers, _REPLICAS * most)
            counts = self._step("compare", (replace(judge, number=n) for n in range(partitions)))
            undecided, left, size = np.sum(counts, axis=0).tolist()
            arrivals.discard()
            if not undecided:
                return round + 1, False
            if left <= most and size <= _REPLICAS * limits.PARTITION_BYTES:
                self._step("compare", [replace(judge, round=round + 1, arrivals=None)])
                return round + 1, True
            notices, arrivals = (
                self._exchange(f"{name}-{round}", partitions, partitions) for name in ("notices", "guests")
            )
            self._relay(offers)
            self._step("heads", (FindHeads(offers, notices, n) for n in range(partitions)), notices)
            self._step("lend", (Lend(self._scratch, notices, arrivals, round, n) for n in range(partitions)), arrivals)
            for folder in (offers.name, notices.name, f"left-{round - 1}"):
                self._scratch.delete_folder(folder)
            round += 1
