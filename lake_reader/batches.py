"""From a block's tokens and marks to the batches that a training loop gets."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lake_reader.packing import IGNORED, START, Array
from lake_reader.settings import Form

NOT_LEARNED = -100  # the label that PyTorch's and transformers' losses pass over
# What each form takes for a token, beside the token as it is stored.
FORM_BYTES = {"tokens": 0, "boundaries": 4, "dict": 24}


class PackedBatch(NamedTuple):
    tokens: Array
    segments: Array  # int32, of the same shape: each token's document, counted from 0 within its row


def batches_of(planes: Sequence[Array], form: Form) -> Iterator[Any]:
    """The planes have the shape (steps, rows, seq_len). All the work is done before this returns."""
    if form == "tokens":
        return iter(planes[0])
    tokens, marks = planes
    starts = marks & START
    starts[..., 0] = 0
    if form == "boundaries":
        return map(PackedBatch, tokens, np.cumsum(starts, axis=2, dtype=np.int32))
    ids = tokens.astype(np.int64)
    labels = np.where((marks & IGNORED).astype(bool), NOT_LEARNED, ids)
    starts[..., 0] = START
    firsts = np.flatnonzero(starts.view(bool))
    positions = np.ones(ids.size, np.int64)
    positions[firsts] = 1 - np.diff(firsts, prepend=-1)
    np.cumsum(positions, out=positions)
    names = "input_ids", "labels", "position_ids"
    return (dict(zip(names, own, strict=True)) for own in zip(ids, labels, positions.reshape(ids.shape), strict=True))
