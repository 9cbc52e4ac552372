"""`lake verify`: checking a version's files, manifest, Iceberg tag, catalog row and ledger against the history."""

import hashlib
from collections.abc import Iterator, Mapping
from functools import partial

import sqlalchemy as sa

from lake_core.audit.iceberg import check_tables
from lake_core.audit.signatures import Proof
from lake_core.base.keys import stored_sha256
from lake_core.base.tasks import Engine
from lake_core.catalog.database import Catalog
from lake_core.catalog.tables import versions
from lake_core.catalog.versions import LIVE
from lake_core.erasure import journal
from lake_core.lake import Lake
from lake_core.passages.store import IndexedShard, is_damaged
from lake_core.publishing.commit import finish_publishing
from lake_core.publishing.iceberg.names import moved_tables
from lake_core.publishing.inventory import is_live
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.chunks import Chunk, read_base
from lake_format.envelope import PublicKey
from lake_format.errors import REPAIR, DamagedError, LakeError, MissingObjectError
from lake_format.fingerprint import fingerprint, mix_fingerprint
from lake_format.manifest import Manifest, Shard, ShardPage
from lake_format.names import Ref
from lake_format.pages import Paged
from lake_format.published import Published, index_key, labels_key, manifest_key, shard_key, tokenizer_key
from lake_format.shard import check_shard
from lake_format.storage import Store

MALFORMED = (TypeError, ValueError, KeyError, AttributeError)  # what an edited manifest can make any check raise


def verify(lake: Lake, engine: Engine, ref: str, key: PublicKey | None = None) -> tuple[str, list[str]]:
    """The version's name, and a sentence for each thing that is damaged.

    Nothing is mended, but for the Iceberg paths of a moved lake.
    """
    with lake.in_use():
        proof = Proof(lake.history, key)
        problems = [*proof.of_history(), *proof.of_dataset(Ref.parse(ref).dataset)]
        try:
            manifest = lake.published.live_manifest(ref)
            ref = manifest.name
            problems += _check_version(lake, engine, proof, manifest)
        except (LakeError, *MALFORMED) as error:
            if not problems:
                raise
            problems += [str(error)] if isinstance(error, LakeError) else []
        if not problems:
            journal.check_finished(lake.history)
    return ref, list(dict.fromkeys(problems))


def _check_version(lake: Lake, engine: Engine, proof: Proof, manifest: Manifest) -> Iterator[str]:
    parts = data_manifests(lake.published, manifest)
    is_settled = not journal.pending(lake.history)  # an erasure publishes first, and brings the rest in line after
    if manifest.parts:
        yield from proof.of_version(manifest)
        yield from _check_mix(lake.published, manifest, parts)
        if is_settled:
            yield from _check_catalog(lake.catalog, manifest)
    for part in (part for part in parts if is_live(lake.published, part)):
        if manifest.parts:
            yield from proof.of_dataset(part.dataset)
        yield from proof.of_version(part)
        moved = moved_tables(lake.catalog, lake.published, part.dataset)
        if moved and not lake.read_only:
            finish_publishing(lake, part.dataset)
        check = partial(_check_shard, lake.zones.published, part.dataset)
        for problems in engine.map(f"checking {part.name}", check, part.shards):
            yield from problems
        yield from _check_manifest(lake.published, part)
        yield from _check_files(lake.published, part)
        if is_settled:
            if not (moved and lake.read_only):
                yield from check_tables(lake.catalog, lake.zones.published, part)
            yield from _check_catalog(lake.catalog, part)
            yield from check_ledger(lake.zones.curated, engine, proof, part)


def _check_shard(store: Store, dataset: str, shard: Shard) -> list[str]:
    data, index = shard_key(dataset, shard.sha256), index_key(dataset, shard.index)
    missing = [f"{store.url(key)} is missing." for key in (data, index) if not store.exists(key)]
    if missing:
        return missing
    problems = check_shard(shard, store.read(data), store.read(index))
    found = [f"{store.url(index if problem.startswith('the index') else data)}: {problem}." for problem in problems]
    indexed = IndexedShard(store, dataset, shard)
    return found + [f"{store.url(indexed.key)}: the passage index does not match its checksums."] * is_damaged(indexed)


def _differing(published: Published, manifest: Manifest, due: Mapping[str, object]) -> Iterator[str]:
    place = published.store.url(manifest_key(manifest.dataset, manifest.number))
    for name, value in due.items():
        if getattr(manifest, name) != value:
            yield f"The manifest {place} gives `{name}` as {getattr(manifest, name)}, and its contents as {value}."


def _check_manifest(published: Published, manifest: Manifest) -> Iterator[str]:
    sums = {name: sum(getattr(shard, name) for shard in manifest.shards) for name in ("documents", "tokens", "bytes")}
    yield from _differing(published, manifest, {**sums, "fingerprint": fingerprint(manifest.shards)})
    listed = manifest.shards
    if isinstance(listed, Paged):
        for page in (page for page in listed.pages if page != ShardPage.of(page.sha256, listed.items_of(page))):
            yield f"The manifest of {manifest.name} gives other sums for its page {page.sha256} than the page does."


def _check_mix(published: Published, mix: Manifest, parts: list[Manifest]) -> Iterator[str]:
    sums = {name: sum(getattr(part, name) for part in parts) for name in ("documents", "tokens", "bytes")}
    yield from _differing(
        published, mix, {**sums, "fingerprint": mix_fingerprint(mix.parts, mix.phases, mix.continues)}
    )
    for listed, part in zip(mix.parts, parts, strict=True):
        if not is_live(published, part):
            yield f"Its part {part.name} was withdrawn."
        if listed.fingerprint != part.fingerprint:
            yield f"Its part {part.name} has another fingerprint than the mix records."


def _check_files(published: Published, manifest: Manifest) -> Iterator[str]:
    store, files = published.store, {labels_key(manifest.dataset, t.sha256): t.sha256 for t in manifest.side_tables}
    if manifest.tokenizer and manifest.tokenizer.sha256:
        files[tokenizer_key(manifest.dataset, manifest.tokenizer.sha256)] = manifest.tokenizer.sha256
    for key, sha256 in files.items():
        if not store.exists(key):
            yield f"{store.url(key)} is missing."
        elif hashlib.sha256(store.read(key)).hexdigest() != sha256:
            yield f"{store.url(key)}: the file does not match its SHA-256."


def _check_catalog(catalog: Catalog, manifest: Manifest) -> Iterator[str]:
    own = sa.select(versions).where(versions.c.dataset == manifest.dataset, versions.c.number == manifest.number)
    with catalog.read() as connection:
        row = connection.execute(own).mappings().first()
    if row is None:
        yield f"The catalog has no row for {manifest.name}."
        return
    due = {name: getattr(manifest, name) for name in ("position", "fingerprint", "documents", "tokens", "bytes")}
    for name, value in (due | {"status": LIVE}).items():
        if row[name] != value:
            yield f"The catalog gives `{name}` of {manifest.name} as {row[name]}, and the published zone as {value}."


def check_ledger(curated: Store, engine: Engine, proof: Proof, manifest: Manifest) -> Iterator[str]:
    try:
        chunks = list(read_recipe(curated, manifest).ledgers())
        due = [proof.hashes.get(f"curated/{chunk.path(chunk.top)}", "" if proof.hashes else None) for chunk in chunks]
        kept = sum(engine.map("checking the ledger", partial(_count_kept, curated), chunks, due))
    except (DamagedError, MissingObjectError) as error:
        yield f"The ledger of {manifest.name} cannot be read. {str(error).removesuffix(REPAIR).rstrip()}"
        return
    if kept != manifest.documents:
        yield f"The ledger of {manifest.name} keeps {kept:,} records, and the manifest has {manifest.documents:,}."


def _count_kept(store: Store, ledger: Chunk, sha256: str | None) -> int:
    """`sha256` is None in a lake that has no history yet."""
    kept, path = read_base(store, ledger)["reason"].null_count, ledger.path(ledger.top)
    if sha256 is not None and stored_sha256(store, path) != sha256:
        raise DamagedError(f"{store.url(path)} is not the file that the history records.")
    return kept
