"""A document's parents and children, from the ledgers of the versions that were made from others.

An erasure empties its rows in the ledgers, so it keeps their links, which are ids alone, in a file of its own.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.lake import Lake
from lake_core.lineage.edges import version_order
from lake_core.publishing.inventory import all_manifests, all_recipes
from lake_core.runtime.chunks import Chunk, read_top
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.schema import PARENTS
from lake_format.storage import Store

LINKS = "links"  # the name of that file


@dataclass(frozen=True)
class Link:
    child: str
    parent: str
    source: str  # that made the child
    versions: Sequence[str]  # that have the child
    parent_versions: Sequence[str]  # that those were made from


@dataclass
class _Ledger:
    source: str
    chunk: Chunk
    versions: set[str] = field(default_factory=set)
    parents: set[str] = field(default_factory=set)

    def links(self, store: Store, ids: Collection[str], *, of_parents: bool) -> Iterator[Link]:
        table = read_top(store, self.chunk, ["reason", "id", PARENTS])
        table = table.filter(table["reason"].is_null()).combine_chunks()
        parents, children = pc.list_flatten(table[PARENTS]), table["id"].take(pc.list_parent_indices(table[PARENTS]))
        wanted = pc.is_in(parents if of_parents else children, pa.array(ids, pa.string()))
        versions, made_from = sorted(self.versions), sorted(self.parents)
        for child, parent in zip(children.filter(wanted).to_pylist(), parents.filter(wanted).to_pylist(), strict=True):
            yield Link(child, parent, self.source, versions, made_from)


def relatives_of(lake: Lake, ids: Collection[str]) -> Iterator[dict[str, list[dict[str, Any]]]]:
    """As JSON, for each: every relative's `id`, `versions` and `generation`, and the source `through` which."""
    ledgers = _ledgers(lake)
    erased = list(_erased_links(lake)) if ledgers else []
    for id in ids:
        yield {
            "made_from": list(_generations(lake.zones.curated, ledgers, erased, id, onward=False)),
            "made_into": list(_generations(lake.zones.curated, ledgers, erased, id, onward=True)),
        }


def links_to_parents(lake: Lake, ids: Collection[str], folders: Collection[str]) -> list[Link]:
    """Of these documents of these drops, before they are erased. Damage does not hold up an erasure."""
    found: list[Link] = []
    with suppress(DamagedError, MissingObjectError):
        for ledger in (one for one in _ledgers(lake) if one.chunk.folder in folders):
            with suppress(DamagedError, MissingObjectError):
                found += ledger.links(lake.zones.curated, ids, of_parents=False)
    return found


def _ledgers(lake: Lake) -> list[_Ledger]:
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
    return list(ledgers.values())


def _erased_links(lake: Lake) -> Iterator[Link]:
    for path in sorted(lake.history.hashes_below("curated/erasures/").keys() - lake.history.given_up()):
        if path.endswith(f"/{LINKS}.json"):
            yield from (Link(**one) for one in orjson.loads(lake.history.read(path))[LINKS])


def _generations(
    store: Store, ledgers: Sequence[_Ledger], erased: Sequence[Link], id: str, *, onward: bool
) -> Iterator[dict[str, Any]]:
    """A source may pass a document on unchanged, as a judge does. That is no new relative, but a further version."""
    relatives: dict[str, dict[str, Any]] = {}
    versions, last, generation = defaultdict[str, set[str]](set), {id}, 1
    while last:
        links = [link for ledger in ledgers for link in ledger.links(store, last, of_parents=onward)]
        links += [link for link in erased if (link.parent if onward else link.child) in last]
        through = {}
        for link in links:
            one = link.child if onward else link.parent
            versions[one].update(link.versions if onward else link.parent_versions)
            if one != id and one not in relatives:
                through[one] = link.source
        relatives |= {one: {"generation": generation, "through": through[one]} for one in sorted(through)}
        last, generation = set(through), generation + 1
    for one, relation in relatives.items():
        yield {"id": one, "versions": sorted(versions[one], key=version_order)} | relation
