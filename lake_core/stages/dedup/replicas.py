"""Between two rounds: finding the first members of the buckets that partitions share, and replicating them."""

import numpy as np
import pyarrow as pa

from lake_core.base.shuffle import Send, Shuffle, get, put
from lake_core.stages.dedup.arrays import ranges, runs
from lake_core.stages.dedup.verification import HEAD, OFFER, RANK, in_rank_order, rank_array, ranks_of, state_key
from lake_format.storage import Store

# For a partition: a bucket's horizon, or else a document of its own to send to another.
_NOTICE = pa.schema({"key": pa.uint64(), "rank": RANK, "document": pa.int64(), "to": pa.int64()})
_NOTHING_KNOWN, _ALL_KNOWN = b"", b"\xff" * 32


def find_heads(offered: Shuffle, part: int, send: Send) -> None:
    """For one range of keys: tell each partition its horizons, and which documents others need."""
    offers = in_rank_order(offered.receive(part, OFFER)).sort_by("key")
    keys, documents, partitions, is_open, wanted = (offers[n].to_numpy() for n in OFFER.names if n != "rank")
    starts, lengths = runs(keys)
    buckets, heads = np.repeat(np.arange(len(starts)), lengths), np.minimum(lengths, HEAD)
    horizons = np.where(lengths < HEAD, _ALL_KNOWN, ranks_of(offers["rank"])[starts + heads - 1])

    rows = np.flatnonzero(np.add.reduceat(is_open, starts)[buckets])
    rows = rows[np.unique(buckets[rows] * offered.parts + partitions[rows], return_index=True)[1]]
    ranks = rank_array(np.where(wanted[rows], horizons[buckets[rows]], _NOTHING_KNOWN))
    told = pa.table([keys[rows], ranks, *[pa.nulls(len(rows), pa.int64())] * 2], schema=_NOTICE)

    asking = rows[wanted[rows]]
    replicas = ranges(starts[buckets[asking]], heads[buckets[asking]])
    wanted_by = pa.table({"document": documents[replicas], "partition": partitions[replicas]})
    to = np.repeat(partitions[asking], heads[buckets[asking]])
    wanted_by = wanted_by.append_column("to", [to]).filter(to != partitions[replicas])
    wanted_by = wanted_by.group_by(wanted_by.column_names, use_threads=False).aggregate([])
    blank = [pa.nulls(len(wanted_by), field.type) for field in list(_NOTICE)[:2]]
    asked = pa.table([*blank, wanted_by["document"], wanted_by["to"]], schema=_NOTICE)
    send(pa.concat_tables([told, asked]), np.append(partitions[rows], wanted_by["partition"].to_numpy()))


def replicate(scratch: Store, sent: Shuffle, round: int, part: int, send: Send) -> None:
    """Send a partition's documents to those that need them."""
    notices = sent.receive(part, _NOTICE)
    horizons = notices.select(["key", "rank"]).filter(notices["to"].is_null())
    put(scratch, state_key("horizons", round, part), horizons)
    wanted_by = notices.select(["document", "to"]).drop_null().group_by(["document", "to"]).aggregate([])
    own = get(scratch, state_key("left", round, part))
    numbers = own["document"].to_numpy()
    order = np.argsort(numbers)
    rows = order[numbers[order].searchsorted(wanted_by["document"].to_numpy())]
    send(own.take(rows), wanted_by["to"].to_numpy())
