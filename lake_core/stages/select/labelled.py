"""The `selected` stage, where the condition uses a label. It reads the dataset's tables too."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import xxhash

from lake_core.base.keys import cache_key
from lake_core.runtime.chunks import LANDED_ID, Chunk
from lake_core.runtime.document_stage import Measure
from lake_core.runtime.loaded import loaded
from lake_core.runtime.stage import Stage, stage_key
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.settings.model import LabelSettings
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.select.where import Where
from lake_core.stages.shards.labels_cells import typed
from lake_core.stages.shards.labels_table import check_size, read_table
from lake_format.errors import SettingsError
from lake_format.schema import BUILT_IN_COLUMNS
from lake_format.storage import Store

Keys = npt.NDArray[np.bytes_]


@dataclass(frozen=True)
class TableOfLabels(Stage):
    """A table's part in the stage: its rows are passed on."""

    name = Where.name
    version = Where.version
    replayed = True

    settings: LabelSettings
    screening: ScreeningStage
    of: str  # the source that it describes

    @property
    def reads(self) -> tuple[str, ...]:
        return ("id", *self.screening.reads)

    def identity(self) -> Mapping[str, Any]:
        return {"table": self.settings.model_dump(), "of": self.of}

    def plan(self, inputs: Inputs) -> Work:
        return Work(inputs, inputs.chunks)

    def run(self, work: Work) -> StageResult:
        return StageResult(work.chunks.key, work.chunks, work.inputs.passed_on())


@dataclass(frozen=True)
class LabelledWhere(Where):
    replayed = True

    taken: tuple[str, ...] = ()  # the columns that the dataset's stages add
    # `plan_together` gives the key, and `run_together` the rest.
    store: Store | None = None
    tables: Sequence[tuple[TableOfLabels, Sequence[Chunk]]] = ()
    tables_key: str = ""

    @property
    def reads(self) -> tuple[str, ...]:
        return (*super().reads, LANDED_ID)

    def identity(self) -> Mapping[str, Any]:
        return {**super().identity(), "source": self.shape.source, "taken": self.taken, "tables": self.tables_key}

    def warm_up(self) -> None:
        """Only the tables' rows say which columns there are."""

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        return []

    def recount(self, stored: Mapping[str, Any]) -> list[Measure]:
        return [Measure("where", str(not stored["reason"]).lower(), self.condition, not stored["reason"])]

    @classmethod
    def plan_together(cls, sources: Sequence[tuple[Any, Inputs]]) -> list[Work]:
        key = _tables_key(sources)
        return [(replace(s, tables_key=key) if isinstance(s, cls) else s).plan(inputs) for s, inputs in sources]

    @classmethod
    def run_together(cls, sources: Sequence[tuple[Any, Work]]) -> list[StageResult]:
        tables = [(stage, list(work.chunks.read())) for stage, work in sources if isinstance(stage, TableOfLabels)]
        for table, chunks in tables:
            check_size(table.settings.source, chunks)
        key, results = _tables_key([(stage, work.inputs) for stage, work in sources]), []
        for stage, work in sources:
            if isinstance(stage, cls):
                stage = replace(stage, store=work.chunks.store, tables=tables, tables_key=key)
            results.append(stage.run(work))
        return results

    def _columns(self, batch: pa.RecordBatch) -> dict[str, pa.Array]:
        assert self.store
        columns, wanted = super()._columns(batch), _hashed(batch[LANDED_ID].fill_null("").to_pylist())
        for of, keys, labels in loaded((self.store.url(), self.tables_key, self.condition, self.taken), self._load):
            places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            found = keys[places] == wanted
            own = labels.take(pa.array(places, mask=~found | (of != self.shape.source)))
            columns |= {name: own[name] for name in own.column_names}
        return columns

    def _load(self) -> list[tuple[str, Keys, pa.Table]]:
        """Of each table: the source that it describes, its sorted keys, and the labels that the condition uses."""
        assert self.store
        found, fields = [], list[pa.Field]()
        for table, chunks in self.tables:
            rows = read_table(self.store, table.settings, table.screening, chunks)
            taken = (*BUILT_IN_COLUMNS, *self.taken, *(field.name for field in fields))
            names = rows.column_names(table.settings.source, taken)
            used = [name for name in names if name.lower() in self.condition.lower() and name.lower() != "drop"]
            labels = pa.table({name: typed(rows.columns[names[name]]) for name in used})
            fields += [labels.field(name) if name in used else pa.field(name, pa.string()) for name in names]
            keys = _hashed(key.as_py() for key in rows.keys)
            order = np.argsort(keys)
            found += [(table.of, keys[order], labels.take(rows.rows.take(order)))] if used else []
        try:
            self._check(field for field in fields if field.name.lower() != "drop")
        except SettingsError as error:
            raise SettingsError(f"In lake.yaml, `where: {self.condition}`: {error}") from None
        return found


def _tables_key(sources: Sequence[tuple[Stage, Inputs]]) -> str:
    return cache_key([(stage_key(s), inputs.chunks.key) for s, inputs in sources if isinstance(s, TableOfLabels)])


def _hashed(keys: Iterable[str]) -> Keys:
    return np.fromiter((xxhash.xxh3_128_digest(key.encode()) for key in keys), "S16")
