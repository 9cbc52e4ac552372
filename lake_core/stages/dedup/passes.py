"""One pass over the drops of one source or several, in which each turn is judged against those before it.

A turn is one source's drop. Its decisions depend on nothing after it, so they are stored under a key that chains the
turns up to it, and a build judges only the turns that the index does not have yet.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

from lake_core.base.drop_names import drop_order
from lake_core.base.keys import cache_key
from lake_core.runtime.chunk_lists import ChunkList, ChunkPage, Place
from lake_core.runtime.chunks import Chunk, output_path
from lake_core.runtime.stage import stage_key
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup import index
from lake_core.stages.dedup.batch import Batch, CopyBatch
from lake_core.stages.dedup.candidates import Turn
from lake_core.stages.dedup.index import IndexDamagedError, Merge, Run, Tier
from lake_core.stages.dedup.policy import BUCKET_LIMIT, OUTPUT, VERSION, Policy
from lake_core.stages.dedup.pool import signing
from lake_core.stages.dedup.sizes import Sizes
from lake_format.errors import REPAIR, DamagedError
from lake_format.storage import Store

# A page that changes a little in each drop makes a chain, which takes a round for each turn of a batch.
BATCH_DROPS = 64


class Pass(ABC):
    output: str

    def __init__(
        self,
        workspace: Workspace,
        label: str,
        pools: Sequence[ChunkList],
        rule: Sequence[object],
        ranks: Sequence[int] = (),
    ) -> None:
        """`rule` stands for what decides. Sources of a lower rank have all their turns first."""
        self._workspace, self._label, self._pools = workspace, label, pools
        self.identity = cache_key(*rule, [pool.identity for pool in pools], *[ranks] * (len(set(ranks)) > 1))
        self.folder = f"{index.FOLDER}/{self.identity}"
        # Each turn is a source and a drop's place in it.
        self.turns = [(source, drop) for source, pool in enumerate(pools) for drop in range(len(pool.drops))]
        if len(pools) > 1:
            self.turns.sort(key=lambda turn: (ranks[turn[0]] if ranks else 0, drop_order(self._name_of(turn))))
        chain, self.keys = hashlib.sha256(), []
        for source, drop in self.turns:
            chain.update(f"{source} {pools[source].drop_key(drop)}\n".encode(errors="backslashreplace"))
            self.keys.append(chain.hexdigest()[:32])
        self.decided = [Decided(self, source, pool) for source, pool in enumerate(pools)]

    @abstractmethod
    def _sizes(self) -> Sizes: ...

    @abstractmethod
    def _new_batch(self, scratch: Store, sizes: Sizes) -> Batch: ...

    def side_files(self, source: int, chunk: Chunk) -> Iterable[str]:
        """What it has stored beside a chunk's outputs."""
        return ()

    def _name_of(self, turn: tuple[int, int]) -> str:
        return self._pools[turn[0]].drops[turn[1]].name

    @property
    def index(self) -> Store:
        return self._workspace.outputs.child(self.folder)

    def judge_from(self, turn: int) -> None:
        """From there to the end, or from earlier if the index does not reach that far."""
        stored = index.read_tiers(self.index)
        tiers = list(takewhile(lambda tier: tier.stop <= turn and tier.key == self.keys[tier.stop - 1], stored))
        try:
            self._extend(tiers)
        except IndexDamagedError:
            self._extend([])

    def _extend(self, tiers: list[Tier]) -> None:
        while (start := tiers[-1].stop if tiers else 0) < len(self.turns):
            tiers = self._merged([*tiers, self._batch(tiers, range(start, min(start + BATCH_DROPS, len(self.turns))))])
            index.write_tiers(self.index, [pool.drops[0].source for pool in self._pools if pool.drops], tiers)

    def _batch(self, tiers: Sequence[Tier], turns: range) -> Tier:
        sizes = self._sizes()
        sizes.add(
            (turn, source, self._pools[source].path((page.drop, page.number)), page)
            for turn, source, page in self._pages(turns)
        )
        with self._workspace.scratch() as scratch:
            batch = self._new_batch(scratch, sizes)
            entries, runs = batch.judge(tiers, [self._earlier(*turn) for turn in self.turns[: turns.start]])
            outputs = batch.outputs({turn: cache_key(self.identity, self.keys[turn]) for turn in turns})
            for _, source, page in self._pages(turns):
                self.decided[source].keep([page.under(list(islice(outputs, len(page.chunks))))])
        last_drop = max(map(self._name_of, self.turns[: turns.stop]), key=drop_order)
        return Tier(turns.stop, self.keys[turns[-1]], last_drop, entries, runs)

    def _earlier(self, source: int, drop: int) -> Turn:
        return Turn(source, self._pools[source].drops[drop].folder, self.decided[source].key_of(drop))

    def _pages(self, turns: range) -> Iterator[tuple[int, int, ChunkPage]]:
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
        bare = any(run.bare for tier in tiers for run in tier.runs)
        run = Run.new(self._sizes().tasks_for(entries), entries, bare)
        counts = engine.run(
            f"{self._label}: merge", [Merge(self.index, tiers[-count:], run, n) for n in range(run.files)]
        )
        return [*tiers[:-count], replace(tiers[-1], entries=sum(counts), runs=(run,))]


class CopyPass(Pass):
    """In a turn: given split, larger picture, id, file, record. One goes only for an earlier kept one."""

    output = OUTPUT

    def __init__(
        self, workspace: Workspace, label: str, pools: Sequence[ChunkList], policy: Policy, ranks: Sequence[int] = ()
    ) -> None:
        self.policy = policy
        nearnesses = [one and (one, stage_key(one.signatures)) for one in (*policy.within, policy.across)]
        super().__init__(workspace, label, pools, (VERSION, BUCKET_LIMIT, nearnesses), ranks)

    def _sizes(self) -> Sizes:
        return Sizes(self.policy, self._workspace.engine.workers)

    def _new_batch(self, scratch: Store, sizes: Sizes) -> Batch:
        return CopyBatch(self._workspace, scratch, self.index, self._label, sizes)

    def side_files(self, source: int, chunk: Chunk) -> Iterator[str]:
        """The signatures, from which it can make the index again."""
        for nearness in filter(None, (self.policy.within[source], self.policy.across)):
            key = signing(self._workspace.outputs, nearness, chunk).key
            yield output_path(chunk.folder, nearness.signatures.name, key)


class Decided(ChunkList):
    """One source's pool under the pass's output."""

    def __init__(self, judging: Pass, source: int, pool: ChunkList) -> None:
        super().__init__(pool, judging.output, cache_key(judging.identity, source))
        self._pass, self._source = judging, source
        self._turns = [turn for turn, (of, _) in enumerate(judging.turns) if of == source]

    def drop_key(self, drop: int) -> str:
        return self._pass.keys[self._turns[drop]]

    def drops_key(self, count: int) -> str:
        return self.drop_key(count - 1) if count else ""

    def compute(self, places: Sequence[Place]) -> list[ChunkPage]:
        self._pass.judge_from(self._turns[places[0][0]])
        pages = [page for place in places if (page := self.read_marker(place))]
        if len(pages) < len(places):
            raise DamagedError(f"Dedup's decisions in {self.workspace.outputs.url()} went missing. {REPAIR}")
        return pages

    def other_files(self) -> Iterator[str]:
        yield from (f"{self._pass.folder}/{key}" for key in index.files_of(index.read_tiers(self._pass.index)))
        yield from (key for chunk in self.chunks() for key in self._pass.side_files(self._source, chunk))
