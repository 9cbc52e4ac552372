"""`lake diff`. It reads indexes and ledgers, so it also answers for withdrawn versions.

A document is looked up in the other version by its raw record, so a derived source compares with its parent.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.duck import connect
from lake_core.base.parallel import each
from lake_core.base.snippets import snippet
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.chunks import ERASED, Chunk, read_columns, read_top
from lake_core.settings.model import DatasetSettings, SourceSettings
from lake_core.stages.privacy.stage import ScreeningStage
from lake_format.errors import MissingObjectError
from lake_format.index import document_table
from lake_format.manifest import Manifest, Shard
from lake_format.published import Published, index_key
from lake_format.storage import Store

# Reasons that no ledger gives: the other version never saw the record, or has it with other content.
NOT_AN_INPUT, CHANGED = "not_an_input", "changed"
_RECORD = ["folder", "file", "record"]  # a drop's folder is its origin's
_EXAMPLES = 3
_LEDGER = pa.schema(
    dict.fromkeys(["reason", "id", "source", "folder"], pa.string())
    | dict.fromkeys(["file", "record", "row", "chunk"], pa.int64())
)
# An erased record has lost its id in every ledger.
# Of several sources that have a record, the one of the same name counts, then one that keeps it.
_EXPLAINED = """
    SELECT d.source,
        CASE WHEN own.id IS NULL THEN ? WHEN theirs.chunk IS NULL THEN ? ELSE coalesce(theirs.reason, ?) END AS reason,
        d.id, own.chunk, own.row, theirs.chunk AS their_chunk, theirs.row AS their_row
    FROM documents d LEFT JOIN own USING (id) LEFT JOIN theirs USING (folder, file, record)
    QUALIFY row_number() OVER (
        PARTITION BY d.id ORDER BY theirs.source = own.source DESC, theirs.reason NULLS FIRST, own.chunk, theirs.chunk
    ) = 1
"""
Chunks = Sequence[tuple[str, Chunk]]  # a version's, each with its source


def compare_versions(published: Published, curated: Store, before: Manifest, after: Manifest) -> dict[str, Any]:
    """JSON values. A document's reason is why the version that lacks it does."""
    # Ids are unique within a version that is no mix, so the shards that two of those share hold no difference.
    shared = set() if before.parts or after.parts else {*before.shards} & {*after.shards}
    old, new = _documents(published, before, shared), _documents(published, after, shared)
    added, removed = new.join(old, "id", join_type="left anti"), old.join(new, "id", join_type="left anti")
    sizes = [{s.sha256: s.bytes for part in data_manifests(published, m) for s in part.shards} for m in (before, after)]
    chunks = [
        list(_chunks(published, curated, manifest)) if len(added) + len(removed) else [] for manifest in (before, after)
    ]
    came, went = _explained(curated, added, chunks[1], chunks[0]), _explained(curated, removed, chunks[0], chunks[1])
    return {
        "from": before.name,
        "to": after.name,
        "added": len(added),
        "removed": len(removed),
        "unchanged": len(new) - len(added) + sum(shard.documents for shard in shared),
        "other_source": len(new.join(old, "id", join_type="left semi"))
        - len(new.join(old, ["id", "source"], join_type="left semi")),
        "changed": pc.sum(pc.equal(came["reason"], CHANGED), min_count=0).as_py(),
        "added_by": _counted(came),
        "removed_by": _counted(went),
        "examples": [
            *_examples(curated, "added", came, chunks[1], chunks[0]),
            *_examples(curated, "removed", went.filter(pc.not_equal(went["reason"], CHANGED)), chunks[0], chunks[1]),
        ],
        "settings": differences(*_paired(_settings(curated, before), _settings(curated, after))),
        "shared_shards": len(sizes[0].keys() & sizes[1].keys()),
        "shared_bytes": sum(size for sha256, size in sizes[1].items() if sha256 in sizes[0]),
        "new_bytes": sum(size for sha256, size in sizes[1].items() if sha256 not in sizes[0]),
    }


def differences(before: Mapping[str, Any], after: Mapping[str, Any], above: str = "") -> list[dict[str, Any]]:
    """The leaves that differ between two trees of JSON values. A branch that only one has counts as a whole."""
    found = []
    for key in dict.fromkeys([*before, *after]):
        old, new = before.get(key), after.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            found += differences(old, new, f"{above}{key}.")
        elif old != new:
            found.append({"name": above + key, "from": old, "to": new})
    return found


def _paired(old: dict[str, Any], new: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A source that only the old version has goes by the name of a new one that reads the same drops."""
    before, after = old.get("sources", {}), new.get("sources", {})
    unpaired = {own["from"] or name: name for name, own in after.items() if name not in before}
    for name in [name for name in before if name not in after]:
        if other := unpaired.pop(before[name]["from"] or name, None):
            before[other] = before.pop(name)
    return old, new


def _settings(curated: Store, manifest: Manifest) -> dict[str, Any]:
    if manifest.parts:
        phases = {f"{number}": vars(phase) for number, phase in enumerate(manifest.phases, 1)}
        return {"parts": {part.version: part.weight for part in manifest.parts}, "phases": phases}
    recipe, files = read_recipe(curated, manifest), dict(manifest.provenance.get("artifacts", {}))
    if manifest.tokenizer and manifest.tokenizer.sha256:  # one from the Hub is listed only by the build that fetched it
        files.setdefault(manifest.tokenizer.name, manifest.tokenizer.sha256)
    return {
        "dataset": DatasetSettings.recorded(recipe.settings).model_dump(mode="json"),
        "sources": {
            # With the defaults of settings that are newer than the version.
            source.name: SourceSettings.recorded(source.settings).model_dump(mode="json")
            for source in (*recipe.sources, *recipe.tables)
        },
        "files": files,
        "labels": {table.source: table.sha256 for table in manifest.labels},
    }


def _documents(published: Published, manifest: Manifest, left_out: Collection[Shard]) -> pa.Table:
    def read(place: tuple[str, Shard]) -> pa.Table:
        ids = document_table(place[1], published.store.read(index_key(place[0], place[1].index)))["id"]
        return pa.table({"id": ids, "source": pa.repeat(place[1].source, len(ids))})

    shards = (
        (part.dataset, s) for part in data_manifests(published, manifest) for s in part.shards if s not in left_out
    )
    tables = [pa.schema({"id": pa.string(), "source": pa.string()}).empty_table(), *each(published.store, read, shards)]
    return pa.concat_tables(tables).group_by("id").aggregate([("source", "min")]).rename_columns(["id", "source"])


def _chunks(published: Published, curated: Store, manifest: Manifest) -> Iterator[tuple[str, Chunk]]:
    sources = (source for part in data_manifests(published, manifest) for source in read_recipe(curated, part).sources)
    return ((source.name, chunk) for source in sources for chunk in source.chunks())


def _ledgers(curated: Store, chunks: Chunks, concerned: Callable[[Chunk], bool]) -> Iterator[pa.Table]:
    def read(number: int) -> pa.Table:
        source, chunk = chunks[number]
        table = read_top(curated, chunk, ["file", "record", "reason", "id"]).append_column(
            "row", [np.arange(chunk.rows)]
        )
        for name, value in {"source": source, "folder": chunk.folder, "chunk": number}.items():
            table = table.append_column(name, pa.repeat(value, chunk.rows))
        return table

    return each(curated, read, (number for number, (_, chunk) in enumerate(chunks) if concerned(chunk)))


def _explained(curated: Store, documents: pa.Table, holder: Chunks, other: Chunks) -> pa.Table:
    """Each document with its `reason`, and its record's `chunk` and `row` in both versions, if they are known."""
    # A ledger that both have keeps the same documents for both.
    shared = {(source, chunk.path(chunk.top)) for source, chunk in other}
    paths = {chunk.path(chunk.top) for source, chunk in holder if (source, chunk.path(chunk.top)) not in shared}
    kept = [
        ledger.filter(pc.and_(ledger["reason"].is_null(), pc.is_in(ledger["id"], documents["id"])))
        for ledger in _ledgers(curated, holder, lambda chunk: bool(documents) and chunk.path(chunk.top) in paths)
    ]
    own = pa.concat_tables(kept or [_LEDGER.empty_table()]).drop_columns("reason")
    folders = set(own["folder"].unique().to_pylist())
    met = [
        ledger.drop_columns("id").join(own.select(_RECORD), _RECORD, join_type="left semi")
        for ledger in _ledgers(curated, other, lambda chunk: chunk.folder in folders)
    ]
    tables = {"documents": documents, "own": own, "theirs": pa.concat_tables(met or [_LEDGER.empty_table()])}
    with connect(tables) as database:
        return database.sql(_EXPLAINED, params=[ERASED, NOT_AN_INPUT, CHANGED]).to_arrow_table()


def _counted(explained: pa.Table) -> list[dict[str, Any]]:
    counts = explained.group_by(["source", "reason"]).aggregate([([], "count_all")])
    counts = counts.rename_columns({"count_all": "documents"}).select(["source", "reason", "documents"])
    return counts.sort_by([("source", "ascending"), ("reason", "ascending")]).to_pylist()


def _examples(
    curated: Store, change: str, explained: pa.Table, holder: Chunks, other: Chunks
) -> Iterator[dict[str, Any]]:
    """Their text is screened, since a version has kept them."""
    with connect({"explained": explained.filter(explained["chunk"].is_valid())}) as database:
        query = "FROM explained QUALIFY row_number() OVER (PARTITION BY source, reason ORDER BY id) <= ? ORDER BY ALL"
        chosen = database.sql(query, params=[_EXAMPLES]).to_arrow_table().to_pylist()
    for one in chosen:
        url, text = _shown(curated, holder[one["chunk"]][1], one["row"])
        was = _shown(curated, other[one["their_chunk"]][1], one["their_row"])[1] if one["reason"] == CHANGED else None
        at = sum(takewhile(bool, map(eq, text or "", was or "")))  # the first difference
        facts = {name: one[name] for name in ("source", "reason", "id")}
        kind = CHANGED if one["reason"] == CHANGED else change
        yield {"change": kind, **facts, "url": url, "text": text and snippet(text, at), "was": was and snippet(was, at)}


def _shown(curated: Store, chunk: Chunk, row: int) -> tuple[str | None, str | None]:
    """Its URL and text, unless `lake gc` has freed them."""
    try:
        [found] = read_columns(curated, chunk.up_to(ScreeningStage.name), ["url", "text"], np.array([row])).to_pylist()
    except MissingObjectError:
        return None, None
    return found["url"], found["text"]
