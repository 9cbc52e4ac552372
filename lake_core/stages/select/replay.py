"""Writing a stage's output from what a version's ledger says that it decided.

The verdicts of a `replayed` stage hang on other records. Once one of those is erased, raw alone gives other verdicts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.runtime.chunks import Chunk, StageOutput, output_path, read_base, read_top, with_reasons, write_output
from lake_core.runtime.layers import Layered
from lake_core.runtime.stage import Inputs, Stage, StageResult, stage_key
from lake_core.runtime.statistics import compare
from lake_core.runtime.workspace import Workspace
from lake_core.stages.paragraphs import tasks as paragraphs
from lake_core.stages.select.ledger import SAMPLED_OUT
from lake_format.storage import Store


@dataclass(frozen=True)
class Replayed(Stage):
    version = 1

    stage: Stage
    curated: Store
    ledgers: Mapping[str, Sequence[Chunk]]  # by drop

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.stage.name

    @property
    def reads(self) -> tuple[str, ...]:
        return self.stage.reads

    @property
    def writes(self) -> tuple[str, ...]:
        return self.stage.writes

    def identity(self) -> Mapping[str, Any]:
        return {"replays": stage_key(self.stage)}

    def run(self, workspace: Workspace, inputs: Inputs) -> StageResult:
        identity = stage_key(self)

        def task(chunk: Chunk) -> Replay:
            first, last = chunk.files
            own = [one for one in self.ledgers.get(chunk.drop, ()) if one.files[0] <= last and first <= one.files[1]]
            return Replay(workspace.outputs, self.name, cache_key(identity, chunk.top.key), chunk, self.curated, own)

        return StageResult.of_chunks(Layered(inputs.pages, self.name, identity, task))


@dataclass(frozen=True)
class Replay:
    store: Store
    stage: str
    key: str
    chunk: Chunk
    curated: Store
    ledgers: Sequence[Chunk]  # that may have its records; chunks are cut otherwise after an erasure

    def __str__(self) -> str:
        return f"the recorded {self.stage} of {self.chunk}"

    def run(self) -> StageOutput:
        before, of_paragraphs = read_base(self.store, self.chunk), self.stage == paragraphs.STAGE
        names, places = ["file", "record", "reason", *paragraphs.DECISIONS * of_paragraphs], places_of(before)
        tables = (read_top(self.curated, one, names) for one in self.ledgers)
        found = pa.concat_tables(table.filter(np.isin(places_of(table), places)) for table in tables)
        found = found.take(pc.index_in(places, pa.array(places_of(found))))
        own = pc.and_(pc.starts_with(found["reason"], f"{self.stage}:"), pc.not_equal(found["reason"], SAMPLED_OUT))
        found = found.set_column(2, "reason", pc.if_else(own, found["reason"], None))
        if of_paragraphs:
            return paragraphs.write_decisions(self.store, self.chunk, self.key, found)
        after = with_reasons(before, found["reason"])
        write_output(self.store, output_path(self.chunk.folder, self.stage, self.key), after)
        return StageOutput(self.stage, self.key, (), compare(before, after))


def places_of(table: pa.Table) -> npt.NDArray[np.int64]:
    """One number for each record of a drop."""
    return table["file"].to_numpy().astype(np.int64) << 40 | table["record"].to_numpy().astype(np.int64)
