"""Which shards hold a document, from the indexes alone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import pyarrow as pa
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
    return iter(holders_by_id(published, manifests, [id], source)[id])


def holders_by_id(
    published: Published, manifests: Collection[Manifest], ids: Collection[str], source: str | None = None
) -> dict[str, list[tuple[Manifest, Shard]]]:
    """The same for several. Each index is read once."""

    def held(place: tuple[Manifest, Shard]) -> set[str]:
        own = document_table(place[1], published.store.read(index_key(place[0].dataset, place[1].index)))["id"]
        return set(own.filter(pc.is_in(own, pa.array(ids, pa.string()))).to_pylist())

    ids = sorted(ids)
    possible = [(m, s) for m, s in distinct_shards(manifests) if source in (None, s.source) and s.may_hold(ids)]
    shards: dict[str, list[tuple[str, Shard]]] = {id: [] for id in ids}
    for (manifest, shard), own in zip(possible, each(published.store, held, possible), strict=True):
        for id in own:
            shards[id].append((manifest.dataset, shard))
    return {id: [(m, some[0]) for m, some in among_versions(manifests, own) if some] for id, own in shards.items()}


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
