"""What a disclosure still needs of erased pages: how many bytes each domain gave to each version.

A domain is kept as a hash. Its name stays only if it is among the largest of a source that is declared as the user's
own crawl, which the EU's summary must list, and does not hold the words that were erased.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lake_core.base.parallel import batched
from lake_core.base.tasks import Engine
from lake_core.erasure.journal import Request
from lake_core.erasure.suppression import Suppressed
from lake_core.lake import Lake
from lake_core.publishing.domains import CountDomains, hash_of_domain, kept_pages, largest
from lake_core.publishing.inventory import all_recipes
from lake_core.runtime.units import Records, Unit
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.storage import Store

_UNITS_A_TASK = 64

Holder = tuple[str, str]  # a version, and a source of it


def erased_domains(lake: Lake, engine: Engine, request: Request, versions: Sequence[str]) -> dict[str, Any]:
    """JSON values, from the ledgers as they are before the erasure."""
    store, records = lake.zones.curated, {drop.folder: drop.records for drop in request.drops}
    ledgers: defaultdict[str, list[tuple[Holder, Unit]]] = defaultdict(list)
    crawls: dict[Holder, list[Unit]] = {}
    for manifest, recipe in all_recipes(lake.history, map(lake.published.manifest, versions)):
        for source in recipe.sources:
            units, holder = list(source.units()), (manifest.name, source.name)
            for unit in (unit for unit in units if unit.folder in records):
                ledgers[unit.folder].append((holder, unit))
            if "own_crawl" in (
                lake.settings.source(source.name).about.obtained,
                source.settings.get("about", {}).get("obtained"),
            ):
                crawls[holder] = units

    tasks = [_ErasedPages(store, own, records[folder]) for folder, own in ledgers.items()]
    sizes: defaultdict[tuple[Holder, ...], Counter[str]] = defaultdict(Counter)
    for found in engine.run("counting domains", tasks):
        for holders, own in found.items():
            sizes[holders].update(own)
    erased = {name for own in sizes.values() for name in own}
    named = (
        {name for units in crawls.values() for name in _largest_of(store, engine, units)} & erased if erased else set()
    )
    return {
        "sizes": [
            {"held_by": holders, "bytes": {hash_of_domain(name): size for name, size in own.items()}}
            for holders, own in sizes.items()
        ],
        "names": sorted(name for name in named if _may_keep(name, request)),
    }


def _largest_of(store: Store, engine: Engine, units: Sequence[Unit]) -> list[str]:
    sizes = Counter[str]()
    with suppress(DamagedError, MissingObjectError):  # an erasure must not get stuck
        for own in engine.run(
            "counting domains", [CountDomains(store, some) for some in batched(units, _UNITS_A_TASK)]
        ):
            sizes.update(own)
    names = {hash_of_domain(name): name for name in sizes}
    return [names[key] for key in largest({key: sizes[name] for key, name in names.items()})]


def _may_keep(name: str, request: Request) -> bool:
    stones = request.tombstones
    if not stones.suppressed:  # without its words, nothing shows that the name is free of them
        return request.selectors.keys().isdisjoint(("containing", "substring"))
    return not Suppressed(stones.salt, stones.suppressed).excerpt(f"https://{name}/")


@dataclass(frozen=True)
class _ErasedPages:
    """Of one drop. A page that several versions hold is counted once, under all of them."""

    store: Store
    ledgers: Sequence[tuple[Holder, Unit]]
    records: Records

    def __str__(self) -> str:
        return f"the domains of {self.ledgers[0][1]}"

    def run(self) -> Mapping[tuple[Holder, ...], Counter[str]]:
        holders: defaultdict[tuple[str, str, int], list[Holder]] = defaultdict(list)
        pages: dict[str, pa.Table] = {}
        for holder, unit in self.ledgers:
            path = unit.path(unit.top)
            with suppress(DamagedError, MissingObjectError):
                pages[path] = pages[path] if path in pages else kept_pages(self.store, unit, self.records)
                for page in pages[path].to_pylist():
                    holders[page["id"], page["domain"], page["size"]].append(holder)
        sizes: defaultdict[tuple[Holder, ...], Counter[str]] = defaultdict(Counter)
        for (_, domain, size), own in holders.items():
            sizes[tuple(own)][domain] += size
        return sizes
