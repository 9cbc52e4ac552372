"""One dedup pass over the drops of one source or several.

Documents are judged in the order (drop, source, larger picture, id, file, record), and one goes only when an earlier
kept one is close enough. So a drop's decisions depend on nothing after it: they are stored under a key that chains the
drops up to it, and a build judges only the drops from the first that has none.

The steps are `Spread`, `Join`, `Connect`, `Fetch`, `Decide` and `Mark`. Rows pass between them through scratch
storage, and the driver sees only counts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Generic

from lake_core.base.drop_names import drop_order
from lake_core.base.keys import cache_key
from lake_core.base.tasks import Result, Task
from lake_core.runtime.document_stage import run_stage
from lake_core.runtime.figures import Figures, Stopwatch
from lake_core.runtime.layers import recall_layers, remember_layers
from lake_core.runtime.stage import stage_key
from lake_core.runtime.units import DropUnits, Layer
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup.candidates import Connect, Join, Spread
from lake_core.stages.dedup.decisions import LAYER, Decide, Fetch, Mark
from lake_core.stages.dedup.policy import BUCKET_LIMIT, VERSION, Nearness, Policy
from lake_core.stages.dedup.pool import Member

_JOIN_ENTRIES = 4_000_000
_TEAM_DOCUMENTS = 100_000
_TEAM_BYTES = 96 << 20


@dataclass(frozen=True)
class Contender:
    """One source's drops: as screened, for signatures that every dataset shares, and as they enter this pass."""

    screened: Sequence[DropUnits]
    pool: Sequence[DropUnits]


def deduplicate(
    workspace: Workspace, label: str, sources: Sequence[Contender], policy: Policy
) -> list[list[DropUnits]]:
    """Each source's pool under a layer of decisions."""
    turns = sorted(
        ((source, place) for source, contender in enumerate(sources) for place in range(len(contender.pool))),
        key=lambda turn: (drop_order(sources[turn[0]].pool[turn[1]].name), turn[0]),
    )
    nearnesses = [
        nearness and (nearness, stage_key(nearness.signatures)) for nearness in (*policy.within, policy.across)
    ]
    keys, key = {}, cache_key(VERSION, BUCKET_LIMIT, nearnesses)
    decided: dict[tuple[int, int], DropUnits] = {}
    for number, (source, place) in enumerate(turns):
        drop = sources[source].pool[place]
        key = keys[source, place] = cache_key(key, source, drop.name, drop.key, drop.revision)
        if len(decided) == number and (stored := recall_layers(workspace.outputs, drop, LAYER, key)):
            decided[source, place] = stored

    if len(decided) < len(turns):
        within = [_signed(workspace, c, nearness) for c, nearness in zip(sources, policy.within, strict=True)]
        across = [_signed(workspace, contender, policy.across) for contender in sources]
        members: list[Member] = []
        for number, (source, place) in enumerate(turns):
            for at, unit in enumerate(sources[source].pool[place].units):
                earlier = decided[source, place].units[at].top if number < len(decided) else None
                signatures = within[source][place][at], across[source][place][at]
                key = cache_key(keys[source, place], at)
                members.append(Member(len(members), number, source, unit, *signatures, key, earlier))
        layers = iter(_Round(workspace, label, policy, members).run())
        for source, place in turns[len(decided) :]:
            drop = sources[source].pool[place]
            own = list(islice(layers, len(drop.units)))
            decided[source, place] = remember_layers(workspace.outputs, drop, LAYER, keys[source, place], own)
    return [[decided[source, place] for place in range(len(c.pool))] for source, c in enumerate(sources)]


def _signed(workspace: Workspace, source: Contender, nearness: Nearness | None) -> list[list[Layer | None]]:
    """The layer of signatures by drop and unit."""
    drops = run_stage(workspace, nearness.signatures if nearness else None, source.screened)
    return [[unit.top if nearness else None for unit in drop.units] for drop in drops]


@dataclass(frozen=True)
class _Timed(Generic[Result]):
    task: Task[Result]

    def __str__(self) -> str:
        return str(self.task)

    def run(self) -> tuple[Result, Figures]:
        watch = Stopwatch()
        return self.task.run(), watch.stamp(Figures())


class _Round:
    """Decides the members that are not decided yet."""

    def __init__(self, workspace: Workspace, label: str, policy: Policy, members: list[Member]) -> None:
        self._workspace, self._label, self._policy, self._members = workspace, label, policy, members
        self._spent: list[Figures] = []

    def run(self) -> list[Layer]:
        new = [member for member in self._members if member.decided is None]
        if not new:
            return []
        store, policy, engine = self._workspace.outputs, self._policy, self._workspace.engine
        documents = sum(member.unit.top.figures.records_out for member in self._members)
        size = sum(member.unit.top.figures.bytes_out for member in self._members)
        teams = self._teams(min(_TEAM_BYTES, size // (2 * engine.workers) + (4 << 20)))
        firsts = tuple(team[0].position for team in teams)
        entries = documents * (1 + _bands(policy.across) + max(map(_bands, policy.within)))
        joins = entries // _JOIN_ENTRIES + min(engine.workers, 1 + entries // 50_000)
        with self._workspace.scratch() as scratch:
            self._step("keys", [Spread(store, scratch, policy, n, team, joins) for n, team in enumerate(teams)])
            groups = 0
            if sum(self._step("join", [Join(scratch, n, len(teams), new[0].position) for n in range(joins)])):
                [groups] = self._step("group", [Connect(scratch, joins, firsts, size / documents, engine.workers)])
                self._step("read", [Fetch(store, scratch, policy, n, team, groups) for n, team in enumerate(teams)])
                self._step("compare", [Decide(scratch, policy, n, firsts) for n in range(groups)])
            marks = [Mark(store, scratch, n, team, groups) for n, team in enumerate(teams) if not team[-1].decided]
            layers = [layer for some in engine.run(f"{self._label}: mark", marks) for layer in some]
        total = sum(member.unit.rows for member in new)
        return [self._charged(layer, m, m.unit.rows / total) for layer, m in zip(layers, new, strict=True)]

    def _step(self, name: str, tasks: Sequence[Task[Result]]) -> list[Result]:
        results = self._workspace.engine.run(f"{self._label}: {name}", [_Timed(task) for task in tasks])
        self._spent += [figures for _, figures in results]
        return [result for result, _ in results]

    def _teams(self, most_bytes: int) -> list[tuple[Member, ...]]:
        """The members in runs that are each a fair task."""
        teams: list[list[Member]] = []
        documents = size = 0
        for member in self._members:
            if not teams or documents >= _TEAM_DOCUMENTS or size >= most_bytes:
                teams.append([])
                documents = size = 0
            teams[-1].append(member)
            documents += member.unit.top.figures.records_out
            size += member.unit.top.figures.bytes_out
        return [tuple(team) for team in teams]

    def _charged(self, layer: Layer, member: Member, share: float) -> Layer:
        """The layer, with the time of its signatures and its share of the steps that work on all units at once."""
        own = [layer.figures, *([member.within.figures] if member.within else [])]
        figures = replace(
            layer.figures,
            milliseconds=sum(f.milliseconds for f in own) + share * sum(f.milliseconds for f in self._spent),
            cpu_seconds=sum(f.cpu_seconds for f in own) + share * sum(f.cpu_seconds for f in self._spent),
        )
        return replace(layer, figures=figures)


def _bands(nearness: Nearness | None) -> int:
    """About how many keys a document has for it."""
    return 0 if nearness is None else nearness.signatures.banding.bands if nearness.signatures.banding else 20
