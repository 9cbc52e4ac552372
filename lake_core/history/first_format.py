"""What a lake of format 1 holds, as facts for the first entry of its history.

That format is fixed, so its files are read here as the plain JSON that they are.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import orjson
import sqlalchemy as sa

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key, stored_sha256
from lake_core.base.listing import listing_key, listing_path, raw_key, read_listing
from lake_core.base.zones import Zones
from lake_core.catalog.database import Catalog
from lake_core.catalog.drops import drops_by_source
from lake_core.catalog.tables import exports
from lake_core.history.entries import Fact
from lake_core.runtime.markers import read_marker
from lake_format.errors import REPAIR, DamagedError, MissingObjectError
from lake_format.manifest import Manifest
from lake_format.published import Published, index_key, labels_key, manifest_key, notice_key

_SURVIVORS = b"lake-survivors "  # near the start of a raw file that an erasure rewrote


def _listed_folders(zones: Zones) -> Iterator[str]:
    for source in sorted(zones.curated.folders("drops")):
        for name in sorted(zones.curated.folders(f"drops/{source}")):
            if zones.curated.exists(listing_key(folder := f"drops/{source}/{name}")):
                yield folder


def is_catalog_whole(zones: Zones, catalog: Catalog) -> bool:
    """Whether it has the drops that storage has."""
    known = {drop.folder for own in drops_by_source(catalog).values() for drop in own}
    published = Published(zones.published)
    has_versions = not known and any(map(published.numbers, published.datasets()))
    return known == set(_listed_folders(zones)) and not has_versions


class Findings:
    """Where the catalog lacks a drop, its row is pieced together from the files."""

    def __init__(self, zones: Zones, catalog: Catalog) -> None:
        self._zones, self._catalog, self._published = zones, catalog, Published(zones.published)
        self._known = {drop.folder: drop for own in drops_by_source(catalog).values() for drop in own}
        self._seen: set[str] = set()  # versions share recipes and ledgers
        self.pieced_together = [folder for folder in _listed_folders(zones) if folder not in self._known]

    def facts(self) -> Iterator[Fact]:
        for drop in (*self._known.values(), *map(self._pieced, self.pieced_together)):
            yield Fact("land", f"{drop.source}/{drop.name}", asdict(drop), self._hashed(listing_path(drop.folder)))
        for manifest in self._manifests:
            yield from self._of_version(manifest)
        for id in sorted(self._zones.curated.folders("erasures")):
            yield from self._of_erasure(id)
        with self._catalog.read() as connection:
            rows = connection.execute(sa.select(exports).order_by(exports.c.id)).mappings().all()
        # New exports have the numbers of their entries.
        yield from (Fact("export", row["version"], {**row, "id": at - len(rows)}) for at, row in enumerate(rows))
        if reports := sorted(entry.key for entry in self._zones.curated.list("run-reports/taken")):
            yield Fact("runs", files=self._hashed(*(f"curated/{key}" for key in reports)))

    def indexes_and_labels(self) -> set[str]:
        keys = {index_key(one.dataset, shard.index) for one in self._manifests for shard in one.shards}
        return keys | {labels_key(one.dataset, table.sha256) for one in self._manifests for table in one.labels}

    @cached_property
    def _manifests(self) -> list[Manifest]:
        published = self._published
        return [published.manifest(f"{name}@{n}") for name in published.datasets() for n in published.numbers(name)]

    def _json(self, key: str) -> Any:
        try:
            return orjson.loads(self._zones.curated.read(key))
        except MissingObjectError:
            return None
        except orjson.JSONDecodeError:
            raise DamagedError(f"{self._zones.curated.url(key)} is damaged. {REPAIR}") from None

    def _hashed(self, *paths: str) -> dict[str, str]:
        return {path: sha256 for path in paths if (sha256 := stored_sha256(*self._zones.at(path)))}

    def _recipe(self, manifest: Manifest) -> Any:
        return (manifest.recipe and self._json(f"recipes/{manifest.recipe}.json")) or {"sources": [], "tables": []}

    @cached_property
    def _recorded_drops(self) -> dict[str, Drop]:
        """Each as the newest version that was built from it has it."""
        recipes = map(self._recipe, sorted(self._manifests, key=lambda manifest: manifest.created))
        sources = (source for recipe in recipes for source in (*recipe["sources"], *recipe["tables"]))
        return {drop.folder: drop for source in sources for drop in map(Drop.from_json, source["drops"])}

    @cached_property
    def _revisions(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for id in sorted(self._zones.curated.folders("erasures")):
            if self._zones.curated.exists(f"erasures/{id}/receipt.json"):
                found |= (read_marker(self._zones.curated, f"erasures/{id}/plan.json") or {}).get("revisions", {})
        return found

    def _pieced(self, folder: str) -> Drop:
        drop = self._recorded_drops.get(folder)
        if drop is None:
            _, source, name = folder.split("/")
            files, stored = read_listing(self._zones.curated, folder), self._zones.curated.stat(listing_key(folder))
            landed = datetime.fromtimestamp(stored.modified if stored else 0, UTC).isoformat(timespec="milliseconds")
            drop = Drop(source, unquote(name), cache_key(files), len(files), sum(file.bytes for file in files), landed)
        return replace(drop, revision=max(drop.revision, self._revisions.get(folder) or 0))

    def _of_version(self, manifest: Manifest) -> Iterator[Fact]:
        paths = [f"published/{manifest_key(manifest.dataset, manifest.number)}"]
        paths += [f"curated/recipes/{manifest.recipe}.json"] if manifest.recipe else []
        for chunk in (chunk for source in self._recipe(manifest)["sources"] for chunk in source["units"]):
            paths.append("curated/{}/{stage}-{key}.parquet".format(chunk["folder"], **chunk["layers"][-1]))
        new = [path for path in paths if path not in self._seen]
        self._seen.update(new)
        yield Fact("publish", manifest.name, {"fingerprint": manifest.fingerprint}, self._hashed(*new))
        if notice := self._published.notice(manifest.dataset, manifest.number):
            files = self._hashed(f"published/{notice_key(manifest.dataset, manifest.number)}")
            yield Fact("withdraw", manifest.name, {"replaced_by": notice.replaced_by, "erasure": notice.erasure}, files)

    def _of_erasure(self, id: str) -> Iterator[Fact]:
        request, plan = (
            self._json(f"erasures/{id}/request.json"),
            read_marker(self._zones.curated, f"erasures/{id}/plan.json"),
        )
        if request is None:
            return
        details = {name: request[name] for name in ("documents", "drops", "ids")}
        details["sources"] = request["tombstones"]["sources"]
        yield Fact("erase", id, details, self._hashed(f"curated/erasures/{id}/request.json"))
        if receipt := self._hashed(f"curated/erasures/{id}/receipt.json"):
            edits, files = plan["raw"] if plan else [], {}
            for key in {raw_key(edit["after"]) for edit in edits}:
                files[f"raw/{key}"] = ""  # unless it is seen to be rewritten: a backup may have put the original back
                with suppress(MissingObjectError):
                    if _SURVIVORS in self._zones.raw.read_range(key, 0, 32):
                        files |= self._hashed(f"raw/{key}")
            yield Fact("rewrite", id, {"raw": edits}, files)
            yield Fact("erased", id, files=receipt)
