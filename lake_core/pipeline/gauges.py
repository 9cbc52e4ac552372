"""Measuring a unit's records again, each stage from the input that it had."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lake_core.runtime.gauges import Gauge
from lake_core.runtime.stage import Stage
from lake_core.runtime.units import Rows, Unit, batches, read_columns, read_layer
from lake_format.storage import Store


def read_gauges(store: Store, stages: Mapping[str, Stage], unit: Unit, rows: Rows) -> list[Gauge]:
    """The same gauges for any ascending rows of any of a source's units. A record has none past its removal."""
    found = []
    for before, layer in pairwise(unit.layers):
        if (stage := stages.get(layer.stage)) is None or not _measure(store, stage, unit, before.stage, rows[:0]):
            continue
        reached = read_layer(store, unit.path(before), ["reason"], rows)[0].is_null().to_numpy()
        for gauge in _measure(store, stage, unit, before.stage, rows[reached]):
            values = np.full(len(rows), np.nan)
            values[reached] = gauge.values
            found.append(replace(gauge, values=values, stage=stage.name))
    return found


def joined(parts: Sequence[Sequence[Gauge]]) -> list[Gauge]:
    """The gauges of several runs of documents, as those of one."""
    return [replace(own[0], values=np.concatenate([one.values for one in own])) for own in zip(*parts, strict=True)]


def _measure(store: Store, stage: Stage, unit: Unit, below: str, rows: Rows) -> list[Gauge]:
    layer = unit.up_to(stage.name).top
    written = read_layer(store, unit.path(layer), ["reason", *(name for name in layer.columns if name != "text")], rows)
    parts, done = [], 0
    for batch in batches(read_columns(store, unit.up_to(below), stage.reads, rows)):
        own = {name: written[name].slice(done, len(batch)).combine_chunks() for name in written.column_names}
        parts.append(stage.gauges(batch, own))
        done += len(batch)
    return joined(parts)
