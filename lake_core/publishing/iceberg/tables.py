"""Iceberg tables that mirror the manifests: a tag per live version, and the latest one on the main branch.

The shards themselves are the data files. Everything here can be repeated, so a crash is mended by running it again.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat, ManifestFile, read_manifest_list
from pyiceberg.table import StaticTable, Table
from pyiceberg.table.update import RemoveSnapshotRefUpdate, SetSnapshotRefUpdate
from pyiceberg.typedef import Record

from lake_core.base.keys import sha256_of
from lake_core.lake import Lake
from lake_core.publishing.iceberg.files import ZONE
from lake_core.publishing.iceberg.names import (
    CATALOG_NAME,
    DATASETS,
    LABELS,
    labels_table,
    moved_tables,
    table_locations,
    tag_of,
)
from lake_format.errors import REPAIR, DamagedError, LakeError
from lake_format.manifest import Manifest
from lake_format.published import labels_key, shard_key
from lake_format.schema import shard_schema
from lake_format.storage import Store

_MAIN, _SIDE = "main", "staging"
# The data files are the versions' shards, which another engine's expiry of snapshots must not delete.
_PROPERTIES = {"gc.enabled": "false"}
_PARSED: dict[tuple[str, str], Any] = {}
_MOST_PARSED = 256
_NAME_MAPPING = "schema.name-mapping.default"


@dataclass(frozen=True)
class _File:
    rows: int
    bytes: int
    partition: tuple[str, ...] = ()


def file_access(published: Store) -> dict[str, Any]:
    return {ZONE: published, "py-io-impl": "lake_core.publishing.iceberg.files.StoreFileIO"}


@contextmanager
def open_catalog(lake: Lake) -> Iterator[SqlCatalog]:
    uri = lake.catalog.url
    uri = uri.update_query_dict({"timeout": "60"}) if lake.catalog.file else uri
    properties = file_access(lake.zones.published) | {"uri": uri.render_as_string(False)}
    with lake.catalog.explained():
        with lake.catalog.lock("Iceberg's catalog"):  # the first to come creates its tables and namespaces
            catalog = SqlCatalog(CATALOG_NAME, **properties)
            for namespace in (DATASETS, LABELS):
                catalog.create_namespace_if_not_exists(namespace)
        try:
            yield catalog
        except (LakeError, sa.exc.DBAPIError):
            raise
        except Exception as error:  # damaged JSON and Avro fail in many ways
            place = lake.zones.published.url()
            raise DamagedError(
                f"An Iceberg table in {place} cannot be used ({type(error).__name__}). {REPAIR}"
            ) from error
        finally:
            catalog.close()


def sync_tables(lake: Lake, dataset: str) -> None:
    published, store = lake.published, lake.zones.published
    live = sorted(set(published.numbers(dataset)) - set(published.withdrawn_numbers(dataset)))
    latest = published.latest(dataset)
    with open_catalog(lake) as catalog:
        for identifier in moved_tables(lake.catalog, lake.published, dataset):
            catalog.drop_table(identifier)  # only the catalog's row: its files belong to the lake that was copied
        mirrors = {
            identifier: _Mirror(catalog.load_table(identifier)) for identifier in table_locations(lake.catalog, dataset)
        }

        def mirror(identifier: tuple[str, str], folder: str, schema: pa.Schema) -> _Mirror:
            if identifier not in mirrors:
                mirrors[identifier] = _Mirror(
                    catalog.create_table(identifier, schema, store.url(f"{dataset}/{folder}"))
                )
            mirrors[identifier].admit(schema, partitioned=identifier[0] == DATASETS)
            return mirrors[identifier]

        tagged = mirrors[DATASETS, dataset].table.refs() if (DATASETS, dataset) in mirrors else {}
        for number in live:
            if tag_of(number) in tagged or (manifest := published.manifest(f"{dataset}@{number}")).parts:
                continue
            on_main = latest is not None and number == latest.number
            for labels in manifest.labels:  # before the data's own tag, which says that the version is done
                key = labels_key(dataset, labels.sha256)
                schema = pq.read_schema(pa.BufferReader(store.read(key)))
                name = labels_table(dataset, labels)
                table = mirror((LABELS, name), f"iceberg-labels/{name.partition('+')[2].replace('+', '-')}", schema)
                table.tag(number, {store.url(key): _File(labels.rows, labels.bytes)}, on_main)
            table = mirror((DATASETS, dataset), "iceberg", shard_schema(manifest.modality, manifest.columns))
            table.tag(number, _shard_files(manifest, store.url), on_main)
        for table in mirrors.values():
            table.set_properties(_PROPERTIES)
            table.keep_only(live, latest.number if latest else None)


def stale_tags(lake: Lake, dataset: str, live: Collection[int]) -> list[str]:
    """A sentence for each table that cannot be read, or still has a version that is not live. It writes nothing."""
    problems = []
    for identifier, location in table_locations(lake.catalog, dataset).items():
        name = f"The Iceberg table {'.'.join(identifier)}"
        try:
            table = StaticTable.from_metadata(location, file_access(lake.zones.published))
            sizes_of(table, _MAIN)
        except Exception as error:  # damaged JSON and Avro fail in many ways
            problems.append(f"{name} has a metadata file that is missing or damaged ({type(error).__name__}).")
        else:
            problems += [
                f"{name} still has the tag {t}." for t in table.refs() if _is_tag(t) and int(t[1:]) not in live
            ]
    return problems


def rebuild_tables(lake: Lake, dataset: str) -> None:
    """From the manifests alone. The caller holds the dataset's lock."""
    with open_catalog(lake) as catalog:
        for identifier in table_locations(lake.catalog, dataset):
            catalog.drop_table(identifier)
    for folder in ("iceberg", "iceberg-labels"):
        for entry in tuple(lake.zones.published.list(f"{dataset}/{folder}")):
            if "/metadata/" in entry.key:
                lake.zones.published.delete(entry.key)
    sync_tables(lake, dataset)


def _shard_files(manifest: Manifest, url: Callable[[str], str]) -> dict[str, _File]:
    return {
        url(shard_key(manifest.dataset, shard.sha256)): _File(shard.documents, shard.bytes, (shard.source, shard.split))
        for shard in manifest.shards
        if shard.documents
    }


def files_of(table: Table, ref: str) -> dict[str, DataFile]:
    """The data files of a tag or a branch, by path."""
    snapshot = table.snapshot_by_name(ref)
    manifests = snapshot.manifests(table.io) if snapshot else []
    return {
        e.data_file.file_path: e.data_file for manifest in manifests for e in manifest.fetch_manifest_entry(table.io)
    }


def sizes_of(table: Table, ref: str) -> dict[str, tuple[int, int]]:
    """Each data file's rows and bytes. Every Avro file is read, but bytes that tags share are parsed once."""

    def parsed(path: str, parse: Callable[[], Any]) -> Any:
        key = path, sha256_of(table.io.new_input(path).open().read())
        if key not in _PARSED:
            if len(_PARSED) > _MOST_PARSED:
                _PARSED.clear()
            _PARSED[key] = parse()
        return _PARSED[key]

    def sizes(manifest: ManifestFile) -> dict[str, tuple[int, int]]:
        files = (entry.data_file for entry in manifest.fetch_manifest_entry(table.io))
        return {file.file_path: (file.record_count, file.file_size_in_bytes) for file in files}

    if (snapshot := table.snapshot_by_name(ref)) is None:
        return {}
    manifests = parsed(
        snapshot.manifest_list, lambda: list(read_manifest_list(table.io.new_input(snapshot.manifest_list)))
    )
    return {path: size for one in manifests for path, size in parsed(one.manifest_path, partial(sizes, one)).items()}


class _Mirror:
    def __init__(self, table: Table) -> None:
        self.table = table

    def admit(self, schema: pa.Schema, partitioned: bool) -> None:
        """Add what the table lacks for a version with these columns."""
        if set(schema.names) - set(self.table.schema().column_names):
            with self.table.update_schema() as update:
                update.union_by_name(schema)
        if partitioned and self.table.spec().is_unpartitioned():
            with self.table.update_spec() as spec:
                spec.add_identity("source").add_identity("split")
        # Shards carry no field ids, so that one file can serve any table. Columns are found by name.
        self.set_properties({_NAME_MAPPING: self.table.schema().name_mapping.model_dump_json(), **_PROPERTIES})

    def set_properties(self, properties: Mapping[str, str]) -> None:
        if any(self.table.properties.get(name) != value for name, value in properties.items()):
            self.table.transaction().set_properties(dict(properties)).commit_transaction()

    def tag(self, number: int, files: Mapping[str, _File], on_main: bool) -> None:
        if tag_of(number) not in self.table.refs():  # pyiceberg would silently move it
            branch = _MAIN if on_main else _SIDE
            self.table.manage_snapshots().create_tag(self._commit(branch, files), tag_of(number)).commit()

    def keep_only(self, live: list[int], latest: int | None) -> None:
        """Point the main branch at the latest version, and forget every snapshot that no live version has."""
        refs, tags = self.table.refs(), {tag_of(number) for number in live}
        updates: list[RemoveSnapshotRefUpdate | SetSnapshotRefUpdate] = [
            RemoveSnapshotRefUpdate(ref_name=name)
            for name in refs
            if name == _SIDE or (_is_tag(name) and name not in tags)
        ]
        head = refs.get(tag_of(latest)) if latest else None
        if head is None and files_of(self.table, _MAIN):
            self._commit(_MAIN, {})
        elif head and (_MAIN not in refs or refs[_MAIN].snapshot_id != head.snapshot_id):
            move = {"ref_name": _MAIN, "type": "branch", "snapshot_id": head.snapshot_id}
            updates.append(SetSnapshotRefUpdate.model_validate(move))
        if updates:
            self.table.catalog.commit_table(self.table, (), tuple(updates))
            self.table.refresh()
        used = {ref.snapshot_id for ref in self.table.refs().values()}
        if unused := [snapshot.snapshot_id for snapshot in self.table.snapshots() if snapshot.snapshot_id not in used]:
            self.table.maintenance.expire_snapshots().by_ids(unused).commit()

    def _commit(self, branch: str, files: Mapping[str, _File]) -> int:
        """A snapshot on the branch that holds exactly these files."""
        current = files_of(self.table, branch)
        with self.table.transaction() as transaction:
            update = transaction.update_snapshot(branch=branch if self.table.snapshots() else _MAIN)
            with update.overwrite() if current.keys() - files.keys() else update.fast_append() as change:
                for path in current.keys() - files.keys():
                    change.delete_data_file(current[path])
                for path in sorted(files.keys() - current.keys()):
                    change.append_data_file(self._data_file(path, files[path]))
        return change.snapshot_id

    def _data_file(self, path: str, file: _File) -> DataFile:
        # No column statistics: they would copy text to where erasure cannot reach.
        data_file = DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=path,
            file_format=FileFormat.PARQUET,
            partition=Record(*file.partition),
            record_count=file.rows,
            file_size_in_bytes=file.bytes,
        )
        data_file.spec_id = self.table.spec().spec_id
        return data_file


def _is_tag(name: str) -> bool:
    return name[:1] == "v" and name[1:].isdecimal()
