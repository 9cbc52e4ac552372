"""The stage of cheap rules."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lake_core.stages.stage import Stage, Verdicts


@dataclass(frozen=True)
class Heuristics(Stage):
    name = "heuristics"
    version = 0

    @property
    def reads(self) -> tuple[str, ...]:
        return ("text",)

    def identity(self) -> Mapping[str, Any]:
        return {}

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        texts = batch["text"].to_pylist()
        return Verdicts(pa.array(["too_short" if len(text.split()) < 50 else None for text in texts], pa.string()))
