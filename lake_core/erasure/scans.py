"""The task that reads received files: it finds records, and makes the tombstones of those that it found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from lake_core.erasure.contents import Content, features
from lake_core.erasure.needles import Needles
from lake_core.erasure.received import Files, Place
from lake_core.erasure.selectors import Selector
from lake_core.erasure.suppression import Suppressed
from lake_core.erasure.tombstones import Features, NearCopies, Tombstones
from lake_core.runtime.units import ERASED
from lake_core.stages.extract.search_text import readings_of, searchable
from lake_format.errors import DamagedError, MissingObjectError

# Why a record goes, besides the kinds of selector.
NAME, SIDECAR, LABEL, COPY, AGAIN, DECIDED = "file name", "sidecar", "label", "copy", "landed again", "held"
# Why one is only suspected.
ALIKE, SUPPRESSED = "like an erased text", "holds a suppressed value"

_ASKED_FOR = ("id", "url", "domain")  # the document itself, where `containing` asks about a person
_EXACT_FEATURES = 1 << 19  # that one task hands back; past it, sketches decide alone
_EXCERPTS = 2000  # that one task hands back


@dataclass(frozen=True, slots=True)
class Hit:
    cause: str
    excerpt: str = ""  # for the terminal only
    described: bool = False  # whether it has been read, and has its tombstones and the two below
    takes_copies: bool = False
    source_ids: frozenset[str] = frozenset()


Hits = dict[Place, dict[int, Hit]]


@dataclass
class Found:
    records: Hits = field(default_factory=dict)
    suspects: Hits = field(default_factory=dict)
    counts: dict[Place, tuple[int, int]] = field(default_factory=dict)  # all records, and those not erased before
    pictures: dict[Place, int] = field(default_factory=dict)
    named: set[Place] = field(default_factory=set)  # files whose own name must go
    unsearched: set[Place] = field(default_factory=set)  # files with bytes that could not be read as text
    lost: set[Place] = field(default_factory=set)  # those of them whose rewriting would leave such bytes out
    damaged: set[Place] = field(default_factory=set)  # those of them that are missing, or do not match their hash
    matched: set[Selector] = field(default_factory=set)
    marks: list[Tombstones] = field(default_factory=list)  # for what lands later
    originals: list[Tombstones] = field(default_factory=list)  # those of them whose copies go now
    exact: dict[bytes, Features] = field(default_factory=dict)  # by sketch

    def add(self, other: "Found") -> None:
        """A record keeps the cause for which it was first found."""
        for place, hits in other.records.items():
            own = self.records.setdefault(place, {})
            for number, hit in hits.items():
                if number not in own or (hit.described and not own[number].described):
                    own[number] = hit
        for name, value in vars(other).items():
            if name != "records":
                (getattr(self, name).extend if isinstance(value, list) else getattr(self, name).update)(value)


@dataclass(frozen=True)
class Search:
    """Finds the records that match a selector, a tombstone or a label's key, and describes these and the `given`."""

    files: Files
    blank: Tombstones
    copies: bool | None = None  # whether matches take their copies along; by default, those of distinct documents do
    sidecars: frozenset[Place] = frozenset()  # they get no tombstone: `3` may be any picture's class
    selectors: frozenset[Selector] = frozenset()
    label_keys: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by column
    given: Hits = field(default_factory=dict)
    tombstones: Tombstones | None = None
    # If given, the tombstones are of records that go now, and else of earlier erasures.
    exact: Mapping[bytes, Features] | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"searching {self.files.label}"

    def run(self) -> Found:
        found = Found()
        for place in self.files.files:
            try:
                found.add(self._search(place))
            except (MissingObjectError, DamagedError):
                found.unsearched.add(place)
                found.damaged.add(place)
        return found

    def _search(self, place: Place) -> Found:
        found, total, live = Found(), 0, 0
        name, stones = self.files.files[place].name, self.tombstones
        in_name = self._needles.within("\n|\n".join(readings_of(name))) if self._needles else {}
        found.matched.update(in_name)
        if in_name or (stones and stones.hash("name", name) in stones.hashes):
            found.named.add(place)
            found.records[place] = {}
        for every in self.files.batches(place):
            batch = [content for content in every if content.record.reason != ERASED]
            total, live = total + len(every), live + len(batch)
            if any(part.lost for content in batch for part in (content.record, *content.record.attached)):
                found.unsearched.add(place)
                found.lost.add(place)
            hits: dict[int, Hit] = {}
            for row, hit in (*self._selected(batch, place, found), *self._tombstoned(batch)):
                if row not in hits or hits[row].cause in (ALIKE, SUPPRESSED):
                    hits[row] = hit
            for row, hit in sorted(hits.items()):
                self._note(batch[row], place, hit, found)
        found.counts[place] = total, live
        return found

    def _selected(self, batch: Sequence[Content], place: Place, found: Found) -> Iterator[tuple[int, Hit]]:
        given, by_address = self.given.get(place, {}), any(one.kind in _ASKED_FOR for one in self.selectors)
        for row, content in enumerate(batch):
            if hit := given.get(content.record.number):
                yield row, hit
            matches = {one: one.value for one in content.addresses() if one in self.selectors} if by_address else {}
            if self._needles:
                reading = searchable(content.record, keys=self._needles.wants_keys)
                matches |= self._needles.within(reading.text)
                found.unsearched.update(() if reading.complete else [place])
                if reading.has_picture:
                    found.pictures[place] = found.pictures.get(place, 0) + 1
            found.matched.update(matches)
            yield from ((row, Hit(one.kind, excerpt)) for one, excerpt in matches.items())
            # A record without fields of its own is known by the file's name.
            if place in found.named and content.record.form not in ("json", "row"):
                yield row, Hit(NAME)
            if any(not keys.isdisjoint(content.label_keys(column)) for column, keys in self.label_keys.items()):
                yield row, Hit(LABEL)

    def _tombstoned(self, batch: Sequence[Content]) -> Iterator[tuple[int, Hit]]:
        if not (stones := self.tombstones):
            return
        is_now = self.exact is not None
        for row, content in enumerate(batch):
            addresses = (stones.hash(one.kind, one.value) for one in content.addresses())
            if not stones.hashes.isdisjoint((*content.record_hashes(stones), *addresses)):
                yield row, Hit(AGAIN)
            elif not stones.hashes.isdisjoint(content.document_hashes(stones)):
                yield row, Hit(COPY if is_now or content.is_distinct else ALIKE)
            elif stones.suppressed and (excerpt := self._suppressed_in(content)):
                yield row, Hit(SUPPRESSED, excerpt)
        for kind, near in self._near.items():
            owners, values, offsets = features(batch, kind)
            yield from ((owners[at], Hit(COPY if sure else ALIKE)) for at, sure in near.among(values, offsets))

    def _suppressed_in(self, content: Content) -> str | None:
        name = readings_of(content.file.name) if content.record.form not in ("json", "row") else []
        return self._suppressed.excerpt("\n|\n".join([searchable(content.record).text, *name]))

    def _note(self, content: Content, place: Place, hit: Hit, found: Found) -> None:
        is_suspect = hit.cause in (ALIKE, SUPPRESSED)
        own = (found.suspects if is_suspect else found.records).setdefault(place, {})
        start = next((" ".join(one[:120].split()) for one in content.documents if isinstance(one, str)), "")
        self._spent["excerpts"] += 1
        hit = replace(hit, excerpt=(hit.excerpt or start) * (self._spent["excerpts"] <= _EXCERPTS), described=True)
        if not is_suspect and place not in self.sidecars:
            hit = replace(hit, takes_copies=self._takes_copies(content, hit), source_ids=frozenset(content.source_ids))
            found.marks.append(replace(self.blank, hashes=frozenset(self._hashes(content, hit))))
            if hit.takes_copies:
                self._mark_as_original(content, found)
        own[content.record.number] = hit

    def _takes_copies(self, content: Content, hit: Hit) -> bool:
        """Copies take none, so that an erasure does not creep along a chain of similar pages."""
        if self.copies is None:
            return hit.cause in _ASKED_FOR and content.is_distinct
        return self.copies and hit.cause not in (COPY, LABEL, AGAIN, DECIDED)

    def _hashes(self, content: Content, hit: Hit) -> Iterator[str]:
        """None that someone else's record could have."""
        is_own = content.is_distinct or (content.source_ids and content.record.form in ("json", "row"))
        if hit.cause not in (NAME, LABEL) and (is_own or hit.cause not in ("id", COPY)):
            yield from content.record_hashes(self.blank)
        texts = (one for one in content.documents if isinstance(one, str))
        if content.is_distinct and (hit.cause == COPY or (self._needles and any(map(self._needles.within, texts)))):
            yield from content.document_hashes(self.blank)

    def _mark_as_original(self, content: Content, found: Found) -> None:
        sketches: dict[str, set[bytes]] = {"text": set(), "picture": set()}
        for kind, own in sketches.items():
            _, values, offsets = features([content], kind)
            for row, sketch in enumerate(self.blank.sketch(values, offsets)):
                if len(one := values[offsets[row] : offsets[row + 1]]):
                    own.add(sketch.tobytes())
                    self._spent["features"] += len(one)
                    found.exact |= {sketch.tobytes(): one.copy()} if self._spent["features"] < _EXACT_FEATURES else {}
        hashes = frozenset(content.document_hashes(self.blank))
        found.originals.append(Tombstones(self.blank.salt, hashes, {k: frozenset(own) for k, own in sketches.items()}))

    @cached_property
    def _spent(self) -> Counter[str]:
        return Counter()

    @cached_property
    def _needles(self) -> Needles:
        return _needles_of(self.selectors)

    @cached_property
    def _suppressed(self) -> Suppressed:
        assert self.tombstones
        return Suppressed(self.tombstones.salt, self.tombstones.suppressed)

    @cached_property
    def _near(self) -> dict[str, NearCopies]:
        assert self.tombstones
        return {kind: NearCopies(self.tombstones, kind, self.exact or {}) for kind in self.tombstones.sketches}


_needles_of = lru_cache(maxsize=2)(Needles)
