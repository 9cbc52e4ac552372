"""Looking rows up by many values at once."""

from collections.abc import Iterable
from typing import Any

import orjson
import sqlalchemy as sa


def among(connection: sa.Connection, column: sa.ColumnElement[str], values: Iterable[str]) -> sa.ColumnElement[bool]:
    """`column IN values` with one parameter, since both databases limit how many a statement may have."""
    listed = list(values)
    if connection.dialect.name == "sqlite":
        each = sa.func.json_each(orjson.dumps(listed).decode()).table_valued("value")
        return column.in_(sa.select(each.c.value))
    return column == sa.any_(sa.literal(listed, sa.ARRAY(sa.String)))


def rows_with(
    connection: sa.Connection, query: sa.Select[Any], column: sa.ColumnElement[str], values: Iterable[str]
) -> list[Any]:
    return list(connection.execute(query.where(among(connection, column, values))).all())
