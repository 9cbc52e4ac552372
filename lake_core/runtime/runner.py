"""Running a per-document stage over drops, computing only what is not stored yet."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.base.tasks import Task
from lake_core.runtime.figures import Stopwatch, add_counts, compare
from lake_core.runtime.memos import memo_path, recall, remember
from lake_core.runtime.stage import Stage, stage_key
from lake_core.runtime.units import (
    Layer,
    Unit,
    batches,
    kept_rows,
    layer_path,
    read_base,
    read_columns,
    spread,
    write_layer,
)
from lake_core.runtime.workspace import Workspace
from lake_format.storage import Store


@dataclass(frozen=True)
class DropUnits:
    """A drop's units, as some stage left them."""

    name: str
    folder: str
    key: str  # stands for the units' top layers
    revision: int  # how many erasures have rewritten its layers
    units: tuple[Unit, ...]

    def under(self, key: str, layers: Sequence[Layer]) -> "DropUnits":
        units = tuple(unit.under(layer) for unit, layer in zip(self.units, layers, strict=True))
        return replace(self, key=key, units=units)


def units_of(drops: Sequence[DropUnits]) -> list[Unit]:
    return [unit for drop in drops for unit in drop.units]


def recall_layers(store: Store, drop: DropUnits, stage: str, key: str) -> DropUnits | None:
    """The drop under a stage's layers, if all of them are stored. One memo answers for the whole drop."""
    found = recall(store, memo_path(drop.folder, stage, key))
    return None if found is None else drop.under(key, [Layer.from_json(layer) for layer in found])


def remember_layers(store: Store, drop: DropUnits, stage: str, key: str, layers: Sequence[Layer]) -> DropUnits:
    remember(store, memo_path(drop.folder, stage, key), layers)
    return drop.under(key, layers)


def add_layers(
    workspace: Workspace, drops: Sequence[DropUnits], stage: str, identity: str, task: Callable[[Unit], Task[Layer]]
) -> list[DropUnits]:
    """Give every unit the layer that `task` makes, for the drops that have none under this identity."""
    keys = [cache_key(identity, drop.key) for drop in drops]
    stored = [recall_layers(workspace.outputs, drop, stage, key) for drop, key in zip(drops, keys, strict=True)]
    tasks = [task(unit) for drop, found in zip(drops, stored, strict=True) if not found for unit in drop.units]
    layers = iter(workspace.engine.run(stage, tasks))
    return [
        found or remember_layers(workspace.outputs, drop, stage, key, list(islice(layers, len(drop.units))))
        for drop, key, found in zip(drops, keys, stored, strict=True)
    ]


def run_stage(workspace: Workspace, stage: Stage | None, drops: Sequence[DropUnits]) -> list[DropUnits]:
    if stage is None:
        return list(drops)
    identity = stage_key(stage)
    return add_layers(
        workspace, drops, stage.name, identity, lambda unit: _Judge(workspace.outputs, stage, identity, unit)
    )


def content_sizes(columns: pa.Table, image: bool) -> pa.ChunkedArray | None:
    name = "image" if image else "text"
    return pc.binary_length(columns[name]).cast(pa.int64()) if name in columns.column_names else None


@dataclass(frozen=True)
class _Judge:
    store: Store
    stage: Stage
    identity: str
    unit: Unit

    def __str__(self) -> str:
        return f"{self.stage.name} of {self.unit}"

    def run(self) -> Layer:
        name, key = self.stage.name, cache_key(self.identity, self.unit.top.key)
        memo = memo_path(self.unit.folder, name, key)
        if found := recall(self.store, memo):
            return Layer.from_json(found)
        watch = Stopwatch()
        before = read_base(self.store, self.unit)
        rows = kept_rows(before)
        documents = read_columns(self.store, self.unit, self.stage.reads, rows)
        judged = [(len(batch), self.stage.judge(batch)) for batch in batches(documents)]

        def column(parts: list[pa.Array]) -> pa.ChunkedArray:
            return spread(pa.chunked_array(parts), rows, len(before))

        added = pa.table({label: column([v.columns[label] for _, v in judged]) for label in judged[0][1].columns})
        rules = column([pa.nulls(n, pa.string()) if v.rules is None else v.rules.cast(pa.string()) for n, v in judged])
        reasons = pc.coalesce(before["reason"], pc.binary_join_element_wise(name, rules, ":"))
        sizes = content_sizes(added, "image" in self.unit.columns)
        after = pa.table(
            {
                "file": before["file"],
                "record": before["record"],
                "reason": reasons,
                "size": before["size"] if sizes is None else pc.coalesce(sizes, before["size"]),
                **{label: added[label] for label in added.column_names},
            }
        )
        write_layer(self.store, layer_path(self.unit.folder, name, key), after)
        figures = replace(compare(before, after), counts=add_counts(v.counts for _, v in judged))
        layer = Layer(name, key, tuple(added.column_names), watch.stamp(figures))
        remember(self.store, memo, layer)
        return layer
