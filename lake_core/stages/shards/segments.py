"""Grouping a source's drops into segments, each of which is cut into shards on its own.

Hashing a whole source into shards would rewrite every one of them for each new drop. A segment, once closed, never
changes. The drops after the last closed one merge in tiers, so each is rewritten only a few times.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lake_core.runtime.chunks import Chunk

SHARDS_PER_SEGMENT = 8  # in landed bytes; filters usually leave fewer
TIER = 8  # so many open runs of as many drops become one


@dataclass(frozen=True)
class DropRun:
    start: int
    stop: int
    weight: int


def plan_runs(
    open_runs: Iterable[DropRun], weights: Iterable[int], start: int, full: int
) -> tuple[list[DropRun], list[DropRun]]:
    """The runs that close, and those that stay open, once drops of these weights have come from `start` on."""
    closed, tiers = [], list(open_runs)

    def merged(runs: list[DropRun]) -> DropRun:
        return DropRun(runs[0].start, runs[-1].stop, sum(run.weight for run in runs))

    for drop, weight in enumerate(weights, start):
        tiers.append(DropRun(drop, drop + 1, weight))
        if merged(tiers).weight >= full:
            closed.append(merged(tiers))
            tiers = []
        while len(tiers) >= TIER and len({run.stop - run.start for run in tiers[-TIER:]}) == 1:
            tiers[-TIER:] = [merged(tiers[-TIER:])]
    return closed, tiers


def even_parts(chunks: Iterable[Chunk], weight: int, parts: int) -> Iterator[tuple[Chunk, ...]]:
    """A huge drop makes many segments, so that no shard has to gather its rows from all of it."""
    part: list[Chunk] = []
    seen = made = 0
    for chunk in chunks:
        part.append(chunk)
        seen += chunk.weight
        if seen * parts // weight > made:
            yield tuple(part)
            part, made = [], seen * parts // weight
    if part:
        yield tuple(part)
