"""Writing a stage's output from what a version's ledger says that it decided.

The verdicts of a `replayed` stage hang on other records. Once one of those is erased, raw alone gives other verdicts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.runtime.chunks import Chunk, StageOutput, output_path, read_base, read_top, with_reasons, write_output
from lake_core.runtime.stage import StandIn, stage_key
from lake_core.runtime.statistics import compare
from lake_core.runtime.work import StageResult, Work
from lake_core.stages.paragraphs import tasks as paragraphs
from lake_core.stages.select.ledger import SAMPLED_OUT
from lake_format.storage import Store


@dataclass(frozen=True)
class Replayed(StandIn):
    curated: Store
    ledgers: Mapping[str, Sequence[Chunk]]  # by drop

    @property
    def reads(self) -> tuple[str, ...]:
        return self.stage.reads

    def identity(self) -> Mapping[str, Any]:
        return {"replays": stage_key(self.stage)}

    def run(self, work: Work) -> StageResult:
        identity = stage_key(self)

        def key_and_ledgers(chunk: Chunk) -> tuple[str, list[Chunk]]:
            """Chunks are cut otherwise after an erasure, so several ledgers may have its records."""
            first, last = chunk.files
            own = [one for one in self.ledgers.get(chunk.drop, ()) if one.files[0] <= last and first <= one.files[1]]
            return cache_key(identity, chunk.top.key), own

        return work.map(partial(replay, work.chunks.store, self.curated, self.name), key_and_ledgers)


def replay(
    store: Store, curated: Store, stage: str, chunk: Chunk, key_and_ledgers: tuple[str, Sequence[Chunk]]
) -> StageOutput:
    key, ledgers = key_and_ledgers
    before, of_paragraphs = read_base(store, chunk), stage == paragraphs.STAGE
    names, places = ["file", "record", "reason", *(paragraphs.DECISIONS if of_paragraphs else ())], places_of(before)
    tables = (read_top(curated, one, names) for one in ledgers)
    found = pa.concat_tables(table.filter(np.isin(places_of(table), places)) for table in tables)
    found = found.take(pc.index_in(places, pa.array(places_of(found))))
    own = pc.and_(pc.starts_with(found["reason"], f"{stage}:"), pc.not_equal(found["reason"], SAMPLED_OUT))
    found = found.set_column(2, "reason", pc.if_else(own, found["reason"], None))
    if of_paragraphs:
        return paragraphs.write_decisions(store, chunk, key, found)
    after = with_reasons(before, found["reason"])
    write_output(store, output_path(chunk.folder, stage, key), after)
    return StageOutput(stage, key, (), compare(before, after))


def places_of(table: pa.Table) -> npt.NDArray[np.int64]:
    """One number for each record of a drop."""
    return table["file"].to_numpy().astype(np.int64) << 40 | table["record"].to_numpy().astype(np.int64)
