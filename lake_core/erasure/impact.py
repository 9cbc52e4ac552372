"""Which versions hold what a request erases, and who has used them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import sqlalchemy as sa

from lake_core.base.drop_names import drop_folder
from lake_core.base.tasks import Engine
from lake_core.catalog.tables import exports
from lake_core.erasure.journal import Request, Ticket
from lake_core.erasure.tombstones import Tombstones
from lake_core.lake import Lake
from lake_core.lineage.filters import filters_trained_on
from lake_core.lineage.usage import runs_of
from lake_core.publishing.holders import among_versions
from lake_core.publishing.inventory import all_manifests, distinct_shards, withdrawn_names
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.chunks import Chunk, Records, kept_rows, read_base, read_columns, read_top, rows_among
from lake_core.stages.shards.labels import published_records
from lake_core.stages.shards.labels_cells import spellings
from lake_core.stages.shards.labels_table import key_of
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.index import document_table
from lake_format.manifest import Manifest, Shard
from lake_format.published import Published, index_key, labels_key
from lake_format.storage import Store

_INDEXES_A_TASK = 64


@dataclass(frozen=True)
class Affected:
    version: str
    live: bool
    succeeded: bool  # whether it is due a successor, if any rows are left
    shards: Sequence[str] = ()  # by SHA-256
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by file: the ids whose label row is erased
    shared_ids: Sequence[str] = ()  # those of the request's whose rows it made from an erased record


def assess(lake: Lake, engine: Engine, request: Request) -> list[Affected]:
    """Versions with data, then mixes. It reads indexes, so it also answers for versions whose shards are gone."""
    manifests = all_manifests(lake.published)
    holding = _shards_holding(lake.published, engine, request, manifests)
    held: dict[str, tuple[list[str], dict[str, list[str]], list[str]]] = {}
    for manifest, own in among_versions(manifests, holding):
        if shared := _made_from_erased(lake, request, manifest):
            own = [*own, *(s for _, s in _shards_holding(lake.published, engine, _only(request, shared), [manifest]))]
        shards = list(dict.fromkeys(shard.sha256 for shard in own))
        if (labels := dict(_labels_holding(lake, engine, request, manifest))) or shards:
            held[manifest.name] = shards, labels, shared
    held |= {mix.name: ([], {}, []) for mix in manifests if any(part.version in held for part in mix.parts)}

    by_name = {manifest.name: manifest for manifest in manifests}
    # A run or a mix that named a predecessor goes on with this version.
    lines = {n: {n, *(f"{by_name[n].dataset}@{earlier}" for earlier in by_name[n].predecessors)} for n in held}
    used = {name for use in runs_of(lake, set().union(*lines.values())) for name in use.versions}
    used |= {part.version for manifest in manifests for part in manifest.parts}
    used |= {part for mix in lake.settings.mixes.values() for part in mix.parts}
    used |= {latest.name for name in {by_name[n].dataset for n in held} if (latest := lake.published.latest(name))}
    withdrawn = withdrawn_names(lake.published)
    return [Affected(n, n not in withdrawn, not used.isdisjoint(lines[n]), *held[n]) for n in held]


def users(lake: Lake, versions: Collection[str]) -> dict[str, Any]:
    """JSON values: the runs, models and exports that these versions reached."""
    uses = runs_of(lake, versions)
    with lake.catalog.read() as connection:
        rows = connection.execute(sa.select(exports).order_by(exports.c.id)).mappings().all()
    shown = ("version", "format", "location", "exported", "exported_by")
    return {
        "runs": [use.run for use in uses],
        "runs_without_model": [use.run for use in uses if not use.models],
        "models": sorted({model for use in uses for model in use.models}),
        "exports": [{name: row[name] for name in shown} for row in rows if row["version"] in versions],
    }


def reached_otherwise(lake: Lake, engine: Engine, request: Request, held_by: Collection[str]) -> dict[str, Any]:
    """JSON values: the versions that stay, and their users, which a kept copy or a trained filter has reached."""
    manifests = all_manifests(lake.published)

    def reach(versions: set[str]) -> dict[str, Any]:
        found = users(lake, versions)
        return {"versions": sorted(versions), "runs": found["runs"], "models": found["models"]}

    holding = _shards_holding(lake.published, engine, _only(request, request.twins), manifests)
    twins = {one.name for one, own in among_versions(manifests, holding) if own and one.name not in held_by}
    filters = filters_trained_on(lake.history, {drop.folder for drop in request.drops})
    filtered = {one.name for one in manifests if filters.intersection(one.provenance.get("artifacts", {}).values())}
    filtered.difference_update(held_by)
    return {"through_twins": reach(twins), "through_classifiers": reach(filtered) | {"classifiers": sorted(filters)}}


def versions_with(lake: Lake, engine: Engine, request: Request, ticket: Ticket, held_by: Sequence[str]) -> list[str]:
    """Of the versions that held any of a request's records, those that held one of this ticket's."""
    manifests = [lake.published.manifest(name) for name in held_by]
    own = replace(
        request, ids=ticket.ids, tombstones=Tombstones(request.tombstones.salt, sources=frozenset(ticket.sources))
    )
    holding = _shards_holding(lake.published, engine, own, manifests)
    names = {manifest.name for manifest, shards in among_versions(manifests, holding) if shards}
    for manifest in manifests if not ticket.ids else ():  # its records may be rows of a label table
        tables = [one for one in manifest.sources if one.name in {table.source for table in manifest.labels}]
        if any(drop_folder(one.origin, drop.name) in ticket.folders for one in tables for drop in one.drops):
            names.add(manifest.name)
    return [one.name for one in manifests if one.name in names or any(part.version in names for part in one.parts)]


def _only(request: Request, ids: Sequence[str]) -> Request:
    return replace(request, ids=ids, tombstones=Tombstones(request.tombstones.salt))


def _made_from_erased(lake: Lake, request: Request, manifest: Manifest) -> list[str]:
    """Of the shared ids. The version's ledger says whose record its row is."""
    if not request.shared_ids or not manifest.recipe:
        return []
    erased, found = {drop.folder: drop.records for drop in request.drops}, set()
    try:
        for chunk in read_recipe(lake.zones.curated, manifest).ledgers():
            if chunk.folder in erased:
                rows = read_top(lake.zones.curated, chunk, ["file", "record", "reason", "id"])
                own = rows_among(rows, erased[chunk.folder]) & rows["reason"].is_null().to_numpy()
                found.update(rows["id"].filter(own).to_pylist())
    except (DamagedError, MissingObjectError):
        return list(request.shared_ids)  # nothing shows that they are someone else's, and raw still has theirs
    return sorted(found.intersection(request.shared_ids))


def from_erased_source(request: Request, manifest: Manifest, shard: Shard) -> bool:
    return any(one.name == shard.source and one.origin in request.tombstones.sources for one in manifest.sources)


def _shards_holding(
    published: Published, engine: Engine, request: Request, manifests: Sequence[Manifest]
) -> set[tuple[str, Shard]]:
    every = [(manifest, shard) for manifest, shard in distinct_shards(manifests) if shard.documents]
    whole = {(manifest.dataset, shard) for manifest, shard in every if from_erased_source(request, manifest, shard)}
    rest = list({(manifest.dataset, shard) for manifest, shard in every if shard.may_hold(request.ids)} - whole)
    tasks = [
        _Holders(published.store, rest[first : first + _INDEXES_A_TASK], request.ids)
        for first in range(0, len(rest), _INDEXES_A_TASK)
    ]
    return whole.union(*engine.run("reading indexes", tasks))


@dataclass(frozen=True)
class _Holders:
    store: Store
    shards: Sequence[tuple[str, Shard]]
    ids: Sequence[str]

    def __str__(self) -> str:
        return f"the indexes of {self.shards[0][0]}"

    def run(self) -> list[tuple[str, Shard]]:
        ids = pa.array(self.ids, pa.string())
        return [(dataset, shard) for dataset, shard in self.shards if self._holds(dataset, shard, ids)]

    def _holds(self, dataset: str, shard: Shard, ids: pa.Array) -> bool:
        try:
            held = document_table(shard, self.store.read(index_key(dataset, shard.index)))["id"]
        except (DamagedError, MissingObjectError):
            return True  # nothing shows that it does not
        return pc.any(pc.is_in(held, ids)).as_py()


def _labels_holding(
    lake: Lake, engine: Engine, request: Request, manifest: Manifest
) -> Iterator[tuple[str, list[str]]]:
    tables = {one.name for one in manifest.sources if one.origin in {drop.source for drop in request.drops}}
    if not any(table.source in tables for table in manifest.labels):
        return
    recipe, erased = read_recipe(lake.zones.curated, manifest), {drop.folder: drop.records for drop in request.drops}
    attached = [
        (one, table) for one, table in zip(recipe.settings["labels"], recipe.tables, strict=True) if table.drops
    ]
    for (settings, table), published in zip(attached, manifest.labels, strict=True):
        of = settings["of"] or recipe.sources[0].name
        ledgers = [chunk for source in recipe.sources if source.name == of for chunk in source.chunks()]
        task = _Labelled(lake.zones.curated, list(table.chunks()), settings["key"], ledgers, erased)
        held = _ids_in(lake.zones.published, labels_key(manifest.dataset, published.sha256))
        try:
            [ids] = engine.run("reading labels", [task])
        except (DamagedError, MissingObjectError):
            ids = held or set()  # nothing shows which rows are whose, and an erasure must not get stuck
        ids = ids if held is None else ids & held
        if ids:
            yield published.sha256, sorted(ids)


def _ids_in(store: Store, key: str) -> set[str] | None:
    """None if the label file is damaged, or went with a withdrawn version."""
    try:
        return set(pq.read_table(pa.BufferReader(store.read(key)), columns=["id"])["id"].to_pylist())
    except (MissingObjectError, OSError, pa.ArrowException):
        return None


@dataclass(frozen=True)
class _Labelled:
    """The ids of the documents that got their labels from an erased row."""

    store: Store
    table: Sequence[Chunk]
    key: str
    ledgers: Sequence[Chunk]
    erased: Mapping[str, Records]

    def __str__(self) -> str:
        return "the labels of a version"

    def run(self) -> set[str]:
        going: set[str] = set()
        for chunk in self.table:
            base = read_base(self.store, chunk)
            kept = kept_rows(base)
            rows = read_columns(self.store, chunk.up_to("extracted"), ["metadata"], kept)["metadata"].to_pylist()
            for row, erased in zip(rows, rows_among(base, self.erased.get(chunk.folder, {}))[kept], strict=True):
                (going.add if erased else going.discard)(key_of(orjson.loads(row), self.key))  # the newest row wins
        keys, ids = pa.array(going.union(*map(spellings, going)) - {""}, pa.string()), set()
        for chunk in self.ledgers if going else ():
            records = published_records(self.store, chunk)
            ids.update(records["id"].filter(pc.is_in(records["source_id"], keys)).to_pylist())
        return ids
