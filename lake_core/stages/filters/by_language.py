"""A filter stage whose settings differ by language."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.tasks import Needs
from lake_core.runtime.chunks import Rows, spread
from lake_core.runtime.document_stage import DocumentStage, Measure, RecordError, Verdicts
from lake_core.runtime.metrics import Metric
from lake_core.runtime.stage import stage_key
from lake_core.runtime.statistics import add_counts


@dataclass(frozen=True)
class ByLanguage(DocumentStage):
    """Each is None where the settings leave it nothing to do."""

    usual: DocumentStage | None
    own: Mapping[str, DocumentStage | None]

    @property
    def _all(self) -> list[DocumentStage]:
        return [stage for stage in (self.usual, *self.own.values()) if stage]

    @property
    def name(self) -> str:  # type: ignore[override]
        return self._all[0].name

    @property
    def version(self) -> int:  # type: ignore[override]
        return self._all[0].version

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(["language", *(name for stage in self._all for name in stage.reads)]))

    @property
    def writes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for stage in self._all for name in stage.writes))

    @property
    def libraries(self) -> tuple[str, ...]:
        return tuple({name for stage in self._all for name in stage.libraries})

    @property
    def needs(self) -> Needs:
        return max((stage.needs for stage in self._all), key=lambda needs: needs.gpus)

    @property
    def batch_bytes(self) -> int:
        return max(stage.batch_bytes for stage in self._all)

    @property
    def is_repeatable(self) -> bool:
        return all(stage.is_repeatable for stage in self._all)

    def identity(self) -> Mapping[str, Any]:
        return {code: stage and stage_key(stage) for code, stage in {"": self.usual, **self.own}.items()}

    def setting_behind(self, rule: str) -> str:
        return self.usual.setting_behind(rule) if self.usual else "by_language"

    def warm_up(self) -> None:
        for stage in self._all:
            stage.warm_up()

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        rules, counts, parts = pa.nulls(len(batch), pa.string()), [], dict[str, list[pa.Array]]()
        for _, stage, rows in self._shares(batch):
            try:
                verdicts = stage.judge(batch.take(rows))
            except RecordError as error:
                raise RecordError(error.problem, error.fix, int(rows[error.row])) from None
            if verdicts.rules is not None:
                rules = pc.coalesce(rules, spread(verdicts.rules, rows, len(batch)))
            for name, values in verdicts.columns.items():
                parts.setdefault(name, []).append(spread(values, rows, len(batch)))
            counts.append(verdicts.counts)
        return Verdicts(rules, {name: pc.coalesce(*own) for name, own in parts.items()}, add_counts(counts))

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        stage = self.own.get(document["language"][0].as_py(), self.usual)
        return stage.measure(document) if stage else []

    def metrics(self, batch: pa.RecordBatch, written: Mapping[str, pa.Array]) -> list[Metric]:
        """A language has a metric of its own only where its limit differs."""
        found: dict[tuple[str | None, str], Metric] = {}
        for code, stage, rows in self._shares(batch):
            for metric in stage.metrics(batch.take(rows), {name: own.take(rows) for name, own in written.items()}):
                shared = found.get((None, metric.key))
                if shared is None or shared.rule != metric.rule:
                    shared = found[code, metric.key] = replace(
                        metric, values=np.full(len(batch), np.nan), language=code
                    )
                shared.values[rows] = metric.values
        return list(found.values())

    def _shares(self, batch: pa.RecordBatch) -> Iterator[tuple[str | None, DocumentStage, Rows]]:
        places = pc.index_in(batch["language"], pa.array(self.own)).fill_null(-1).to_numpy()
        for place, (code, stage) in enumerate([(None, self.usual), *self.own.items()], -1):
            if stage:
                yield code, stage, np.flatnonzero(places == place)
