"""The plots that need more than a manifest: histograms of the published rows, and the LSH S-curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lake_core.reports import svg
from lake_core.reports.plots import Plot
from lake_core.stages.dedup.bands import choose_banding
from lake_format.index import document_records
from lake_format.manifest import Manifest
from lake_format.published import Published, index_key, shard_key
from lake_format.storage import Store

_MOST_SHARDS = 32
_BINS = 30
# By column: the title, the unit, and whether the axis is logarithmic.
_SHOWN = {
    "tokens": ("Length", "tokens in a document", True),
    "characters": ("Length", "characters in a document", True),
    "width": ("Width", "pixels", True),
    "language_score": ("Language score", "confidence in the language", False),
    "quality_score": ("Quality score", "the classifier's score", False),
    "perplexity": ("Perplexity", "perplexity", True),
}


def histogram_plots(published: Published, parts: Sequence[Manifest], readable: bool) -> list[Plot]:
    """Of a withdrawn version, which is not `readable`, only the indexes are read."""
    shards = sorted(
        ((part, shard) for part in parts for shard in part.shards if shard.documents), key=lambda p: p[1].sha256
    )
    values: dict[str, list[npt.NDArray[Any]]] = {name: [] for name in _SHOWN}
    for part, shard in shards[:_MOST_SHARDS]:
        if part.tokenizer:
            index = published.store.read(index_key(part.dataset, shard.index))
            values["tokens"].append(document_records(shard, index)["tokens"])
        if readable:
            with published.store.open(shard_key(part.dataset, shard.sha256)) as file:
                _read_columns(pq.ParquetFile(file), not part.tokenizer, values)
    sampled = sum(shard.documents for _, shard in shards[:_MOST_SHARDS])
    basis = f"A sample of {sampled:,} documents" if len(shards) > _MOST_SHARDS else "Published documents"
    joined = {name: np.concatenate(some) for name, some in values.items() if some}
    return [_histogram(name, finite, basis) for name, own in joined.items() if len(finite := own[np.isfinite(own)])]


def _read_columns(file: pq.ParquetFile, lengths: bool, values: dict[str, list[npt.NDArray[Any]]]) -> None:
    names = [name for name in _SHOWN if name != "tokens" and name in file.schema_arrow.names]
    for batch in file.iter_batches(4096, columns=names + ["text"] * lengths):
        for name in names:
            values[name].append(batch[name].drop_null().to_numpy())
        if lengths:
            values["characters"].append(pc.utf8_length(batch["text"]).to_numpy())


def _histogram(name: str, values: npt.NDArray[Any], basis: str) -> Plot:
    title, unit, logarithmic = _SHOWN[name]
    low, high = float(values.min()), float(values.max())
    if logarithmic:
        edges = np.geomspace(max(1.0, low / 1.1), max(2.0, high * 1.1), _BINS + 1)
    else:
        edges = np.linspace(min(0.0, low), max(1.0, high), _BINS + 1)
    heights = np.histogram(values.clip(edges[0], edges[-1]), edges)[0]
    note = f"{basis}. The median is {svg.short(float(np.median(values)))}."
    return Plot(title, note, svg.histogram(title, edges.tolist(), heights.tolist(), unit))


def s_curve_plot(curated: Store, parts: Sequence[Manifest]) -> Plot:
    title, thresholds = "LSH S-curve", set()
    for part in parts:
        settings = part.provenance.get("settings", {})
        for own in (settings.get("dataset", {}), *settings.get("sources", {}).values()):
            if part.modality == "text" and own.get("modality") != "table" and own.get("near_dedup"):
                thresholds.add(own["near_dedup"]["threshold"])
    if not thresholds:
        return Plot(title, "No text was searched for near duplicates.", "")
    bandings = {threshold: choose_banding(threshold, curated) for threshold in sorted(thresholds)}
    lines = [(f"{b.bands} bands of {b.rows}: {b.recall(t):.1%} at {t:g}", t, b.recall) for t, b in bandings.items()]
    note = "The chance that a pair is proposed. Exact Jaccard then decides, at the dashed threshold."
    return Plot(title, note, svg.curves(title, lines, "Jaccard similarity of the pair"))
