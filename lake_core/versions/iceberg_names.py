"""Where a version is in Iceberg. This does not import pyiceberg, which commands that only read can do without."""

import hashlib

import sqlalchemy as sa

from lake_core.catalog.database import Catalog
from lake_format.manifest import LabelTable

CATALOG_NAME = "lake"
DATASETS, LABELS = "datasets", "labels"  # namespaces


def tag_of(number: int) -> str:
    return f"v{number}"


def labels_table(dataset: str, labels: LabelTable) -> str:
    """Other columns make another table: with one name mapping for all tags, a column could not change its type."""
    columns = hashlib.sha256(repr((list(labels.columns), list(labels.types))).encode()).hexdigest()[:8]
    return f"{dataset}+{labels.source}+{columns}"  # no name holds a plus sign


def metadata_location(catalog: Catalog, namespace: str, table: str) -> str | None:
    query = sa.text(
        "SELECT metadata_location FROM iceberg_tables "
        "WHERE catalog_name = :catalog AND table_namespace = :namespace AND table_name = :table"
    )
    with catalog.read() as connection:
        if not sa.inspect(connection).has_table("iceberg_tables"):
            return None
        return connection.scalar(query, {"catalog": CATALOG_NAME, "namespace": namespace, "table": table})
