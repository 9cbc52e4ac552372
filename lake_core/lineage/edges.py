"""One hop at a time along the catalog's edges: source, version, mix, run, model and fine-tuned model."""

from collections.abc import Collection, Iterable
from typing import Any

import sqlalchemy as sa

from lake_core.catalog.lookups import among, rows_with
from lake_core.catalog.tables import models, terms, uses, versions

_MODELS = sa.select(models.c.name, models.c.run, models.c.parent, models.c.step, models.c.logged)


def version_order(name: str) -> tuple[str, int]:
    dataset, _, number = name.partition("@")
    return dataset, int(number)


def versions_with(connection: sa.Connection, kinds: Collection[str], values: Iterable[str]) -> set[str]:
    query = sa.select(terms.c.dataset, terms.c.number).where(terms.c.kind.in_(kinds))
    return {f"{dataset}@{number}" for dataset, number in rows_with(connection, query, terms.c.value, values)}


def with_mixes(connection: sa.Connection, names: Collection[str]) -> set[str]:
    return {*names, *versions_with(connection, ["part"], names)}


def with_parts(connection: sa.Connection, names: Collection[str]) -> set[str]:
    return {*names, *(row.value for row in terms_of_versions(connection, names, ["part"]))}


def with_ancestors(connection: sa.Connection, names: Collection[str]) -> set[str]:
    """With the parts of mixes, and the versions that any of them were made from."""
    found, new = set[str](), set(names)
    while new:
        found |= new
        new = {row.value for row in terms_of_versions(connection, new, ["part", "parent"])} - found
    return found


def with_descendants(connection: sa.Connection, names: Collection[str]) -> set[str]:
    """With the versions that were made from them, and the mixes that hold any."""
    found, new = set[str](), set(names)
    while new:
        found |= new
        new = versions_with(connection, ["part", "parent"], new) - found
    return found


def terms_of_versions(connection: sa.Connection, names: Collection[str], kinds: Collection[str]) -> list[Any]:
    # Without the concatenation SQLite would go by the index on `kind`, which nearly every row has.
    return _of_versions(connection, sa.select(terms).where(terms.c.kind.concat("").in_(kinds)), terms, names)


def version_rows(connection: sa.Connection, names: Collection[str]) -> dict[str, Any]:
    return {
        f"{row.dataset}@{row.number}": row for row in _of_versions(connection, sa.select(versions), versions, names)
    }


def _of_versions(
    connection: sa.Connection, query: sa.Select[Any], table: sa.Table, names: Collection[str]
) -> list[Any]:
    name = table.c.dataset.concat("@").concat(sa.cast(table.c.number, sa.String))
    datasets = {name.partition("@")[0] for name in names}
    return rows_with(connection, query.where(among(connection, name, names)), table.c.dataset, datasets)


def uses_by(connection: sa.Connection, column: str, values: Iterable[str]) -> list[Any]:
    """(run, version) pairs, by `run` or by `version`."""
    return rows_with(connection, sa.select(uses.c.run, uses.c.version), uses.c[column], values)


def models_by(connection: sa.Connection, column: str, values: Iterable[str]) -> list[Any]:
    """(name, run, parent, step, logged) rows, by `name`, `run` or `parent`."""
    return rows_with(connection, _MODELS, models.c[column], values)


def ancestors(connection: sa.Connection, names: Collection[str]) -> list[Any]:
    """The rows of these models, and of all that they were fine-tuned from."""
    return _follow(connection, names, "name", "parent")


def descendants(connection: sa.Connection, names: Collection[str]) -> list[Any]:
    """The rows of all models that were fine-tuned from these, oldest first."""
    return _follow(connection, names, "parent", "name")


def _follow(connection: sa.Connection, names: Collection[str], by: str, onward: str) -> list[Any]:
    """In one query, since each of thousands of checkpoints may name the one before. UNION ends a cycle."""
    line = sa.select(models.c[by].label("name")).where(among(connection, models.c[by], names)).cte(recursive=True)
    line = line.union(sa.select(models.c[onward]).join(line, models.c[by] == line.c.name))
    rows = connection.execute(_MODELS.where(models.c[by].in_(sa.select(line.c.name)))).all()
    return sorted(rows, key=lambda model: model.logged)
