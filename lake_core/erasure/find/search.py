"""A search of files, which grows from the first matches to all that goes with them: sidecars, copies and labels."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from lake_core.base.parallel import batched
from lake_core.erasure.answers import answer_files, hash_of_owner, search_answers
from lake_core.erasure.find.attachments import Attachments
from lake_core.erasure.find.cache import TaskCache
from lake_core.erasure.find.descendants import ANY_DATASET, as_parents
from lake_core.erasure.find.files import FileSet, Place, current_readings, files_of_drop
from lake_core.erasure.find.hits import Cause, Hit, Hits, ScanResult
from lake_core.erasure.find.labels import label_keys
from lake_core.erasure.find.outputs import (
    OutputGroup,
    RecordId,
    children_in_outputs,
    output_groups,
    read_ids,
    read_keys,
    scan_outputs,
)
from lake_core.erasure.find.reading import file_groups
from lake_core.erasure.find.recognised import reads_pictures, search_recognised
from lake_core.erasure.find.scan import Query, scan_files
from lake_core.erasure.held import Held
from lake_core.erasure.journal import FileErasure
from lake_core.erasure.selectors import Selector, Selectors
from lake_core.erasure.tombstones import Tombstones
from lake_core.history.log import History
from lake_core.runtime.answers import FOLDER as ANSWERS
from lake_core.settings.model import LakeSettings
from lake_core.stages.extract.captions import may_be_table
from lake_core.stages.extract.contract import pair_sidecars
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.select.ledger import OUTPUT as LEDGER

_FILES_COUNTED_AT_ONCE = 256


class Search:
    """`blank` is an empty set of tombstones with the lake's salt. `at` is always a position in `file_sets`."""

    def __init__(
        self,
        history: History,
        settings: LakeSettings,
        tasks: TaskCache,
        file_sets: Sequence[FileSet],
        blank: Tombstones,
        copies: bool | None = None,
    ) -> None:
        self.history, self.settings, self.file_sets = history, settings, file_sets
        self._tasks, self._blank, self._copies = tasks, blank, copies
        self._label_keys = label_keys(history, settings, file_sets)
        self.found = ScanResult()
        self.whole: set[Place] = set()  # the files of erased sources, and sidecars
        self._erased_sources: dict[str, Selectors] = {}  # with the label tables that are about them alone
        self._attachments = Attachments(self.found, self.whole)
        self._recognised: defaultdict[Place, int] = defaultdict(int)

    def select(self, selectors: Collection[Selector]) -> None:
        self._add_sources({one.value for one in selectors if one.kind == "source"})
        personal = frozenset(one for one in selectors if one.is_personal)
        images = frozenset(one for one in selectors if one.kind == "image")
        if personal:
            self._search_recognised(personal)
        if images:
            self._search_covered(images)
        if personal or images:
            self._scan("searching", self._places(), selectors=personal, images=images)
            self._scan_outputs(personal | images)
        if personal:
            calls = [(files, personal, self._blank) for files in answer_files(self.history.zones.raw)]
            for answers, matched in self._tasks.starmap("searching stored answers", search_answers, calls):
                self.found.answers.update(answers)
                self.found.matched.update(matched)
        ids = frozenset(one.value for one in selectors if one.kind == "id")
        for one in self.identify(ids) if ids else ():
            if one.id in ids:
                selector = Selector("id", one.id)
                self.found.matched.add(selector)
                self.found.note(one.place, one.record, Hit("id", selectors=frozenset([selector])))

    def match(self, tombstones: Tombstones) -> None:
        """Add what the tombstones of earlier erasures stand for."""
        self._add_sources(tombstones.sources)
        if tombstones.hashes or tombstones.suppressed or tombstones.sketches:
            self._scan("checking drops", set(self._places()) - self.whole, tombstones=tombstones)

    def reasons(self, places: Iterable[Place], tombstones: Tombstones) -> Hits:
        """Why records of these files are suspected."""
        self._scan("reading held records", places, tombstones=tombstones)
        return self.found.suspects

    def add_copies(self) -> None:
        """Of the records that take theirs along: by content, then by what the ledgers and ids say."""
        self.describe()
        if not self.found.originals:
            return
        originals = self._blank.joined(self.found.originals)
        self._scan("finding copies", set(self._places()) - self.whole, tombstones=originals, **self._as_of_now())
        own = [one for one in self.identify() if self.hit_of(one).takes_copies]
        ids, twins = frozenset(one.id for one in own if one.id), frozenset(one.twin for one in own if one.twin)
        behind = ScanResult()
        for one in own:
            behind.credit(filter(None, (one.id, one.twin)), self.hit_of(one).selectors)
        for one in self.identify(ids | twins, ids):
            selectors = [behind.selectors.get(id or "", ()) for id in (one.id, one.twin)]
            self.found.note(one.place, one.record, Hit(Cause.COPY, selectors=frozenset[Selector]().union(*selectors)))

    def add_descendants(self, parents: Mapping[str, Selectors] | None = None) -> None:
        """All that was made from the records that go, or from documents of another lake with these ids."""
        derived = [drop for own in self.history.drops().values() for drop in own if drop.made_from]
        if not (derived or parents or next(self.history.zones.raw.folders(ANSWERS), None)):
            return
        searched = {file_set.folder for file_set in self.file_sets}
        more = (drop for drop in derived if drop.folder not in searched)
        self.file_sets = [
            *self.file_sets,
            *(files_of_drop(self.history, d, current_readings(self.settings, d.source)) for d in more),
        ]
        reads = {drop.folder: drop.made_from.dataset for drop in derived if drop.made_from}
        done: defaultdict[str, set[str]] = defaultdict(set)
        while True:
            self.describe()  # it adds replies, and the pictures of captions
            going = self._parents_by_dataset()
            going[ANY_DATASET] |= parents or {}
            new = {name: {id: own[id] for id in own.keys() - done[name]} for name, own in going.items()}
            if not any(new.values()):
                break
            for dataset, ids in (item for item in new.items() if item[1]):
                done[dataset].update(ids)
                folders = {folder for folder, read in reads.items() if dataset in (ANY_DATASET, read)}
                self._add_children([at for at, one in enumerate(self.file_sets) if one.folder in folders], ids)
                sources = {drop.source for drop in derived if drop.folder in folders} if dataset else {""}
                self.found.answers.update(hash_of_owner(self._blank, id, source) for id in ids for source in sources)
        self._add_cached_results()

    def _parents_by_dataset(self) -> defaultdict[str, dict[str, Selectors]]:
        """The ids of the records that go, each with what asked for it."""
        going = self.identify(with_whole_files=True)
        staying = self.staying_with(frozenset(one.id for one in going if one.id))
        shared = {one.id for one in staying if one.id and not self.file_sets[one.place[0]].is_derived}
        found: defaultdict[str, dict[str, Selectors]] = defaultdict(dict)
        for dataset, one in as_parents(self.history, going, shared):
            id, source = str(one.id), self.file_sets[one.place[0]].source
            asking = self.hit_of(one).selectors | self._erased_sources.get(source, frozenset())
            found[dataset][id] = asking.union(found[dataset].get(id, ()))
        return found

    def _add_cached_results(self) -> None:
        store, with_answers = self.history.zones.curated, set(self.history.zones.raw.folders(ANSWERS))
        for at, records in self._going(with_whole_files=True).items():
            source, folder = self.file_sets[at].source, self.file_sets[at].folder
            if folder and source in with_answers and source not in self._erased_sources:
                calls = [(group, records) for group in output_groups(store, folder, "extracted")]
                for keys in self._tasks.starmap("finding cached results", read_keys, calls):
                    self.found.answers.update(hash_of_owner(self._blank, str(key), source) for key in keys)

    def _add_children(self, file_sets: Collection[int], parents: Mapping[str, Selectors]) -> None:
        """Those of damaged files are found in the stage outputs."""
        places = {(at, number) for at in file_sets for number in range(len(self.file_sets[at].files))}
        self._scan("finding descendants", places - self.whole, parents=parents)
        store, calls = self.history.zones.curated, []
        for at in sorted({at for at, _ in self.found.damaged}.intersection(file_sets)):
            groups = output_groups(store, self.file_sets[at].folder or "", "extracted", LEDGER)
            calls += [(group, at, self.found.damaged_files(at), parents) for group in groups]
        for result in self._tasks.starmap("finding descendants in stage outputs", children_in_outputs, calls):
            self.found.add(result)

    def add_labels(self) -> None:
        """The rows of label tables that are about the records that go."""
        self.describe()
        if self.found.labels:
            places = {place for place in self._places() if self.file_sets[place[0]].is_table} - self.whole
            keys = replace(self._blank, hashes=frozenset(self.found.labels))
            self._scan("finding labels", places, tombstones=keys, **self._as_of_now())

    def _as_of_now(self) -> dict[str, Any]:
        """For a search by the tombstones of the records that this search has found."""
        return {"exact": self.found.exact, "behind": dict(self.found.selectors)}

    def describe(self) -> None:
        """Read the records that were found by their numbers alone, and count those of files that go whole."""
        self._attachments.join(self.file_sets)
        found = self.found
        given: Hits = {}
        for place, hits in found.records.items():
            for number, hit in hits.items():
                if not hit.described:
                    given.setdefault(place, {})[number] = hit
        uncounted = self.whole - found.counts.keys()
        self._scan("reading matches", (given.keys() | uncounted) - found.damaged, given=given)

    def count_records(self, enough: float) -> int:
        """Of all files. It reads further files only until it has counted enough."""
        for places in batched([p for p in self._places() if p not in self.found.counts], _FILES_COUNTED_AT_ONCE):
            if sum(live for _, live in self.found.counts.values()) < enough:
                self._scan("counting records", places)
        return sum(live for _, live in self.found.counts.values())

    @property
    def tombstones(self) -> Tombstones:
        hashes = set(self.found.labels)
        for (at, number), folders in self.found.named.items():
            name = self.file_sets[at].files[number].name
            hashes |= {self._blank.hash("name", name), self._blank.hash("folders", f"{folders} {name}")}
        return replace(self._blank, hashes=frozenset(hashes)).joined([*self.found.marks, *self.found.originals])

    def edits(self) -> Iterator[tuple[Place, FileErasure]]:
        """What has to change in each file, as of the last `describe`."""
        for place in sorted({*self.found.records, *self.whole}):
            total, live = self.found.counts.get(place, (0, -1))
            going, is_named = self._count_going(place), place in self.found.named
            if not going and not is_named:
                continue
            if place in self.whole or (going == live and place not in self.found.with_policies):
                yield place, FileErasure(place[1], None, total, rename=True)
                continue
            file_set = self.file_sets[place[0]]
            has_captions = is_named and file_set.has_sidecars and may_be_table(file_set.files[place[1]].name)
            folders = self.found.named[place] if has_captions else None
            yield place, FileErasure(place[1], sorted(self.found.records[place]), total, is_named, folders)

    def going(self) -> Iterator[tuple[Place, int, Hit]]:
        """Each record that goes and counts as one, with 1; or each file that goes whole, with how many it has."""
        for place, _ in self.edits():
            file_set = self.file_sets[place[0]]
            if place in self._sidecars or not (place in self.found.damaged or file_set.files[place[1]].bytes):
                continue
            if place in self.whole:
                yield place, self._count_going(place), Hit("source", selectors=self._erased_sources[file_set.source])
            else:
                yield from ((place, 1, hit) for hit in self.found.records[place].values())

    def suspects(self) -> dict[Held, Hit]:
        """The landed records that are to be held."""
        return {
            Held(self.file_sets[at].source, self.file_sets[at].drop, file, number, hit.cause): hit
            for (at, file), hits in sorted(self.found.suspects.items())
            if self.file_sets[at].folder and (at, file) not in self.whole
            for number, hit in hits.items()
            if number not in self.found.records.get((at, file), ())
        }

    @property
    def damaged_folders(self) -> set[str | None]:
        return {self.file_sets[at].folder for at, _ in self.found.damaged}

    def _count_going(self, place: Place) -> int:
        if place in self.whole:
            return self.found.counts.get(place, (1, 1))[1]
        return len(self.found.records[place])

    def hit_of(self, one: RecordId) -> Hit:
        """One with no cause for a record that stays."""
        return self.found.records.get(one.place, {}).get(one.record) or Hit("")

    def _places(self) -> Iterator[Place]:
        return ((at, number) for at, file_set in enumerate(self.file_sets) for number in range(len(file_set.files)))

    def _add_sources(self, sources: Collection[str]) -> None:
        self._erased_sources = {name: frozenset([Selector("source", name)]) for name in sources}
        for table, keys in self._label_keys.items() if sources else ():
            described = {origin for _, origin in keys.attached}
            if described and described.issubset(sources):
                self._erased_sources.setdefault(table, frozenset(Selector("source", name) for name in described))
        self.whole |= {place for place in self._places() if self.file_sets[place[0]].source in self._erased_sources}

    def _screened_pictures(self, among: Collection[int] | None = None) -> Iterator[tuple[OutputGroup, int]]:
        for at, own in enumerate(self.file_sets):
            if own.folder and (among is None or at in among) and (own.has_sidecars or own.has_conversations):
                yield from ((one, at) for one in output_groups(self.history.zones.curated, own.folder, "screened"))

    def published_pictures(self) -> list[Tombstones]:
        """Those of the records that go, in which screening covered something."""
        from lake_core.erasure.find.covered import covered_tombstones  # it loads slow libraries

        going = self._going(with_whole_files=False)
        calls = [(group, going[at], self._blank) for group, at in self._screened_pictures(going)]
        return self._tasks.starmap("reading screened pictures", covered_tombstones, calls)

    def _search_covered(self, selectors: Selectors) -> None:
        from lake_core.erasure.find.covered import search_covered  # it loads slow libraries

        calls = [(group, at, selectors) for group, at in self._screened_pictures()]
        for result in self._tasks.starmap("searching screened pictures", search_covered, calls):
            self.found.add(result)

    def _search_recognised(self, selectors: Selectors) -> None:
        calls = [(group, at, selectors) for group, at in self._screened_pictures()]
        for result, read in self._tasks.starmap("searching text in pictures", search_recognised, calls):
            self.found.add(result)
            for place, records in read.items():
                self._recognised[place] |= records

    def _scan_outputs(self, selectors: Selectors) -> None:
        """What was read from a file that has since been lost or damaged, or from another lake, is still in this one."""
        calls = []
        for at, file_set in enumerate(self.file_sets):
            if files := set(range(len(file_set.files))) if file_set.parent else self.found.damaged_files(at):
                groups = output_groups(self.history.zones.curated, file_set.folder or "", "extracted")
                calls += [(group, at, files, selectors) for group in groups]
        for result in self._tasks.starmap("searching stage outputs", scan_outputs, calls):
            self.found.add(result)

    def _scan(self, label: str, places: Iterable[Place], given: Mapping[Place, Any] = {}, **wanted: Any) -> None:
        calls = []
        for group in file_groups(self.file_sets, places):
            sidecars, labels = frozenset(self._sidecars & group.files.keys()), self._label_keys.get(group.source)
            own = {place: given[place] for place in group.files if place in given}
            query = Query(self._blank, self._copies, sidecars, labels=labels, given=own, **wanted)
            recognised = {place: self._recognised[place] for place in self._recognised.keys() & group.files.keys()}
            reads = reads_pictures(self.settings, group.source)
            calls.append((group, replace(query, reads_pictures=reads, recognised=recognised)))
        for result in self._tasks.starmap(label, scan_files, calls):
            self.found.add(result)

    def identify(
        self, ids: frozenset[str] = frozenset(), twins: frozenset[str] = frozenset(), *, with_whole_files: bool = False
    ) -> list[RecordId]:
        """The records that were found, those with these ids, and the copies of `twins`."""
        store, calls = self.history.zones.curated, []
        by_file_set = self._going(with_whole_files=with_whole_files)
        for at, file_set in enumerate(self.file_sets):
            # Different people's label rows can be the same once their keys are redacted.
            if file_set.folder and any(MODALITIES[reading.modality].holds_documents for reading in file_set.readings):
                groups = output_groups(store, file_set.folder, "screened", LEDGER) if at in by_file_set or ids else ()
                calls += [(group, at, by_file_set.get(at, {}), ids, twins) for group in groups]
        return [one for found in self._tasks.starmap("finding ids", read_ids, calls) for one in found]

    def staying_with(self, ids: frozenset[str]) -> list[RecordId]:
        """The records that have one of these ids, and do not go."""
        return [one for one in self.identify(ids) if not self.hit_of(one).cause and one.place not in self.whole]

    def _going(self, *, with_whole_files: bool) -> dict[int, dict[int, list[int] | None]]:
        """The numbers of the records that were found, by file set and file. None is all of a file's."""
        found: dict[int, dict[int, list[int] | None]] = {}
        for (at, number), own in self.found.records.items():
            found.setdefault(at, {})[number] = sorted(own)
        for at, number in self.whole if with_whole_files else ():
            found.setdefault(at, {})[number] = None
        return found

    @cached_property
    def _sidecars(self) -> set[Place]:
        return {
            (at, number)
            for at, file_set in enumerate(self.file_sets)
            if file_set.has_sidecars
            for numbers in pair_sidecars([file.name for file in file_set.files]).values()
            for number in numbers
        }
