"""The `top` stage: the best share of a dataset's documents, or as many as fill a budget of tokens.

Each document has a place: 32 bits of its value, best first, then 32 of its id, which break ties. The first place
that is left out is found 16 bits at a time from histograms, so nothing is sorted and no task holds more than its own.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from lake_core.base.keys import cache_key
from lake_core.base.parallel import batched
from lake_core.base.tasks import Engine
from lake_core.runtime.buffers import id_numbers
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import (
    Chunk,
    StageOutput,
    kept_rows,
    output_path,
    read_base,
    read_output,
    with_reasons,
    write_output,
)
from lake_core.runtime.document_stage import DocumentStage, Verdicts, judge_chunk, output_key
from lake_core.runtime.markers import marker_path, read_marker, write_marker
from lake_core.runtime.stage import JointStage, stage_key
from lake_core.runtime.statistics import Stopwatch, charged, compare
from lake_core.runtime.work import Inputs, StageResult, Work
from lake_core.settings.model import TopSettings
from lake_core.stages.select.expression import Expression
from lake_core.stages.shards.rows import RowShape
from lake_format.storage import Store

STAGE = "top"
BELOW, NO_VALUE = f"{STAGE}:below_cut", f"{STAGE}:no_value"
Cuts = Mapping[str, int]  # by group, the first place that is left out; a group that has none is taken whole
_BITS = 16
_CHUNKS_A_TASK, _TASKS_AT_ONCE = 16, 256
_COLUMNS = ("place", "weight", "group")


@dataclass(frozen=True)
class Places(DocumentStage):
    """An output beside the chunk's, which a new drop leaves as it is."""

    name = "places"
    version = 1

    settings: TopSettings
    shape: RowShape
    stands_for: float = 1  # in a preview: the documents that each one was drawn from

    @property
    def _by(self) -> Expression:
        return Expression("top.by", self.settings.by)

    @property
    def _used(self) -> list[str]:
        more = ["id", self.settings.per, self.settings.tokens and "token_count"]
        return list(dict.fromkeys([*self._by.used(self.shape.offered.names), *map(str, filter(None, more))]))

    @property
    def reads(self) -> tuple[str, ...]:
        return tuple(self.shape.reads(self._used))

    @property
    def writes(self) -> tuple[str, ...]:
        return _COLUMNS

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("duckdb",)

    def identity(self) -> Mapping[str, Any]:
        own = {"by": self.settings.by, "per": self.settings.per, "in_tokens": bool(self.settings.tokens)}
        return own | {"columns": self.shape.identity(self._used), "stands_for": self.stands_for}

    def warm_up(self) -> None:
        self._by.check(self.shape.offered, "DOUBLE")

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        rows, count, per = self.shape.build(batch, self._used), len(batch), self.settings.per
        with np.errstate(over="ignore"):
            values = self._by.values(rows, count, "DOUBLE", self.shape.source).to_numpy().astype(np.float32) + 0
        bits = values.view(np.uint32)
        best_first = np.where(bits >> 31, bits, ~bits & 0x7FFFFFFF).astype(np.uint64)
        ties = id_numbers(pa.chunked_array([rows["id"]]))[:, 1]
        places = best_first << np.uint64(32) | ties >> np.uint64(32)
        sizes = rows["token_count"].to_numpy() if self.settings.tokens else np.ones(count)
        weights = pa.array((sizes * float(self.stands_for) + ties % 1024 / 1024).astype(np.int64))  # rounded by lot
        groups = rows[per].fill_null("") if per else pa.repeat("", count)
        return Verdicts(columns={"place": pa.array(places, mask=np.isnan(values)), "weight": weights, "group": groups})


@dataclass(frozen=True)
class Top(JointStage):
    name = STAGE
    version = 1
    replayed = True

    dataset: str
    places: Places

    @property
    def reads(self) -> tuple[str, ...]:
        return self.places.reads

    @property
    def libraries(self) -> tuple[str, ...]:
        return self.places.libraries

    def identity(self) -> Mapping[str, Any]:
        return {**self.places.identity(), **self.places.settings.model_dump()}

    def warm_up(self) -> None:
        self.places.warm_up()

    def other_files(self, result: StageResult) -> Iterable[str]:
        identity = stage_key(self.places)
        return (output_path(one.folder, Places.name, output_key(identity, one)) for one in result.chunks.below.read())

    @classmethod
    def plan_together(cls, sources: Sequence[tuple[Any, Inputs]]) -> list[Work]:
        cuts = read_marker(sources[0][1].chunks.store, _marker_of_cuts(sources))
        return [stage._work(inputs, cuts) for stage, inputs in sources]

    @classmethod
    def run_together(cls, sources: Sequence[tuple[Any, Work]]) -> list[StageResult]:
        given = [(stage, work.inputs) for stage, work in sources]
        settings, workspace, marker = sources[0][0].places.settings, sources[0][1].workspace, _marker_of_cuts(given)
        cuts = read_marker(workspace.outputs, marker)
        if cuts is None:
            cuts = find_cuts(settings, partial(_histograms, workspace.engine, given))
            write_marker(workspace.outputs, marker, cuts)
        return [
            stage._work(inputs, cuts).map(partial(_cut, workspace.outputs, stage.places, stage_key(stage.places), cuts))
            for stage, inputs in given
        ]

    def _work(self, inputs: Inputs, cuts: Cuts | None) -> Work:
        identity = cache_key(self.version, stage_key(self.places), cuts)
        return Work.to_finish(inputs, ChunkList(inputs.chunks, STAGE, identity))


def _marker_of_cuts(sources: Sequence[tuple[Top, Inputs]]) -> str:
    key = cache_key([(stage_key(stage), inputs.chunks.key) for stage, inputs in sources])
    return marker_path(f"segments/{sources[0][0].dataset}", STAGE, key)


def find_cuts(settings: TopSettings, histograms: Callable[[Cuts, int], Iterable[pa.Table]]) -> Cuts:
    """`histograms` gives `histogram` of all the documents, in parts."""
    cuts, left = dict[str, int](), dict[str, int]()
    for shift in range(64 - _BITS, -1, -_BITS):
        sums = defaultdict[str, Any](lambda: np.zeros(1 << _BITS, np.int64))
        for table in histograms(cuts, shift):
            for group in table["group"].unique().to_pylist():
                own = table.filter(pc.equal(table["group"], group))
                sums[group][own["bin"].to_numpy()] += own["weight_sum"].to_numpy()
        for group, weights in sums.items():
            due = left.setdefault(group, settings.tokens or ceil(Fraction(str(settings.fraction)) * int(weights.sum())))
            if (at := int(np.cumsum(weights).searchsorted(due, "right"))) < len(weights):
                cuts[group], left[group] = cuts.get(group, 0) | at << shift, due - int(weights[:at].sum())
        if not cuts:
            break
    return cuts


def histogram(places: pa.Table, cuts: Cuts, shift: int) -> pa.Table:
    """Weights by group and by the 16 bits from `shift` on, of the places whose higher bits are those of the cut."""
    places = places.drop_null()
    values = places["place"].to_numpy()
    places = places.append_column("bin", [(values >> np.uint64(shift)).astype(np.uint16)])
    if cuts:
        own, has_one = _cuts_of(places, cuts)
        places = places.filter(has_one & ((values ^ own) >> np.uint64(shift + _BITS) == 0))
    return places.group_by(["group", "bin"], use_threads=False).aggregate([("weight", "sum")])


def reasons_of(places: pa.Table, cuts: Cuts) -> pa.Array:
    own, has_one = _cuts_of(places, cuts)
    below = has_one & (places["place"].fill_null(0).to_numpy() >= own)
    chosen = np.where(places["place"].is_null().to_numpy(), 2, below)
    return pa.array([None, BELOW, NO_VALUE], pa.string()).take(chosen)


def _cuts_of(places: pa.Table, cuts: Cuts) -> tuple[npt.NDArray[np.uint64], npt.NDArray[np.bool_]]:
    """For each document, its group's cut and whether that has one."""
    groups = pc.index_in(places["group"], pa.array(cuts, pa.string())).fill_null(-1).to_numpy()
    return np.array([*cuts.values(), 0], np.uint64)[groups], groups >= 0


def _histograms(engine: Engine, sources: Sequence[tuple[Top, Inputs]], cuts: Cuts, shift: int) -> Iterator[pa.Table]:
    for stage, inputs in sources:
        count = partial(_count, inputs.chunks.store, stage.places, stage_key(stage.places), cuts, shift)
        # The first round makes the outputs, which takes long enough for a task of its own.
        groups = batched(inputs.chunks.read(), _CHUNKS_A_TASK if cuts else 1)
        for some in batched(groups, max(_TASKS_AT_ONCE, engine.workers)):
            yield from engine.map(f"{STAGE}: ranking", count, some)


def _count(store: Store, stage: Places, identity: str, cuts: Cuts, shift: int, chunks: Sequence[Chunk]) -> pa.Table:
    paths = (chunk.path(judge_chunk(store, stage, identity, "", chunk)) for chunk in chunks)
    return histogram(pa.concat_tables(read_output(store, path, _COLUMNS) for path in paths), cuts, shift)


def _cut(store: Store, stage: Places, identity: str, cuts: Cuts, chunk: Chunk) -> StageOutput:
    placed = judge_chunk(store, stage, identity, "", chunk)
    watch, before = Stopwatch(), read_base(store, chunk)
    after = with_reasons(before, reasons_of(read_output(store, chunk.path(placed), _COLUMNS), cuts))
    # The key follows the kept rows, so a cut that moves past none of them makes no new ledger.
    key = cache_key(placed.key, xxhash.xxh3_128_hexdigest(kept_rows(after).tobytes()))
    write_output(store, output_path(chunk.folder, STAGE, key), after)
    return StageOutput(STAGE, key, (), charged(watch.stamp(compare(before, after)), placed.statistics, 1))
