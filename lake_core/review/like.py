"""`lake find --like`: a version's documents by their meaning."""

from typing import Any

import numpy as np

from lake_core.base.snippets import snippet
from lake_core.lake import Lake
from lake_core.review.find import records_of
from lake_core.runtime.chunks import kept_rows, read_base, read_columns
from lake_core.stages.semantic.stage import EMBEDDING, Embedded, vectors_in
from lake_format.errors import UsageError
from lake_format.manifest import Manifest


def has_embeddings(manifest: Manifest) -> bool:
    return any(stage.name == Embedded.name for stage in manifest.stages)


def find_like(lake: Lake, manifest: Manifest, text: str, most: int) -> list[dict[str, Any]]:
    """The kept documents that are most like it, the closest first, each with its `similarity`. The search is exact."""
    if not has_embeddings(manifest):
        raise UsageError(f"{manifest.name} has no embeddings. Set `embeddings: true` on the dataset, and build it.")
    sources, best = records_of(lake, manifest), []
    for records in sources.values():
        stage = records.stages[Embedded.name]
        assert isinstance(stage, Embedded)
        if stage.model.loaded().is_blind_to(text):
            raise UsageError(f"{stage.model.name} does not know this script. Set `embeddings` to a model that does.")
        wanted = stage.model.loaded().embed(text)
        for number, chunk in enumerate(records.chunks):
            rows = kept_rows(read_base(records.store, chunk))
            similarities = vectors_in(read_columns(records.store, chunk, [EMBEDDING], rows)[0], len(wanted)) @ wanted
            for at in np.argsort(-similarities, kind="stable")[:most]:
                best.append((float(similarities[at]), records.source, (number, int(rows[at]))))
            best = sorted(best, key=lambda one: -one[0])[:most]
    return [
        document
        | {"similarity": round(min(1, similarity), 3), "snippet": snippet(document["text"]), "as_landed": False}
        for similarity, source, place in best
        for document in sources[source].documents([place])
    ]
