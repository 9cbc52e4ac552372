"""A search of the lake's received files, which grows from the first matches to all that goes with them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from lake_core.base import clock
from lake_core.base.parallel import batched
from lake_core.base.tasks import Engine
from lake_core.erasure import journal
from lake_core.erasure.found import COPY, SIDECAR, Found, Hit, Hits, Selectors
from lake_core.erasure.holdings import Holding, reading_key
from lake_core.erasure.holds import Held
from lake_core.erasure.journal import DropErasure, FileErasure, Request
from lake_core.erasure.labels import LabelKeys, label_keys
from lake_core.erasure.outputs import Identify, SearchOutputs, output_paths
from lake_core.erasure.received import Place, in_tasks
from lake_core.erasure.scans import Search
from lake_core.erasure.selectors import Selector
from lake_core.erasure.sidecars import Caption, captions_of, pictures_of, rows_in_shard_tables
from lake_core.erasure.tombstones import Tombstones
from lake_core.lake import Lake
from lake_core.stages.extract.captions import may_be_table
from lake_core.stages.extract.contract import pair_sidecars
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.select.ledger import OUTPUT as LEDGER

_FILES_COUNTED_AT_ONCE = 256


@dataclass(frozen=True)
class Known:
    """What the stage outputs say of a record."""

    place: Place
    record: int
    id: str | None
    twin: str | None


class Sweep:
    def __init__(
        self, lake: Lake, engine: Engine, holdings: Sequence[Holding], blank: Tombstones, copies: bool | None = None
    ) -> None:
        self._lake, self._engine, self.holdings, self._blank, self._copies = lake, engine, holdings, blank, copies
        self.found = Found()
        self.whole: set[Place] = set()  # the files of erased sources, and sidecars
        self._erased_sources: dict[str, Selectors] = {}  # with the label tables that are about them alone
        self._captions: dict[int, dict[int, list[Caption]]] = {}  # by holding
        self._looked_up: set[tuple[Place, int]] = set()  # the records whose rows in a shard's table have been sought

    def select(self, selectors: Collection[Selector]) -> None:
        self._add_sources({one.value for one in selectors if one.kind == "source"})
        if wanted := frozenset(one for one in selectors if one.is_personal):
            self._search("searching", self._places(), selectors=wanted)
            for result in self._engine.run("searching stage outputs", list(self._through_outputs(wanted))):
                self.found.add(result)
        if ids := frozenset(one.value for one in selectors if one.kind == "id"):
            known = [one for one in self._identify(ids) if one.id in ids]
            self.found.matched |= {Selector("id", one.id or "") for one in known}
            for one in known:
                self.found.note(one.place, one.record, Hit("id", selectors=frozenset([Selector("id", one.id or "")])))

    def match(self, tombstones: Tombstones) -> None:
        """Add what the tombstones of earlier erasures stand for."""
        self._add_sources(tombstones.sources)
        if tombstones.hashes or tombstones.suppressed:
            self._search("checking drops", set(self._places()) - self.whole, tombstones=tombstones)

    def reasons(self, places: Iterable[Place], tombstones: Tombstones) -> Hits:
        """Why records of these files are suspected."""
        self._search("reading held records", places, tombstones=tombstones)
        return self.found.suspects

    def add(self, records: Iterable[tuple[Place, int]], cause: str) -> None:
        for place, number in records:
            self.found.note(place, number, Hit(cause))

    def add_copies(self) -> None:
        """Of the records that take theirs along: by content, then by what the ledgers and ids say."""
        self.describe()
        if not self.found.originals:
            return
        originals = self._blank.joined(self.found.originals)
        self._search("finding copies", set(self._places()) - self.whole, tombstones=originals, **self._as_of_now())
        own = [one for one in self._identify() if self._hit(one).takes_copies]
        ids, twins = frozenset(one.id for one in own if one.id), frozenset(one.twin for one in own if one.twin)
        behind = Found()
        for one in own:
            behind.credit(filter(None, (one.id, one.twin)), self._hit(one).selectors)
        for one in self._identify(ids | twins, ids):
            selectors = [behind.selectors.get(id or "", ()) for id in (one.id, one.twin)]
            self.found.note(one.place, one.record, Hit(COPY, selectors=frozenset[Selector]().union(*selectors)))

    def add_labels(self) -> None:
        """The rows of label tables that are about the records that go."""
        self.describe()
        if self.found.labels:
            places = {place for place in self._places() if self.holdings[place[0]].is_table} - self.whole
            keys = replace(self._blank, hashes=frozenset(self.found.labels))
            self._search("finding labels", places, tombstones=keys, **self._as_of_now())

    def _as_of_now(self) -> dict[str, Any]:
        """For a search by the tombstones of the records that this sweep has found."""
        return {"exact": self.found.exact, "behind": dict(self.found.selectors)}

    def describe(self) -> None:
        """Read the records that were found by their numbers alone, and count those of files that go whole."""
        self._join_sidecars()
        found = self.found
        given = {
            p: due for p, own in found.records.items() if (due := {n: h for n, h in own.items() if not h.described})
        }
        self._search(
            "reading matches", (given.keys() | (self.whole - found.counts.keys())) - found.damaged, given=given
        )

    def count_records(self, enough: float) -> int:
        """Of all holdings. It reads further files only until it has counted enough."""
        for places in batched([p for p in self._places() if p not in self.found.counts], _FILES_COUNTED_AT_ONCE):
            if sum(live for _, live in self.found.counts.values()) < enough:
                self._search("counting records", places)
        return sum(live for _, live in self.found.counts.values())

    @property
    def tombstones(self) -> Tombstones:
        hashes = set(self.found.labels)
        for (at, number), folders in self.found.named.items():
            name = self.holdings[at].files[number].name
            hashes |= {self._blank.hash("name", name), self._blank.hash("folders", f"{folders} {name}")}
        return replace(self._blank, hashes=frozenset(hashes)).joined([*self.found.marks, *self.found.originals])

    def edits(self) -> Iterator[tuple[Place, FileErasure]]:
        """What has to change in each file, as of the last `describe`."""
        for place in sorted({*self.found.records, *self.whole}):
            total, live = self.found.counts.get(place, (0, -1))
            going, is_named = self._going(place), place in self.found.named
            if not going and not is_named:
                continue
            if place in self.whole or (going == live and place not in self.found.with_policies):
                yield place, FileErasure(place[1], None, total, rename=True)
                continue
            holding = self.holdings[place[0]]
            has_captions = is_named and holding.has_sidecars and may_be_table(holding.files[place[1]].name)
            folders = self.found.named[place] if has_captions else None
            yield place, FileErasure(place[1], sorted(self.found.records[place]), total, is_named, folders)

    def going(self) -> Iterator[tuple[Place, int, Hit]]:
        """Each record that goes and counts as one, with 1; or each file that goes whole, with how many it has."""
        for place, _ in self.edits():
            holding = self.holdings[place[0]]
            if place in self._sidecars or not (place in self.found.damaged or holding.files[place[1]].bytes):
                continue
            if place in self.whole:
                yield place, self._going(place), Hit("source", selectors=self._erased_sources[holding.source])
            else:
                yield from ((place, 1, hit) for hit in self.found.records[place].values())

    def known(self) -> Iterator[tuple[Known, Hit]]:
        """What the stage outputs say of the records that go."""
        return ((one, self._hit(one)) for one in self._identify())

    def request(self, tombstones: Tombstones, requested_by: str, reason: str) -> Request:
        self.describe()
        edits, causes, not_landed = dict(self.edits()), Counter[str](), 0
        by_holding: dict[int, list[FileErasure]] = {}
        for place, edit in edits.items():
            by_holding.setdefault(place[0], []).append(edit)
        for (at, _), count, hit in self.going():
            causes[hit.cause] += count
            not_landed += 0 if self.holdings[at].folder else count
        emptied = {place for place, edit in edits.items() if edit.records is None}
        unsearched = (self.found.unsearched - emptied) | self.found.damaged
        return Request(
            id=journal.next_id(self._lake.history),
            requested=clock.now(),
            requested_by=requested_by,
            reason=reason,
            selectors={},
            documents=causes.total(),
            causes=dict(causes),
            not_landed=not_landed,
            drops=[
                DropErasure(holding.source, holding.drop, holding.folder, by_holding[at])
                for at, holding in enumerate(self.holdings)
                if holding.folder and at in by_holding
            ],
            **self._ids(),
            tombstones=tombstones,
            searched={
                one.folder: reading_key(self._lake.settings, one.source)
                for one in self.holdings
                if one.folder and one.folder not in self.damaged_folders
            },
            unsearched=[self.holdings[at].describe(n) for at, n in sorted(unsearched)],
            pictures=sum(self.found.pictures.values()),
            not_owned=[url for at, n in edits if (url := self.holdings[at].files[n].original)],
            lost=[self.holdings[at].describe(n) for at, n in sorted(self.found.lost & edits.keys())],
        )

    def suspects(self) -> dict[Held, Hit]:
        """The landed records that are to be held."""
        return {
            Held(self.holdings[at].source, self.holdings[at].drop, file, number, hit.cause): hit
            for (at, file), hits in sorted(self.found.suspects.items())
            if self.holdings[at].folder and (at, file) not in self.whole
            for number, hit in hits.items()
            if number not in self.found.records.get((at, file), ())
        }

    @property
    def damaged_folders(self) -> set[str | None]:
        return {self.holdings[at].folder for at, _ in self.found.damaged}

    def _going(self, place: Place) -> int:
        if place in self.whole:
            return self.found.counts.get(place, (1, 1))[1]
        return len(self.found.records[place])

    def _hit(self, known: Known) -> Hit:
        """One with no cause for a record that stays."""
        return self.found.records.get(known.place, {}).get(known.record) or Hit("")

    def _ids(self) -> dict[str, Any]:
        """An id is shared if someone else's record has the same content, and stays."""
        own = self._identify()
        ids = frozenset(one.id for one in own if one.id)
        others = (one for one in self._identify(ids) if not self._hit(one).cause and one.place not in self.whole)
        shared = {one.id or "" for one in others}
        twins = {one.twin for one in own if one.twin} - (ids - shared)
        return {"ids": sorted(ids - shared), "shared_ids": sorted(shared), "twins": sorted(twins)}

    def _places(self) -> Iterator[Place]:
        return ((at, number) for at, holding in enumerate(self.holdings) for number in range(len(holding.files)))

    def _add_sources(self, sources: Collection[str]) -> None:
        self._erased_sources = {name: frozenset([Selector("source", name)]) for name in sources}
        for table, keys in self._label_keys.items() if sources else ():
            described = {origin for _, origin in keys.attached}
            if described and described.issubset(sources):
                self._erased_sources.setdefault(table, frozenset(Selector("source", name) for name in described))
        self.whole |= {place for place in self._places() if self.holdings[place[0]].source in self._erased_sources}

    @cached_property
    def _label_keys(self) -> dict[str, LabelKeys]:
        tables = {holding.source for holding in self.holdings if holding.is_table}
        return label_keys(self._lake, tables, (holding.source for holding in self.holdings)) if tables else {}

    def _through_outputs(self, selectors: frozenset[Selector]) -> Iterator[SearchOutputs]:
        """What was read from a file that has since been lost or damaged is still in the lake."""
        store = self._lake.zones.curated
        for at in sorted({at for at, _ in self.found.damaged}):
            numbers = sorted(number for of, number in self.found.damaged if of == at)
            for paths in output_paths(store, self.holdings[at].folder or "", "extracted"):
                yield SearchOutputs(store, paths, at, numbers, selectors)

    def _search(self, label: str, places: Iterable[Place], given: Mapping[Place, Any] = {}, **wanted: Any) -> None:
        tasks = [
            Search(
                files,
                self._blank,
                self._copies,
                frozenset(self._sidecars & files.files.keys()),
                labels=self._label_keys.get(files.source),
                given={place: given[place] for place in files.files if place in given},
                **wanted,
            )
            for files in in_tasks(self.holdings, places)
        ]
        for result in self._engine.run(label, tasks):
            self.found.add(result)

    def _identify(self, ids: frozenset[str] = frozenset(), twins: frozenset[str] = frozenset()) -> list[Known]:
        """The records that were found, those with these ids, and the copies of `twins`."""
        store, tasks = self._lake.zones.curated, []
        by_holding: dict[int, dict[int, list[int]]] = {}
        for (at, number), own in self.found.records.items():
            by_holding.setdefault(at, {})[number] = sorted(own)
        for at, holding in enumerate(self.holdings):
            # Different people's label rows can be the same once their keys are redacted.
            if holding.folder and any(MODALITIES[reading.modality].holds_documents for reading in holding.readings):
                paths = output_paths(store, holding.folder, "screened", LEDGER) if at in by_holding or ids else ()
                tasks += [(at, Identify(store, some, by_holding.get(at, {}), ids, twins)) for some in paths]
        results = zip(tasks, self._engine.run("finding ids", [task for _, task in tasks]), strict=True)
        return [Known((at, row[0]), *row[1:]) for (at, _), rows in results for row in rows]

    @cached_property
    def _sidecars(self) -> set[Place]:
        return {
            (at, number)
            for at, holding in enumerate(self.holdings)
            if holding.has_sidecars
            for numbers in pair_sidecars([file.name for file in holding.files]).values()
            for number in numbers
        }

    def _join_sidecars(self) -> None:
        """A caption that goes takes its pictures along. A picture takes only the captions that no other needs."""
        records = self.found.records
        for at in sorted({at for at, _ in records if self.holdings[at].has_sidecars}):
            if at not in self._captions:
                self._captions[at] = captions_of(self.holdings[at], {n for of, n in self.found.damaged if of == at})
            described = pictures_of(self._captions[at])
            for (file, row), pictures in described.items():
                own = records.get((at, file), {})
                for hit in filter(None, list(own.values()) if row is None else [own.get(row)]):
                    for picture in pictures:
                        self.found.note((at, picture), 0, Hit(SIDECAR, selectors=hit.selectors))
            for (file, row), pictures in described.items():
                hits = [records.get((at, picture), {}).get(0) for picture in pictures]
                if not all(hits):
                    continue
                if row is None:
                    self.whole.add((at, file))
                else:
                    selectors = frozenset(one for hit in hits if hit for one in hit.selectors)
                    self.found.note((at, file), row, Hit(SIDECAR, selectors=selectors))
            self._join_shard_tables(at)

    def _join_shard_tables(self, at: int) -> None:
        records = self.found.records
        due = {(place, number) for place, own in records.items() if place[0] == at for number in own} - self._looked_up
        self._looked_up |= due
        erased = {file: records[at, file] for (_, file), _ in due}
        damaged = {file for of, file in self.found.damaged if of == at}
        for (file, number), (table, row) in rows_in_shard_tables(self.holdings[at], erased, damaged):
            self.found.note((at, table), row, Hit(SIDECAR, selectors=records[at, file][number].selectors))
