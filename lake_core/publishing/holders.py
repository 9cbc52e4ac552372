"""Which shards hold a document, from the indexes alone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import pyarrow.compute as pc

from lake_core.base.parallel import each
from lake_core.publishing.inventory import distinct_shards
from lake_format.index import document_table
from lake_format.manifest import Manifest, Shard
from lake_format.pages import Paged, rest_of
from lake_format.published import Published, index_key


def holders(
    published: Published, manifests: Collection[Manifest], id: str, source: str | None = None
) -> Iterator[tuple[Manifest, Shard]]:
    """Each of these versions that holds the document, with the shard that it is in."""

    def holds(place: tuple[Manifest, Shard]) -> bool:
        index = published.store.read(index_key(place[0].dataset, place[1].index))
        return bool(pc.any(pc.equal(document_table(place[1], index)["id"], id)).as_py())

    possible = [(m, s) for m, s in distinct_shards(manifests) if source in (None, s.source) and s.may_hold([id])]
    found = [
        (m.dataset, s) for (m, s), held in zip(possible, each(published.store, holds, possible), strict=True) if held
    ]
    return ((manifest, shards[0]) for manifest, shards in among_versions(manifests, found) if shards)


def among_versions(
    manifests: Iterable[Manifest], shards: Collection[tuple[str, Shard]]
) -> Iterator[tuple[Manifest, list[Shard]]]:
    """Each version with those that it has of the shards, which come with their datasets. A page is read once."""
    wanted: defaultdict[str, set[Shard]] = defaultdict(set)
    for dataset, shard in shards:
        wanted[dataset].add(shard)
    in_page: dict[tuple[str, str], list[Shard]] = {}
    for manifest in manifests:
        own, listed, found = wanted[manifest.dataset], manifest.shards, []
        if own and isinstance(listed, Paged):
            for page in listed.pages:
                if (key := (manifest.dataset, page.sha256)) not in in_page:
                    in_page[key] = [shard for shard in listed.items_of(page) if shard in own]
                found += in_page[key]
        yield manifest, found + [shard for shard in rest_of(listed) if shard in own]
