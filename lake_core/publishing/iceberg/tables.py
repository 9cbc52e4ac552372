"""Iceberg tables that mirror the manifests: a tag per live version, and the latest one on the main branch.

The shards themselves are the data files. Everything here can be repeated, so a crash is mended by running it again.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import sqlalchemy as sa
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFile, ManifestFile, read_manifest_list
from pyiceberg.table import StagedTable, StaticTable, Table
from pyiceberg.table.update import (
    AddSnapshotUpdate,
    RemoveSnapshotRefUpdate,
    RemoveSnapshotsUpdate,
    SetPropertiesUpdate,
    SetSnapshotRefUpdate,
    TableUpdate,
)

from lake_core.base.keys import sha256_of
from lake_core.lake import Lake
from lake_core.publishing.iceberg.files import file_access
from lake_core.publishing.iceberg.names import (
    CATALOG_NAME,
    DATASETS,
    LABELS,
    labels_table,
    moved_tables,
    table_locations,
    tag_of,
)
from lake_core.publishing.iceberg.registration import register_tables
from lake_core.publishing.iceberg.snapshots import REST, File, Pages, own_files, write_snapshot
from lake_format.errors import REPAIR, DamagedError, LakeError
from lake_format.manifest import Manifest
from lake_format.pages import Page, Paged, pages_of, rest_of
from lake_format.published import labels_key, shard_key
from lake_format.schema import shard_schema

_MAIN = "main"
# The data files are the versions' shards, which another engine's expiry of snapshots must not delete.
_PROPERTIES = {"gc.enabled": "false", "write.metadata.previous-versions-max": "10"}
_MOST_PLAIN_TAGS = 100
_PARSED: dict[tuple[str, str], Any] = {}
_MOST_PARSED = 256
_NAME_MAPPING = "schema.name-mapping.default"


class _Catalog(SqlCatalog):
    def _update_and_stage_table(self, *arguments: Any, **named: Any) -> StagedTable:
        """Every commit writes all tags again, so many are compressed. pyiceberg goes by the name alone."""
        staged = super()._update_and_stage_table(*arguments, **named)
        if len(staged.metadata.refs) > _MOST_PLAIN_TAGS:
            staged.metadata_location = staged.metadata_location.removesuffix(".metadata.json") + ".gz.metadata.json"
        return staged


@contextmanager
def open_catalog(lake: Lake) -> Iterator[SqlCatalog]:
    uri = lake.catalog.url
    uri = uri.update_query_dict({"timeout": "60"}) if lake.catalog.file else uri
    properties = file_access(lake.zones.published) | {"uri": uri.render_as_string(False)}
    with lake.catalog.explained():
        with lake.catalog.lock("Iceberg's catalog"):  # the first to come creates its tables and namespaces
            catalog = _Catalog(CATALOG_NAME, **properties)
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
                table.tag(number, {REST: {store.url(key): File(labels.rows, labels.bytes)}.copy}, on_main)
            table = mirror((DATASETS, dataset), "iceberg", shard_schema(manifest.modality, manifest.columns))
            table.tag(number, _shard_pages(manifest, store.url), on_main)
        for (namespace, _), table in mirrors.items():
            # A catalog that vends credentials gives them for the table's location and for this path alone.
            data = store.url(f"{dataset}/{'shards' if namespace == DATASETS else 'labels'}")
            table.set_properties(_PROPERTIES | {"write.data.path": data})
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
    register_tables(lake, dataset)


def _shard_pages(manifest: Manifest, url: Callable[[str], str]) -> Pages:
    def files(page: Page | None) -> dict[str, File]:
        listed = manifest.shards
        return {
            url(shard_key(manifest.dataset, s.sha256)): File(s.documents, s.bytes, (s.source, s.split))
            for s in (listed.items_of(page) if page and isinstance(listed, Paged) else rest_of(listed))
            if s.documents
        }

    return {page.sha256: partial(files, page) for page in pages_of(manifest.shards)} | {REST: partial(files, None)}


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
            self._commit([SetPropertiesUpdate(updates=dict(properties))])

    def tag(self, number: int, pages: Pages, on_main: bool) -> None:
        if tag_of(number) not in self.table.refs():
            snapshot = write_snapshot(self.table, pages)
            names = [tag_of(number), _MAIN] if on_main or _MAIN not in self.table.refs() else [tag_of(number)]
            self._commit(
                [AddSnapshotUpdate(snapshot=snapshot), *(_pointing(name, snapshot.snapshot_id) for name in names)]
            )

    def keep_only(self, live: list[int], latest: int | None) -> None:
        """Point the main branch at the latest version, and forget every snapshot that no live version has."""
        refs, tags = self.table.refs(), {tag_of(number) for number in live}
        # A table of format 1 has its older versions on a branch of their own.
        stale = [name for name in refs if name == "staging" or (_is_tag(name) and name not in tags)]
        updates: list[TableUpdate] = [RemoveSnapshotRefUpdate(ref_name=name) for name in stale]
        head = refs.get(tag_of(latest)) if latest else None
        if head is None and files_of(self.table, _MAIN):
            empty = write_snapshot(self.table, {})
            updates += [AddSnapshotUpdate(snapshot=empty), _pointing(_MAIN, empty.snapshot_id)]
        elif head and (_MAIN not in refs or refs[_MAIN].snapshot_id != head.snapshot_id):
            updates.append(_pointing(_MAIN, head.snapshot_id))
        if updates:
            self._commit(updates)
        used = {ref.snapshot_id for ref in self.table.refs().values()}
        if unused := [snapshot for snapshot in self.table.snapshots() if snapshot.snapshot_id not in used]:
            self._commit([RemoveSnapshotsUpdate(snapshot_ids=[snapshot.snapshot_id for snapshot in unused])])
            # Another engine's branch may have built on one of them.
            if all(name == _MAIN or name in tags for name in self.table.refs()):
                self._delete(path for snapshot in unused for path in own_files(self.table, snapshot))

    def _commit(self, updates: Sequence[TableUpdate]) -> None:
        table, before = self.table, {entry.metadata_file for entry in self.table.metadata.metadata_log}
        response = table.catalog.commit_table(table, (), tuple(updates))
        table.metadata, table.metadata_location = response.metadata, response.metadata_location
        self._delete(before - {entry.metadata_file for entry in table.metadata.metadata_log})

    def _delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path.startswith(f"{self.table.location()}/metadata/"):
                self.table.io.delete(path)


def _is_tag(name: str) -> bool:
    return name[:1] == "v" and name[1:].isdecimal()


def _pointing(name: str, snapshot: int) -> SetSnapshotRefUpdate:
    kind = "branch" if name == _MAIN else "tag"
    return SetSnapshotRefUpdate.model_validate({"ref_name": name, "type": kind, "snapshot_id": snapshot})
