"""Turning a sample's size in tokens into a share of the documents."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow.compute as pc

from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk, batches, kept_rows, read_base, read_columns
from lake_core.settings.model import Sample
from lake_core.stages.shards.rows import RowShape
from lake_format.storage import Store

_PROBED_CHUNKS = 8  # of each source
_PROBED_DOCUMENTS = 500  # of each chunk


def sample_fraction(sample: Sample, sources: Sequence[tuple[RowShape, ChunkList]]) -> float:
    """The share of the deduplicated documents to take. Tokens per byte are measured on a few of each source's."""
    if sample.fraction is not None:
        return sample.fraction
    assert sample.tokens is not None
    tokens = 0.0
    for shape, pages in sources:
        tokens += pages.cached_total(
            ("tokens", shape.identity(["token_count"])), 0.0, partial(_tokens_in, pages, shape)
        )
    return min(1.0, float(sample.tokens / max(tokens, 1)))


def _tokens_in(pages: ChunkList, shape: RowShape, *_: object) -> float:
    """The probes are spread over all chunks, so a new drop moves them all."""

    def chunks() -> Iterator[Chunk]:
        return (chunk for chunk in pages.chunks() if chunk.top.statistics.records_out)

    if not (sizes := [chunk.top.statistics.bytes_out for chunk in chunks()]):
        return 0.0
    probed, workspace = _spaced(len(sizes), _PROBED_CHUNKS), pages.workspace
    probes = [_Probe(workspace.outputs, shape, chunk) for at, chunk in enumerate(chunks()) if at in probed]
    counted, size = np.sum(workspace.engine.run("sizing the sample", probes), axis=0)
    return float(sum(sizes) * counted / max(size, 1))


def _spaced(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).astype(int).tolist()


@dataclass(frozen=True)
class _Probe:
    store: Store
    shape: RowShape
    chunk: Chunk

    def __str__(self) -> str:
        return f"sizing the sample on {self.chunk}"

    def run(self) -> tuple[int, int]:
        base = read_base(self.store, self.chunk)
        rows = kept_rows(base)
        rows = rows[_spaced(len(rows), _PROBED_DOCUMENTS)]
        texts = read_columns(self.store, self.chunk, self.shape.reads(["token_count"]), rows)
        tokens = sum(pc.sum(self.shape.tokens(batch)["token_count"], min_count=0).as_py() for batch in batches(texts))
        return tokens, pc.sum(base["size"].take(rows), min_count=0).as_py()
