"""A search of the lake's received files, which grows from the first matches to all that goes with them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from lake_core.base import clock
from lake_core.base.tasks import Engine, Task
from lake_core.erasure import journal
from lake_core.erasure.holdings import Holding, reading_key
from lake_core.erasure.journal import DropErasure, FileErasure, Request
from lake_core.erasure.layers import Identify, SearchLayers, layer_paths
from lake_core.erasure.scans import Describe, Found, Place, Search, Tally, in_tasks
from lake_core.erasure.selectors import Selector
from lake_core.erasure.tombstones import Features, Tombstones
from lake_core.lake import Lake
from lake_core.stages.extract.contract import pair_sidecars
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.select.ledger import LAYER as LEDGER


class Sweep:
    def __init__(self, lake: Lake, engine: Engine, holdings: Sequence[Holding]) -> None:
        self._lake, self._engine, self.holdings = lake, engine, holdings
        self.found = Found()
        self.whole: set[Place] = set()  # the files of erased sources, and sidecars
        self.ids: set[str] = set()
        self.tallies: dict[Place, Tally] = {}
        self._selected: frozenset[str] = frozenset()  # the ids of the documents that a selector matched
        self._twins: set[str] = set()  # the ids that a ledger calls those a copy of

    def select(self, selectors: Collection[Selector]) -> None:
        if wanted := frozenset(one for one in selectors if one.is_personal):
            self._search("searching", [Search(files, wanted) for files in in_tasks(self.holdings, self._places())])
            self._search("searching stage outputs", list(self._through_layers(wanted)))
        known = self._identify(frozenset(one.value for one in selectors if one.kind == "id"))
        self.found.matched |= {one for one in selectors if one.kind == "id" and one.value in self.ids}
        self._join_sidecars()
        self._selected, self._twins = frozenset(self.ids), known

    def match(self, tombstones: Tombstones, exact: Mapping[bytes, Features] | None = None) -> None:
        """Add what the tombstones stand for."""
        self.whole |= {place for place in self._places() if self.holdings[place[0]].source in tombstones.sources}
        if tombstones.hashes:
            groups = in_tasks(self.holdings, set(self._places()) - self.whole)
            self._search("finding copies", [Search(files, frozenset(), tombstones, exact or {}) for files in groups])

    def add_known_copies(self) -> None:
        """Add what a ledger calls a copy of a selected document, and every record that shares an id with one that goes.

        A shard knows a document by its id alone, so two records with one id cannot have different fates.
        """
        asked: frozenset[str] | None = None
        while asked != (asked := frozenset(self.ids | self._twins)):
            self._identify(asked, self._selected)
        self._join_sidecars()

    def describe(self, blank: Tombstones, *, with_sketches: bool) -> tuple[Tombstones, dict[bytes, Features]]:
        """The tombstones of the records found so far. A sidecar gets none: `3` may be any picture's class."""
        records = {**self.found.records, **dict.fromkeys(self.whole)}
        marked = self.found.records.keys() - self._sidecars
        tasks = [
            Describe(f, {p: records[p] for p in f.files}, frozenset(marked & f.files.keys()), blank, with_sketches)
            for f in in_tasks(self.holdings, records)
        ]
        results = self._engine.run("reading matches", tasks)
        self.tallies = {place: tally for result in results for place, tally in result.tallies.items()}
        names = frozenset(blank.hash("name", self.holdings[at].files[n].name) for at, n in self.found.named)
        tombstones = replace(blank, hashes=names).joined(result.tombstones for result in results)
        return tombstones, {sketch: own for result in results for sketch, own in result.exact.items()}

    def edits(self) -> Iterator[tuple[Place, FileErasure]]:
        """What has to change in each file, as of the last `describe`."""
        for place, tally in sorted(self.tallies.items()):
            if tally.going or place in self.found.named:
                records = sorted(self.found.records[place]) if tally.left else None
                yield place, FileErasure(place[1], records, tally.total, not tally.left or place in self.found.named)

    def request(self, tombstones: Tombstones, requested_by: str, reason: str) -> Request:
        by_holding: dict[int, list[FileErasure]] = {}
        for (at, _), edit in self.edits():
            by_holding.setdefault(at, []).append(edit)
        counts = {
            (at, number): tally.going
            for (at, number), tally in self.tallies.items()
            if (at, number) not in self._sidecars and (tally.damaged or self.holdings[at].files[number].bytes)
        }
        emptied = {place for place, edit in self.edits() if edit.records is None}
        unsearched, lost = (self.found.unsearched - emptied) | self._damaged, self.found.lost & self.tallies.keys()
        return Request(
            id=journal.next_id(self._lake.history),
            requested=clock.now(),
            requested_by=requested_by,
            reason=reason,
            selectors={},
            documents=sum(counts.values()),
            not_landed=sum(count for (at, _), count in counts.items() if not self.holdings[at].folder),
            drops=[
                DropErasure(holding.source, holding.drop, holding.folder, by_holding[at])
                for at, holding in enumerate(self.holdings)
                if holding.folder and at in by_holding
            ],
            ids=sorted(self.ids),
            tombstones=tombstones,
            searched={
                one.folder: reading_key(self._lake.settings, one.source)
                for one in self.holdings
                if one.folder and one.folder not in self.damaged_folders
            },
            unsearched=[self.holdings[at].describe(n) for at, n in sorted(unsearched)],
            not_owned=[url for (at, n), _ in self.edits() if (url := self.holdings[at].files[n].original)],
            lost=[self.holdings[at].describe(n) for at, n in sorted(lost)],
        )

    @property
    def damaged_folders(self) -> set[str | None]:
        return {self.holdings[at].folder for at, _ in self._damaged}

    @property
    def _damaged(self) -> set[Place]:
        return self.found.damaged | {place for place, tally in self.tallies.items() if tally.damaged}

    def _places(self) -> Iterator[Place]:
        return ((at, number) for at, holding in enumerate(self.holdings) for number in range(len(holding.files)))

    def _through_layers(self, selectors: frozenset[Selector]) -> Iterator[SearchLayers]:
        """What was read from a file that has since been lost or damaged is still in the lake."""
        store = self._lake.zones.curated
        for at in sorted({at for at, _ in self.found.damaged}):
            numbers = sorted(number for of, number in self.found.damaged if of == at)
            for paths in layer_paths(store, self.holdings[at].folder or "", "extracted"):
                yield SearchLayers(store, paths, at, numbers, selectors)

    def _search(self, label: str, tasks: Sequence[Task[Found]]) -> None:
        for result in self._engine.run(label, tasks):
            self.found.add(result)
        self._join_sidecars()

    def _identify(self, ids: frozenset[str], twins: frozenset[str] = frozenset()) -> set[str]:
        """Add the records with these ids and the copies of `twins`, and learn all ids. Returns the records' twins."""
        store, tasks = self._lake.zones.curated, []
        for at, holding in enumerate(self.holdings):
            # Different people's label rows can be the same once their keys are redacted.
            if holding.folder and any(MODALITIES[reading.modality].holds_documents for reading in holding.readings):
                records = {n: sorted(own) for (of, n), own in self.found.records.items() if of == at}
                paths = layer_paths(store, holding.folder, "screened", LEDGER) if records or ids else ()
                tasks += [(at, Identify(store, some, records, ids, twins)) for some in paths]
        known: set[str] = set()
        for (at, _), rows in zip(tasks, self._engine.run("finding ids", [task for _, task in tasks]), strict=True):
            for file, record, id, twin in rows:
                self.found.records.setdefault((at, file), set()).add(record)
                self.ids.update(filter(None, [id]))
                known.update(filter(None, [twin]))
        return known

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
                self.found.records.setdefault(image, set()).add(0)
                self.whole.update(sidecars)
