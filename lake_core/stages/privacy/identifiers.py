"""A document's `id`: the first 128 bits of the SHA-256 of its published content."""

import hashlib
from collections.abc import Sequence
from itertools import pairwise

import pyarrow as pa

from lake_core.runtime.buffers import as_buffers


def content_ids(columns: Sequence[pa.Array]) -> list[str]:
    """For each row, the hash of its values one after another. A null counts as empty."""
    first, *others = (_values(column) for at, column in enumerate(columns) if not at or column.null_count < len(column))
    digests = [hashlib.sha256(value) for value in first]
    for values in others:
        for digest, value in zip(digests, values, strict=True):
            digest.update(value)
    return [digest.hexdigest()[:32] for digest in digests]


def _values(column: pa.Array) -> list[memoryview]:
    if pa.types.is_list(column.type):
        return [memoryview(b"".join(hashlib.sha256(one).digest() for one in own or ())) for own in column.to_pylist()]
    column = column.cast(pa.string()) if column.type == pa.bool_() else column
    data, offsets = as_buffers(column.fill_null("") if column.null_count else column)
    view, bounds = data.data, offsets.tolist()
    return [view[start:end] for start, end in pairwise(bounds)]
