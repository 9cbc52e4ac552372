"""Tasks that read received files: to find records, and to make the tombstones of those that were found."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.erasure.contents import Content, Readings, features
from lake_core.erasure.holdings import HeldFile, Holding
from lake_core.erasure.selectors import Selector, folded
from lake_core.erasure.tombstones import Features, NearCopies, Tombstones
from lake_core.runtime.units import ERASED
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.search_text import searchable
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.storage import Store

Place = tuple[int, int]  # a holding's position, and a file's number in it

_TASK_BYTES, _TASK_FILES = 32 << 20, 2000
_BATCH_BYTES = 2 << 20
_NEEDLES_AT_ONCE = 200
_EXACT_FEATURES = 1 << 19  # that one task hands back; past it, sketches decide alone


@dataclass(frozen=True)
class Files:
    """A fair task's worth of one holding's files."""

    store: Store
    readings: tuple[ReadingSettings, ...]
    files: Mapping[Place, HeldFile]
    label: str

    def batches(self, place: Place) -> Iterator[list[Content]]:
        file, batch, size = self.files[place], [], 0
        with file.open(self.store) as content:
            for record in read_records(content, file.read_as):
                batch.append(Content(record, file, self._readings))
                size += 200 + max(record.raw_bytes, len(record.body))
                if size >= _BATCH_BYTES:
                    yield batch
                    batch, size = [], 0
        yield batch

    @cached_property
    def _readings(self) -> Readings:
        return Readings(self.readings)


def in_tasks(holdings: Sequence[Holding], places: Iterable[Place]) -> list[Files]:
    groups: list[dict[Place, HeldFile]] = []
    last = size = -1
    for at, number in sorted(places):
        if at != last or size >= _TASK_BYTES or len(groups[-1]) == _TASK_FILES:
            groups.append({})
            last, size = at, 0
        groups[-1][at, number] = holdings[at].files[number]
        size += holdings[at].files[number].bytes
    return [
        Files(holdings[at].store, holdings[at].readings, group, f"{holdings[at].describe(number)} and those after it")
        for group in groups
        for at, number in [min(group)]
    ]


@dataclass
class Found:
    records: dict[Place, set[int]] = field(default_factory=dict)
    named: set[Place] = field(default_factory=set)  # files whose own name must go
    unsearched: set[Place] = field(default_factory=set)  # files with bytes that could not be read as text
    lost: set[Place] = field(default_factory=set)  # those of them whose rewriting would leave such bytes out
    damaged: set[Place] = field(default_factory=set)  # those of them that are missing, or do not match their hash
    matched: set[Selector] = field(default_factory=set)

    def add(self, other: "Found") -> None:
        for place, numbers in other.records.items():
            self.records.setdefault(place, set()).update(numbers)
        self.named |= other.named
        self.unsearched |= other.unsearched
        self.lost |= other.lost
        self.damaged |= other.damaged
        self.matched |= other.matched


@dataclass(frozen=True)
class Search:
    """Finds the records that match a selector or a tombstone."""

    files: Files
    selectors: frozenset[Selector] = frozenset()
    tombstones: Tombstones | None = None
    exact: Mapping[bytes, Features] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"searching {self.files.label}"

    def run(self) -> Found:
        found = Found()
        for place, file in self.files.files.items():
            if file.is_damaged(self.files.store):
                found.unsearched.add(place)
                found.damaged.add(place)
                continue
            try:
                self._search(place, found)
            except (MissingObjectError, DamagedError):
                found.unsearched.add(place)
        return found

    def _search(self, place: Place, found: Found) -> None:
        name, stones = self.files.files[place].name, self.tombstones
        in_name = {one for one in self._needles if one.value in folded(name)}
        found.matched |= in_name
        if in_name or (stones and stones.hash("name", name) in stones.hashes):
            found.named.add(place)
            found.records.setdefault(place, set())
        for every in self.files.batches(place):
            batch = [content for content in every if content.record.reason != ERASED]
            if any(part.lost for content in batch for part in (content.record, *content.record.attached)):
                found.unsearched.add(place)
                found.lost.add(place)
            rows = {*self._selected(batch, place, found), *self._tombstoned(batch)}
            if place in found.named:  # a record without fields of its own is known by the file's name
                rows |= {row for row, content in enumerate(batch) if content.record.form not in ("json", "row")}
            if rows:
                found.records.setdefault(place, set()).update(batch[row].record.number for row in rows)

    def _selected(self, batch: Sequence[Content], place: Place, found: Found) -> Iterator[int]:
        hits: list[tuple[int, Selector]] = []
        if len(self._needles) < len(self.selectors):
            hits += [(row, one) for row, c in enumerate(batch) for one in c.addresses() if one in self.selectors]
        if self._needles:
            readings = [searchable(content.record) for content in batch]
            if not all(reading.complete for reading in readings):
                found.unsearched.add(place)
            hits += containing([folded(reading.text) for reading in readings], self._needles)
        found.matched.update(one for _, one in hits)
        return (row for row, _ in hits)

    def _tombstoned(self, batch: Sequence[Content]) -> Iterator[int]:
        if not (stones := self.tombstones):
            return
        for row, content in enumerate(batch):
            addresses = (stones.hash(one.kind, one.value) for one in content.addresses())
            if not stones.hashes.isdisjoint((*content.hashes(stones), *addresses)):
                yield row
        for kind, near in self._near.items():
            owners, values, offsets = features(batch, kind)
            yield from (owners[at] for at in near.among(values, offsets))

    @cached_property
    def _needles(self) -> list[Selector]:
        return sorted(one for one in self.selectors if one.kind == "containing")

    @cached_property
    def _near(self) -> dict[str, NearCopies]:
        assert self.tombstones
        return {kind: NearCopies(self.tombstones, kind, self.exact) for kind in self.tombstones.sketches}


def containing(texts: Sequence[str], needles: Sequence[Selector]) -> Iterator[tuple[int, Selector]]:
    """Each of the folded texts with each needle that it holds. One automaton looks for many needles at once."""
    column = pa.array(texts, pa.large_string())
    for first in range(0, len(needles), _NEEDLES_AT_ONCE):
        some = needles[first : first + _NEEDLES_AT_ONCE]
        # Folded text has no capital E, so no needle can end its own quotation.
        pattern = "|".join(rf"\Q{one.value[:60].rstrip(chr(92))}\E" for one in some)
        for row in pc.indices_nonzero(pc.match_substring_regex(column, pattern)).to_pylist():
            yield from ((row, one) for one in some if one.value in texts[row])


@dataclass(frozen=True)
class Tally:
    total: int  # records in the file, erased ones included
    going: int
    left: int
    damaged: bool = False  # it could not be read, so `going` is all that is known


@dataclass(frozen=True)
class Described:
    tallies: Mapping[Place, Tally]
    tombstones: Tombstones
    exact: Mapping[bytes, Features]


@dataclass(frozen=True)
class Describe:
    """Counts the records that go (None is all of a file's), and makes the tombstones of those in `marked` files."""

    files: Files
    records: Mapping[Place, Collection[int] | None]
    marked: frozenset[Place]
    blank: Tombstones
    with_sketches: bool

    def __str__(self) -> str:
        return f"reading {self.files.label}"

    def run(self) -> Described:
        tallies: dict[Place, Tally] = {}
        hashes: set[str] = set()
        sketches: dict[str, set[bytes]] = {"text": set(), "picture": set()}
        exact: dict[bytes, Features] = {}
        room = _EXACT_FEATURES
        for place, numbers in self.records.items():
            if self.files.files[place].is_damaged(self.files.store):
                tallies[place] = Tally(0, len(numbers or [0]), int(numbers is not None), damaged=True)
                continue
            total = gone = left = 0
            for batch in self.files.batches(place):
                live = [content for content in batch if content.record.reason != ERASED]
                going = [content for content in live if numbers is None or content.record.number in numbers]
                total, gone, left = total + len(batch), gone + len(going), left + len(live) - len(going)
                if not going or place not in self.marked:
                    continue
                hashes.update(value for content in going for value in content.hashes(self.blank))
                for kind, own in sketches.items() if self.with_sketches else ():
                    _, values, offsets = features(going, kind)
                    for row, sketch in enumerate(self.blank.sketch(values, offsets)):
                        if len(one := values[offsets[row] : offsets[row + 1]]):
                            own.add(sketch.tobytes())
                            if (room := room - len(one)) > 0:
                                exact[sketch.tobytes()] = one.copy()
            tallies[place] = Tally(total, gone, left)
        frozen = {kind: frozenset(own) for kind, own in sketches.items()}
        return Described(tallies, Tombstones(self.blank.salt, frozenset(hashes), frozen), exact)
