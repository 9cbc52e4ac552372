"""Where a version is in Iceberg. This does not import pyiceberg, which commands that only read can do without."""

import sqlalchemy as sa

from lake_core.catalog.database import Catalog

CATALOG_NAME = "lake"
DATASETS, LABELS = "datasets", "labels"  # namespaces


def tag_of(number: int) -> str:
    return f"v{number}"


def labels_table(dataset: str, source: str) -> str:
    return f"{dataset}+{source}"  # no name holds a plus sign


def metadata_location(catalog: Catalog, namespace: str, table: str) -> str | None:
    query = sa.text(
        "SELECT metadata_location FROM iceberg_tables "
        "WHERE catalog_name = :catalog AND table_namespace = :namespace AND table_name = :table"
    )
    with catalog.read() as connection:
        if not sa.inspect(connection).has_table("iceberg_tables"):
            return None
        return connection.scalar(query, {"catalog": CATALOG_NAME, "namespace": namespace, "table": table})
