"""Mending the published zone's data: indexes, labels and tokenizers from their copies, shards from the outputs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.audit.repair.findings import Scrub, condition
from lake_core.audit.repair.versions import Version, Versions
from lake_core.base.keys import stored_sha256
from lake_core.base.shuffle import Send, Shuffle
from lake_core.erasure import journal
from lake_core.publishing import row_facts
from lake_core.publishing.inventory import data_keys, index_keys
from lake_core.runtime.chunks import Chunk, batches, kept_rows, read_base, read_columns, read_output
from lake_core.runtime.hashed import DatasetStore, hash_files, hash_in_name
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.rows import RowShape
from lake_core.stages.shards.stage import Shards
from lake_core.stages.shards.tasks import with_repeats
from lake_format.errors import REPAIR, LakeError
from lake_format.index import document_table
from lake_format.manifest import Shard
from lake_format.published import index_key, shard_key, tokenizer_key
from lake_format.shard import rebuild_shard
from lake_format.storage import Entry, Store

_DOCUMENTS_AT_ONCE = 4_000_000
_WITHDRAW = "Restore it from a backup; or withdraw its versions with `lake withdraw`, and build again."


def mend_published(scrub: Scrub, versions: Versions) -> None:
    zones, store = scrub.lake.zones, scrub.lake.zones.published
    holders: dict[str, list[Version]] = defaultdict(list)
    sizes = {shard_key(one.manifest.dataset, s.sha256): s.bytes for one in versions.all for s in one.manifest.shards}
    for version in versions.all:
        for key in _keys(version):
            holders[key].append(version)
    found = hash_files(scrub.engine, "checking shards", store, [Entry(key, sizes.get(key, 0), 0) for key in holders])
    copied = [key for key in holders if "/indexes/" in key or "/labels/" in key]
    copies = hash_files(scrub.engine, "checking copies", zones.published_copies, [Entry(k, 0, 0) for k in copied])

    def lost(key: str, reason: str) -> None:
        names, problem = (
            versions.names(holders[key].__contains__),
            f"{store.url(key)} {condition(found[key])}. {reason}",
        )
        advice = _WITHDRAW if names else "Restore it from a backup. `lake seen` and `lake trace --id` need it."
        scrub.beyond_repair("shard", f"published/{key}", problem, advice, names, None if names else lambda: None)

    for key in (key for key in holders if key not in sizes):
        sha256 = hash_in_name(key)
        spare = (zones.published_copies, key) if key in copies else (scrub.lake.artifacts().store, sha256)
        if found[key] == sha256:
            if copies.get(key, sha256) != sha256 and scrub.chain.last:
                scrub.found(
                    "copy", f"{spare[0].url(key)} {condition(copies[key])}.", partial(_copy, (store, key), spare)
                )
        elif stored_sha256(*spare) == sha256:
            scrub.found("shard", f"{store.url(key)} {condition(found[key])}.", partial(_copy, spare, (store, key)))
        else:
            lost(key, "So is its copy.")
    untried = {key: list(holders[key]) for key in holders if key in sizes and found[key] != hash_in_name(key)}
    reasons: dict[str, str | None] = {}
    while untried:
        reasons |= _rebuild(scrub, versions, {key: own.pop() for key, own in untried.items()})
        untried = {key: own for key, own in untried.items() if own and reasons[key]}
    for key, reason in reasons.items():
        if reason:
            lost(key, reason)
        else:
            scrub.found("shard", f"{store.url(key)} {condition(found[key])}.")
    if not journal.pending(scrub.lake.history):
        for key in sorted(
            {key for one in versions.all if one.erased for key in data_keys(one.manifest)} - holders.keys()
        ):
            if store.exists(key) or ("/labels/" in key and zones.published_copies.exists(key)):
                scrub.found(
                    "erased",
                    f"{store.url(key)}, which an erasure deleted, is back.",
                    partial(zones.delete_published, key),
                )


def mend_row_facts(scrub: Scrub) -> None:
    """What is kept of deleted shards. Each file has a copy, and checksums of its own."""
    zones = scrub.lake.zones
    paths = {entry.key for entry in zones.curated.list(row_facts.FOLDER)}
    paths |= {entry.key.removeprefix("curated/") for entry in zones.copies.list(f"curated/{row_facts.FOLDER}")}
    for path in sorted(paths):
        places = [(zones.curated, path), (zones.copies, f"curated/{path}")]
        whole = [place for place in places if _is_readable(*place)]
        for store, key in (place for place in places if place not in whole):
            problem = f"{store.url(key)} is missing or damaged."
            if whole:
                scrub.found("copy", problem, partial(_copy, whole[0], (store, key)))
            else:
                advice = "Restore it from a backup. Disclosures of models that read the withdrawn version need it."
                scrub.beyond_repair("record", f"curated/{path}", problem, advice, [], partial(store.delete, key))


def _is_readable(store: Store, key: str) -> bool:
    try:
        read_output(store, key, row_facts.COLUMNS)
    except LakeError:
        return False
    return True


def _keys(version: Version) -> list[str]:
    manifest, keys = version.manifest, list(index_keys(version.manifest))
    if version.live and not manifest.parts:
        keys += data_keys(manifest)
        if manifest.tokenizer and manifest.tokenizer.sha256:
            keys.append(tokenizer_key(manifest.dataset, manifest.tokenizer.sha256))
    return keys


def _copy(source: tuple[Store, str], target: tuple[Store, str]) -> None:
    target[0].write(target[1], source[0].read(source[1]))


def _rebuild(scrub: Scrub, versions: Versions, faulty: dict[str, Version]) -> dict[str, str | None]:
    """By key: why it cannot be made again, if so."""
    reasons: dict[str, str | None] = {}
    batches: dict[tuple[str, str], tuple[Version, list[list[Shard]]]] = {}
    for key, version in faulty.items():
        manifest = version.manifest
        shard = next(one for one in manifest.shards if one.sha256 == hash_in_name(key))
        chunks = [
            u
            for one in (version.recipe.sources if version.recipe else ())
            if one.name == shard.source
            for u in one.chunks()
        ]
        needs = {f"curated/{chunk.path(output)}" for chunk in chunks for output in chunk.outputs}
        if not chunks or not scrub.lost.isdisjoint({*needs, f"published/{index_key(manifest.dataset, shard.index)}"}):
            reasons[key] = "What it is made from is lost too."
            continue
        reasons[key] = None
        _, own = batches.setdefault((manifest.name, shard.source), (version, [[]]))
        if sum(one.documents for one in own[-1]) > _DOCUMENTS_AT_ONCE:
            own.append([])
        own[-1].append(shard)
    for version, own in batches.values() if scrub.mending else ():
        for shards in own:
            keys = [shard_key(version.manifest.dataset, shard.sha256) for shard in shards]
            try:
                made = _rebuild_batch(scrub, versions, version, shards)
                reasons |= {
                    key: "Its stage outputs now give other bytes."
                    for key, same in zip(keys, made, strict=True)
                    if not same
                }
            except LakeError as error:
                reasons |= dict.fromkeys(keys, str(error).removesuffix(REPAIR).rstrip())
    return reasons


def _rebuild_batch(scrub: Scrub, versions: Versions, version: Version, shards: Sequence[Shard]) -> list[bool]:
    assert version.recipe
    workspace, source = scrub.lake.workspace(scrub.engine), shards[0].source
    stage, dataset_store = (
        versions.spec(version).chains[source].by_name[Shards.name],
        workspace.dataset_store(version.manifest.dataset),
    )
    assert isinstance(stage, Shards)
    [chunks] = [list(one.chunks()) for one in version.recipe.sources if one.name == source]
    with workspace.scratch() as scratch:
        gather = partial(_gather, workspace.outputs, dataset_store, stage.shape, shards)
        rows, _ = scrub.engine.shuffle("gathering rows", gather, chunks, scratch, len(shards))
        rebuild = partial(_rebuild_shard, dataset_store, stage.shape, rows)
        return scrub.engine.map("rebuilding shards", rebuild, range(len(shards)), shards)


def _gather(
    store: Store, dataset_store: DatasetStore, shape: RowShape, shards: Sequence[Shard], ledger: Chunk, send: Send
) -> None:
    """Send a chunk's rows to the shards whose indexes list them."""
    chunk, schema = ledger.up_to(ScreeningStage.name), shape.schema
    kept = kept_rows(read_base(store, ledger))
    ids, owners = read_columns(store, chunk, ["id"], kept)["id"], np.full(len(kept), -1)
    for number, shard in enumerate(shards):
        index = dataset_store.published.read(index_key(dataset_store.dataset, shard.index))
        owners[pc.is_in(ids, document_table(shard, index)["id"]).to_numpy()] = number
    stored = read_columns(store, chunk, shape.reads(schema.names), kept[owners >= 0])
    if shape.upsample and shape.upsample.by_copies:
        stored = with_repeats(stored, pa.array([shard.repeats for shard in shards]).take(owners[owners >= 0]))
    parts = [pa.record_batch(shape.build(b, schema.names), schema=schema) for b in batches(stored) if len(b)]
    send(pa.Table.from_batches(parts, schema), owners[owners >= 0])


def _rebuild_shard(dataset_store: DatasetStore, shape: RowShape, rows: Shuffle, part: int, shard: Shard) -> bool:
    """It is stored only if it has the bytes that it had."""
    index = dataset_store.published.read(index_key(dataset_store.dataset, shard.index))
    made = rebuild_shard(shard, index, rows.receive(part, shape.schema))
    if made.entry == shard:
        dataset_store.add_shard(made)
    return made.entry == shard
