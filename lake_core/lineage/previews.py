"""The start of documents' text, read from live versions only."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import numpy as np

from lake_format.index import document_records, hex_ids, read_head
from lake_format.manifest import Manifest
from lake_format.names import Ref
from lake_format.published import Published
from lake_reader.fetch import Fetcher
from lake_reader.parts import Part
from lake_reader.rows import RowReader

CHARACTERS = 200


def add_previews(published: Published, documents: Sequence[dict[str, Any]]) -> None:
    """Sets each one's `preview`. A withdrawn version's come from its successor, so an erased document has none."""
    by_shard: defaultdict[tuple[str, str, str | None, int], dict[str, dict[str, Any]]] = defaultdict(dict)
    for document in documents:
        by_shard[document["version"], document["split"], document["of_source"], document["shard"]][document["id"]] = (
            document
        )
    live = {name: _live(published, name) for name in {document["version"] for document in documents}}
    with closing(Fetcher(published.store)) as fetcher:
        reader = RowReader(fetcher)
        for (version, split, source, number), wanted in by_shard.items():
            manifest = live[version]
            # A successor keeps its predecessor's shards in their places.
            for shard in Part(manifest, 1).shards(split, source)[number : number + 1] if manifest else ():
                assert manifest is not None
                index = fetcher.index(manifest.dataset, shard)
                head, ids = read_head(shard, index), hex_ids(document_records(shard, index)).to_pylist()
                rows = [row for row, id in enumerate(ids) if id in wanted]
                for group in np.unique(np.cumsum(head.groups["documents"]).searchsorted(rows, "right")).tolist():
                    table = reader.read(manifest.name, shard, head, group, ["id", "text"])
                    for id, text in zip(table["id"].to_pylist(), table["text"], strict=True):
                        if id in wanted:
                            wanted[id]["preview"] = text.as_py()[:CHARACTERS]


def _live(published: Published, name: str) -> Manifest | None:
    ref = Ref.parse(name)
    while notice := published.notice(ref.dataset, ref.number or 0):
        if not notice.replaced_by:
            return None
        ref = Ref.parse(notice.replaced_by)
    return published.manifest(ref)
