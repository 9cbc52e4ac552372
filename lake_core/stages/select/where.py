"""The `selected` stage: a dataset's `where` condition."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from lake_core.base.duck import connect
from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.stages.shards.rows import RowShape
from lake_format.errors import SettingsError

_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}


@dataclass(frozen=True)
class Where(DocumentStage):
    name = "selected"
    version = 1

    condition: str
    shape: RowShape

    @property
    def _offered(self) -> list[str]:
        return ["drop", *(name for name in self.shape.schema.names if name != "tokens")]

    @property
    def _used(self) -> list[str]:
        words = set(re.findall(r"\w+", self.condition.lower()))
        return [name for name in self._offered if name in words]

    @property
    def reads(self) -> tuple[str, ...]:
        return ("drop", *self.shape.reads([name for name in self._used if name != "drop"]))

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("duckdb",)

    def setting_behind(self, rule: str) -> str:
        return "where"

    def identity(self) -> Mapping[str, Any]:
        return {"where": self.condition, "columns": self.shape.identity(self._used)}

    def warm_up(self) -> None:
        import duckdb

        empty = self.shape.schema.empty_table().append_column("drop", pa.array([], pa.string())).select(self._offered)
        try:
            with connect({"documents": empty}) as database:
                database.sql("FROM documents").filter(duckdb.SQLExpression(self.condition)).fetchall()
                [(tree,)] = database.execute("SELECT json_serialize_sql(?)", [f"SELECT {self.condition}"]).fetchall()
                query = (
                    "SELECT function_name FROM duckdb_functions() GROUP BY 1 HAVING bool_and(stability <> 'CONSISTENT')"
                )
                unsteady = {name for (name,) in database.execute(query).fetchall()} | _CLOCKS | {"documents"}
        except duckdb.Error as error:
            problem = str(error).splitlines()[0].rstrip(".!")
            raise SettingsError(f"{problem}. Write one SQL condition over: {', '.join(self._offered)}.") from None
        if found := sorted(set(_names(orjson.loads(tree))) & unsteady):
            raise SettingsError(
                f"`{found[0]}` would give other rows in another build. Use only the document's own columns, "
                "and `sample` for a random share."
            )

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        import duckdb

        table = self.shape.build(batch, [name for name in self._used if name != "drop"])
        table = table | {"drop": batch["drop"], "lake row": pa.array(np.arange(len(batch)))}
        try:
            with connect({"documents": pa.table(table)}) as database:
                chosen = database.sql("FROM documents").filter(duckdb.SQLExpression(self.condition))
                rows = chosen.select('"lake row"').to_arrow_table()[0].to_numpy()
        except duckdb.Error as error:
            # DuckDB's own message would quote the value.
            raise SettingsError(
                f"`where` failed on a document of `{self.shape.source}` ({type(error).__name__}). "
                "Use TRY_CAST, or TRY(...), where a value may not convert."
            ) from None
        kept = np.zeros(len(batch), np.bool_)
        kept[rows] = True
        return Verdicts(pa.array(np.full(len(batch), "where"), pa.string(), mask=kept))

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        rules = self.judge(document).rules
        passed = rules is None or rules.null_count == 1
        return [Measure("where", str(passed).lower(), self.condition, passed)]


def condition_stage(condition: str, shape: RowShape) -> Where | None:
    return None if condition.strip().lower() == "true" else Where(condition.strip(), shape)


def _names(node: Any) -> Iterator[str]:
    """The functions, columns and tables that a parsed statement mentions."""
    if isinstance(node, dict):
        for name in (node.get("function_name"), node.get("table_name"), *node.get("column_names", ())[-1:]):
            if isinstance(name, str):
                yield name.lower()
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _names(child)
