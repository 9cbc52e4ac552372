"""Where a version is in Iceberg. This does not import pyiceberg, which commands that only read can do without."""

import hashlib

import sqlalchemy as sa

from lake_core.catalog.database import Catalog
from lake_format.manifest import LabelTable
from lake_format.published import Published

CATALOG_NAME = "lake"
DATASETS, LABELS = "datasets", "labels"  # namespaces


def tag_of(number: int) -> str:
    return f"v{number}"


def labels_table(dataset: str, labels: LabelTable) -> str:
    """Other columns make another table: with one name mapping for all tags, a column could not change its type."""
    columns = hashlib.sha256(repr((list(labels.columns), list(labels.types))).encode()).hexdigest()[:8]
    return f"{dataset}+{labels.source}+{columns}"  # no name holds a plus sign


def table_locations(catalog: Catalog, dataset: str) -> dict[tuple[str, str], str]:
    """The metadata file of the dataset's table and of each of its label tables, by namespace and name."""
    query = sa.text(
        "SELECT table_namespace, table_name, metadata_location FROM iceberg_tables "
        "WHERE catalog_name = :catalog AND (table_name = :dataset OR substr(table_name, 1, :length) = :prefix)"
    )
    values = {"catalog": CATALOG_NAME, "dataset": dataset, "prefix": f"{dataset}+", "length": len(dataset) + 1}
    with catalog.read() as connection:
        rows = connection.execute(query, values) if sa.inspect(connection).has_table("iceberg_tables") else ()
        return {(space, name): location for space, name, location in rows if space in (DATASETS, LABELS)}


def moved_tables(catalog: Catalog, published: Published, dataset: str) -> list[tuple[str, str]]:
    """Iceberg records absolute paths, so in a lake that was copied or moved these tables have to be made anew."""
    here = published.store.url(dataset) + "/"
    return [table for table, location in table_locations(catalog, dataset).items() if not location.startswith(here)]
