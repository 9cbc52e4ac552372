"""Keeping Dagster's tables in a schema of their own, since both it and the catalog have one called `runs`."""

from typing import Any

import sqlalchemy as sa

SCHEMA = "lake_dagster"


class DagsterSchema(sa.engine.CreateEnginePlugin):
    """SQLAlchemy loads it for a URL that names it. PgBouncer would refuse `options=` in the URL."""

    def update_url(self, url: sa.URL) -> sa.URL:
        return url

    def engine_created(self, engine: sa.Engine) -> None:
        sa.event.listen(engine, "connect", _enter_schema, insert=True)


def _enter_schema(connection: Any, _: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"SET search_path = {SCHEMA}")
    connection.commit()
