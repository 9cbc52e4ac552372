"""Mending the catalog: its file, and its rows."""

import os
from collections.abc import Sequence
from contextlib import suppress

import orjson
import sqlalchemy as sa

from lake_core.audit.rebuilt import add_runs, add_versions
from lake_core.audit.repair.findings import Scrub
from lake_core.catalog import tables
from lake_core.catalog.database import REVISION_TABLE, Catalog, DamagedCatalogError
from lake_core.history import index
from lake_core.lake import Lake

_VERSIONS = (tables.versions, tables.terms)
_RUNS = (tables.runs, tables.launches, tables.uses, tables.stretches, tables.models)
_ICEBERG = ("iceberg_tables", "iceberg_namespace_properties")
_UNREADABLE = (sa.exc.SQLAlchemyError, ValueError, TypeError)


def damage_of(catalog: Catalog) -> str | None:
    """What keeps it from being used at all."""
    try:
        catalog.migrate()
        with catalog.read() as connection:
            if catalog.file and connection.exec_driver_sql("PRAGMA integrity_check").scalar() != "ok":
                return f"The catalog at {catalog} fails SQLite's integrity check."
            for table in tables.metadata.sorted_tables:
                connection.execute(sa.select(table)).all()
            for name in filter(sa.inspect(connection).has_table, _ICEBERG):
                connection.execute(sa.select(sa.text("*")).select_from(sa.table(name))).all()
    except (DamagedCatalogError, *_UNREADABLE):
        return f"The catalog at {catalog} is damaged."
    return None


def start_afresh(catalog: Catalog, *, keep: bool) -> None:
    """With `keep`, a SQLite file stays beside the new one."""
    if catalog.file:
        if keep:
            os.replace(catalog.file, f"{catalog.file}.damaged")
        for suffix in ("", "-journal", "-wal", "-shm"):
            with suppress(FileNotFoundError):
                os.unlink(f"{catalog.file}{suffix}")
    else:
        with catalog.write() as connection:
            for name in (*tables.metadata.tables, *_ICEBERG, REVISION_TABLE):
                connection.exec_driver_sql(f"DROP TABLE IF EXISTS {name}")
    catalog.migrate()


def mend_history_rows(scrub: Scrub, real: Lake) -> bool:
    """Returns whether they were right."""
    return _compare(scrub, scrub.lake.catalog, real.catalog, index.TABLES, "history")


def mend_derived_rows(scrub: Scrub, rebuilt: Lake, real: Lake) -> None:
    """While a manifest or a report is not mended, the rows that come from it cannot be judged."""
    with scrub.despite_damage():
        add_versions(rebuilt)
        _compare(scrub, rebuilt.catalog, real.catalog, _VERSIONS, "versions")
    with scrub.despite_damage():
        add_runs(rebuilt, scrub.chain)
        if real.history.can_sign() or not any(_rows(real.catalog, table) for table in _RUNS):
            _compare(scrub, rebuilt.catalog, real.catalog, _RUNS, "training runs")


def _compare(scrub: Scrub, true: Catalog, real: Catalog, group: Sequence[sa.Table], what: str) -> bool:
    def replace_rows() -> None:
        with true.read() as source, real.write() as target:
            for table in group:
                target.execute(table.delete())
                for rows in source.execute(sa.select(table)).mappings().partitions(5000):
                    target.execute(table.insert(), [dict(row) for row in rows])

    right = all(_rows(true, table) == _rows(real, table) for table in group)
    if not right:
        scrub.found("catalog", f"The catalog at {real} does not have the {what} as storage does.", replace_rows)
    return right


def _rows(catalog: Catalog, table: sa.Table) -> set[bytes]:
    # A run's `attempt` depends on when its reports were taken, and `writing` on whether a writer was killed.
    columns = [column for column in table.c if column.name not in ("attempt", "writing")]
    with catalog.read() as connection:
        rows = connection.execute(sa.select(*columns))
        return {orjson.dumps(tuple(row), repr, orjson.OPT_SORT_KEYS) for row in rows}
