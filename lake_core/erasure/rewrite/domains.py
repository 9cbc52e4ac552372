"""What a disclosure still needs of erased pages: how many bytes each domain gave to each version.

A domain is kept as a hash. Its name stays only if it is among the largest of a source that is declared as the user's
own crawl, which the EU's summary must list, and does not hold the words that were erased.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa

from lake_core.base.parallel import batched
from lake_core.base.tasks import Engine
from lake_core.erasure.journal import Request
from lake_core.erasure.text.suppression import Suppressed
from lake_core.lake import Lake
from lake_core.publishing.domains import domain_sizes, hash_of_domain, kept_pages, largest
from lake_core.publishing.inventory import all_recipes
from lake_core.runtime.chunks import Chunk, Records
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.storage import Store

_CHUNKS_A_TASK = 64

Holder = tuple[str, str]  # a version, and a source of it


def erased_domains(lake: Lake, engine: Engine, request: Request, versions: Sequence[str]) -> dict[str, Any]:
    """JSON values, from the ledgers as they are before the erasure."""
    store, records = lake.zones.curated, {drop.folder: drop.records for drop in request.drops}
    ledgers: defaultdict[str, list[tuple[Holder, Chunk]]] = defaultdict(list)
    crawls: dict[Holder, list[Chunk]] = {}
    for manifest, recipe in all_recipes(lake.history, map(lake.published.manifest, versions)):
        for source in recipe.sources:
            chunks, holder = list(source.chunks()), (manifest.name, source.name)
            for chunk in (chunk for chunk in chunks if chunk.folder in records):
                ledgers[chunk.folder].append((holder, chunk))
            recorded = source.settings.get("about", {}).get("obtained")
            if "own_crawl" in (lake.settings.source(source.name).about.obtained, recorded):
                crawls[holder] = chunks

    going = [records[folder] for folder in ledgers]
    sizes: defaultdict[tuple[Holder, ...], Counter[str]] = defaultdict(Counter)
    for found in engine.map("counting domains", partial(_erased_sizes, store), ledgers.values(), going):
        for holders, own in found.items():
            sizes[holders].update(own)
    erased = {name for own in sizes.values() for name in own}
    named: set[str] = set()
    for chunks in crawls.values() if erased else ():
        named |= erased.intersection(_largest_of(store, engine, chunks))
    return {
        "sizes": [
            {"held_by": holders, "bytes": {hash_of_domain(name): size for name, size in own.items()}}
            for holders, own in sizes.items()
        ],
        "names": sorted(name for name in named if _may_keep(name, request)),
    }


def _largest_of(store: Store, engine: Engine, chunks: Sequence[Chunk]) -> list[str]:
    sizes = Counter[str]()
    with suppress(DamagedError, MissingObjectError):  # an erasure must not get stuck
        for own in engine.map("counting domains", partial(domain_sizes, store), batched(chunks, _CHUNKS_A_TASK)):
            sizes.update(own)
    names = {hash_of_domain(name): name for name in sizes}
    return [names[key] for key in largest({key: sizes[name] for key, name in names.items()})]


def _may_keep(name: str, request: Request) -> bool:
    tombstones = request.tombstones
    if not tombstones.suppressed:  # without its words, nothing shows that the name is free of them
        return request.selectors.keys().isdisjoint(("containing", "substring"))
    return not Suppressed(tombstones.salt, tombstones.suppressed).excerpt(f"https://{name}/")


def _erased_sizes(
    store: Store, ledgers: Sequence[tuple[Holder, Chunk]], records: Records
) -> Mapping[tuple[Holder, ...], Counter[str]]:
    """Of one drop. A page that several versions hold is counted once, under all of them."""
    holders: defaultdict[tuple[str, str, int], list[Holder]] = defaultdict(list)
    pages: dict[str, pa.Table] = {}
    for holder, chunk in ledgers:
        path = chunk.path(chunk.top)
        with suppress(DamagedError, MissingObjectError):
            pages[path] = pages[path] if path in pages else kept_pages(store, chunk, records)
            for page in pages[path].to_pylist():
                holders[page["id"], page["domain"], page["size"]].append(holder)
    sizes: defaultdict[tuple[Holder, ...], Counter[str]] = defaultdict(Counter)
    for (_, domain, size), own in holders.items():
        sizes[tuple(own)][domain] += size
    return sizes
