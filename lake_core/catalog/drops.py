"""Landed drops."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import sqlalchemy as sa

from lake_core.catalog.database import Catalog
from lake_core.catalog.tables import drops
from lake_core.drops.naming import drop_folder, drop_order


@dataclass(frozen=True)
class Drop:
    source: str
    name: str
    digest: str  # of its files' names and hashes as they landed
    files: int
    bytes: int
    landed: str
    set_aside: tuple[int, ...] = ()  # the numbers of the files that builds leave out
    revision: int = 0  # how many erasures have rewritten its layers
    offsets: Mapping[str, int] = field(default_factory=dict)  # for a stream: where to go on, by partition

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Drop":
        return cls(**{**values, "set_aside": tuple(values["set_aside"])})

    @property
    def folder(self) -> str:
        return drop_folder(self.source, self.name)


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


def add_drop(catalog: Catalog, drop: Drop) -> None:
    with catalog.write() as connection:
        connection.execute(drops.insert(), asdict(drop))


def update_drop(catalog: Catalog, drop: Drop, **values: object) -> None:
    with catalog.write() as connection:
        connection.execute(drops.update().where(drops.c.source == drop.source, drops.c.name == drop.name), values)
