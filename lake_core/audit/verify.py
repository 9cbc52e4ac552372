"""`lake verify`: checking a version's files, manifest, Iceberg tag, catalog row and ledger against each other."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from lake_core.base.tasks import Engine
from lake_core.catalog.database import Catalog
from lake_core.catalog.tables import versions
from lake_core.catalog.versions import LIVE
from lake_core.lake import Lake
from lake_core.publishing.commit import repair
from lake_core.publishing.iceberg.names import DATASETS, LABELS, labels_table, moved_tables, tag_of
from lake_core.publishing.inventory import is_live
from lake_core.publishing.mixes import data_manifests
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.units import Unit, read_base
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.fingerprint import fingerprint, mix_fingerprint
from lake_format.manifest import Manifest, Shard
from lake_format.published import Published, index_key, labels_key, manifest_key, shard_key, tokenizer_key
from lake_format.shard import check_shard
from lake_format.storage import Store

_DERIVED = "If a crash came just after publishing, `lake build` mends it."


def verify(lake: Lake, engine: Engine, ref: str) -> tuple[Manifest, list[str]]:
    """A sentence for each thing that is damaged. Nothing is mended, but for the Iceberg paths of a moved lake."""
    with lake.in_use():
        manifest = lake.published.live_manifest(ref)
        parts = data_manifests(lake.published, manifest)
        problems = (
            [*_check_mix(lake.published, manifest, parts), *_check_catalog(lake.catalog, manifest)]
            if manifest.parts
            else []
        )
        for part in (part for part in parts if is_live(lake.published, part)):
            if moved_tables(lake.catalog, lake.published, part.dataset):
                repair(lake, part.dataset)
            checks = [_CheckShard(lake.zones.published, part.dataset, shard) for shard in part.shards]
            problems += [problem for found in engine.run(f"checking {part.name}", checks) for problem in found]
            problems += [
                *_check_manifest(lake.published, part),
                *_check_files(lake.published, part),
                *_check_iceberg(lake, part),
            ]
            problems += [*_check_catalog(lake.catalog, part), *_check_ledger(lake.zones.curated, engine, part)]
    return manifest, problems


@dataclass(frozen=True)
class _CheckShard:
    store: Store
    dataset: str
    shard: Shard

    def __str__(self) -> str:
        return f"shard {self.shard.sha256}"

    def run(self) -> list[str]:
        keys = shard_key(self.dataset, self.shard.sha256), index_key(self.dataset, self.shard.index)
        if missing := [f"{self.store.url(key)} is missing." for key in keys if not self.store.exists(key)]:
            return missing
        problems = check_shard(self.shard, *map(self.store.read, keys))
        return [f"{self.store.url(keys[problem.startswith('the index')])}: {problem}." for problem in problems]


def _differing(published: Published, manifest: Manifest, due: Mapping[str, object]) -> Iterator[str]:
    place = published.store.url(manifest_key(manifest.dataset, manifest.number))
    for name, value in due.items():
        if getattr(manifest, name) != value:
            yield f"The manifest {place} gives `{name}` as {getattr(manifest, name)}, and its contents as {value}."


def _check_manifest(published: Published, manifest: Manifest) -> Iterator[str]:
    sums = {name: sum(getattr(shard, name) for shard in manifest.shards) for name in ("documents", "tokens", "bytes")}
    yield from _differing(published, manifest, {**sums, "fingerprint": fingerprint(manifest.shards)})


def _check_mix(published: Published, mix: Manifest, parts: list[Manifest]) -> Iterator[str]:
    sums = {name: sum(getattr(part, name) for part in parts) for name in ("documents", "tokens", "bytes")}
    yield from _differing(published, mix, {**sums, "fingerprint": mix_fingerprint(mix.parts)})
    for listed, part in zip(mix.parts, parts, strict=True):
        if not is_live(published, part):
            yield f"Its part {part.name} was withdrawn."
        if listed.fingerprint != part.fingerprint:
            yield f"Its part {part.name} has another fingerprint than the mix records."


def _check_files(published: Published, manifest: Manifest) -> Iterator[str]:
    store, files = published.store, {labels_key(manifest.dataset, t.sha256): t.sha256 for t in manifest.labels}
    if manifest.tokenizer and manifest.tokenizer.sha256:
        files[tokenizer_key(manifest.dataset, manifest.tokenizer.sha256)] = manifest.tokenizer.sha256
    for key, sha256 in files.items():
        if not store.exists(key):
            yield f"{store.url(key)} is missing."
        elif hashlib.sha256(store.read(key)).hexdigest() != sha256:
            yield f"{store.url(key)}: the file does not match its SHA-256."


def _check_iceberg(lake: Lake, manifest: Manifest) -> Iterator[str]:
    from pyiceberg.exceptions import NoSuchTableError

    from lake_core.publishing.iceberg.tables import files_of, open_catalog

    url, dataset, tag = lake.zones.published.url, manifest.dataset, tag_of(manifest.number)
    shards = {url(shard_key(dataset, s.sha256)): (s.documents, s.bytes) for s in manifest.shards if s.documents}
    tables = {(DATASETS, dataset): shards} | {
        (LABELS, labels_table(dataset, t)): {url(labels_key(dataset, t.sha256)): (t.rows, t.bytes)}
        for t in manifest.labels
    }
    with open_catalog(lake) as catalog:
        for identifier, due in tables.items():
            name = f"The Iceberg table {'.'.join(identifier)}"
            try:
                table = catalog.load_table(identifier)
                found = {path: (f.record_count, f.file_size_in_bytes) for path, f in files_of(table, tag).items()}
            except NoSuchTableError:
                yield f"{name} is missing. {_DERIVED}"
            except Exception as error:  # damaged JSON and Avro fail in many ways
                yield f"{name} has a metadata file that is missing or damaged ({type(error).__name__})."
            else:
                if tag not in table.refs():
                    yield f"{name} has no tag {tag}. {_DERIVED}"
                elif found != due:
                    yield f"{name} has other files under the tag {tag} than the manifest of {manifest.name}."


def _check_catalog(catalog: Catalog, manifest: Manifest) -> Iterator[str]:
    own = sa.select(versions).where(versions.c.dataset == manifest.dataset, versions.c.number == manifest.number)
    with catalog.read() as connection:
        row = connection.execute(own).mappings().first()
    if row is None:
        yield f"The catalog has no row for {manifest.name}. {_DERIVED}"
        return
    due = {name: getattr(manifest, name) for name in ("position", "fingerprint", "documents", "tokens", "bytes")}
    for name, value in (due | {"status": LIVE}).items():
        if row[name] != value:
            yield f"The catalog gives `{name}` of {manifest.name} as {row[name]}, and the published zone as {value}."


def _check_ledger(curated: Store, engine: Engine, manifest: Manifest) -> Iterator[str]:
    try:
        units = [unit for source in read_recipe(curated, manifest).sources for unit in source.units]
        kept = sum(engine.run("checking the ledger", [_CountKept(curated, unit) for unit in units]))
    except (DamagedError, MissingObjectError, ValueError) as error:
        yield f"The ledger of {manifest.name} cannot be read. {error}"
        return
    if kept != manifest.documents:
        yield f"The ledger of {manifest.name} keeps {kept:,} records, and the manifest has {manifest.documents:,}."


@dataclass(frozen=True)
class _CountKept:
    store: Store
    unit: Unit

    def __str__(self) -> str:
        return f"the ledger of {self.unit}"

    def run(self) -> int:
        return read_base(self.store, self.unit)["reason"].null_count
