"""The task that reads received files: it finds records, and makes the tombstones of those that it found."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from lake_core.erasure.contents import Content, features
from lake_core.erasure.found import (
    AGAIN,
    ALIKE,
    COPY,
    DECIDED,
    LABEL,
    MAYBE_LABEL,
    NAME,
    NEAR,
    REPLY,
    SUPPRESSED,
    SUSPECTED,
    Found,
    Hit,
    Hits,
    Selectors,
)
from lake_core.erasure.labels import LabelKeys, hash_of_key
from lake_core.erasure.needles import NearNames, Needles
from lake_core.erasure.received import Files, Place
from lake_core.erasure.selectors import Selector
from lake_core.erasure.suppression import Suppressed
from lake_core.erasure.tombstones import Features, NearCopies, Tombstones
from lake_core.runtime.chunks import ERASED
from lake_core.stages.extract.search_text import readings_of, searchable
from lake_core.stages.extract.signals import policy_of
from lake_core.stages.extract.threads import thread_of
from lake_format.errors import DamagedError, MissingObjectError

_ASKED_FOR = ("id", "url", "domain")  # the document itself, where `containing` asks about a person
_FOLLOWING = (COPY, LABEL, AGAIN, DECIDED, REPLY)  # nobody asked for such a record itself
# Sketches that count only for a record with an erased URL or id. Any other like text may be someone else's form letter.
_OWN_TEXT = "own text"
# Sketches that do not count for an example with other numbers, operators or targets, such as another of its template.
_EXAMPLE = "example"
_EXACT_FEATURES = 1 << 19  # that one task hands back; past it, sketches decide alone
_EXCERPTS = 2000  # that one task hands back


@dataclass(frozen=True)
class Search:
    """Finds the records that match a selector or a tombstone, and describes these and the `given`."""

    files: Files
    blank: Tombstones
    copies: bool | None = None  # whether matches take their copies along; by default, those of distinct documents do
    sidecars: frozenset[Place] = frozenset()  # they get no tombstone: `3` may be any picture's class
    selectors: frozenset[Selector] = frozenset()
    labels: LabelKeys | None = None  # if the files are a table
    given: Hits = field(default_factory=dict)
    tombstones: Tombstones | None = None
    # If given, the tombstones are of records that go now, and else of earlier erasures.
    exact: Mapping[bytes, Features] | None = field(default=None, compare=False)
    behind: Mapping[str | bytes, Selectors] = field(default_factory=dict)  # the selectors behind such tombstones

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
        name = self.files.files[place].name
        in_name = frozenset(self._needles.within(_spellings_of(name)))
        found.matched.update(in_name)
        if in_name or (self.tombstones and self.tombstones.hash("name", name) in self.tombstones.hashes):
            found.named[place] = self._folders_that_stay(name)
            found.records[place] = {}

        going: dict[tuple[str, ...], Selectors] = {}
        for every in self.files.batches(place):
            batch = [content for content in every if content.record.reason != ERASED]
            total, live = total + len(every), live + len(batch)
            if any(content.record.reason == ERASED and content.record.body for content in every):
                found.with_policies.add(place)
            if any(part.lost for content in batch for part in (content.record, *content.record.attached)):
                found.unsearched.add(place)
                found.lost.add(place)
            hits: dict[int, Hit] = {}
            for row, hit in (*self._selected(batch, place, in_name, found), *self._tombstoned(batch)):
                hits[row] = hits[row].joined(hit) if row in hits else hit
            _add_replies(batch, hits, going)
            for row, hit in sorted(hits.items()):
                self._note(batch[row], place, hit, found)
        found.counts[place] = total, live
        return found

    def _folders_that_stay(self, name: str) -> int:
        """How many of its first ones do not hold what was searched for."""
        folders, stones = name.split("/")[:-1], self.tombstones
        for count in range(len(folders), 0, -1):
            start = "/".join(folders[:count])
            if stones:
                is_clean = stones.hash("folders", f"{count} {name}") in stones.hashes
            else:
                is_clean = not self._needles.within(_spellings_of(start))
            if is_clean:
                return count
        return 0

    def _selected(
        self, batch: Sequence[Content], place: Place, in_name: Selectors, found: Found
    ) -> Iterator[tuple[int, Hit]]:
        given, by_address = self.given.get(place, {}), any(one.kind in _ASKED_FOR for one in self.selectors)
        for row, content in enumerate(batch):
            if hit := given.get(content.record.number):
                yield row, hit
            matches, near = {}, {}
            if by_address:
                matches = {one: one.value for one in content.addresses() if one in self.selectors}
                near = {one: content.urls[0] for one in content.similar_addresses() if one in self.selectors}
            if self._needles:
                reading = searchable(content.record, keys=self._needles.wants_keys)
                matches |= self._needles.within(reading.text)
                near |= self._near_names.within(reading.text)
                found.unsearched.update(() if reading.complete else [place])
                if reading.has_picture:
                    found.pictures[place] = found.pictures.get(place, 0) + 1
            found.matched.update(matches)
            yield from ((row, Hit(one.kind, excerpt, frozenset([one]))) for one, excerpt in matches.items())
            yield from ((row, Hit(NEAR, excerpt, frozenset([one]))) for one, excerpt in near.items())
            # A record without fields of its own is known by the file's name.
            if place in found.named and content.record.form not in ("json", "row"):
                yield row, Hit(NAME, selectors=in_name)

    def _tombstoned(self, batch: Sequence[Content]) -> Iterator[tuple[int, Hit]]:
        if not self.tombstones:
            return
        for row, content in enumerate(batch):
            yield from ((row, hit) for hit in self._marked(content, self.tombstones))
        for kind, near in self._near.items():
            owners, values, offsets = features(batch, "picture" if kind == "picture" else "text")
            for at, sketch, is_sure in near.among(values, offsets):
                content = batch[owners[at]]
                if kind == _EXAMPLE and content.examples and not content.is_example_of(self.tombstones, sketch):
                    if self._has_erased_identity(content, self.tombstones):
                        yield owners[at], self._hit_by(sketch, ALIKE)
                elif kind != _OWN_TEXT or self._has_erased_identity(content, self.tombstones):
                    yield owners[at], self._hit_by(sketch, COPY if is_sure else ALIKE)

    def _has_erased_identity(self, content: Content, stones: Tombstones) -> bool:
        return not stones.hashes.isdisjoint(self._identities(content))

    def _own_urls(self, content: Content) -> Iterator[str]:
        return (self.blank.hash("own url", one.value) for one in content.addresses() if one.kind == "url")

    def _identities(self, content: Content) -> Iterator[str]:
        yield from self._own_urls(content)
        yield from (hash_of_key(self.blank, self.files.source, key) for key in content.source_ids)

    def _marked(self, content: Content, stones: Tombstones) -> Iterator[Hit]:
        for mark, is_sure in self.labels.hashes(content.rows, stones) if self.labels else ():
            if mark in stones.hashes:
                yield self._hit_by(mark, LABEL if is_sure else MAYBE_LABEL)
        addresses = (stones.hash(one.kind, one.value) for one in content.addresses())
        if not stones.hashes.isdisjoint((*content.record_hashes(stones), *addresses)):
            yield Hit(AGAIN)
        elif marks := content.copied_hashes(stones):
            cause = COPY if self.exact is not None or content.is_distinct else ALIKE
            yield from (self._hit_by(mark, cause) for mark in marks)
        elif stones.suppressed and (excerpt := self._suppressed_in(content)):
            yield Hit(SUPPRESSED, excerpt)
        elif any(stones.hash(one.kind, one.value) in stones.hashes for one in content.similar_addresses()):
            yield Hit(NEAR, content.urls[0])

    def _hit_by(self, mark: str | bytes, cause: str) -> Hit:
        return Hit(cause, selectors=self.behind.get(mark, frozenset()))

    def _suppressed_in(self, content: Content) -> str | None:
        name = readings_of(content.file.name) if content.record.form not in ("json", "row") else []
        return self._suppressed.excerpt("\n|\n".join([searchable(content.record).text, *name]))

    def _note(self, content: Content, place: Place, hit: Hit, found: Found) -> None:
        start = next((" ".join(one[:120].split()) for one in content.documents if isinstance(one, str)), "")
        self._spent["excerpts"] += 1
        excerpt = (hit.excerpt or start) if self._spent["excerpts"] <= _EXCERPTS else ""
        hit = replace(hit, excerpt=excerpt, described=True)
        if hit.cause not in SUSPECTED and place not in self.sidecars:
            is_policy = bool(policy_of(content.record))
            if is_policy:
                found.with_policies.add(place)
            # Many sites have the same robots.txt.
            hit = replace(hit, takes_copies=not is_policy and self._takes_copies(content, hit))
            found.marks.append(replace(self.blank, hashes=frozenset(self._hashes(content, hit))))
            if hit.takes_copies:
                self._mark_as_original(content, hit, found)
            elif self.copies is None and content.is_distinct and not is_policy and hit.cause not in _FOLLOWING:
                own = self._sketches(content)
                sketches = {_OWN_TEXT: frozenset(own["text"]), "picture": frozenset(own["picture"])}
                found.sketches.append(
                    replace(self.blank, hashes=frozenset(self._identities(content)), sketches=sketches)
                )
            if not self.labels:
                keys = [hash_of_key(self.blank, self.files.source, key) for key in content.source_ids]
                found.labels.update(keys)
                found.credit(keys, hit.selectors)
        found.note(place, content.record.number, hit)

    def _takes_copies(self, content: Content, hit: Hit) -> bool:
        """Copies take none, so that an erasure does not creep along a chain of similar pages."""
        if self.copies is None:
            return hit.cause in _ASKED_FOR and content.is_distinct
        return self.copies and hit.cause not in _FOLLOWING

    def _hashes(self, content: Content, hit: Hit) -> Iterator[str]:
        """None that someone else's record could have."""
        is_own = content.is_distinct or (content.source_ids and content.record.form in ("json", "row"))
        if hit.cause not in (NAME, LABEL) and (is_own or hit.cause not in ("id", COPY)):
            yield from content.record_hashes(self.blank)
        texts = (one for one in content.documents if isinstance(one, str))
        if content.is_distinct and self._needles and any(map(self._needles.within, texts)):
            yield from content.text_hashes(self.blank)
        elif content.is_distinct and hit.cause == COPY:
            # A copy without the erased example's targets must not come to stand for the same text with any others.
            known = self.tombstones.hashes if self.tombstones else ()
            own = content.document_hashes(self.blank)
            yield from (one for one in own if self.blank.hash("example", one) not in known)

    def _sketches(self, content: Content) -> dict[str, dict[bytes, Features]]:
        """By kind, each with the features that it was made from."""
        found: dict[str, dict[bytes, Features]] = {"text": {}, "picture": {}}
        for kind, own in found.items():
            _, values, offsets = features([content], kind)
            for row, sketch in enumerate(self.blank.sketch(values, offsets)):
                if len(one := values[offsets[row] : offsets[row + 1]]):
                    own[sketch.tobytes()] = one.copy()
        return found

    def _mark_as_original(self, content: Content, hit: Hit, found: Found) -> None:
        sketches = self._sketches(content)
        for own in sketches.values():
            self._spent["features"] += sum(map(len, own.values()))
            found.exact |= own if self._spent["features"] < _EXACT_FEATURES else {}
        hashes = frozenset(content.document_hashes(self.blank))
        found.credit([*hashes, *sketches["text"], *sketches["picture"]], hit.selectors)
        examples = content.example_sketches(self.blank)
        kinds = {
            "text": frozenset(sketches["text"].keys() - examples.keys()),
            "picture": frozenset(sketches["picture"]),
            _EXAMPLE: frozenset(examples.keys() & sketches["text"].keys()),
        }
        hashes = hashes.union(*examples.values(), self._own_urls(content) if examples else ())
        found.originals.append(Tombstones(self.blank.salt, hashes, kinds))

    @cached_property
    def _spent(self) -> Counter[str]:
        return Counter()

    @cached_property
    def _needles(self) -> Needles:
        return _needles_of(self.selectors)

    @cached_property
    def _near_names(self) -> NearNames:
        return NearNames(self.selectors)

    @cached_property
    def _suppressed(self) -> Suppressed:
        assert self.tombstones
        return Suppressed(self.tombstones.salt, self.tombstones.suppressed)

    @cached_property
    def _near(self) -> dict[str, NearCopies]:
        assert self.tombstones
        return {kind: NearCopies(self.tombstones, kind, self.exact or {}) for kind in self.tombstones.sketches}


def _add_replies(batch: Sequence[Content], hits: dict[int, Hit], going: dict[tuple[str, ...], Selectors]) -> None:
    """A reply's record holds the messages before it. `going` has the threads of the file's records that go."""
    for row, content in enumerate(batch if hits or going else ()):
        thread = tuple(str(message.get("message_id") or message.get("text")) for message in thread_of(content.record))
        before = next((thread[:n] for n in range(1, len(thread)) if thread[:n] in going), None)
        if before:
            reply = Hit(REPLY, selectors=going[before])
            hits[row] = hits[row].joined(reply) if row in hits else reply
        elif thread and row in hits and hits[row].cause not in SUSPECTED:
            going[thread] = hits[row].selectors


def _spellings_of(name: str) -> str:
    return "\n|\n".join(readings_of(name))


_needles_of = lru_cache(maxsize=2)(Needles)
