"""A search of the lake's received files, which grows from the first matches to all that goes with them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from lake_core.base import clock
from lake_core.base.parallel import batched
from lake_core.base.tasks import Engine
from lake_core.erasure import journal
from lake_core.erasure.holdings import Holding, reading_key
from lake_core.erasure.holds import Held
from lake_core.erasure.journal import DropErasure, FileErasure, Request
from lake_core.erasure.layers import Identify, SearchLayers, layer_paths
from lake_core.erasure.received import Place, in_tasks
from lake_core.erasure.scans import COPY, SIDECAR, Found, Hit, Search
from lake_core.erasure.selectors import Selector
from lake_core.erasure.tombstones import Tombstones
from lake_core.lake import Lake
from lake_core.stages.extract.captions import Table, plan_lookups
from lake_core.stages.extract.contract import pair_sidecars
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.select.ledger import LAYER as LEDGER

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

    def select(self, selectors: Collection[Selector]) -> None:
        self._add_sources({one.value for one in selectors if one.kind == "source"})
        if wanted := frozenset(one for one in selectors if one.is_personal):
            self._search("searching", self._places(), selectors=wanted)
            for result in self._engine.run("searching stage outputs", list(self._through_layers(wanted))):
                self.found.add(result)
        if ids := frozenset(one.value for one in selectors if one.kind == "id"):
            known = [one for one in self._identify(ids) if one.id in ids]
            self.found.matched |= {Selector("id", one.id or "") for one in known}
            self.add({(one.place, one.record) for one in known}, "id")

    def match(self, tombstones: Tombstones) -> None:
        """Add what the tombstones of earlier erasures stand for."""
        self._add_sources(tombstones.sources)
        if tombstones.hashes or tombstones.suppressed:
            self._search("checking drops", set(self._places()) - self.whole, tombstones=tombstones)

    def add(self, records: Iterable[tuple[Place, int]], cause: str) -> None:
        for place, number in records:
            self.found.records.setdefault(place, {}).setdefault(number, Hit(cause))

    def add_copies(self) -> None:
        """Of the records that take theirs along: by content, then by what the ledgers and ids say."""
        self.describe()
        if not self.found.originals:
            return
        originals = self._blank.joined(self.found.originals)
        self._search("finding copies", set(self._places()) - self.whole, tombstones=originals, exact=self.found.exact)
        own = [one for one in self._identify() if self._hit(one).takes_copies]
        ids, twins = frozenset(one.id for one in own if one.id), frozenset(one.twin for one in own if one.twin)
        self.add(((one.place, one.record) for one in self._identify(ids | twins, ids)), COPY)

    def add_labels(self, tables: Iterable[tuple[str, str, str]]) -> None:
        """The rows about the records that go. Each table comes with its key column, and the source that it is of."""
        self.describe()
        for table, column, of in sorted(set(tables)):
            hits = (own for (at, _), own in self.found.records.items() if self.holdings[at].source == of)
            if keys := frozenset(key for own in hits for hit in own.values() for key in hit.source_ids):
                places = [
                    p for p in self._places() if self.holdings[p[0]].source == table and self.holdings[p[0]].folder
                ]
                self._search("finding labels", places, label_keys={column: keys})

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
        names = frozenset(self._blank.hash("name", self.holdings[at].files[n].name) for at, n in self.found.named)
        return replace(self._blank, hashes=names).joined([*self.found.marks, *self.found.originals])

    def edits(self) -> Iterator[tuple[Place, FileErasure]]:
        """What has to change in each file, as of the last `describe`."""
        for place in sorted({*self.found.records, *self.whole}):
            total, live = self.found.counts.get(place, (0, -1))
            if (going := self._going(place)) or place in self.found.named:
                records = None if place in self.whole or going == live else sorted(self.found.records[place])
                yield place, FileErasure(place[1], records, total, records is None or place in self.found.named)

    def request(self, tombstones: Tombstones, requested_by: str, reason: str) -> Request:
        self.describe()
        edits, causes, not_landed = dict(self.edits()), Counter[str](), 0
        by_holding: dict[int, list[FileErasure]] = {}
        for place, edit in edits.items():
            holding = self.holdings[place[0]]
            by_holding.setdefault(place[0], []).append(edit)
            if place not in self._sidecars and (place in self.found.damaged or holding.files[place[1]].bytes):
                hits = self.found.records.get(place, {}).values()
                causes.update({"source": self._going(place)} if place in self.whole else (hit.cause for hit in hits))
                not_landed += 0 if holding.folder else self._going(place)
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

    def suspects(self) -> list[Held]:
        """The landed records that are to be held."""
        return [
            Held(self.holdings[at].source, self.holdings[at].drop, file, number, hit.cause)
            for (at, file), hits in sorted(self.found.suspects.items())
            if self.holdings[at].folder and (at, file) not in self.whole
            for number, hit in hits.items()
            if number not in self.found.records.get((at, file), ())
        ]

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

    def _ids(self) -> dict[str, list[str]]:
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
        self.whole |= {place for place in self._places() if self.holdings[place[0]].source in sources}

    def _through_layers(self, selectors: frozenset[Selector]) -> Iterator[SearchLayers]:
        """What was read from a file that has since been lost or damaged is still in the lake."""
        store = self._lake.zones.curated
        for at in sorted({at for at, _ in self.found.damaged}):
            numbers = sorted(number for of, number in self.found.damaged if of == at)
            for paths in layer_paths(store, self.holdings[at].folder or "", "extracted"):
                yield SearchLayers(store, paths, at, numbers, selectors)

    def _search(self, label: str, places: Iterable[Place], given: Mapping[Place, Any] = {}, **wanted: Any) -> None:
        tasks = [
            Search(
                files,
                self._blank,
                self._copies,
                frozenset(self._sidecars & files.files.keys()),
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
                paths = layer_paths(store, holding.folder, "screened", LEDGER) if at in by_holding or ids else ()
                tasks += [(at, Identify(store, some, by_holding.get(at, {}), ids, twins)) for some in paths]
        results = zip(tasks, self._engine.run("finding ids", [task for _, task in tasks]), strict=True)
        return [Known((at, row[0]), *row[1:]) for (at, _), rows in results for row in rows]

    @cached_property
    def _pairs(self) -> dict[Place, list[Place]]:
        """The sidecars of each loose image."""
        return {
            (at, image): [(at, number) for number in sidecars]
            for at, holding in enumerate(self.holdings)
            if any(MODALITIES[reading.modality].sidecars for reading in holding.readings)
            for image, sidecars in pair_sidecars([file.name for file in holding.files]).items()
        }

    @cached_property
    def _sidecars(self) -> set[Place]:
        return {sidecar for sidecars in self._pairs.values() for sidecar in sidecars}

    def _join_sidecars(self) -> None:
        for image, sidecars in self._pairs.items():
            if any(place in self.found.records for place in (image, *sidecars)):
                self.add([(image, 0)], SIDECAR)
                self.whole.update(sidecars)
        for at in {at for at, _ in self.found.records}:
            for image, rows in self._caption_rows(at).items():
                is_named = any(record in self.found.records.get(table, ()) for table, record in rows)
                if is_named or image in self.found.records:
                    self.add([(image, 0), *rows], SIDECAR)

    def _caption_rows(self, at: int) -> dict[Place, list[tuple[Place, int]]]:
        """The rows that describe each loose image of a holding."""
        if at not in self._captioned:
            holding = self.holdings[at]
            files = holding.files if any(MODALITIES[one.modality].sidecars for one in holding.readings) else ()

            def table(number: int) -> Table | None:
                file = files[number]
                found = Table(number, file.name, file.sha256, file.edition, partial(file.open, holding.store))
                is_sound = file.sha256 and (at, number) not in self.found.damaged
                return found if is_sound else None

            self._captioned[at] = {
                (at, image): [((at, number), row.number) for number, row in lookup.rows(files[image].name)]
                for image, lookup in plan_lookups([file.name for file in files], table).items()
            }
        return self._captioned[at]

    @cached_property
    def _captioned(self) -> dict[int, dict[Place, list[tuple[Place, int]]]]:
        return {}
