"""Measuring a chunk's records again, each stage from the input that it had."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lake_core.runtime.chunks import Chunk, Rows, batches, read_columns, read_output
from lake_core.runtime.metrics import Metric
from lake_core.runtime.stage import Stage
from lake_format.storage import Store


def read_metrics(store: Store, stages: Mapping[str, Stage], chunk: Chunk, rows: Rows) -> list[Metric]:
    """The same metrics for any ascending rows of any of a source's chunks. A record has none past its removal."""
    found = []
    for before, output in pairwise(chunk.outputs):
        if (stage := stages.get(output.stage)) is None or not _measure(store, stage, chunk, before.stage, rows[:0]):
            continue
        reached = read_output(store, chunk.path(before), ["reason"], rows)[0].is_null().to_numpy()
        for metric in _measure(store, stage, chunk, before.stage, rows[reached]):
            values = np.full(len(rows), np.nan)
            values[reached] = metric.values
            found.append(replace(metric, values=values, stage=stage.name))
    return found


def joined(parts: Sequence[Sequence[Metric]]) -> list[Metric]:
    """The metrics of several runs of documents, as those of one."""
    return [replace(own[0], values=np.concatenate([one.values for one in own])) for own in zip(*parts, strict=True)]


def _measure(store: Store, stage: Stage, chunk: Chunk, below: str, rows: Rows) -> list[Metric]:
    output = chunk.up_to(stage.name).top
    written = read_output(
        store, chunk.path(output), ["reason", *(name for name in output.columns if name != "text")], rows
    )
    parts, done = [], 0
    for batch in batches(read_columns(store, chunk.up_to(below), stage.reads, rows)):
        own = {name: written[name].slice(done, len(batch)).combine_chunks() for name in written.column_names}
        parts.append(stage.metrics(batch, own))
        done += len(batch)
    return joined(parts)
