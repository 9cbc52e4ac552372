"""A stage's output for one source: pages of chunks, of which the driver holds a few at a time.

A page's key follows from the settings and the drops alone, and its marker has its chunks with all their outputs. What is
needed of the whole, such as its statistics, is folded over the drops and remembered, so a build goes on from where the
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
from lake_core.base.stored import to_json
from lake_core.runtime.chunks import Chunk, StageOutput
from lake_core.runtime.markers import marker_path, read_marker, write_marker
from lake_core.runtime.statistics import Statistics, added, added_by_worker, as_earlier
from lake_core.runtime.workspace import Workspace
from lake_format.storage import Store

TOTALS = "folds"
Place = tuple[int, int]  # a drop's among its source's, and a page's in its drop
_PAGES_AT_ONCE = 32
_CHUNKS_HELD = 1024
_MOST_REMARKS = 50


@dataclass(frozen=True)
class ChunkPage:
    drop: int
    number: int
    of: int  # how many its drop has
    chunks: tuple[Chunk, ...]

    def under(self, outputs: Sequence[StageOutput]) -> "ChunkPage":
        chunks = tuple(chunk.under(output) for chunk, output in zip(self.chunks, outputs, strict=True))
        return ChunkPage(self.drop, self.number, self.of, chunks)


def page_path(folder: str, stage: str, key: str, number: int) -> str:
    return marker_path(folder, stage, f"{key}-{number}")


class ChunkList:
    def __init__(self, below: "ChunkList", stage: str, identity: str) -> None:
        self.workspace: Workspace = below.workspace
        self.drops: Sequence[Drop] = below.drops
        self.content: str = below.content  # the column whose bytes are a record's `size`
        self.identity: str = cache_key(identity, below.identity)  # stands for all but the drops
        self.below, self.stage = below, stage
        self._held: dict[Place, ChunkPage] = {}

    def drop_key(self, drop: int) -> str:
        """Stands for the input that decides one drop's chunks."""
        return self.below.drop_key(drop)

    def drops_key(self, count: int) -> str:
        """The same for the first so many."""
        return self.below.drops_key(count)

    def compute(self, places: Sequence[Place]) -> list[ChunkPage]:
        """Make these, and `keep` them."""
        raise NotImplementedError

    def remarks(self, drop: Drop, statistics: Statistics) -> list[str]:
        """Warnings about one drop. It may raise."""
        return []

    @property
    def key(self) -> str:
        return cache_key(self.identity, self.drops_key(len(self.drops)))

    def key_of(self, drop: int) -> str:
        return cache_key(self.identity, self.drop_key(drop))

    def path(self, place: Place) -> str:
        return page_path(self.drops[place[0]].folder, self.stage, self.key_of(place[0]), place[1])

    def keep(self, pages: list[ChunkPage]) -> list[ChunkPage]:
        def write(page: ChunkPage) -> None:
            write_marker(
                self.workspace.outputs, self.path((page.drop, page.number)), {"of": page.of, "units": page.chunks}
            )

        list(each(self.workspace.outputs, write, pages))
        return pages

    def read_marker(self, place: Place) -> ChunkPage | None:
        found = self._held.get(place) or read_marker(self.workspace.outputs, self.path(place))
        if isinstance(found, dict):
            return ChunkPage(*place, found["of"], tuple(map(Chunk.from_json, found["units"])))
        return found

    def load(self, places: Sequence[Place]) -> list[ChunkPage]:
        """Those that are not stored are computed."""
        stored = list(each(self.workspace.outputs, self.read_marker, places))
        missing = [place for place, page in zip(places, stored, strict=True) if page is None]
        computed = iter(self.compute(missing) if missing else ())
        pages = [page or next(computed) for page in stored]
        if sum(len(page.chunks) + 1 for page in (*self._held.values(), *pages)) <= _CHUNKS_HELD:
            self._held |= zip(places, pages, strict=True)
        return pages

    def read(self, drops: Sequence[int] | None = None) -> Iterator[ChunkPage]:
        """In order."""
        at_once = max(_PAGES_AT_ONCE, self.workspace.engine.workers // 16)
        for some in batched(range(len(self.drops)) if drops is None else drops, at_once):
            for first in self.load([(drop, 0) for drop in some]):
                yield first
                for numbers in batched(range(1, first.of), at_once):
                    yield from self.load([(first.drop, number) for number in numbers])

    def chunks(self, drops: Sequence[int] | None = None) -> Iterator[Chunk]:
        return (chunk for page in self.read(drops) for chunk in page.chunks)

    def cached_total(
        self,
        purpose: object,
        start: Any,
        advance: Callable[[Any, range], Any],
        holds: Callable[[Any, str], bool] = lambda value, path: True,
    ) -> Any:
        """JSON values, which `advance` takes from `start` over all the drops. `holds` can refuse a remembered one."""
        path, done, value = f"{TOTALS}/{cache_key(self.identity, purpose)}.json", 0, start
        marker = read_marker(self.workspace.outputs, path) if self.drops else None
        fits = marker and marker["drops"] <= len(self.drops) and marker["key"] == self.drops_key(marker["drops"])
        if marker and fits and holds(marker["value"], path):
            done, value = marker["drops"], marker["value"]
        if self.workspace.due is not None:
            self.workspace.due[self.stage, self.identity] = self.drops[done:]
        elif done < len(self.drops):
            value = orjson.loads(to_json(advance(value, range(done, len(self.drops)))))
            marker = {"drops": len(self.drops), "key": self.drops_key(len(self.drops)), "value": value}
            write_marker(self.workspace.outputs, path, marker)
        return value

    def totals(self, purpose: object = None) -> tuple[list[Statistics], list[str]]:
        """The top outputs' statistics by worker, and the remarks. Whatever is not stored is computed on the way."""

        def advance(value: Any, drops: range) -> Any:
            statistics: list[Statistics] = []
            remarks, unsaid = list(value["remarks"]), value["unsaid"]
            for drop, pages in groupby(self.read(drops), key=lambda page: page.drop):
                own = Statistics()
                for page in pages:
                    tops = [chunk.top.statistics for chunk in page.chunks]
                    own, statistics = added([own, *tops]), added_by_worker([*statistics, *tops])
                remarks += self.remarks(self.drops[drop], own)
            statistics = [*as_earlier([Statistics(**one) for one in value["figures"]]), *statistics]
            unsaid += len(remarks[:-_MOST_REMARKS])
            return {"figures": statistics, "remarks": remarks[-_MOST_REMARKS:], "unsaid": unsaid}

        value = self.cached_total(purpose, {"figures": [], "remarks": [], "unsaid": 0}, advance)
        if (due := self.workspace.due) is not None:  # pages can outlast their fold
            places = [(at, 0) for at in range(len(self.drops))[len(self.drops) - len(due[self.stage, self.identity]) :]]
            stored = zip(places, each(self.workspace.outputs, self.read_marker, places), strict=True)
            due[self.stage, self.identity] = [self.drops[at] for (at, _), page in stored if page is None]
        more = [f"{value['unsaid']:,} earlier drops have such parts too, which `lake ledger` lists."]
        return [Statistics(**one) for one in value["figures"]], value["remarks"] + more * bool(value["unsaid"])


class LandedDrops(ChunkList):
    """What the first stage is given: drops, and no chunks yet."""

    def __init__(self, workspace: Workspace, drops: Sequence[Drop]) -> None:
        self.workspace, self.drops, self.content, self.stage = workspace, drops, "", ""
        self.identity = drops[0].source if drops else ""
        self._keys = [f"{drop.name!r} {drop.digest} {drop.left_out} {drop.revision}" for drop in drops]

    def drop_key(self, drop: int) -> str:
        return self._keys[drop]

    def drops_key(self, count: int) -> str:
        return hashlib.sha256(orjson.dumps(self._keys[:count])).hexdigest()[:32]


def forget_totals(curated: Store) -> None:
    """Before anything is deleted that they may vouch for. The next build folds the pages again."""
    curated.delete_folder(TOTALS)
