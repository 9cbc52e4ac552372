"""Step 2: finding which documents share a bucket, with each other or with those in the index."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from lake_core.base.shuffle import Send, Shuffle
from lake_core.runtime.statistics import Statistics, added
from lake_core.stages.dedup.arrays import range_of, runs, scattered
from lake_core.stages.dedup.index import Run, Tier, probe
from lake_core.stages.dedup.numbering import ROW_BITS, ChunkGroup
from lake_core.stages.dedup.policy import I64, Policy
from lake_core.stages.dedup.signatures import cost_of_signing, read_keys
from lake_format.storage import Store

_KEYS = pa.schema({"key": pa.uint64(), "document": pa.int64(), "count": pa.int32()})
# A member of a shared bucket, with the bucket's size and its first document.
MEMBER = pa.schema({"key": pa.uint64(), "document": pa.int64(), "size": pa.int64(), "anchor": pa.int64()})


def send_keys(store: Store, policy: Policy, parts: int, group: ChunkGroup, send: Send) -> Statistics:
    """Each key goes once, with a count, so that a hot bucket is no load on the task that joins it.

    Returns what the signatures cost that the source's own run of stages has made for it.
    """
    chunks, within = list(group.read(store)), policy.within[0] if len(policy.within) == 1 else None
    made = [cost_of_signing(store, within, one.chunk) for one in chunks if within and one.chunk.top.stage == "screened"]
    found = [read_keys(store, one, policy) for one in chunks]
    keys, documents = (np.concatenate(column) for column in zip(*found, strict=True))
    order = np.argsort(keys)
    keys = keys[order]
    starts, counts = runs(keys)
    firsts = np.minimum.reduceat(documents[order], starts)
    table = pa.table([keys[starts], firsts, counts.astype(np.int32)], schema=_KEYS)
    send(table, range_of(keys[starts], parts))
    return added(made)


def join_buckets(
    index: Store, tiers: Sequence[Tier], alone: Run, sent: Shuffle, firsts: I64, old_parts: int, part: int, send: Send
) -> tuple[int, int, int]:
    """For one range of keys: index those that one document holds, and tell the members of the other buckets.

    A new member goes to the part of its group, which begins with one of `firsts`, and an old one to one of the
    `old_parts` after those. Returns how many entries it indexed, how many are shared, and how many of those are old.
    """
    new = sent.receive(part, _KEYS)
    keys, documents, counts = (column.to_numpy() for column in new.columns)
    if tiers:
        old = probe(index, tiers, np.unique(keys))
        keys, documents = np.concatenate([keys, old["key"]]), np.concatenate([documents, old["document"]])
        counts = np.concatenate([counts, np.ones(len(old), np.int32)])
    order = np.argsort(keys)
    keys, documents = keys[order], documents[order]
    starts, lengths = runs(keys)
    sizes = np.add.reduceat(counts[order], starts, dtype=np.int64)
    alone.write(index, part, keys[starts[sizes == 1]], documents[starts[sizes == 1]])

    shared, anchors = sizes > 1, np.minimum.reduceat(documents, starts)
    rows = np.repeat(shared, lengths)
    described = [np.repeat(values[shared], lengths[shared]) for values in (sizes, anchors)]
    documents = documents[rows]
    parts = firsts.searchsorted(documents, "right") - 1
    is_old = parts < 0
    if is_old.any():
        parts[is_old] = len(firsts) + scattered(documents[is_old] >> ROW_BITS, old_parts)
    send(pa.table([keys[rows], documents, *described], schema=MEMBER), parts)
    return int((~shared).sum()), int(sizes[shared].sum()), int(is_old.sum())
