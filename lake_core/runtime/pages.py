"""A stage's output for one source: pages of units, of which the driver holds a few at a time.

A page's key follows from the settings and the drops alone, and its memo has its units with all their layers. What is
needed of the whole, such as its figures, is folded over the drops and remembered, so a build goes on from where the
last one ended and reads nothing of the drops before.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import orjson

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.base.parallel import batched, each
from lake_core.runtime.figures import Figures, added, added_by_worker, as_earlier
from lake_core.runtime.memos import memo_path, recall, remember
from lake_core.runtime.units import Layer, Unit
from lake_core.runtime.workspace import Workspace
from lake_format.storage import Store

FOLDS = "folds"
Place = tuple[int, int]  # a drop's among its source's, and a page's in its drop
_PAGES_AT_ONCE = 32
_UNITS_HELD = 1024
_MOST_REMARKS = 50


@dataclass(frozen=True)
class Page:
    drop: int
    number: int
    of: int  # how many its drop has
    units: tuple[Unit, ...]

    def under(self, layers: Sequence[Layer]) -> "Page":
        units = tuple(unit.under(layer) for unit, layer in zip(self.units, layers, strict=True))
        return Page(self.drop, self.number, self.of, units)


def page_path(folder: str, stage: str, key: str, number: int) -> str:
    return memo_path(folder, stage, f"{key}-{number}")


class Pages:
    def __init__(self, below: "Pages", stage: str, identity: str) -> None:
        self.workspace: Workspace = below.workspace
        self.drops: Sequence[Drop] = below.drops
        self.content: str = below.content  # the column whose bytes are a record's `size`
        self.identity: str = cache_key(identity, below.identity)  # stands for all but the drops
        self.below, self.stage = below, stage
        self._held: dict[Place, Page] = {}

    def drop_key(self, drop: int) -> str:
        """Stands for the input that decides one drop's units."""
        return self.below.drop_key(drop)

    def drops_key(self, count: int) -> str:
        """The same for the first so many."""
        return self.below.drops_key(count)

    def compute(self, places: Sequence[Place]) -> list[Page]:
        """Make these, and `keep` them."""
        raise NotImplementedError

    def remarks(self, drop: Drop, figures: Figures) -> list[str]:
        """Warnings about one drop. It may raise."""
        return []

    @property
    def key(self) -> str:
        return cache_key(self.identity, self.drops_key(len(self.drops)))

    def key_of(self, drop: int) -> str:
        return cache_key(self.identity, self.drop_key(drop))

    def path(self, place: Place) -> str:
        return page_path(self.drops[place[0]].folder, self.stage, self.key_of(place[0]), place[1])

    def keep(self, pages: list[Page]) -> list[Page]:
        def write(page: Page) -> None:
            remember(self.workspace.outputs, self.path((page.drop, page.number)), {"of": page.of, "units": page.units})

        list(each(self.workspace.outputs, write, pages))
        return pages

    def recall(self, place: Place) -> Page | None:
        found = self._held.get(place) or recall(self.workspace.outputs, self.path(place))
        if isinstance(found, dict):
            return Page(*place, found["of"], tuple(map(Unit.from_json, found["units"])))
        return found

    def load(self, places: Sequence[Place]) -> list[Page]:
        """Those that are not stored are computed."""
        stored = list(each(self.workspace.outputs, self.recall, places))
        missing = [place for place, page in zip(places, stored, strict=True) if page is None]
        computed = iter(self.compute(missing) if missing else ())
        pages = [page or next(computed) for page in stored]
        if sum(len(page.units) + 1 for page in (*self._held.values(), *pages)) <= _UNITS_HELD:
            self._held |= zip(places, pages, strict=True)
        return pages

    def read(self, drops: Sequence[int] | None = None) -> Iterator[Page]:
        """In order."""
        at_once = max(_PAGES_AT_ONCE, self.workspace.engine.workers // 16)
        for some in batched(range(len(self.drops)) if drops is None else drops, at_once):
            for first in self.load([(drop, 0) for drop in some]):
                yield first
                for numbers in batched(range(1, first.of), at_once):
                    yield from self.load([(first.drop, number) for number in numbers])

    def units(self, drops: Sequence[int] | None = None) -> Iterator[Unit]:
        return (unit for page in self.read(drops) for unit in page.units)

    def fold(
        self,
        purpose: object,
        start: Any,
        advance: Callable[[Any, range], Any],
        holds: Callable[[Any, str], bool] = lambda value, path: True,
    ) -> Any:
        """JSON values, which `advance` takes from `start` over all the drops. `holds` can refuse a remembered one."""
        path, done, value = f"{FOLDS}/{cache_key(self.identity, purpose)}.json", 0, start
        memo = recall(self.workspace.outputs, path) if self.drops else None
        fits = memo and memo["drops"] <= len(self.drops) and memo["key"] == self.drops_key(memo["drops"])
        if memo and fits and holds(memo["value"], path):
            done, value = memo["drops"], memo["value"]
        if self.workspace.due is not None:
            self.workspace.due[self.stage, self.identity] = self.drops[done:]
        elif done < len(self.drops):
            value = orjson.loads(orjson.dumps(advance(value, range(done, len(self.drops)))))
            memo = {"drops": len(self.drops), "key": self.drops_key(len(self.drops)), "value": value}
            remember(self.workspace.outputs, path, memo)
        return value

    def totals(self, purpose: object = None) -> tuple[list[Figures], list[str]]:
        """The top layers' figures by worker, and the remarks. Whatever is not stored is computed on the way."""

        def advance(value: Any, drops: range) -> Any:
            figures: list[Figures] = []
            remarks, unsaid = list(value["remarks"]), value["unsaid"]
            for drop, pages in groupby(self.read(drops), key=lambda page: page.drop):
                own = Figures()
                for page in pages:
                    tops = [unit.top.figures for unit in page.units]
                    own, figures = added([own, *tops]), added_by_worker([*figures, *tops])
                remarks += self.remarks(self.drops[drop], own)
            figures = [*as_earlier([Figures(**one) for one in value["figures"]]), *figures]
            unsaid += len(remarks[:-_MOST_REMARKS])
            return {"figures": figures, "remarks": remarks[-_MOST_REMARKS:], "unsaid": unsaid}

        value = self.fold(purpose, {"figures": [], "remarks": [], "unsaid": 0}, advance)
        if (due := self.workspace.due) is not None:  # pages can outlast their fold
            places = [(at, 0) for at in range(len(self.drops))[len(self.drops) - len(due[self.stage, self.identity]) :]]
            stored = zip(places, each(self.workspace.outputs, self.recall, places), strict=True)
            due[self.stage, self.identity] = [self.drops[at] for (at, _), page in stored if page is None]
        more = [f"{value['unsaid']:,} earlier drops have such parts too, which `lake ledger` lists."]
        return [Figures(**one) for one in value["figures"]], value["remarks"] + more * bool(value["unsaid"])


class LandedPages(Pages):
    """What the first stage is given: drops, and no units yet."""

    def __init__(self, workspace: Workspace, drops: Sequence[Drop]) -> None:
        self.workspace, self.drops, self.content, self.stage = workspace, drops, "", ""
        self.identity = drops[0].source if drops else ""
        self._keys = [f"{drop.name!r} {drop.digest} {drop.left_out} {drop.revision}" for drop in drops]

    def drop_key(self, drop: int) -> str:
        return self._keys[drop]

    def drops_key(self, count: int) -> str:
        return hashlib.sha256(orjson.dumps(self._keys[:count])).hexdigest()[:32]


def forget_folds(curated: Store) -> None:
    """Before anything is deleted that they may vouch for. The next build folds the pages again."""
    curated.delete_folder(FOLDS)
