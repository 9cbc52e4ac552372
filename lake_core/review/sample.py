"""A seeded sample of a source's raw records.

The source's bytes are cut into equal stretches, and a range is drawn by lot from each. The sample is the records that
begin within a range, so each has the same chance, whatever its length, and sorted data is covered evenly.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from math import inf

import numpy as np
import numpy.typing as npt

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.pipeline.specs import SourceSpec
from lake_core.runtime.parents import ParentShard
from lake_core.runtime.workspace import Workspace
from lake_core.stages.extract.contract import Draws
from lake_core.stages.extract.draws import can_seek, drawn
from lake_core.stages.extract.extraction import Part, TaskInput, parts_of
from lake_core.stages.extract.stage import Extraction

Ranges = npt.NDArray[np.int64]  # a row of start and end for each

_BYTES_A_RECORD = 6400  # the sample has fewer records where they are larger than this on average
_PILOT_RANGES, _PILOT_BYTES = 16, 1 << 20
_MOST_RANGES, _MOST_REMOTE_RANGES, _FEWEST_RANGES = 4096, 256, 32
_SCANNED_BYTES = 32 << 20  # of the files that can be read only from their start
_OPENING_BYTES = 1 << 19  # what a drop, or such a file, costs at least


@dataclass(frozen=True)
class Sample:
    parts: Mapping[str, Sequence[Part]]  # by drop
    share: float  # of the source's records
    from_start: int = 0  # how many of its files were too large to read to their end


def draw_sample(workspace: Workspace, spec: SourceSpec, records: int, seed: int) -> Sample:
    """Of about so many records."""
    return _Bytes(workspace, spec, seed).sample(records)


@dataclass(frozen=True)
class Sampled(Extraction):
    """It reads the sample in place of the drops."""

    parts: Mapping[str, Sequence[Part]] = field(default_factory=dict)

    @classmethod
    def of(cls, stage: Extraction, sample: Sample) -> "Sampled":
        # Whether too much is unreadable can be told only from a whole drop.
        return cls(stage.settings, stage.modality, 1, stage.signals, stage.inherited, parts=sample.parts)

    def task_inputs(self, workspace: Workspace, drop: Drop) -> list[TaskInput]:
        parts, held = tuple(self.parts[drop.name]), tuple((file, record) for file, record, _ in drop.held)
        key = cache_key(self.identity(), drop.digest)
        task = TaskInput(self.settings, self.modality, drop.folder, drop.name, key, parts, (), held, self.signals)
        return [replace(task, parent=ParentShard.of(drop.made_from, workspace.versions))]


class _Bytes:
    """A source's files, end to end."""

    def __init__(self, workspace: Workspace, spec: SourceSpec, seed: int) -> None:
        self._drops, self._seed, self._size = spec.drops, seed, sum(drop.bytes for drop in spec.drops)
        self._is_local = workspace.raw.local_path() is not None
        self._files = cache(
            lambda at: parts_of(workspace, spec.source.settings.reading, spec.source.modality, spec.drops[at])
        )

    def sample(self, records: int) -> Sample:
        pilot = self._parts(self._ranges(_PILOT_RANGES, _PILOT_BYTES), 2 * _PILOT_BYTES)
        looks = [_look_at(part) for part in pilot]
        found, scans = sum(count for count, _ in looks), not all(seeks for _, seeks in looks)
        width = min(self._size, records * _BYTES_A_RECORD, records * min(self._size, _PILOT_BYTES) // max(found, 1))
        width = self._size if width > 0.8 * self._size else width
        count = min(_MOST_RANGES if self._is_local else _MOST_REMOTE_RANGES, width * max(found, 1) // _PILOT_BYTES + 1)
        while count > _FEWEST_RANGES and self._cost(self._ranges(count, width), scans) > _SCANNED_BYTES:
            count //= 2
        parts: dict[str, list[Part]] = {}
        for part in self._parts(self._ranges(max(count, _FEWEST_RANGES), width), _SCANNED_BYTES):
            parts.setdefault(part.landed.drop.name, []).append(part)
        cut_short = sum(_is_cut_short(part) for own in parts.values() for part in own)
        return Sample(parts, width / self._size if self._size else 1, cut_short)

    def _ranges(self, count: int, width: int) -> Ranges:
        """`width` bytes in all. One that would leave its stretch goes on at the stretch's start."""
        if width >= self._size:
            return np.array([[0, self._size]])
        edges = np.linspace(0, self._size, count + 1).astype(np.int64)
        lows, highs, length = edges[:-1], edges[1:], max(1, width // count)
        starts = lows + (np.random.default_rng(self._seed).random(count) * (highs - lows)).astype(np.int64)
        ranges = np.stack([lows, lows + starts + length - highs, starts, np.minimum(starts + length, highs)], axis=1)
        ranges = ranges.reshape(-1, 2)
        return ranges[ranges[:, 0] < ranges[:, 1]]

    def _by_drop(self, ranges: Ranges) -> Iterator[tuple[int, Ranges]]:
        return _shared_out(ranges, [drop.bytes for drop in self._drops])

    def _by_file(self, ranges: Ranges) -> Iterator[tuple[Part, Ranges]]:
        for at, own in self._by_drop(ranges):
            files = self._files(at)
            for number, within in _shared_out(own, [part.landed.file.bytes for part in files]):
                if number not in self._drops[at].set_aside:
                    yield files[number], within

    def _cost(self, ranges: Ranges, scans: bool) -> float:
        if (cost := _OPENING_BYTES * sum(1 for _ in self._by_drop(ranges))) > _SCANNED_BYTES:
            return inf
        return max(cost, scans * sum(min(part.landed.file.bytes, _OPENING_BYTES) for part, _ in self._by_file(ranges)))

    def _parts(self, ranges: Ranges, scanned: int) -> list[Part]:
        parts, width = [], max(1, int(np.diff(ranges).sum()))
        for part, own in self._by_file(ranges):
            taken = int(np.diff(own).sum())
            reach = max(_OPENING_BYTES // 2, 2 * taken, scanned * taken // width)
            held = any(file == part.number for file, _, _ in part.landed.drop.held)
            parts.append(replace(part, draws=Draws(tuple(map(tuple, own.tolist())), reach, held)))
        return parts


def _shared_out(ranges: Ranges, sizes: Sequence[int]) -> Iterator[tuple[int, Ranges]]:
    """Of things that lie end to end: the place of each that a range meets, and those ranges within it."""
    ends = np.cumsum(sizes)
    starts = ends - sizes
    firsts, lasts = ranges[:, 1].searchsorted(starts, "right"), ranges[:, 0].searchsorted(ends)
    for at in np.flatnonzero(firsts < lasts).tolist():
        yield at, (ranges[firsts[at] : lasts[at]] - starts[at]).clip(0, sizes[at])


def _look_at(part: Part) -> tuple[int, bool]:
    """How many records it gives, and whether they are found by seeking."""
    assert part.draws
    with part.landed.open() as file:
        name, edition = part.landed.file.name, part.landed.file.edition
        return sum(1 for _ in drawn(file, name, part.draws, edition)), can_seek(file, name)


def _is_cut_short(part: Part) -> bool:
    assert part.draws
    if part.landed.file.bytes <= part.draws.reach:
        return False
    with part.landed.open() as file:
        return part.draws.numbered or not can_seek(file, part.landed.file.name)
