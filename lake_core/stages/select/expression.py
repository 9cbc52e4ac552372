"""SQL over a document's own columns, as `where` and `upsample` have it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
import pyarrow as pa

from lake_core.base.duck import connect
from lake_format.errors import SettingsError

_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}


@dataclass(frozen=True)
class Expression:
    setting: str
    text: str

    def used(self, offered: Sequence[str]) -> list[str]:
        words = set(re.findall(r"\w+", self.text.lower()))
        return [name for name in offered if name in words]

    def names_others(self, offered: Sequence[str]) -> bool:
        """Whether it mentions a column besides these. One that cannot be parsed does not: `check` says why."""
        with connect({}) as database:
            [(tree,)] = database.execute("SELECT json_serialize_sql(?)", [f"SELECT {self.text}"]).fetchall()
        return not set(offered).issuperset(_names(orjson.loads(tree), ()))

    def check(self, offered: pa.Schema, kind: str) -> None:
        """`kind` is the SQL type of its values."""
        import duckdb

        try:
            with connect({"documents": offered.empty_table()}) as database:
                database.sql("FROM documents").select(self._as(kind)).fetchall()
                [(tree,)] = database.execute("SELECT json_serialize_sql(?)", [f"SELECT {self.text}"]).fetchall()
                query = (
                    "SELECT function_name FROM duckdb_functions() GROUP BY 1 HAVING bool_and(stability <> 'CONSISTENT')"
                )
                unsteady = {name for (name,) in database.execute(query).fetchall()} | _CLOCKS | {"documents"}
                # A condition may hold no aggregate or window, which would look at other documents.
                database.sql("FROM documents").filter(self._as(kind).isnull()).fetchall()
                [own] = database.sql("FROM documents").select(duckdb.SQLExpression(self.text)).types
        except duckdb.Error as error:
            problem, what = str(error).splitlines()[0].rstrip(".!"), "condition" if kind == "BOOLEAN" else "expression"
            advice = f"{self._hint(problem)}Write one SQL {what} over: {', '.join(offered.names)}."
            raise SettingsError(f"{problem.removeprefix('Binder Error: ')}. {advice}") from None
        if kind == "DOUBLE" and str(own) == "VARCHAR":
            raise SettingsError("expected a number, and this is text. Name a score, or use TRY_CAST(... AS DOUBLE).")
        if found := sorted(set(_names(orjson.loads(tree))) & unsteady):
            raise SettingsError(
                f"`{found[0]}` would give other rows in another build. Use only the document's own columns, "
                "and `sample` for a random share."
            )

    def _hint(self, problem: str) -> str:
        if not (unknown := re.search(r'column "?(\w+)"? (was )?not found', problem)):
            return ""
        name = unknown[1]
        if f'"{name}"' in self.text:
            return f"Text goes in single quotes, as in '{name}'. "
        if name.lower() in ("copies", "tokens"):
            return f"`{name}` is not known yet when `{self.setting}` applies. "
        labels = "" if self.setting == "where" else "Labels can be used only in `where`. "
        return f"{labels}One of `extra_fields` is within `metadata`, as in (metadata->>'{name}')::DOUBLE. "

    def values(self, columns: Mapping[str, pa.Array], rows: int, kind: str, source: str) -> pa.ChunkedArray:
        import duckdb

        try:
            with connect({"documents": pa.table({**columns, "lake row": pa.repeat(0, rows)})}) as database:
                return database.sql("FROM documents").select(self._as(kind)).to_arrow_table()[0]
        except duckdb.Error as error:
            # DuckDB's own message would quote the value.
            raise SettingsError(
                f"`{self.setting}` failed on a document of `{source}` ({type(error).__name__}). "
                "Use TRY_CAST, or TRY(...), where a value may not convert."
            ) from None

    def _as(self, kind: str) -> Any:
        import duckdb

        return duckdb.SQLExpression(self.text).cast(duckdb.sqltype(kind))


def _names(node: Any, besides: Sequence[str] = ("function_name", "table_name")) -> Iterator[str]:
    """The columns that a parsed statement mentions, and its functions and tables."""
    if isinstance(node, dict):
        for name in (*map(node.get, besides), *node.get("column_names", ())[-1:]):
            if isinstance(name, str):
                yield name.lower()
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _names(child, besides)
