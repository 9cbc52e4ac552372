"""Files that another engine wrote into the lake's Iceberg tables, as a compaction does. They have copies of rows."""

from collections.abc import Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lake_core.erasure.find.versions import Affected
from lake_core.erasure.journal import Request
from lake_core.lake import Lake
from lake_core.publishing.commit import dataset_lock
from lake_core.publishing.iceberg.names import moved_tables, table_locations
from lake_core.publishing.inventory import foreign_files
from lake_format.errors import StorageError
from lake_format.names import Ref
from lake_format.storage import Store


def files_elsewhere(lake: Lake, affected: Sequence[Affected]) -> list[str]:
    """Those outside the published zone, for the receipt. Only the snapshots that are about to expire tell of them."""
    from lake_core.publishing.iceberg.tables import open_catalog  # pyiceberg is slow to load

    found, zone = set(), f"{lake.zones.published.url()}/"
    with open_catalog(lake) as catalog:
        every = {one for name in _datasets(affected) for one in table_locations(lake.catalog, name)}
        moved = {one for name in _datasets(affected) for one in moved_tables(lake.catalog, lake.published, name)}
        for identifier in every - moved:  # those belong to the lake that this one was copied from
            table = catalog.load_table(identifier)
            manifests = {one for snapshot in table.snapshots() for one in snapshot.manifests(table.io)}
            for manifest in manifests:
                paths = (entry.data_file.file_path for entry in manifest.fetch_manifest_entry(table.io))
                found |= {(path, identifier) for path in paths if not path.removeprefix("file://").startswith(zone)}
    return [
        f"{path}, which another engine wrote for the table {'.'.join(table)}. Delete it."
        for path, table in sorted(found)
    ]


def erase_foreign_files(lake: Lake, request: Request, affected: Sequence[Affected], elsewhere: bool) -> list[str]:
    """Delete those in the published zone that hold an erased row. Returns a line for each that cannot be searched."""
    from lake_core.publishing.iceberg.tables import rebuild_tables

    store, left = lake.zones.published, []
    for dataset in _datasets(affected):
        labelled = [id for one in affected for ids in one.labels.values() for id in ids]
        keys = foreign_files(store, dataset)
        has_rows = {
            key: _has_erased_rows(store, key, [*request.ids, *request.shared_ids, *labelled], request) for key in keys
        }
        for key in keys:
            if has_rows[key] is None and not key.startswith(f"{dataset}/iceberg"):
                has_rows[key] = True  # what cannot be searched does not stay among the lake's own files
        left += [f"{store.url(key)}, which another engine wrote. Delete it." for key in keys if has_rows[key] is None]
        if keys or elsewhere:
            with dataset_lock(lake.catalog, dataset):
                rebuild_tables(lake, dataset)  # its metadata has that engine's statistics, which quote text
            for key in filter(has_rows.get, keys):
                store.delete(key)
    return left


def _datasets(affected: Sequence[Affected]) -> list[str]:
    return sorted({Ref.parse(one.version).dataset for one in affected})


def _has_erased_rows(store: Store, key: str, ids: Sequence[str], request: Request) -> bool | None:
    with suppress(StorageError, OSError, KeyError, pa.ArrowException), store.open(key) as file:
        own = pq.ParquetFile(file).read(["id"])["id"]
        # The request has no ids for a source that goes whole.
        return bool(request.tombstones.sources) or pc.any(pc.is_in(own, pa.array(ids, own.type))).as_py() is True
    return None
