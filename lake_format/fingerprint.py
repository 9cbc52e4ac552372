"""Fingerprints: hashes of what the rows hold, whatever their files look like.

Row hashes are added, so neither the rows' order nor their division into shards matters.
"""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_format.manifest import Continuation, MixPart, Phase, Shard, ShardPage
from lake_format.schema import BUILT_IN_COLUMNS

_MODULUS = 1 << 256
_STOOD_FOR_BY_ID = ("text", "messages", "image")


def content_sum(rows: pa.RecordBatch) -> int:
    """The sum of the rows' hashes. A row is hashed as `LENGTH:VALUE` or `-` for each column, then its tokens."""
    names = [name for name in rows.schema.names if name not in (*_STOOD_FOR_BY_ID, "tokens")]
    parts = []
    for name in names:
        value = _delimited(rows[name])
        # A stage's column counts only where it has a value, so that a new one leaves the other rows' hashes alone.
        named = name not in BUILT_IN_COLUMNS
        parts.append(
            pc.binary_join_element_wise(f"{name}=", value, "").fill_null("") if named else value.fill_null("-")
        )
    fields = pc.binary_join_element_wise(*parts, "").cast(pa.binary())
    records = pc.binary_join_element_wise(fields, rows["tokens"], b"")
    digests = b"".join([hashlib.sha256(record).digest() for record in records.to_numpy(zero_copy_only=False)])
    words = np.frombuffer(digests, "<u4").reshape(-1, 8).sum(axis=0, dtype=np.uint64)
    return sum(int(word) << (32 * place) for place, word in enumerate(words))


def content_hex(sums: Iterable[int]) -> str:
    return f"{sum(sums) % _MODULUS:064x}"


def fingerprint(shards: Iterable[Shard | ShardPage]) -> str:
    total = content_hex(int(shard.content, 16) for shard in shards)
    return hashlib.sha256(f"rows 1 {total}".encode()).hexdigest()


def mix_fingerprint(
    parts: Sequence[MixPart], phases: Sequence[Phase] = (), continues: Continuation | None = None
) -> str:
    def weighted(weights: Iterable[float]) -> str:
        return " ".join(sorted(f"{part.fingerprint}:{w:.12g}" for part, w in zip(parts, weights, strict=True)))

    lines = [f"mix 1 {weighted(part.weight for part in parts)}"]
    lines += [f"phase {phase.tokens} {weighted(phase.weights)}" for phase in phases]
    if continues:
        lines.append(f"continues {continues.step} {sorted(continues.settings.items())}")
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _delimited(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):  # by its bits, because the printing of floats may change between releases
        column = column.view(pa.uint32() if pa.types.is_float32(column.type) else pa.uint64())
    text = _joined(column) if pa.types.is_list(column.type) else column.cast(pa.string())
    return pc.binary_join_element_wise(pc.binary_length(text).cast(pa.string()), text, ":")


def _joined(lists: pa.Array) -> pa.Array:
    values = lists.values
    if values.type == pa.binary():  # files, which count by their hashes
        values = pa.array([hashlib.sha256(file).hexdigest() for file in values.to_pylist()], pa.string())
    items = _delimited(values).fill_null("-")
    offsets = pa.array(lists.offsets.to_numpy())
    return pc.binary_join(pa.ListArray.from_arrays(offsets, items, mask=lists.is_null()), "")
