"""DuckDB as the lake uses it: in memory, over Arrow data, with no way out to files or the network."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb


def connect(tables: Mapping[str, object], *, spill_to: str | None = None) -> "duckdb.DuckDBPyConnection":
    """A connection that sees `tables`. With a folder to spill to it uses all cores; without, one, as a task should."""
    import duckdb

    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": spill_to or "",
    }
    database = duckdb.connect(config=settings if spill_to else settings | {"threads": 1})
    database.execute("SET enable_progress_bar = false; SET enable_external_access = false")
    for name, table in tables.items():
        database.register(name, table)
    return database
