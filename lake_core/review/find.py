"""`lake find`: documents by their words, whether they were kept or removed."""

from collections.abc import Iterator
from typing import Any

import pyarrow.compute as pc

from lake_core.audit.explain import rows_with
from lake_core.base.snippets import snippet
from lake_core.lake import Lake
from lake_core.pipeline.specs import recorded_spec
from lake_core.publishing.recipe import read_recipe
from lake_core.review.records import Records
from lake_format.manifest import Manifest

_AT_ONCE = 50


def records_of(lake: Lake, manifest: Manifest) -> dict[str, Records]:
    """By source, of a version that is no mix."""
    curated = lake.zones.curated
    recipe = read_recipe(curated, manifest)
    chains = recorded_spec(manifest, recipe, lake.artifacts).chains
    return {one.name: Records(curated, one.name, chains[one.name].by_name, [*one.chunks()]) for one in recipe.sources}


def find(records: Records, words: str) -> Iterator[dict[str, Any]]:
    """Each has a `snippet`. It has the words unless a stage has changed them, and then `as_landed` is true."""
    for number, chunk in enumerate(records.chunks):
        rows = rows_with(records.store, chunk, "text", words).tolist()
        for start in range(0, len(rows), _AT_ONCE):
            for document in records.documents([(number, row) for row in rows[start : start + _AT_ONCE]]):
                text = "\n".join(filter(None, (document[name] for name in ("text", "rejected", "tools"))))
                at = pc.find_substring(text, words, ignore_case=True).as_py()
                place = len(text.encode()[: max(at, 0)].decode())
                yield document | {"snippet": snippet(text, place), "as_landed": at < 0}
