"""Sums over a source's drops. They are cached, so that a build reads nothing of the drops that the last one covered."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, Self

import orjson

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.base.stored import to_json
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.runtime.statistics import Statistics, added, added_by_worker, as_earlier
from lake_format.storage import Store

FOLDER = "folds"
_MOST_REMARKS = 50


class CachedTotal:
    """A JSON value that covers the first `covered` drops of a list."""

    def __init__(self, chunks: ChunkList, purpose: object, start: Any) -> None:
        self.chunks, self.path, self._start = chunks, f"{FOLDER}/{cache_key(chunks.identity, purpose)}.json", start
        self.covered, self.value = 0, start
        cached = read_marker(chunks.store, self.path) if chunks.drops else None
        if cached and cached["drops"] <= len(chunks.drops) and cached["key"] == chunks.drops_key(cached["drops"]):
            self.covered, self.value = cached["drops"], cached["value"]

    @property
    def new_drops(self) -> range:
        return range(self.covered, len(self.chunks.drops))

    def start_again(self) -> None:
        self.covered, self.value = 0, self._start

    def update(self, value: object) -> None:
        """Cache the total of all the drops."""
        self.covered, self.value = len(self.chunks.drops), orjson.loads(to_json(value))
        cached = {"drops": self.covered, "key": self.chunks.drops_key(self.covered), "value": self.value}
        write_marker(self.chunks.store, self.path, cached)


class StageTotal(CachedTotal):
    """A stage's statistics by worker, and its warnings. The stage has finished every drop that it covers."""

    def __init__(self, chunks: ChunkList, purpose: object = None) -> None:
        super().__init__(chunks, purpose, {"figures": [], "remarks": [], "unsaid": 0})

    @property
    def statistics(self) -> list[Statistics]:
        return [Statistics(**one) for one in self.value["figures"]]

    @property
    def warnings(self) -> list[str]:
        warnings, unsaid = list(self.value["remarks"]), self.value["unsaid"]
        if unsaid:
            warnings.append(f"Earlier drops have {unsaid:,} more such warnings. `lake ledger` lists their records.")
        return warnings

    def add_new_drops(self, remark_on: Callable[[Drop, Statistics], Sequence[str]] | None = None) -> Self:
        if not self.new_drops:
            return self
        by_worker: list[Statistics] = []
        remarks = list(self.value["remarks"])
        for drop, pages in groupby(self.chunks.pages(self.new_drops), key=lambda page: page.drop):
            of_drop = Statistics()
            for page in pages:
                own = [chunk.top.statistics for chunk in page.chunks]
                of_drop, by_worker = added([of_drop, *own]), added_by_worker([*by_worker, *own])
            if remark_on:
                remarks += remark_on(self.chunks.drops[drop], of_drop)
        unsaid = self.value["unsaid"] + len(remarks[:-_MOST_REMARKS])
        statistics = [*as_earlier(self.statistics), *by_worker]
        self.update({"figures": statistics, "remarks": remarks[-_MOST_REMARKS:], "unsaid": unsaid})
        return self


def forget_totals(curated: Store) -> None:
    """Before anything is deleted that they may vouch for. The next build adds up the pages again."""
    curated.delete_folder(FOLDER)
