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
from lake_core.runtime.buffers import id_numbers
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
from lake_core.runtime.document_stage import DocumentStage, Judge, Verdicts
from lake_core.runtime.layers import Layered
from lake_core.runtime.markers import marker_path, read_marker, write_marker
from lake_core.runtime.stage import Inputs, JointStage, StageResult, stage_key
from lake_core.runtime.statistics import Stopwatch, charged, compare
from lake_core.runtime.workspace import Workspace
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

    def other_files(self, workspace: Workspace, inputs: Inputs, output: StageResult) -> Iterable[str]:
        return (
            output_path(one.chunk.folder, Places.name, one.key) for one in self._placings(workspace.outputs, inputs)
        )

    @classmethod
    def run_together(cls, workspace: Workspace, sources: Sequence[tuple[Any, Inputs]]) -> list[StageResult]:
        first: Top = sources[0][0]
        key = cache_key([(stage_key(stage), inputs.pages.key) for stage, inputs in sources])
        marker = marker_path(f"segments/{first.dataset}", STAGE, key)
        cuts = read_marker(workspace.outputs, marker)
        if cuts is None and workspace.due is None:
            cuts = find_cuts(first.places.settings, partial(_histograms, workspace, sources))
            write_marker(workspace.outputs, marker, cuts)
        return [stage._output(workspace.outputs, inputs, cuts) for stage, inputs in sources]

    def _output(self, store: Store, inputs: Inputs, cuts: Cuts | None) -> StageResult:
        identity = stage_key(self.places)

        def task(chunk: Chunk) -> _Cut:
            return _Cut(Judge(store, self.places, identity, chunk, ""), cuts or {})

        return StageResult.of_chunks(Layered(inputs.pages, STAGE, cache_key(self.version, identity, cuts), task))

    def _placings(self, store: Store, inputs: Inputs) -> Iterator[Judge]:
        identity = stage_key(self.places)
        return (Judge(store, self.places, identity, chunk, "") for chunk in inputs.pages.chunks())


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


def _histograms(
    workspace: Workspace, sources: Sequence[tuple[Top, Inputs]], cuts: Cuts, shift: int
) -> Iterator[pa.Table]:
    placings = (one for stage, inputs in sources for one in stage._placings(workspace.outputs, inputs))
    # The first round makes the outputs, which takes long enough for a task of its own.
    tasks = (_Count(some, cuts, shift) for some in batched(placings, _CHUNKS_A_TASK if cuts else 1))
    for some in batched(tasks, max(_TASKS_AT_ONCE, workspace.engine.workers)):
        yield from workspace.engine.run(f"{STAGE}: ranking", some)


def _read(placing: Judge) -> tuple[pa.Table, StageOutput]:
    output = placing.run()
    return read_output(placing.store, placing.chunk.path(output), _COLUMNS), output


@dataclass(frozen=True)
class _Count:
    placings: Sequence[Judge]
    cuts: Cuts
    shift: int

    def __str__(self) -> str:
        return f"ranking {self.placings[0].chunk}"

    def run(self) -> pa.Table:
        return histogram(pa.concat_tables(_read(one)[0] for one in self.placings), self.cuts, self.shift)


@dataclass(frozen=True)
class _Cut:
    placing: Judge
    cuts: Cuts

    def __str__(self) -> str:
        return f"the best of {self.placing.chunk}"

    def run(self) -> StageOutput:
        store, chunk, (places, placed) = self.placing.store, self.placing.chunk, _read(self.placing)
        watch, before = Stopwatch(), read_base(store, chunk)
        after = with_reasons(before, reasons_of(places, self.cuts))
        # The key follows the kept rows, so a cut that moves past none of them makes no new ledger.
        key = cache_key(self.placing.key, xxhash.xxh3_128_hexdigest(kept_rows(after).tobytes()))
        write_output(store, output_path(chunk.folder, STAGE, key), after)
        return StageOutput(STAGE, key, (), charged(watch.stamp(compare(before, after)), placed.statistics, 1))
