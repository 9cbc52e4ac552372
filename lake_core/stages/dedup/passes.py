"""One dedup pass over the drops of one source or several.

Documents are judged in the order (drop, source, larger picture, id, file, record), and one goes only when an earlier
kept one is close enough. So a drop's decisions depend on nothing after it: they are stored under a key that chains the
drops up to it, and a build judges only the turns that the band index does not have yet.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

from lake_core.base.drop_names import drop_order
from lake_core.base.keys import cache_key
from lake_core.runtime.pages import Page, Pages, Place
from lake_core.runtime.stage import stage_key
from lake_core.runtime.units import layer_path
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup import index
from lake_core.stages.dedup.candidates import Turn
from lake_core.stages.dedup.index import IndexDamagedError, Merge, Run, Tier
from lake_core.stages.dedup.policy import BUCKET_LIMIT, LAYER, VERSION, Policy
from lake_core.stages.dedup.pool import signing
from lake_core.stages.dedup.sizes import Sizes
from lake_core.stages.dedup.waves import Wave
from lake_format.errors import REPAIR, DamagedError
from lake_format.storage import Store

# A page that changes a little in each drop makes a chain, which takes a round for each turn of a wave.
WAVE_TURNS = 64


class Pass:
    def __init__(self, workspace: Workspace, label: str, pools: Sequence[Pages], policy: Policy) -> None:
        self._workspace, self._label, self._pools, self.policy = workspace, label, pools, policy
        nearnesses = [one and (one, stage_key(one.signatures)) for one in (*policy.within, policy.across)]
        self.identity = cache_key(VERSION, BUCKET_LIMIT, nearnesses, [pool.identity for pool in pools])
        self.folder = f"{index.FOLDER}/{self.identity}"
        # Each turn is a source and a drop's place in it.
        self.turns = [(source, drop) for source, pool in enumerate(pools) for drop in range(len(pool.drops))]
        if len(pools) > 1:
            self.turns.sort(key=lambda turn: drop_order(pools[turn[0]].drops[turn[1]].name))
        chain, self.keys = hashlib.sha256(), []
        for source, drop in self.turns:
            chain.update(f"{source} {pools[source].drop_key(drop)}\n".encode(errors="backslashreplace"))
            self.keys.append(chain.hexdigest()[:32])
        self.decided = [Decided(self, source, pool) for source, pool in enumerate(pools)]

    @property
    def index(self) -> Store:
        return self._workspace.outputs.child(self.folder)

    def judge_from(self, turn: int) -> None:
        """From there to the end, or from earlier if the index does not reach that far."""
        stored = index.recall_tiers(self.index)
        tiers = list(takewhile(lambda tier: tier.stop <= turn and tier.key == self.keys[tier.stop - 1], stored))
        try:
            self._extend(tiers)
        except IndexDamagedError:
            self._extend([])

    def _extend(self, tiers: list[Tier]) -> None:
        while (start := tiers[-1].stop if tiers else 0) < len(self.turns):
            tiers = self._merged([*tiers, self._wave(tiers, range(start, min(start + WAVE_TURNS, len(self.turns))))])
            index.remember_tiers(self.index, [pool.drops[0].source for pool in self._pools if pool.drops], tiers)

    def _wave(self, tiers: Sequence[Tier], turns: range) -> Tier:
        sizes = Sizes(self.policy, self._workspace.engine.workers)
        sizes.add(
            (turn, source, self._pools[source].path((page.drop, page.number)), page)
            for turn, source, page in self._pages(turns)
        )
        with self._workspace.scratch() as scratch:
            wave = Wave(self._workspace, scratch, self.index, self._label, sizes)
            entries, runs = wave.judge(tiers, [self._earlier(*turn) for turn in self.turns[: turns.start]])
            layers = wave.layers({turn: cache_key(self.identity, self.keys[turn]) for turn in turns})
            for _, source, page in self._pages(turns):
                self.decided[source].keep([page.under(list(islice(layers, len(page.units))))])
        source, drop = self.turns[turns[-1]]
        return Tier(turns.stop, self.keys[turns[-1]], self._pools[source].drops[drop].name, entries, runs)

    def _earlier(self, source: int, drop: int) -> Turn:
        return Turn(source, self._pools[source].drops[drop].folder, self.decided[source].key_of(drop))

    def _pages(self, turns: range) -> Iterator[tuple[int, int, Page]]:
        own = [self.turns[turn] for turn in turns]
        streams = [pool.read([drop for of, drop in own if of == source]) for source, pool in enumerate(self._pools)]
        for turn, (source, _) in zip(turns, own, strict=True):
            first = next(streams[source])
            yield turn, source, first
            yield from ((turn, source, page) for page in islice(streams[source], first.of - 1))

    def _merged(self, tiers: list[Tier]) -> list[Tier]:
        if (count := index.due_to_merge(tiers)) == 1:
            return tiers
        engine, entries = self._workspace.engine, sum(tier.entries for tier in tiers[-count:])
        run = Run.new(Sizes(self.policy, engine.workers).tasks_for(entries), entries)
        counts = engine.run(
            f"{self._label}: merge", [Merge(self.index, tiers[-count:], run, n) for n in range(run.files)]
        )
        return [*tiers[:-count], replace(tiers[-1], entries=sum(counts), runs=(run,))]


class Decided(Pages):
    """One source's pool under the pass's layer."""

    def __init__(self, judging: Pass, source: int, pool: Pages) -> None:
        super().__init__(pool, LAYER, cache_key(judging.identity, source))
        self._pass, self._source = judging, source
        self._turns = [turn for turn, (of, _) in enumerate(judging.turns) if of == source]

    def drop_key(self, drop: int) -> str:
        return self._pass.keys[self._turns[drop]]

    def drops_key(self, count: int) -> str:
        return self.drop_key(count - 1) if count else ""

    def compute(self, places: Sequence[Place]) -> list[Page]:
        self._pass.judge_from(self._turns[places[0][0]])
        pages = [page for place in places if (page := self.recall(place))]
        if len(pages) < len(places):
            raise DamagedError(f"Dedup's decisions in {self.workspace.outputs.url()} went missing. {REPAIR}")
        return pages

    def other_files(self) -> Iterator[str]:
        """The index, and the signatures from which a pass can make it again."""
        yield from (f"{self._pass.folder}/{key}" for key in index.files_of(index.recall_tiers(self._pass.index)))
        for unit in self.units():
            for nearness in filter(None, (self._pass.policy.within[self._source], self._pass.policy.across)):
                key = signing(self.workspace.outputs, nearness, unit).key
                yield layer_path(unit.folder, nearness.signatures.name, key)
