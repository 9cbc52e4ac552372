"""Where a stage's outputs for one source lie, and which of them are finished.

The lake records which chunks of a drop a stage has finished, in one completion marker for each 2 GB of input: a page.
A page's key follows from the settings and the drops alone. The driver holds a few pages at a time. Nothing here
computes: reading a page that is not stored is an error.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import orjson

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.base.parallel import batched, each
from lake_core.runtime.chunks import Chunk, StageOutput
from lake_core.runtime.markers import marker_path, read_marker, write_marker
from lake_format.errors import REPAIR, DamagedError
from lake_format.storage import Store

PAGES_AT_ONCE = 32
_CHUNKS_HELD = 1024


@dataclass(frozen=True)
class ChunkPage:
    drop: int  # its drop's position in the source
    number: int  # its own position in the drop
    of: int  # how many its drop has
    chunks: tuple[Chunk, ...]


class MissingPageError(DamagedError):
    """A page that was taken to be finished has no completion marker."""

    def __init__(self, message: str, identity: str = "") -> None:
        super().__init__(message)
        self.identity = identity  # of its list


def page_path(folder: str, stage: str, key: str, number: int) -> str:
    return marker_path(folder, stage, f"{key}-{number}")


class ChunkList:
    """A source's chunks, as one stage leaves those of the list `below`."""

    def __init__(self, below: "ChunkList", stage: str, identity: str) -> None:
        self.store: Store = below.store
        self.drops: Sequence[Drop] = below.drops
        self.content: str = below.content  # the column whose bytes are a record's `size`
        self.identity: str = cache_key(identity, below.identity)  # stands for all but the drops
        self.below, self.stage = below, stage
        self._held: dict[tuple[int, int], ChunkPage] = {}
        self._chunks_held = 0

    def drop_key(self, drop: int) -> str:
        """Stands for the input that decides one drop's chunks."""
        return self.below.drop_key(drop)

    def drops_key(self, count: int) -> str:
        """The same for the first so many."""
        return self.below.drops_key(count)

    @property
    def key(self) -> str:
        return cache_key(self.identity, self.drops_key(len(self.drops)))

    def key_of(self, drop: int) -> str:
        return cache_key(self.identity, self.drop_key(drop))

    def path(self, drop: int, number: int) -> str:
        return page_path(self.drops[drop].folder, self.stage, self.key_of(drop), number)

    def unfinished(self, drops: Sequence[int]) -> dict[int, int]:
        """Those of the drops that lack a page, each with the number of the first that it lacks."""
        found = {}
        for drop, first in zip(drops, self._stored((drop, 0) for drop in drops), strict=True):
            if first is None:
                found[drop] = 0
                continue
            for number, page in enumerate(self._stored((drop, number) for number in range(1, first.of)), 1):
                if page is None:
                    found[drop] = number
                    break
        return found

    def pages(self, drops: Sequence[int] | None = None) -> Iterator[ChunkPage]:
        """In order."""
        for some in batched(range(len(self.drops)) if drops is None else drops, PAGES_AT_ONCE):
            for first in self._required([(drop, 0) for drop in some]):
                yield first
                for numbers in batched(range(1, first.of), PAGES_AT_ONCE):
                    yield from self._required([(first.drop, number) for number in numbers])

    def read(self, drops: Sequence[int] | None = None) -> Iterator[Chunk]:
        return (chunk for page in self.pages(drops) for chunk in page.chunks)

    def finish(self, pages: Sequence[ChunkPage]) -> None:
        """Write their completion markers."""

        def write(page: ChunkPage) -> None:
            write_marker(self.store, self.path(page.drop, page.number), {"of": page.of, "units": page.chunks})

        list(each(self.store, write, pages))
        for page in pages:
            self._hold(page)

    def finish_with(self, below: Sequence[ChunkPage], outputs: Iterable[StageOutput]) -> None:
        """Finish pages of the list below, with the next of these outputs on each of their chunks."""
        remaining, pages = iter(outputs), []
        for page in below:
            pairs = zip(page.chunks, islice(remaining, len(page.chunks)), strict=True)
            pages.append(replace(page, chunks=tuple(chunk.under(output) for chunk, output in pairs)))
        self.finish(pages)

    def _required(self, places: Sequence[tuple[int, int]]) -> list[ChunkPage]:
        pages = []
        for place, page in zip(places, self._stored(places), strict=True):
            if page is None:
                url = self.store.url(self.path(*place))
                raise MissingPageError(f"The completion marker {url} is damaged or missing. {REPAIR}", self.identity)
            pages.append(page)
        return pages

    def _stored(self, places: Iterable[tuple[int, int]]) -> Iterator[ChunkPage | None]:
        return each(self.store, self._read_page, places)

    def _read_page(self, place: tuple[int, int]) -> ChunkPage | None:
        if place in self._held:
            return self._held[place]
        marker = read_marker(self.store, self.path(*place))
        if marker is None:
            return None
        page = ChunkPage(*place, marker["of"], tuple(map(Chunk.from_json, marker["units"])))
        self._hold(page)
        return page

    def _hold(self, page: ChunkPage) -> None:
        if self._chunks_held + len(page.chunks) < _CHUNKS_HELD:
            self._held[page.drop, page.number] = page
            self._chunks_held += len(page.chunks) + 1


class LandedDrops(ChunkList):
    """What the first stage is given: drops, and no chunks yet."""

    def __init__(self, store: Store, drops: Sequence[Drop]) -> None:
        self.store, self.drops, self.content, self.stage = store, drops, "", ""
        self.identity = drops[0].source if drops else ""
        self._keys = [f"{drop.name!r} {drop.digest} {drop.left_out} {drop.revision}" for drop in drops]

    def drop_key(self, drop: int) -> str:
        return self._keys[drop]

    def drops_key(self, count: int) -> str:
        return hashlib.sha256(orjson.dumps(self._keys[:count])).hexdigest()[:32]
