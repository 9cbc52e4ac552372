"""`lake diff`. It reads indexes and ledgers, so it also answers for withdrawn versions."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.parallel import each
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.units import ERASED, Unit, read_top
from lake_core.settings.model import SourceSettings
from lake_format.index import document_table
from lake_format.manifest import Manifest, Shard
from lake_format.published import Published, index_key
from lake_format.storage import Store

# Reasons that no ledger gives: the other version never saw the record, or has it with other content.
NOT_AN_INPUT, CHANGED = "not_an_input", "changed"
_PLACE = ["source", "drop", "file", "record"]


def compare_versions(published: Published, curated: Store, before: Manifest, after: Manifest) -> dict[str, Any]:
    """JSON values. A document's reason is why the version that lacks it does."""
    # Ids are unique within a version that is no mix, so the shards that two of those share hold no difference.
    shared = set() if before.parts or after.parts else {*before.shards} & {*after.shards}
    old, new = _documents(published, before, shared), _documents(published, after, shared)
    added, removed = new.join(old, "id", join_type="left anti"), old.join(new, "id", join_type="left anti")
    sizes = [{s.sha256: s.bytes for part in data_manifests(published, m) for s in part.shards} for m in (before, after)]
    return {
        "from": before.name,
        "to": after.name,
        "added": len(added),
        "removed": len(removed),
        "unchanged": len(new) - len(added) + sum(shard.documents for shard in shared),
        "added_by": _explained(published, curated, added, after, before),
        "removed_by": _explained(published, curated, removed, before, after),
        "settings": differences(_settings(curated, before), _settings(curated, after)),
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


def _settings(curated: Store, manifest: Manifest) -> dict[str, Any]:
    if manifest.parts:
        phases = {f"{number}": vars(phase) for number, phase in enumerate(manifest.phases, 1)}
        return {"parts": {part.version: part.weight for part in manifest.parts}, "phases": phases}
    recipe = read_recipe(curated, manifest)
    return {
        "dataset": recipe.settings,
        "sources": {
            # With the defaults of settings that are newer than the version.
            source.name: SourceSettings.recorded(source.settings).model_dump(mode="json")
            for source in (*recipe.sources, *recipe.tables)
        },
        "files": manifest.provenance.get("artifacts", {}),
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


def _ledgers(
    published: Published, curated: Store, manifest: Manifest, concerned: Callable[[str, Unit], bool]
) -> Iterator[pa.Table]:
    def read(place: tuple[str, Unit]) -> pa.Table:
        source, unit = place
        table = read_top(curated, unit, ["file", "record", "reason", "id"])
        table = table.append_column("source", pa.repeat(source, unit.rows))
        return table.append_column("drop", pa.repeat(unit.drop, unit.rows))

    return each(curated, read, (place for place in _units(published, curated, manifest) if concerned(*place)))


def _units(published: Published, curated: Store, manifest: Manifest) -> Iterator[tuple[str, Unit]]:
    sources = (source for part in data_manifests(published, manifest) for source in read_recipe(curated, part).sources)
    return ((source.name, unit) for source in sources for unit in source.units())


def _explained(
    published: Published, curated: Store, documents: pa.Table, holder: Manifest, other: Manifest
) -> list[dict[str, Any]]:
    if not len(documents):
        return []
    # A ledger that both have keeps the same documents for both.
    shared = {unit.path(unit.top) for _, unit in _units(published, curated, other)}
    kept = [
        ledger.filter(pc.and_(ledger["reason"].is_null(), pc.is_in(ledger["id"], documents["id"]))).drop_columns(
            "reason"
        )
        for ledger in _ledgers(published, curated, holder, lambda _, unit: unit.path(unit.top) not in shared)
    ]
    reasons: dict[str, str] = {}
    if kept:
        own = pa.concat_tables(kept)
        drops = {(row["source"], row["drop"]) for row in own.group_by(["source", "drop"]).aggregate([]).to_pylist()}
        reasons = dict.fromkeys(own["id"].to_pylist(), NOT_AN_INPUT)
        for ledger in _ledgers(published, curated, other, lambda source, unit: (source, unit.drop) in drops):
            theirs = ledger.drop_columns("id").join(own, _PLACE, join_type="inner")
            reasons |= zip(theirs["id"].to_pylist(), theirs["reason"].fill_null(CHANGED).to_pylist(), strict=True)
    # An erased record has lost its id in every ledger.
    pairs = zip(documents["source"].to_pylist(), documents["id"].to_pylist(), strict=True)
    counts = Counter((source, reasons.get(id, ERASED)) for source, id in pairs)
    return [{"source": source, "reason": reason, "documents": n} for (source, reason), n in sorted(counts.items())]
