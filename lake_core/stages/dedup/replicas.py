"""Between two rounds: finding the first members of the buckets that partitions share, and lending them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from lake_core.base.shuffle import Shuffle, get, put
from lake_core.stages.dedup.groups import ranges, runs
from lake_core.stages.dedup.verification import HEAD, OFFER, RANK, in_rank_order, rank_array, ranks_of, state_key
from lake_format.storage import Store

# For a partition: a bucket's horizon, or else a document of its own to lend to another.
_NOTICE = pa.schema({"key": pa.uint64(), "rank": RANK, "document": pa.int64(), "to": pa.int64()})
_NOTHING_KNOWN, _ALL_KNOWN = b"", b"\xff" * 32


@dataclass(frozen=True, slots=True)
class FindHeads:
    """For one range of keys."""

    offers: Shuffle
    notices: Shuffle
    number: int

    def __str__(self) -> str:
        return f"the heads of buckets, part {self.number}"

    def run(self) -> None:
        offers = in_rank_order(self.offers.receive(self.number, OFFER)).sort_by("key")
        keys, documents, partitions, is_open, wanted = (offers[n].to_numpy() for n in OFFER.names if n != "rank")
        starts, lengths = runs(keys)
        buckets, heads = np.repeat(np.arange(len(starts)), lengths), np.minimum(lengths, HEAD)
        horizons = np.where(lengths < HEAD, _ALL_KNOWN, ranks_of(offers["rank"])[starts + heads - 1])

        rows = np.flatnonzero(np.add.reduceat(is_open, starts)[buckets])
        rows = rows[np.unique(buckets[rows] * self.notices.parts + partitions[rows], return_index=True)[1]]
        ranks = rank_array(np.where(wanted[rows], horizons[buckets[rows]], _NOTHING_KNOWN))
        told = pa.table([keys[rows], ranks, *[pa.nulls(len(rows), pa.int64())] * 2], schema=_NOTICE)

        asking = rows[wanted[rows]]
        replicas = ranges(starts[buckets[asking]], heads[buckets[asking]])
        loans = pa.table({"document": documents[replicas], "home": partitions[replicas]})
        to = np.repeat(partitions[asking], heads[buckets[asking]])
        loans = loans.append_column("to", [to]).filter(to != partitions[replicas])
        loans = loans.group_by(loans.column_names, use_threads=False).aggregate([])
        blank = [pa.nulls(len(loans), field.type) for field in list(_NOTICE)[:2]]
        asked = pa.table([*blank, loans["document"], loans["to"]], schema=_NOTICE)
        self.notices.send(
            self.number, pa.concat_tables([told, asked]), np.append(partitions[rows], loans["home"].to_numpy())
        )


@dataclass(frozen=True, slots=True)
class Lend:
    """Sends a partition's documents to the partitions that need them as replicas."""

    scratch: Store
    notices: Shuffle
    replicas: Shuffle
    round: int
    number: int

    def __str__(self) -> str:
        return f"the guests from home {self.number}"

    def run(self) -> None:
        notices = self.notices.receive(self.number, _NOTICE)
        horizons = notices.select(["key", "rank"]).filter(notices["to"].is_null())
        put(self.scratch, state_key("horizons", self.round, self.number), horizons)
        loans = notices.select(["document", "to"]).drop_null().group_by(["document", "to"]).aggregate([])
        own = get(self.scratch, state_key("left", self.round, self.number))
        numbers = own["document"].to_numpy()
        order = np.argsort(numbers)
        rows = order[numbers[order].searchsorted(loans["document"].to_numpy())]
        self.replicas.send(self.number, own.take(rows), loans["to"].to_numpy())
