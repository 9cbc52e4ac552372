"""Which shards hold a document, from the indexes alone."""

from collections.abc import Collection, Iterator
from functools import cache

import pyarrow.compute as pc

from lake_format.index import document_table
from lake_format.manifest import Manifest, Shard
from lake_format.published import Published, index_key


def holders(
    published: Published, manifests: Collection[Manifest], id: str, source: str | None = None
) -> Iterator[tuple[Manifest, Shard]]:
    """Each of these versions that holds the document, with the shard that it is in."""

    @cache  # versions share most of their shards
    def holds(dataset: str, shard: Shard) -> bool:
        index = published.store.read(index_key(dataset, shard.index))
        return bool(pc.any(pc.equal(document_table(shard, index)["id"], id)).as_py())

    for manifest in manifests:
        shards = (shard for shard in manifest.shards if source in (None, shard.source))
        if shard := next((shard for shard in shards if holds(manifest.dataset, shard)), None):
            yield manifest, shard
