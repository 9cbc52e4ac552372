"""A document's parents and children, from the ledgers of the versions that were made from others."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.lake import Lake
from lake_core.lineage.edges import version_order
from lake_core.publishing.inventory import all_manifests, all_recipes
from lake_core.runtime.chunks import Chunk, read_top
from lake_format.schema import PARENTS
from lake_format.storage import Store


@dataclass
class _Ledger:
    source: str
    chunk: Chunk
    versions: set[str] = field(default_factory=set)  # that have it
    parents: set[str] = field(default_factory=set)  # the versions that those were made from


def relatives_of(lake: Lake, id: str) -> dict[str, list[dict[str, Any]]]:
    """JSON values: each one's `id`, `versions` and `generation`, and the source `through` which it is joined."""
    ledgers: dict[tuple[str, str], _Ledger] = {}
    derived = [manifest for manifest in all_manifests(lake.published) if manifest.parents]
    for manifest, recipe in all_recipes(lake.history, derived) if derived else ():
        parents = {source.name: source.parent for source in manifest.sources}
        for source in recipe.sources:
            if parent := parents[source.name]:
                for chunk in source.chunks():
                    own = ledgers.setdefault((source.name, chunk.path(chunk.top)), _Ledger(source.name, chunk))
                    own.versions.add(manifest.name)
                    own.parents.update([] if parent.lake else [parent.version])
    store, every = lake.zones.curated, list(ledgers.values())
    return {
        "made_from": list(_generations(store, every, id, onward=False)),
        "made_into": list(_generations(store, every, id, onward=True)),
    }


def _generations(store: Store, ledgers: Sequence[_Ledger], id: str, *, onward: bool) -> Iterator[dict[str, Any]]:
    """A document that a source passes on unchanged is its own parent, and is not listed."""
    known, last, generation = {id}, {id}, 1
    while last:
        through, versions = {}, defaultdict[str, set[str]](set)
        for ledger in ledgers:
            for one in _neighbours(store, ledger.chunk, last, onward) - known:
                through[one] = ledger.source
                versions[one] |= ledger.versions if onward else ledger.parents
        for one in sorted(through):
            held = sorted(versions[one], key=version_order)
            yield {"id": one, "versions": held, "generation": generation, "through": through[one]}
        known.update(through)
        last, generation = set(through), generation + 1


def _neighbours(store: Store, chunk: Chunk, ids: Collection[str], onward: bool) -> set[str]:
    table = read_top(store, chunk, ["reason", "id", PARENTS])
    table = table.filter(table["reason"].is_null()).combine_chunks()
    parents, children = pc.list_flatten(table[PARENTS]), table["id"].take(pc.list_parent_indices(table[PARENTS]))
    start, end = (parents, children) if onward else (children, parents)
    return set(end.filter(pc.is_in(start, pa.array(ids, pa.string()))).to_pylist())
