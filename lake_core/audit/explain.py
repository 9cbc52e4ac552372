"""One document's path from its raw file to its shard, or to the rule that removed it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.listing import read_listing
from lake_core.base.snippets import phrase_pattern
from lake_core.lake import Lake
from lake_core.pipeline.specs import recorded_spec
from lake_core.publishing.holders import holders
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import Recipe, SourceRecipe, read_recipe
from lake_core.runtime.chunks import Chunk, Rows, read_columns, read_output, read_top
from lake_core.runtime.document_stage import DocumentStage
from lake_core.stages.chat import plain, tokens
from lake_format.errors import MissingObjectError
from lake_format.manifest import Manifest
from lake_format.published import Published, shard_key
from lake_format.schema import IMAGES, LOSS_MASK, PARENTS
from lake_format.storage import Store

FREED = "`lake gc` has freed this version's stage outputs, so only the ledger can tell of it."
_PREVIEW, _MOST_PARENTS = 200, 5


@dataclass(frozen=True)
class _Found:
    manifest: Manifest
    recipe: Recipe
    source: SourceRecipe
    chunk: Chunk
    row: int


def explain(lake: Lake, manifest: Manifest, by: str, value: str, most: int) -> list[dict[str, Any]]:
    """The records whose `id` or `url` is the value, or whose `text` holds it, as JSON values for the terminal."""
    paths = [
        _path(lake, found) for found in islice(_search(lake.published, lake.zones.curated, manifest, by, value), most)
    ]
    return sorted(paths, key=lambda path: path["outcome"] != "kept")


def _search(published: Published, curated: Store, manifest: Manifest, by: str, value: str) -> Iterator[_Found]:
    for part in data_manifests(published, manifest):
        recipe = read_recipe(curated, part)
        for source in recipe.sources:
            for chunk in source.chunks():
                rows = rows_with(curated, chunk, by, value).tolist()
                yield from (_Found(part, recipe, source, chunk, row) for row in rows)


def rows_with(curated: Store, chunk: Chunk, by: str, value: str) -> Rows:
    hits = np.zeros(chunk.rows, np.bool_)
    for column in _searched(curated, chunk, by):
        if by == "text":
            found = pc.match_substring_regex(column, phrase_pattern(value, r"[\s\pZ]"), ignore_case=True)
        else:
            found = pc.equal(column, value)
        hits |= found.fill_null(False).to_numpy()
    return np.flatnonzero(hits)


def _searched(curated: Store, chunk: Chunk, by: str) -> Iterator[pa.ChunkedArray]:
    """The column as it landed and as each stage changed it, so that either form finds the record."""
    for output in chunk.outputs:
        names = [name for name in (by, *("rejected", "tools") * (by == "text")) if name in output.columns]
        if names and (by != "id" or output is chunk.top):
            try:
                columns = read_top(curated, chunk.up_to(output.stage), names).columns
                yield from (column for column in columns if by != "text" or column.type == pa.string())
            except MissingObjectError:
                if by == "text":
                    raise MissingObjectError(
                        f"{FREED} Use `lake explain` with --id or --url, or a later version."
                    ) from None


def _path(lake: Lake, found: _Found) -> dict[str, Any]:
    store, chunk, rows = lake.zones.curated, found.chunk, np.array([found.row])
    [entry] = read_output(store, chunk.path(chunk.top), rows=rows).to_pylist()
    file = read_listing(store, chunk.folder)[entry["file"]]
    path = {
        "version": found.manifest.name,
        "source": found.source.name,
        "drop": chunk.drop,
        "file": file.name,
        "raw_file": file.outside or lake.zones.raw.url(file.key),
        "outcome": "dropped" if entry["reason"] else "kept",
        **{name: entry[name] for name in ("record", "source_id", "url", "id", "reason", "detail")},
        **{name: entry[name] for name in ("duplicate_of", "similarity")},
        "twin": entry["duplicate_of"]
        and _twin(lake.published, lake.zones.curated, found.manifest, entry["duplicate_of"]),
    }
    try:
        [last] = read_columns(store, chunk, ["text", "redactions", IMAGES], rows).to_pylist()
        path |= {"pictures": len(last[IMAGES])} if isinstance(last[IMAGES], list) else {}
        path["preview"] = last["text"] and last["text"][:_PREVIEW]
        path["redactions"] = orjson.loads(last["redactions"] or "{}")
        path["stages"] = list(_stages(lake, found))
        if not entry["reason"] and found.source.has_conversation_columns:
            seen = as_the_model_sees_it(lake, found.manifest, found.source.name, chunk, found.row)
            path |= {"conversation": seen} if seen else {}
    except MissingObjectError:
        path |= {"preview": None, "redactions": {}, "stages": [], "note": FREED}
    if PARENTS in entry:
        path |= {PARENTS: entry[PARENTS] or [], "made_from": _made_from(lake, found, entry[PARENTS] or [])}
    return path | _whereabouts(lake.published, found, entry["id"])


def _made_from(lake: Lake, found: _Found, ids: Sequence[str]) -> list[dict[str, Any]]:
    """Where the first few parents came from, and theirs in turn."""
    [parent] = [source.parent for source in found.manifest.sources if source.name == found.source.name]
    assert parent
    places = []
    for id in ids[:_MOST_PARENTS]:
        place: dict[str, Any] = {
            "id": id,
            "version": parent.version,
            "lake": parent.lake,
            "generated": parent.generated,
        }
        version = None if parent.lake else lake.published.manifest(parent.version)
        for own in _search(lake.published, lake.zones.curated, version, "id", id) if version else ():
            [entry] = read_output(
                lake.zones.curated, own.chunk.path(own.chunk.top), rows=np.array([own.row])
            ).to_pylist()
            if entry["reason"] is None:
                file = read_listing(lake.zones.curated, own.chunk.folder)[entry["file"]]
                place |= {"source": own.source.name, "drop": own.chunk.drop, "file": file.name}
                place |= {name: entry[name] for name in ("record", "source_id", "url")}
                place["made_from"] = _made_from(lake, own, entry[PARENTS]) if PARENTS in entry else []
                break
        places.append(place)
    return places


def _stages(lake: Lake, found: _Found) -> Iterator[dict[str, Any]]:
    """Each stage that saw the record measures it again, from the input that it had."""
    store, chunk, rows = lake.zones.curated, found.chunk, np.array([found.row])
    if read_output(store, chunk.path(chunk.outputs[0]), ["reason"], rows)[0][0].is_valid:
        return
    stages = recorded_spec(found.manifest, found.recipe, lake.artifacts).chains[found.source.name].by_name
    for before, output in zip(chunk.outputs, chunk.outputs[1:], strict=False):
        if isinstance(stage := stages.get(output.stage), DocumentStage):
            given = read_columns(store, chunk.up_to(before.stage), stage.reads, rows)
            [own] = read_output(store, chunk.path(output), rows=rows).to_pylist()
            as_screened = read_columns(store, chunk, list(stage.columns), rows).to_pylist()
            measures = stage.measure(given.combine_chunks().to_batches()[0])
            measures += stage.recount(own | (as_screened[0] if as_screened else {}))
            yield {"stage": output.stage, "passed": not own["reason"], "measures": [asdict(one) for one in measures]}
            if own["reason"]:
                return


def as_the_model_sees_it(lake: Lake, manifest: Manifest, source: str, chunk: Chunk, at: int) -> dict[str, Any] | None:
    """A kept conversation in pieces that are learned or not. None if the version has no masks."""
    spec = recorded_spec(manifest, read_recipe(lake.zones.curated, manifest), lake.artifacts)
    if not (spec.tokenizer and LOSS_MASK in manifest.columns):
        return None
    [row] = read_columns(lake.zones.curated, chunk, [*tokens.READS, "rejected"], np.array([at])).to_pylist()
    tokenizer = replace(spec.tokenizer, control_tokens=spec.settings.control_tokens_of(source))
    encoded = tokens.encode(tokenizer, row)
    pieces = [{"text": text, "learned": learned} for text, learned in tokens.stretches(tokenizer, encoded)]
    counts = {"tokens": len(encoded.ids), "learned": int(encoded.mask.sum())}
    rejected = row["rejected"] and plain.render(orjson.loads(row["rejected"]), reasoning=True)
    return counts | {"pieces": pieces, "rejected": rejected}


def _twin(published: Published, curated: Store, manifest: Manifest, id: str) -> dict[str, Any] | None:
    for found in _search(published, curated, manifest, "id", id):
        [entry] = read_output(curated, found.chunk.path(found.chunk.top), rows=np.array([found.row])).to_pylist()
        if entry["reason"] is None:
            where = {"source": found.source.name, "drop": found.chunk.drop}
            return where | {name: entry[name] for name in ("id", "source_id", "url")}
    return None


def _whereabouts(published: Published, found: _Found, id: str | None) -> dict[str, Any]:
    """The shard of this version that holds the content, and every version that does."""
    names = (f"{dataset}@{n}" for dataset in published.datasets() for n in published.numbers(dataset)) if id else ()
    related = [m for m in map(published.manifest, names) if found.source.origin in {s.origin for s in m.sources}]
    held = {manifest.name: shard for manifest, shard in holders(published, related, id or "")}
    shard = held.get(found.manifest.name)
    return {
        "shard": shard and published.store.url(shard_key(found.manifest.dataset, shard.sha256)),
        "split": shard and shard.split,
        "versions": [m.name for m in related if m.name in held or any(part.version in held for part in m.parts)],
    }
