"""What the stages of learned quality share: a model's score is published, and compared with optional limits."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.runtime.metrics import Metric, metric_of
from lake_core.settings.filters import ModelSettings
from lake_core.settings.rules import Rule

Scores = Sequence[float] | npt.NDArray[np.floating[Any]]


@dataclass(frozen=True)
class ScoringStage(DocumentStage):
    column: ClassVar[str]

    settings: ModelSettings

    @abstractmethod
    def score(self, texts: pa.Array) -> Scores:
        """One for each text, with NaN where there is nothing to score."""

    @abstractmethod
    def model_hashes(self) -> Mapping[str, str]: ...

    @property
    def reads(self) -> tuple[str, ...]:
        return ("text", "language") if self.settings.languages else ("text",)

    @property
    def writes(self) -> tuple[str, ...]:
        return (self.column,)

    def setting_behind(self, rule: str) -> str:
        return f"{self.name}.{'min' if rule == 'too_low' else 'max'}"

    def identity(self) -> Mapping[str, Any]:
        return self.settings.model_dump(mode="json", exclude={"revision", "gpus"}) | {
            "model": dict(self.model_hashes())
        }

    def warm_up(self) -> None:
        self.score(pa.array(["a"]))

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        scores = self._scores(batch)
        failed = np.full(len(batch), None, object)
        for rule in self._rules():
            failed[rule.fails(scores)] = rule.name
        column = pa.array(scores, pa.float32(), mask=np.isnan(scores))
        return Verdicts(pa.array(failed, pa.string()), {self.column: column}, {"unscored": column.null_count})

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        (score,) = self._scores(document)
        if math.isnan(score):
            return [Measure(self.column, "not scored", "any", True)]
        limited = [Measure(rule.name, float(score), rule.in_words(), not rule.fails(score)) for rule in self._rules()]
        return limited or [Measure(self.column, float(score), "any", True)]

    def metrics(self, batch: pa.RecordBatch, written: Mapping[str, pa.Array]) -> list[Metric]:
        scores = written[self.column]
        limited = [metric_of(self.column, scores, rule, self.setting_behind(rule.name)) for rule in self._rules()]
        return limited or [metric_of(self.column, scores)]

    def _scores(self, batch: pa.RecordBatch) -> npt.NDArray[np.float32]:
        rows = np.arange(len(batch))
        if self.settings.languages:
            wanted = pc.is_in(batch["language"], pa.array(self.settings.languages))
            rows = rows[wanted.to_numpy(zero_copy_only=False)]
        scores = np.full(len(batch), np.nan, np.float32)
        scores[rows] = self.score(batch["text"].take(rows))
        return scores

    def _rules(self) -> list[Rule]:
        low, high = self.settings.min, self.settings.max
        return [
            *([] if low is None else [Rule("too_low", self.column, "at least", low)]),
            *([] if high is None else [Rule("too_high", self.column, "at most", high)]),
        ]
