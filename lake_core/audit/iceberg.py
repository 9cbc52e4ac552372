"""Checking a version's Iceberg tags against its manifest, with no write."""

from collections.abc import Iterator
from typing import Any

from lake_core.catalog.database import Catalog
from lake_core.publishing.iceberg.names import DATASETS, LABELS, labels_table, table_locations, tag_of
from lake_format.manifest import Manifest
from lake_format.published import labels_key, shard_key
from lake_format.storage import Store


def check_tables(catalog: Catalog, published: Store, manifest: Manifest) -> Iterator[str]:
    from pyiceberg.table import StaticTable

    from lake_core.publishing.iceberg.files import file_access
    from lake_core.publishing.iceberg.tables import sizes_of

    url, dataset, tag = published.url, manifest.dataset, tag_of(manifest.number)
    shards = {url(shard_key(dataset, s.sha256)): (s.documents, s.bytes) for s in manifest.shards if s.documents}
    tables = {(DATASETS, dataset): shards} | {
        (LABELS, labels_table(dataset, t)): {url(labels_key(dataset, t.sha256)): (t.rows, t.bytes)}
        for t in manifest.labels
    }
    locations = table_locations(catalog, dataset)
    for identifier, due in tables.items():
        name = f"The Iceberg table {'.'.join(identifier)}"
        if identifier not in locations:
            yield f"{name} is missing."
            continue
        try:
            table: Any = StaticTable.from_metadata(locations[identifier], file_access(published))
            found = sizes_of(table, tag)
        except Exception as error:  # damaged JSON and Avro fail in many ways
            yield f"{name} has a metadata file that is missing or damaged ({type(error).__name__})."
        else:
            if tag not in table.refs():
                yield f"{name} has no tag {tag}."
            elif found != due:
                yield f"{name} has other files under the tag {tag} than the manifest of {manifest.name}."
