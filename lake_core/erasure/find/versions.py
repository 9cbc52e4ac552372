"""Which published versions hold what a request erases."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lake_core.base.parallel import batched
from lake_core.base.tasks import Engine
from lake_core.base.zones import Zones
from lake_core.erasure.journal import Request
from lake_core.lake import Lake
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


def affected_versions(lake: Lake, engine: Engine, request: Request) -> list[Affected]:
    """Versions with data, then mixes. It reads indexes, so it also answers for versions whose shards are gone."""
    manifests = all_manifests(lake.published)
    found = shards_with(lake.published, engine, manifests, request.ids, request.tombstones.sources)
    held: dict[str, tuple[list[str], dict[str, list[str]], list[str]]] = {}
    for manifest, own in among_versions(manifests, found):
        shared = _made_from_erased(lake.zones.curated, request, manifest)
        if shared:
            own = [*own, *(shard for _, shard in shards_with(lake.published, engine, [manifest], shared))]
        shards = list(dict.fromkeys(shard.sha256 for shard in own))
        labels = dict(_erased_labels(lake.zones, engine, request, manifest))
        if shards or labels:
            held[manifest.name] = shards, labels, shared
    held |= {mix.name: ([], {}, []) for mix in manifests if any(part.version in held for part in mix.parts)}

    by_name = {manifest.name: manifest for manifest in manifests}
    # A run or a mix that named a predecessor goes on with this version.
    lines = {name: by_name[name].with_predecessors for name in held}
    used = {name for use in runs_of(lake, set().union(*lines.values())) for name in use.versions}
    used |= {part.version for manifest in manifests for part in manifest.parts}
    used |= {parent.version for manifest in manifests for parent in manifest.parents if not parent.lake}
    used |= lake.settings.named_versions()
    used |= {latest.name for name in {by_name[n].dataset for n in held} if (latest := lake.published.latest(name))}
    withdrawn = withdrawn_names(lake.published)
    return [Affected(n, n not in withdrawn, not used.isdisjoint(lines[n]), *held[n]) for n in held]


def _made_from_erased(curated: Store, request: Request, manifest: Manifest) -> list[str]:
    """Of the shared ids. The version's ledger says whose record its row is."""
    if not request.shared_ids or not manifest.recipe:
        return []
    erased, found = {drop.folder: drop.records for drop in request.drops}, set()
    try:
        for chunk in read_recipe(curated, manifest).ledgers():
            if chunk.folder in erased:
                rows = read_top(curated, chunk, ["file", "record", "reason", "id"])
                own = rows_among(rows, erased[chunk.folder]) & rows["reason"].is_null().to_numpy()
                found.update(rows["id"].filter(own).to_pylist())
    except (DamagedError, MissingObjectError):
        return list(request.shared_ids)  # nothing shows that they are someone else's, and raw still has theirs
    return sorted(found.intersection(request.shared_ids))


def is_from(sources: Collection[str], manifest: Manifest, shard: Shard) -> bool:
    return any(one.name == shard.source and one.origin in sources for one in manifest.sources)


def shards_with(
    published: Published,
    engine: Engine,
    manifests: Sequence[Manifest],
    ids: Sequence[str],
    sources: Collection[str] = (),
) -> set[tuple[str, Shard]]:
    """Those that hold one of the ids or come from one of the sources, each with its dataset."""
    every = [(manifest, shard) for manifest, shard in distinct_shards(manifests) if shard.documents]
    whole = {(manifest.dataset, shard) for manifest, shard in every if is_from(sources, manifest, shard)}
    rest = {(manifest.dataset, shard) for manifest, shard in every if shard.may_hold(ids)} - whole
    read = partial(_read_indexes, published.store, ids)
    return whole.union(*engine.map("reading indexes", read, batched(rest, _INDEXES_A_TASK)))


def _read_indexes(store: Store, ids: Sequence[str], shards: Sequence[tuple[str, Shard]]) -> list[tuple[str, Shard]]:
    found, wanted = [], pa.array(ids, pa.string())
    for dataset, shard in shards:
        with suppress(DamagedError, MissingObjectError):  # then nothing shows that it holds none
            own = document_table(shard, store.read(index_key(dataset, shard.index)))["id"]
            if not pc.any(pc.is_in(own, wanted)).as_py():
                continue
        found.append((dataset, shard))
    return found


def _erased_labels(
    zones: Zones, engine: Engine, request: Request, manifest: Manifest
) -> Iterator[tuple[str, list[str]]]:
    tables = {one.name for one in manifest.sources if one.origin in {drop.source for drop in request.drops}}
    if not any(table.source in tables for table in manifest.labels):
        return
    recipe, erased = read_recipe(zones.curated, manifest), {drop.folder: drop.records for drop in request.drops}
    attached = [
        (one, table) for one, table in zip(recipe.settings["labels"], recipe.tables, strict=True) if table.drops
    ]
    for (settings, table), published in zip(attached, manifest.labels, strict=True):
        of = settings["of"] or recipe.sources[0].name
        ledgers = [chunk for source in recipe.sources if source.name == of for chunk in source.chunks()]
        read = partial(_labelled_ids, zones.curated, settings["key"], ledgers, erased)
        held = _ids_in(zones.published, labels_key(manifest.dataset, published.sha256))
        try:
            [ids] = engine.map("reading labels", read, [list(table.chunks())])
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


def _labelled_ids(
    store: Store, key: str, ledgers: Sequence[Chunk], erased: Mapping[str, Records], table: Sequence[Chunk]
) -> set[str]:
    """The ids of the documents that got their labels from an erased row of the table."""
    going: set[str] = set()
    for chunk in table:
        base = read_base(store, chunk)
        kept = kept_rows(base)
        rows = read_columns(store, chunk.up_to("extracted"), ["metadata"], kept)["metadata"].to_pylist()
        for row, is_erased in zip(rows, rows_among(base, erased.get(chunk.folder, {}))[kept], strict=True):
            if is_erased:
                going.add(key_of(orjson.loads(row), key))
            else:  # the newest row wins
                going.discard(key_of(orjson.loads(row), key))
    keys, ids = pa.array(going.union(*map(spellings, going)) - {""}, pa.string()), set()
    for chunk in ledgers if going else ():
        records = published_records(store, chunk)
        ids.update(records["id"].filter(pc.is_in(records["source_id"], keys)).to_pylist())
    return ids
