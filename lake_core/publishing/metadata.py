"""What a version brings to the history that no earlier one had: pages of its manifest and recipe, and ledgers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import orjson

from lake_core.base.keys import sha256_of
from lake_core.base.parallel import batched
from lake_core.history.entries import Fact
from lake_core.history.log import History
from lake_core.publishing.recipe import Recipe, page_path, read_page
from lake_core.runtime.chunks import Chunk
from lake_format.errors import REPAIR, DamagedError
from lake_format.manifest import DropInfo, Manifest
from lake_format.pages import Page, Paged, encode_page, page_key, paged, pages_of

PAGE_DROPS = 32
_LEDGERS_AN_ENTRY, _FILES_AN_ENTRY = 10_000, 100


class NewMetadata:
    """It gathers them for the entry that publishes the version. Very many go ahead in entries of their own."""

    def __init__(self, history: History, version: str) -> None:
        self._history, self._version, self._lost = history, version, history.given_up()
        self.metadata: dict[str, bytes] = {}
        self.ledgers: dict[str, str] = {}

    def add_manifest(self, manifest: Manifest) -> Manifest:
        """Returns it with its drops in pages."""
        if manifest.format == 1:
            return manifest
        for path in self._unknown(
            [f"published/{page_key(manifest.dataset, p.sha256)}" for p in pages_of(manifest.shards)]
        ):
            data = self._history.read(path)
            if not path.endswith(f"/{sha256_of(data)}.json"):
                raise DamagedError(f"{self._history.zones.url(path)} is damaged. {REPAIR}")
            self._add(path, data)
        return replace(
            manifest, sources=tuple(replace(s, drops=self._paged(manifest, s.drops)) for s in manifest.sources)
        )

    def add_recipe(self, recipe: Recipe) -> None:
        for source in (*recipe.sources, *recipe.tables):
            self._add_below(source.root, has_ledgers=source in recipe.sources)

    def _add_below(self, page: Mapping[str, Any], *, has_ledgers: bool) -> None:
        """A page comes after those below it, so the history has all that is below one that it has."""
        hashes = {f"curated/{page_path(sha256)}": sha256 for sha256 in page.get("pages", ())}
        for path in list(hashes) if self._lost else self._unknown(list(hashes)):
            below = read_page(self._history.zones.curated.read, hashes[path])
            self._add_below(below, has_ledgers=has_ledgers)
            chunks = map(Chunk.from_json, below.get("units", ()) if has_ledgers else ())
            ledgers = {f"curated/{chunk.path(chunk.top)}": chunk.top.sha256 for chunk in chunks}
            self.ledgers |= {key: ledgers[key] for key in ledgers.keys() - self._history.hashes(ledgers).keys()}
            if not self._lost or self._unknown([path]):
                self._add(path, orjson.dumps(below))

    def _paged(self, manifest: Manifest, drops: Sequence[DropInfo]) -> Sequence[DropInfo]:
        if isinstance(drops, Paged) and drops.dataset == manifest.dataset:
            return drops
        full = len(drops) // PAGE_DROPS * PAGE_DROPS
        encoded = [encode_page(some) for some in batched(drops[:full], PAGE_DROPS)]
        by_path = {f"published/{page_key(manifest.dataset, sha256)}": data for sha256, data in encoded}
        for path in self._unknown(list(by_path)):
            self._add(path, by_path[path])
        pages = [Page(sha256, PAGE_DROPS) for sha256, _ in encoded]
        return paged(DropInfo, manifest.dataset, pages, drops[full:], self._history.zones.published.read)

    def _unknown(self, paths: Sequence[str]) -> list[str]:
        known = self._history.hashes(paths).keys() - self._lost if paths else ()
        return [path for path in paths if path not in known]

    def _add(self, path: str, data: bytes) -> None:
        self.metadata[path] = data
        if len(self.metadata) >= _FILES_AN_ENTRY or len(self.ledgers) >= _LEDGERS_AN_ENTRY:
            self._history.append(Fact("store", self._version, files=self.ledgers), self.metadata)
            self.metadata, self.ledgers = {}, {}
