"""Turning a sample's size in tokens into a share of the documents."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow.compute as pc

from lake_core.base.tasks import Engine
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk, batches, kept_rows, read_base, read_columns
from lake_core.runtime.totals import CachedTotal
from lake_core.settings.model import Sample
from lake_core.stages.shards.rows import RowShape
from lake_format.storage import Store

_PROBED_CHUNKS = 8  # of each source
_PROBED_DOCUMENTS = 500  # of each chunk


def sample_fraction(sample: Sample, sources: Sequence[tuple[RowShape, ChunkList]], engine: Engine | None) -> float:
    """The share of the deduplicated documents to take. With no engine, it goes by the last count of tokens."""
    if sample.fraction is not None:
        return sample.fraction
    assert sample.tokens is not None
    tokens = 0.0
    for shape, chunks in sources:
        total = CachedTotal(chunks, ("tokens", shape.identity(["token_count"])), 0.0)
        if engine and total.new_drops:
            total.update(_count_tokens(engine, chunks, shape))
        tokens += total.value
    return min(1.0, float(sample.tokens / max(tokens, 1)))


def _count_tokens(engine: Engine, chunks: ChunkList, shape: RowShape) -> float:
    """Tokens per byte are measured on a few documents from all over the source, so a new drop moves them all."""

    def with_documents() -> Iterator[Chunk]:
        return (chunk for chunk in chunks.read() if chunk.top.statistics.records_out)

    sizes = [chunk.top.statistics.bytes_out for chunk in with_documents()]
    if not sizes:
        return 0.0
    places = _spaced(len(sizes), _PROBED_CHUNKS)
    probed = [chunk for at, chunk in enumerate(with_documents()) if at in places]
    tokens, size = np.sum(engine.map("sizing the sample", partial(_probe, chunks.store, shape), probed), axis=0)
    return float(sum(sizes) * tokens / max(size, 1))


def _spaced(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).astype(int).tolist()


def _probe(store: Store, shape: RowShape, chunk: Chunk) -> tuple[int, int]:
    base = read_base(store, chunk)
    rows = kept_rows(base)
    rows = rows[_spaced(len(rows), _PROBED_DOCUMENTS)]
    texts = read_columns(store, chunk, shape.reads(["token_count"]), rows)
    tokens = sum(pc.sum(shape.tokens(batch)["token_count"], min_count=0).as_py() for batch in batches(texts))
    return tokens, pc.sum(base["size"].take(rows), min_count=0).as_py()
