"""Judging the documents of some consecutive turns, against each other and against the index.

Rows pass between the steps through exchanges, and the driver sees only counts:

    Spread, Join    which documents share a bucket
    Fetch           those, with their features, to their homes
    JudgeHome       and while any is undecided: FindHeads, Lend, JudgeHome
    Report          the verdicts to Mark, which writes the layers, and the kept documents to IndexKept
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from lake_core.base.parallel import batched
from lake_core.base.tasks import Result, Task
from lake_core.runtime.exchange import Exchange
from lake_core.runtime.figures import Figures, Stopwatch, added, charged
from lake_core.runtime.units import Layer
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup import sizes as limits
from lake_core.stages.dedup.candidates import Fetch, Join, Spread, Turn
from lake_core.stages.dedup.decisions import IndexKept, Mark, Report
from lake_core.stages.dedup.guests import FindHeads, Lend
from lake_core.stages.dedup.homes import JudgeHome
from lake_core.stages.dedup.index import Run, Tier
from lake_core.stages.dedup.pool import Team
from lake_core.stages.dedup.sizes import Sizes
from lake_format.storage import Store

_TASKS_AT_ONCE = 20_000
_GUESTS = 4  # that a home has room for, for each document that it is meant to hold


@dataclass(frozen=True, slots=True)
class _Timed(Generic[Result]):
    task: Task[Result]

    def __str__(self) -> str:
        return str(self.task)

    def run(self) -> tuple[Result, Figures]:
        watch = Stopwatch()
        return self.task.run(), watch.stamp(Figures())


class Wave(ABC):
    def __init__(self, workspace: Workspace, scratch: Store, index: Store, label: str, sizes: Sizes) -> None:
        self._engine, self._store, self._scratch, self._index = workspace.engine, workspace.outputs, scratch, index
        self._label, self._sizes, self._policy, self._teams = label, sizes, sizes.policy, sizes.teams
        self._firsts = np.array([team[0].first for team in sizes.teams], np.int64)
        self._spent = Figures()
        self._verdicts: Exchange | None = None

    @abstractmethod
    def judge(self, tiers: Sequence[Tier], turns: Sequence[Turn]) -> tuple[int, tuple[Run, ...]]:
        """Returns how many entries it has indexed, and their runs."""

    @abstractmethod
    def _mark(self, keys: Mapping[int, str], number: int, team: Team) -> Task[list[Layer]]: ...

    def layers(self, keys: Mapping[int, str]) -> Iterator[Layer]:
        """Of every unit in order, each with its share of the costs of the steps before."""
        marks = (self._mark(keys, *one) for one in enumerate(self._teams))
        for some in batched(marks, _TASKS_AT_ONCE // 4):
            for layer in (layer for own in self._engine.run(f"{self._label}: mark", some) for layer in own):
                share = layer.figures.records_in / max(self._sizes.documents, 1)
                yield replace(layer, figures=charged(layer.figures, self._spent, share))

    def _exchange(self, name: str, senders: int, parts: int) -> Exchange:
        return Exchange.between(self._scratch, name, senders, parts)

    def _step(self, name: str, tasks: Iterable[Task[Result]], *sent: Exchange) -> list[Result]:
        results = []
        for some in batched(map(_Timed, tasks), _TASKS_AT_ONCE):
            timed = self._engine.run(f"{self._label}: {name}", some)
            self._spent = added([self._spent, *(figures for _, figures in timed)])
            results += [result for result, _ in timed]
        for exchange in sent:
            self._relay(exchange)
        return results

    def _relay(self, exchange: Exchange) -> None:
        for relays in exchange.relays():
            self._step("relay", relays)


class CopyWave(Wave):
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

        homes = self._exchange("homes", links.parts if old else teams, sizes.homes(shared, old))
        fetch = Fetch(self._store, self._policy, links, homes, limits.CROWD, 0, ())
        fetches = (
            replace(fetch, number=n, team=self._teams[n]) if n < teams else replace(fetch, number=n, turns=turns)
            for n in range(homes.senders)
        )
        self._step("read", fetches, homes)
        links.discard()
        rounds, gathered = self._rounds(homes)

        verdicts = self._verdicts = self._exchange("verdicts", homes.parts, teams)
        kept = self._exchange("kept", homes.parts, sizes.tasks_for(shared))
        reports = (
            Report(self._scratch, verdicts, kept, self._firsts, rounds + (gathered and n == 0), n)
            for n in range(homes.parts)
        )
        self._step("report", reports, verdicts, kept)
        run = Run.new(kept.parts, shared)
        indexed += sum(self._step("index", (IndexKept(self._index, kept, run, n) for n in range(kept.parts))))
        return indexed, (alone, run)

    def _mark(self, keys: Mapping[int, str], number: int, team: Team) -> Mark:
        return Mark(self._store, self._verdicts, keys, number, team)

    def _rounds(self, arrivals: Exchange) -> tuple[int, bool]:
        """Returns how many there were, and whether the first home then took over what was left."""
        homes, round, most = arrivals.parts, 0, self._sizes.home_documents
        while True:
            offers = self._exchange(f"offers-{round}", homes, homes)
            judge = JudgeHome(self._scratch, self._policy, round, 0, arrivals, offers, _GUESTS * most)
            counts = self._step("compare", (replace(judge, number=n) for n in range(homes)))
            undecided, left, size = np.sum(counts, axis=0).tolist()
            arrivals.discard()
            if not undecided:
                return round + 1, False
            if left <= most and size <= _GUESTS * limits.HOME_BYTES:
                self._step("compare", [replace(judge, round=round + 1, arrivals=None)])
                return round + 1, True
            notices, arrivals = (self._exchange(f"{name}-{round}", homes, homes) for name in ("notices", "guests"))
            self._relay(offers)
            self._step("heads", (FindHeads(offers, notices, n) for n in range(homes)), notices)
            self._step("lend", (Lend(self._scratch, notices, arrivals, round, n) for n in range(homes)), arrivals)
            for folder in (offers.name, notices.name, f"left-{round - 1}"):
                self._scratch.delete_folder(folder)
            round += 1
