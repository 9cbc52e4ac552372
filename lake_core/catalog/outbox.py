"""OpenLineage events that wait for delivery, oldest first."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from lake_core.catalog.database import Catalog
from lake_core.catalog.tables import outbox


def enqueue(connection: sa.Connection, events: Sequence[Mapping[str, Any]]) -> None:
    if events:
        connection.execute(outbox.insert(), [{"event": event} for event in events])


def waiting(catalog: Catalog, most: int) -> dict[int, dict[str, Any]]:
    with catalog.read() as connection:
        return {row.id: row.event for row in connection.execute(sa.select(outbox).order_by("id").limit(most))}


def count_waiting(catalog: Catalog) -> int:
    with catalog.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(outbox)) or 0


def remove(catalog: Catalog, ids: Sequence[int]) -> None:
    with catalog.write() as connection:
        connection.execute(outbox.delete().where(outbox.c.id.in_(ids)))
