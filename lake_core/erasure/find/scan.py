"""The task that reads files: it finds the records that match a query, and makes their tombstones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from lake_core.erasure.answers import hash_of_owner
from lake_core.erasure.find.content import RecordContent, features
from lake_core.erasure.find.files import Place
from lake_core.erasure.find.hits import SUSPECTED, Cause, Hit, Hits, ScanResult
from lake_core.erasure.find.labels import LabelKeys, hash_of_key
from lake_core.erasure.find.reading import FileGroup
from lake_core.erasure.find.recognised import searchable_with_pictures
from lake_core.erasure.selectors import Selector, Selectors
from lake_core.erasure.text.patterns import NearNames, TextMatcher
from lake_core.erasure.text.suppression import Suppressed
from lake_core.erasure.tombstones import Features, NearCopies, Tombstones
from lake_core.runtime.chunks import ERASED
from lake_core.stages.extract.derived import GENERATED, UNCHANGED, parents_of
from lake_core.stages.extract.search_text import readings_of
from lake_core.stages.extract.signals import policy_of
from lake_core.stages.extract.threads import thread_of
from lake_format.errors import DamagedError, MissingObjectError

_ASKED_FOR = ("id", "url", "domain")  # the document itself, where `containing` asks about a person
_FOLLOWING = (Cause.COPY, Cause.LABEL, Cause.AGAIN, Cause.DECIDED, Cause.REPLY)  # nobody asked for such a record itself
# Sketches that count only for a record with an erased URL or id. Any other like text may be someone else's form letter.
_OWN_TEXT = "own text"
# Sketches that do not count for an example with other numbers, operators or targets, such as another of its template.
_EXAMPLE = "example"
_EXACT_FEATURES = 1 << 19  # that one task hands back; past it, sketches decide alone
_EXCERPTS = 2000  # that one task hands back


@dataclass(frozen=True)
class Query:
    """What to look for in a group of files: selectors, tombstones, or records that are `given` by their numbers."""

    blank: Tombstones  # an empty set, with the lake's salt
    copies: bool | None = None  # whether matches take their copies along; by default, those of distinct documents do
    sidecars: frozenset[Place] = frozenset()  # they get no tombstone: `3` may be any picture's class
    selectors: frozenset[Selector] = frozenset()
    images: frozenset[Selector] = frozenset()
    reads_pictures: bool = False
    recognised: Mapping[Place, int] = field(default_factory=dict)  # a bit for each record whose pictures a build read
    labels: LabelKeys | None = None  # if the files are a table
    parents: Mapping[str, Selectors] = field(default_factory=dict)  # ids whose children go, with what asked for each
    given: Hits = field(default_factory=dict)
    tombstones: Tombstones | None = None
    # If given, the tombstones are of records that go now, and else of earlier erasures.
    exact: Mapping[bytes, Features] | None = field(default=None, compare=False)
    behind: Mapping[str | bytes, Selectors] = field(default_factory=dict)  # the selectors behind such tombstones


def scan_files(group: FileGroup, query: Query) -> ScanResult:
    found, scanner = ScanResult(), _Scanner(group, query)
    for place in group.files:
        try:
            found.add(scanner.scan(place))
        except (MissingObjectError, DamagedError):
            found.unsearched.add(place)
            found.damaged.add(place)
    return found


class _Scanner:
    def __init__(self, group: FileGroup, query: Query) -> None:
        self.group, self.query, self.blank = group, query, query.blank
        self._matcher, self._near_names = _matcher_of(query.selectors), NearNames(query.selectors)
        self._excerpts = self._features = 0  # how many it has handed back
        tombstones = query.tombstones or query.blank
        self._suppressed = Suppressed(tombstones.salt, tombstones.suppressed) if tombstones.suppressed else None
        self._near = {kind: NearCopies(tombstones, kind, query.exact or {}) for kind in tombstones.sketches}

    def scan(self, place: Place) -> ScanResult:
        found, total, live = ScanResult(), 0, 0
        name = self.group.files[place].name
        in_name = frozenset(self._matcher.within(_spellings_of(name)))
        found.matched.update(in_name)
        if in_name or (
            self.query.tombstones and self.query.tombstones.hash("name", name) in self.query.tombstones.hashes
        ):
            found.named[place] = self._folders_that_stay(name)
            found.records[place] = {}

        going: dict[tuple[str, ...], Selectors] = {}
        for every in self.group.batches(place):
            batch = [content for content in every if content.record.reason != ERASED]
            total, live = total + len(every), live + len(batch)
            if any(content.record.reason == ERASED and content.record.body for content in every):
                found.with_policies.add(place)
            if any(part.lost for content in batch for part in (content.record, *content.record.attached)):
                found.unsearched.add(place)
                found.lost.add(place)
            hits: dict[int, Hit] = {}
            selected = *self._by_selectors(batch, place, in_name, found), *self._by_images(batch, place, found)
            for row, hit in (*selected, *self._by_tombstones(batch)):
                hits[row] = hits[row].joined(hit) if row in hits else hit
            _add_replies(batch, hits, going)
            for row, hit in sorted(hits.items()):
                self._note(batch[row], place, hit, found)
        found.counts[place] = total, live
        return found

    def _folders_that_stay(self, name: str) -> int:
        """How many of its first ones do not hold what was searched for."""
        folders, tombstones = name.split("/")[:-1], self.query.tombstones
        for count in range(len(folders), 0, -1):
            start = "/".join(folders[:count])
            if tombstones:
                is_clean = tombstones.hash("folders", f"{count} {name}") in tombstones.hashes
            else:
                is_clean = not self._matcher.within(_spellings_of(start))
            if is_clean:
                return count
        return 0

    def _by_selectors(
        self, batch: Sequence[RecordContent], place: Place, in_name: Selectors, found: ScanResult
    ) -> Iterator[tuple[int, Hit]]:
        given, by_address = self.query.given.get(place, {}), any(one.kind in _ASKED_FOR for one in self.query.selectors)
        for row, content in enumerate(batch):
            if hit := given.get(content.record.number):
                yield row, hit
            for id in self.query.parents.keys() & parents_of(content.record) if self.query.parents else ():
                yield row, Hit(Cause.MADE_FROM, selectors=self.query.parents[id])
            matches, near = {}, {}
            if by_address:
                matches = {one: one.value for one in content.addresses() if one in self.query.selectors}
                near = {one: content.urls[0] for one in content.similar_addresses() if one in self.query.selectors}
            if self._matcher:
                was_read = bool(self.query.recognised.get(place, 0) >> content.record.number & 1)
                recognise = self.query.reads_pictures and not was_read
                reading = searchable_with_pictures(content, keys=self._matcher.wants_keys, recognise=recognise)
                matches |= self._matcher.within(reading.text)
                near |= self._near_names.within(reading.text)
                if not reading.complete:
                    found.unsearched.add(place)
                if reading.has_picture and not was_read:
                    found.pictures[place] = found.pictures.get(place, 0) + 1
            found.matched.update(matches)
            yield from ((row, Hit(one.kind, excerpt, frozenset([one]))) for one, excerpt in matches.items())
            yield from ((row, Hit(Cause.NEAR, excerpt, frozenset([one]))) for one, excerpt in near.items())
            # A record without fields of its own is known by the file's name.
            if place in found.named and content.record.form not in ("json", "row"):
                yield row, Hit(Cause.NAME, selectors=in_name)

    def _by_images(self, batch: Sequence[RecordContent], place: Place, found: ScanResult) -> Iterator[tuple[int, Hit]]:
        if not self.query.images:
            return
        from lake_core.erasure.find.pictures import picture_hits  # it loads slow libraries

        for row, content in enumerate(batch):
            for image in content.pictures:
                if (hits := picture_hits(image, self.query.images)) is None:
                    found.unsearched.add(place)
                for hit in hits or ():
                    found.matched.update(() if hit.cause in SUSPECTED else hit.selectors)
                    yield row, hit

    def _by_tombstones(self, batch: Sequence[RecordContent]) -> Iterator[tuple[int, Hit]]:
        tombstones = self.query.tombstones
        if not tombstones:
            return
        for row, content in enumerate(batch):
            yield from ((row, hit) for hit in self._by_hashes(content, tombstones))
        for kind, near in self._near.items():
            owners, values, offsets = features(batch, "picture" if kind == "picture" else "text")
            for at, sketch, is_sure in near.among(values, offsets):
                content = batch[owners[at]]
                if kind == _EXAMPLE and content.examples and not content.is_example_of(tombstones, sketch):
                    if self._has_erased_identity(content, tombstones):
                        yield owners[at], self._hit_by(sketch, Cause.ALIKE)
                elif kind != _OWN_TEXT or self._has_erased_identity(content, tombstones):
                    yield owners[at], self._hit_by(sketch, Cause.COPY if is_sure else Cause.ALIKE)

    def _has_erased_identity(self, content: RecordContent, tombstones: Tombstones) -> bool:
        return not tombstones.hashes.isdisjoint(self._identities(content))

    def _own_urls(self, content: RecordContent) -> Iterator[str]:
        return (self.blank.hash("own url", one.value) for one in content.addresses() if one.kind == "url")

    def _identities(self, content: RecordContent) -> Iterator[str]:
        yield from self._own_urls(content)
        yield from (hash_of_key(self.blank, self.group.source, key) for key in content.source_ids)

    def _by_hashes(self, content: RecordContent, tombstones: Tombstones) -> Iterator[Hit]:
        for mark, is_sure in self.query.labels.hashes(content.rows, tombstones) if self.query.labels else ():
            if mark in tombstones.hashes:
                yield self._hit_by(mark, Cause.LABEL if is_sure else Cause.MAYBE_LABEL)
        addresses = (tombstones.hash(one.kind, one.value) for one in content.addresses())
        child = self._hashes_of_child(content) if self.group.is_derived else []
        if not tombstones.hashes.isdisjoint((*content.record_hashes(tombstones), *addresses, *child)):
            yield Hit(Cause.AGAIN)
        elif marks := content.copied_hashes(tombstones):
            cause = Cause.COPY if self.query.exact is not None or content.is_distinct else Cause.ALIKE
            yield from (self._hit_by(mark, cause) for mark in marks)
        elif excerpt := self._suppressed_in(content):
            yield Hit(Cause.SUPPRESSED, excerpt)
        elif any(tombstones.hash(one.kind, one.value) in tombstones.hashes for one in content.similar_addresses()):
            yield Hit(Cause.NEAR, content.urls[0])

    def _hashes_of_child(self, content: RecordContent) -> list[str]:
        """For its content under these parents; and for its place among their children, if a model would write anew."""
        fields = content.record.fields or {}
        own = [fields.get(name) for name in ("text", "messages") if name not in fields.get(UNCHANGED, ())]
        marks = [ascii((parents_of(content.record), own)), *([fields.get("key")] if fields.get(GENERATED) else [])]
        return [self.blank.hash("child", f"{self.group.source} {mark}") for mark in marks]

    def _hit_by(self, mark: str | bytes, cause: str) -> Hit:
        return Hit(cause, selectors=self.query.behind.get(mark, frozenset()))

    def _suppressed_in(self, content: RecordContent) -> str | None:
        if not self._suppressed:
            return None
        name = readings_of(content.file.name) if content.record.form not in ("json", "row") else []
        reading = searchable_with_pictures(content, recognise=self.query.reads_pictures)
        return self._suppressed.excerpt("\n|\n".join([reading.text, *name]))

    def _note(self, content: RecordContent, place: Place, hit: Hit, found: ScanResult) -> None:
        """Add a record to the result, with its tombstones if it goes."""
        start = next((" ".join(one[:120].split()) for one in content.documents if isinstance(one, str)), "")
        self._excerpts += 1
        excerpt = (hit.excerpt or start) if self._excerpts <= _EXCERPTS else ""
        hit = replace(hit, excerpt=excerpt, described=True)
        if hit.cause not in SUSPECTED:
            found.answers.update(
                hash_of_owner(self.blank, owner, self.group.source) for owner in self._owners(content, hit)
            )
        if hit.cause not in SUSPECTED and self.group.is_derived:
            hit = self._note_derived(content, hit, found)
        elif hit.cause not in SUSPECTED and place not in self.query.sidecars:
            is_policy = bool(policy_of(content.record))
            if is_policy:
                found.with_policies.add(place)
            # Many sites have the same robots.txt.
            hit = replace(hit, takes_copies=not is_policy and self._takes_copies(content, hit))
            found.marks.append(replace(self.blank, hashes=frozenset(self._hashes(content, hit))))
            if hit.takes_copies:
                self._mark_as_original(content, hit, found)
            elif self.query.copies is None and content.is_distinct and not is_policy and hit.cause not in _FOLLOWING:
                own = self._sketches(content)
                sketches = {_OWN_TEXT: frozenset(own["text"]), "picture": frozenset(own["picture"])}
                found.sketches.append(
                    replace(self.blank, hashes=frozenset(self._identities(content)), sketches=sketches)
                )
            if not self.query.labels:
                self._note_labels(content, hit, found)
        found.note(place, content.record.number, hit)

    def _note_labels(self, content: RecordContent, hit: Hit, found: ScanResult) -> None:
        keys = [hash_of_key(self.blank, self.group.source, key) for key in content.source_ids]
        found.labels.update(keys)
        found.credit(keys, hit.selectors)

    def _note_derived(self, content: RecordContent, hit: Hit, found: ScanResult) -> Hit:
        """It leaves no sketch, which would hold back its group once that is made again, or its template's others."""
        self._note_labels(content, hit, found)
        if hit.cause == Cause.MADE_FROM:
            return hit
        found.marks.append(replace(self.blank, hashes=frozenset(self._hashes_of_child(content))))
        if self.query.copies and self._takes_copies(content, hit):
            hit = replace(hit, takes_copies=True)
            self._mark_as_original(content, hit, found)
        return hit

    def _owners(self, content: RecordContent, hit: Hit) -> list[str]:
        """As the stored answers that it came from, or led to, name them."""
        if not self.group.is_derived:
            return [str(key) for _, _, key, *_ in content.converted]
        parents = [] if hit.cause == Cause.MADE_FROM else parents_of(content.record)
        if hit.cause == "containing":  # one finds a group's own result; the members' answers are searched for the words
            parents = parents[:1]
        return [str((content.record.fields or {}).get("key")), *parents]

    def _takes_copies(self, content: RecordContent, hit: Hit) -> bool:
        """Copies take none, so that an erasure does not creep along a chain of similar pages."""
        if self.query.copies is None:
            return hit.cause in _ASKED_FOR and content.is_distinct
        return self.query.copies and hit.cause not in _FOLLOWING

    def _hashes(self, content: RecordContent, hit: Hit) -> Iterator[str]:
        """None that someone else's record could have."""
        is_own = content.is_distinct or (content.source_ids and content.record.form in ("json", "row"))
        if hit.cause not in (Cause.NAME, Cause.LABEL) and (is_own or hit.cause not in ("id", Cause.COPY)):
            yield from content.record_hashes(self.blank)
        texts = (one for one in content.documents if isinstance(one, str))
        if content.is_distinct and self._matcher and any(map(self._matcher.within, texts)):
            yield from content.text_hashes(self.blank)
        elif content.is_distinct and hit.cause == Cause.COPY:
            # A copy without the erased example's targets must not come to stand for the same text with any others.
            known = self.query.tombstones.hashes if self.query.tombstones else ()
            own = content.document_hashes(self.blank)
            yield from (one for one in own if self.blank.hash("example", one) not in known)

    def _sketches(self, content: RecordContent) -> dict[str, dict[bytes, Features]]:
        """By kind, each with the features that it was made from."""
        found: dict[str, dict[bytes, Features]] = {"text": {}, "picture": {}}
        for kind, own in found.items():
            _, values, offsets = features([content], kind)
            for row, sketch in enumerate(self.blank.sketch(values, offsets)):
                if offsets[row] < offsets[row + 1]:
                    own[sketch.tobytes()] = values[offsets[row] : offsets[row + 1]].copy()
        return found

    def _mark_as_original(self, content: RecordContent, hit: Hit, found: ScanResult) -> None:
        sketches = self._sketches(content)
        for own in sketches.values():
            self._features += sum(map(len, own.values()))
            if self._features < _EXACT_FEATURES:
                found.exact |= own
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


def _add_replies(batch: Sequence[RecordContent], hits: dict[int, Hit], going: dict[tuple[str, ...], Selectors]) -> None:
    """A reply's record holds the messages before it. `going` has the threads of the file's records that go."""
    for row, content in enumerate(batch if hits or going else ()):
        thread = tuple(str(message.get("message_id") or message.get("text")) for message in thread_of(content.record))
        before = next((thread[:n] for n in range(1, len(thread)) if thread[:n] in going), None)
        if before:
            reply = Hit(Cause.REPLY, selectors=going[before])
            hits[row] = hits[row].joined(reply) if row in hits else reply
        elif thread and row in hits and hits[row].cause not in SUSPECTED:
            going[thread] = hits[row].selectors


def _spellings_of(name: str) -> str:
    return "\n|\n".join(readings_of(name))


_matcher_of = lru_cache(maxsize=2)(TextMatcher)
