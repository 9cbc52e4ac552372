"""The catalog's rows for landed drops."""

import sqlalchemy as sa

from lake_core.base.drop import Drop
from lake_core.base.drop_names import drop_order
from lake_core.catalog.database import Catalog
from lake_core.catalog.tables import drops


def drops_by_source(catalog: Catalog, source: str | None = None) -> dict[str, list[Drop]]:
    """Each source's drops, in order."""
    query = sa.select(drops) if source is None else sa.select(drops).where(drops.c.source == source)
    with catalog.read() as connection:
        found = [Drop.from_json(row._asdict()) for row in connection.execute(query)]
    grouped: dict[str, list[Drop]] = {}
    for drop in sorted(found, key=lambda drop: (drop.source, drop_order(drop.name))):
        grouped.setdefault(drop.source, []).append(drop)
    return grouped


def drops_of(catalog: Catalog, source: str) -> list[Drop]:
    return drops_by_source(catalog, source).get(source, [])
