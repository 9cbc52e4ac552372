"""Grouping a source's units into segments, each of which is cut into shards on its own.

Hashing a whole source into shards would rewrite every one of them for each new drop. A segment, once closed, never
changes, so a new drop rewrites at most the drops of the last one, once.
"""

from collections.abc import Iterator, Sequence

from lake_core.runtime.units import DropUnits, Unit

SHARDS_PER_SEGMENT = 8  # in landed bytes; filters usually leave fewer


def plan_segments(drops: Sequence[DropUnits], shard_size: int) -> list[tuple[Unit, ...]]:
    full = shard_size * SHARDS_PER_SEGMENT
    segments: list[tuple[Unit, ...]] = []
    pending: list[tuple[Unit, ...]] = []
    weight = 0
    for drop in drops:
        pending.append(drop.units)
        weight += sum(unit.weight for unit in drop.units)
        if weight >= full:
            segments += _even_parts([unit for units in pending for unit in units], weight, weight // full)
            pending, weight = [], 0
    # In the segment that is still open, each drop has shards of its own.
    return segments + [units for units in pending if units]


def _even_parts(units: Sequence[Unit], weight: int, parts: int) -> Iterator[tuple[Unit, ...]]:
    """A huge drop makes many segments, so that no shard has to gather its rows from all of it."""
    start, seen, made = 0, 0, 0
    for end, unit in enumerate(units, start=1):
        seen += unit.weight
        if seen * parts // weight > made or end == len(units):
            yield tuple(units[start:end])
            start, made = end, seen * parts // weight
