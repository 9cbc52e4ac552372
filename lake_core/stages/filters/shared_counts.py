"""The kinds of a batch's lines, which the genre and the rules both need, counted once."""

import numpy as np
import pyarrow as pa
import xxhash

from lake_core.runtime.buffers import as_buffers
from lake_core.stages.filters.characters import Positions, Texts, Values
from lake_core.stages.filters.line_kinds import count_lines

_BATCHES_KEPT = 16
_counted: dict[tuple[int, int], dict[str, Values]] = {}


def count_batch(texts: pa.Array) -> dict[str, Values]:
    """The counts are kept for a chunk's worth of batches, since the rules need them next."""
    counts = _counted[_key_of(texts)] = count_lines(Texts.of(texts))
    if len(_counted) > _BATCHES_KEPT:
        _counted.pop(next(iter(_counted)), None)
    return counts


def count_rows(texts: pa.Array, rows: Positions) -> dict[str, Values]:
    counted = _counted.get(_key_of(texts))
    if counted is None:
        return count_lines(Texts.of(texts).take(rows))
    return {name: values[rows] for name, values in counted.items()}


def _key_of(texts: pa.Array) -> tuple[int, int]:
    data, offsets = as_buffers(texts)
    return xxhash.xxh3_128_intdigest(data[offsets[0] : offsets[-1]].data), xxhash.xxh3_64_intdigest(
        np.diff(offsets).data
    )
