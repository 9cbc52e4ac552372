"""`lake find`: documents by their words, whether they were kept or removed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.audit.explain import rows_with
from lake_core.base.parallel import batched
from lake_core.base.snippets import phrase_pattern, snippet
from lake_core.base.tasks import Engine
from lake_core.lake import Lake
from lake_core.passages.query import Query
from lake_core.passages.search import search_passages
from lake_core.pipeline.specs import recorded_spec
from lake_core.publishing.recipe import read_recipe
from lake_core.review.records import Place, Records
from lake_core.runtime.chunks import read_top
from lake_format.manifest import Manifest

_AT_ONCE = 50

Document = dict[str, Any]


def records_of(lake: Lake, manifest: Manifest) -> dict[str, Records]:
    """By source, of a version that is no mix."""
    curated = lake.zones.curated
    recipe = read_recipe(curated, manifest)
    chains = recorded_spec(manifest, recipe, lake.artifacts).chains
    return {one.name: Records(curated, one.name, chains[one.name].by_name, [*one.chunks()]) for one in recipe.sources}


def find(
    lake: Lake, engine: Engine, manifest: Manifest, words: str, most: int, *, kept: bool = False
) -> Iterator[Document]:
    """Those that the index finds come first, so a search that stops at `most` may read nothing else.

    Each has a `snippet`. It has the words unless a stage has changed them, and then `as_landed` is true.
    """
    sources, given = records_of(lake, manifest), set()
    ids = _indexed(lake, engine, manifest, words, most)
    for records in sources.values():
        places = list(_kept_with(records, ids.get(records.source, []))) if ids else []
        given |= {(records.source, place) for place in places}
        yield from _described(records, places, words)
    for records in sources.values() if ids is None or not kept else ():
        for number, chunk in enumerate(records.chunks):
            rows = np.unique(
                np.concatenate([rows_with(records.store, chunk, by, words.strip()) for by in _columns(words)])
            )
            places = [(number, row) for row in rows.tolist() if (records.source, (number, row)) not in given]
            yield from (one for one in _described(records, places, words) if not (kept and one["reason"]))


def _columns(words: str) -> tuple[str, ...]:
    return ("text", "url", "id", "source_id") if len(words.split()) == 1 else ("text",)


def _indexed(lake: Lake, engine: Engine, manifest: Manifest, words: str, most: int) -> dict[str, list[str]] | None:
    """By source, the ids of kept documents that have all of the words. None if the index cannot tell."""
    query = Query(words.strip())
    if query.is_short or lake.published.notice(manifest.dataset, manifest.number) or not _is_published(lake, manifest):
        return None
    found: dict[str, list[str]] = {}
    for match in search_passages(lake, engine, [manifest], query, most).found:
        if any(not re.search(r"\w", query.text[: span.start] + query.text[span.end :]) for span in match.spans):
            found.setdefault(match.document["source"], []).append(match.document["id"])
    return found


def _is_published(lake: Lake, manifest: Manifest) -> bool:
    """A candidate is not."""
    return manifest.number in lake.published.numbers(manifest.dataset)


def _kept_with(records: Records, ids: list[str]) -> Iterator[Place]:
    for number, chunk in enumerate(records.chunks if ids else ()):
        ledger = read_top(records.store, chunk, ["reason", "id"])
        is_wanted = pc.and_(ledger["reason"].is_null(), pc.is_in(ledger["id"], pa.array(ids, ledger["id"].type)))
        yield from ((number, row) for row in pc.indices_nonzero(is_wanted).to_pylist())


def _described(records: Records, places: Iterable[Place], words: str) -> Iterator[Document]:
    pattern, query = re.compile(phrase_pattern(words, r"\s"), re.IGNORECASE), Query(words)
    for some in batched(places, _AT_ONCE):
        for document in records.documents(some):
            text = "\n".join(filter(None, (document[name] for name in ("text", "rejected", "tools"))))
            found = pattern.search(text)
            is_named = words.strip() in (document["url"], document["id"], document["source_id"])
            is_there = found or is_named or (not query.is_short and query.spans_in(pa.array([text])))
            yield document | {"snippet": snippet(text, found.start() if found else 0), "as_landed": not is_there}
