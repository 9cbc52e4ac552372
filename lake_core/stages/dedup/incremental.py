"""What near dedup and paragraph dedup share: each drop is judged against those before it, which are in an index.

A drop's decisions depend on nothing after it. So they are stored under a key of it and of all before it, and a build
judges only the drops that the index does not have yet. Here a drop's position is the one in the order of judging.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile

from lake_core.base.drop_names import drop_order
from lake_core.base.keys import cache_key
from lake_core.base.parallel import batched
from lake_core.base.tasks import Engine
from lake_core.runtime.chunk_lists import ChunkList, ChunkPage
from lake_core.runtime.chunks import Chunk, StageOutput
from lake_core.runtime.statistics import Statistics, charged
from lake_core.runtime.work import StageResult, Work
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup import index
from lake_core.stages.dedup.batch import TASKS_AT_ONCE, Batch, Judged, MeteredEngine
from lake_core.stages.dedup.candidates import EarlierDrop
from lake_core.stages.dedup.index import IndexDamagedError, Run, Tier
from lake_core.stages.dedup.sizes import Sizes

# A page that changes a little in each drop makes a chain, which takes a round for each drop of a batch.
BATCH_DROPS = 64


class Dedup(ABC):
    """Over one source or several."""

    output: str  # the name of the outputs that it writes

    def __init__(self, inputs: Sequence[ChunkList], rule: Sequence[object], ranks: Sequence[int] = ()) -> None:
        """`rule` stands for what decides. Sources of a lower rank have all their drops first."""
        self._inputs = inputs
        ranked = [ranks] if len(set(ranks)) > 1 else []
        self.identity = cache_key(*rule, [chunks.identity for chunks in inputs], *ranked)
        self.folder = f"{index.FOLDER}/{self.identity}"
        self.index = inputs[0].store.child(self.folder)
        # Each is a source, and a drop's place in it.
        self.order = [(source, drop) for source, chunks in enumerate(inputs) for drop in range(len(chunks.drops))]
        if len(inputs) > 1:
            self.order.sort(key=lambda pair: (ranks[pair[0]] if ranks else 0, drop_order(self._name_of(pair))))
        so_far, self.keys = hashlib.sha256(), list[str]()
        positions: list[list[int]] = [[] for _ in inputs]
        for position, (source, drop) in enumerate(self.order):
            so_far.update(f"{source} {inputs[source].drop_key(drop)}\n".encode(errors="backslashreplace"))
            self.keys.append(so_far.hexdigest()[:32])
            positions[source].append(position)
        self.decided = [Decided(self, source, chunks, positions[source]) for source, chunks in enumerate(inputs)]

    @abstractmethod
    def new_sizes(self, workers: int) -> Sizes: ...

    @abstractmethod
    def judge(self, batch: Batch) -> Judged: ...

    def side_files(self, source: int, chunk: Chunk) -> Iterable[str]:
        """What it has stored beside a chunk's outputs."""
        return ()

    def judge_from(self, workspace: Workspace, stage: str, position: int) -> None:
        """From there to the end, or from earlier if the index does not reach that far."""

        def is_usable(tier: Tier) -> bool:
            return tier.stop <= position and tier.key == self.keys[tier.stop - 1]

        try:
            self._extend(workspace, stage, list(takewhile(is_usable, index.read_tiers(self.index))))
        except IndexDamagedError:
            self._extend(workspace, stage, [])

    def _extend(self, workspace: Workspace, stage: str, tiers: list[Tier]) -> None:
        origins = [chunks.drops[0].source for chunks in self._inputs if chunks.drops]
        for start in range(tiers[-1].stop if tiers else 0, len(self.order), BATCH_DROPS):
            positions = range(start, min(start + BATCH_DROPS, len(self.order)))
            tiers = self._merged(
                workspace.engine, stage, [*tiers, self._judge_batch(workspace, stage, tiers, positions)]
            )
            index.write_tiers(self.index, origins, tiers)

    def _judge_batch(self, workspace: Workspace, stage: str, tiers: Sequence[Tier], positions: range) -> Tier:
        engine, sizes = MeteredEngine(workspace.engine, stage), self.new_sizes(workspace.engine.workers)
        sizes.add(
            (position, source, self._inputs[source].path(page.drop, page.number), page)
            for position, source, page in self._pages(positions)
        )
        earlier = [
            EarlierDrop(source, self._inputs[source].drops[drop].folder, self.decided[source].key_of(drop))
            for source, drop in self.order[: positions.start]
        ]
        keys = {position: cache_key(self.identity, self.keys[position]) for position in positions}
        with workspace.scratch() as scratch:
            judged = self.judge(Batch(engine, workspace.outputs, scratch, self.index, sizes, tiers, earlier, keys))
            outputs = _write(workspace.engine, stage, judged, sizes, engine.spent)
            for _, source, page in self._pages(positions):
                self.decided[source].finish_with([page], outputs)
        last_drop = max(map(self._name_of, self.order[: positions.stop]), key=drop_order)
        return Tier(positions.stop, self.keys[positions[-1]], last_drop, judged.entries, judged.runs)

    def _name_of(self, pair: tuple[int, int]) -> str:
        source, drop = pair
        return self._inputs[source].drops[drop].name

    def _pages(self, positions: range) -> Iterator[tuple[int, int, ChunkPage]]:
        """Each with its drop's position and its source."""
        own = self.order[positions.start : positions.stop]
        streams = {one: self._inputs[one].pages([drop for source, drop in own if source == one]) for one, _ in own}
        for position, (source, _) in zip(positions, own, strict=True):
            first = next(streams[source])
            yield position, source, first
            yield from ((position, source, page) for page in islice(streams[source], first.of - 1))

    def _merged(self, engine: Engine, stage: str, tiers: list[Tier]) -> list[Tier]:
        count = index.due_to_merge(tiers)
        if count == 1:
            return tiers
        entries = sum(tier.entries for tier in tiers[-count:])
        bare = any(run.bare for tier in tiers for run in tier.runs)
        run = Run.new(self.new_sizes(engine.workers).tasks_for(entries), entries, bare)
        merge = partial(index.merge_tiers, self.index, tiers[-count:], run)
        counts = engine.map(f"{stage}: merge", merge, range(run.files))
        return [*tiers[:-count], replace(tiers[-1], entries=sum(counts), runs=(run,))]


def _write(engine: Engine, stage: str, judged: Judged, sizes: Sizes, spent: Statistics) -> Iterator[StageOutput]:
    """The output of every chunk in order, each with its share of the costs of the steps before."""
    for groups in batched(sizes.groups, TASKS_AT_ONCE // 4):
        for outputs in engine.map(f"{stage}: decisions", judged.write, groups):
            for output in outputs:
                share = output.statistics.records_in / max(sizes.documents, 1)
                yield replace(output, statistics=charged(output.statistics, spent, share))


class Decided(ChunkList):
    """One source's chunks, with dedup's outputs on top."""

    def __init__(self, dedup: Dedup, source: int, below: ChunkList, positions: Sequence[int]) -> None:
        super().__init__(below, dedup.output, cache_key(dedup.identity, source))
        self.dedup, self._source, self.positions = dedup, source, positions

    def drop_key(self, drop: int) -> str:
        return self.dedup.keys[self.positions[drop]]

    def drops_key(self, count: int) -> str:
        return self.drop_key(count - 1) if count else ""

    def other_files(self) -> Iterator[str]:
        yield from (f"{self.dedup.folder}/{key}" for key in index.files_of(index.read_tiers(self.dedup.index)))
        yield from (key for chunk in self.read() for key in self.dedup.side_files(self._source, chunk))


def run_dedup(stage: str, planned: Sequence[Work]) -> list[StageResult]:
    """`planned` has the work on each of one dedup's `decided` lists."""
    lists = [work.chunks for work in planned if isinstance(work.chunks, Decided)]
    due = [own.positions[drop] for own, work in zip(lists, planned, strict=True) for drop in work.unfinished]
    if due:
        lists[0].dedup.judge_from(planned[0].workspace, stage, min(due))
    return [work.result() for work in planned]
