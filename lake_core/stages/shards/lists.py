"""A source's list of shards, which each build takes on from where the last one left it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import Any

from lake_core.runtime.chunks import Chunk
from lake_core.runtime.hashed import store_by_hash
from lake_core.runtime.statistics import Statistics, add_counts, added_by_worker, as_earlier
from lake_core.runtime.totals import CachedTotal
from lake_core.runtime.workspace import Workspace
from lake_core.stages.shards.segments import SHARDS_PER_SEGMENT, DropRun, even_parts, plan_runs
from lake_core.stages.shards.tasks import COUNTED
from lake_core.stages.shards.writing import VERSION, SourceRows, Written, are_intact, write_segments
from lake_format.manifest import Shard, ShardPage
from lake_format.pages import encode_page, page_key

PAGE_SHARDS = 256


@dataclass
class ShardList:
    closed: Written  # all closed segments in one, less the shards that are in pages
    pages: list[ShardPage] = field(default_factory=list)
    open: list[tuple[DropRun, Written]] = field(default_factory=list)

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "ShardList":
        tiers = [(DropRun(**run), Written.from_json(written)) for run, written in values["open"]]
        return cls(Written.from_json(values["closed"]), [ShardPage(**page) for page in values["pages"]], tiers)

    @property
    def rest(self) -> Written:
        """All but the shards that are in pages."""
        return _joined([self.closed, *(written for _, written in self.open)])


def shards_total(dataset: str, source: SourceRows, shard_size: int) -> CachedTotal:
    """The list as the last build left it."""
    empty = {"source": source.shape.source, "shards": [], "counts": {name: {} for name in COUNTED}, "figures": []}
    purpose = VERSION, dataset, source.shape.identity(source.shape.schema.names), shard_size, PAGE_SHARDS
    return CachedTotal(source.ledgers, purpose, {"closed": empty, "pages": [], "open": []})


def list_shards(workspace: Workspace, dataset: str, source: SourceRows, shard_size: int) -> ShardList:
    """It writes those that are not stored yet."""
    total = shards_total(dataset, source, shard_size)
    if total.covered and not are_intact(workspace, dataset, ShardList.from_json(total.value).rest.shards, total.path):
        total.start_again()
    if total.new_drops:
        known = ShardList.from_json(total.value)
        total.update(_with_drops(workspace, dataset, source, shard_size, known, total.new_drops))
    return ShardList.from_json(total.value)


def _with_drops(
    workspace: Workspace, dataset: str, source: SourceRows, shard_size: int, known: ShardList, drops: range
) -> ShardList:
    full = shard_size * SHARDS_PER_SEGMENT
    by_drop = groupby(source.ledgers.pages(drops), key=lambda page: page.drop)
    weights = (sum(chunk.weight for page in own for chunk in page.chunks) for _, own in by_drop)
    closing, tiers = plan_runs((run for run, _ in known.open), weights, drops.start, full)
    written = {run: _as_earlier(own) for run, own in known.open}
    known.closed, due = _as_earlier(known.closed), [run for run in tiers if run not in written]

    def chunks(run: DropRun) -> Iterator[Chunk]:
        return source.ledgers.read(range(run.start, run.stop))

    closed = (part for run in closing for part in even_parts(chunks(run), run.weight, run.weight // full))
    # The open segments come first, so that it is known which results are theirs.
    planned = chain((tuple(chunks(run)) for run in due), closed)
    results = write_segments(workspace, dataset, source, shard_size, planned)
    written |= {run: next(results) for run in due}
    for segment in results:
        _close(workspace, dataset, known, segment)
    return replace(known, open=[(run, written[run]) for run in tiers])


def _close(workspace: Workspace, dataset: str, known: ShardList, segment: Written) -> None:
    closed = _joined([known.closed, segment])
    shards: list[Shard] = list(closed.shards)
    for kind in sorted({(shard.split, shard.repeats) for shard in segment.shards}):
        while len(own := [one for one in shards if (one.split, one.repeats) == kind][:PAGE_SHARDS]) == PAGE_SHARDS:
            sha256, data = encode_page(own)
            store_by_hash(workspace.published, page_key(dataset, sha256), data)
            known.pages.append(ShardPage.of(sha256, own))
            taken = set(own)
            shards = [shard for shard in shards if shard not in taken]
    known.closed = replace(closed, shards=shards)


def _joined(parts: Sequence[Written]) -> Written:
    counts = {name: add_counts(one.counts[name] for one in parts) for name in COUNTED}
    statistics: list[Statistics] = added_by_worker(statistics for one in parts for statistics in one.statistics)
    shards = sorted((shard for one in parts for shard in one.shards), key=lambda shard: shard.repeats)
    return Written(parts[0].source, shards, counts, statistics)


def _as_earlier(written: Written) -> Written:
    return replace(written, statistics=as_earlier(written.statistics))
