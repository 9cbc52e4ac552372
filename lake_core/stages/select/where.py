"""The `selected` stage: a dataset's `where` condition."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.stages.select.expression import Expression
from lake_core.stages.shards.rows import RowShape


@dataclass(frozen=True)
class Where(DocumentStage):
    name = "selected"
    version = 1

    condition: str
    shape: RowShape

    @property
    def _offered(self) -> list[str]:
        return ["drop", *self.shape.offered.names]

    @property
    def _used(self) -> list[str]:
        return Expression("where", self.condition).used(self._offered)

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
        self._check(())

    def _check(self, labels: Iterable[pa.Field]) -> None:
        offered = self.shape.schema.append(pa.field("drop", pa.string()))
        Expression("where", self.condition).check(pa.schema([*map(offered.field, self._offered), *labels]), "BOOLEAN")

    def _columns(self, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        return self.shape.build(batch, [name for name in self._used if name != "drop"]) | {"drop": batch["drop"]}

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        columns = self._columns(batch)
        found = Expression("where", self.condition).values(columns, len(batch), "BOOLEAN", self.shape.source)
        kept = found.fill_null(False).to_numpy()
        return Verdicts(pa.array(np.full(len(batch), "where"), pa.string(), mask=kept))

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        rules = self.judge(document).rules
        passed = rules is None or rules.null_count == 1
        return [Measure("where", str(passed).lower(), self.condition, passed)]
