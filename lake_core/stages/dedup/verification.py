"""Step 4: a partition compares its candidates exactly, in the order of judging.

It leaves a document undecided where the verdict hangs on one that is undecided or unknown. Then it offers its first
members of each bucket that other partitions share. In the next round it has replicas of the first members of those
buckets over all partitions, and knows up to which rank each is complete: its horizon.
"""

from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.shuffle import Send, Shuffle, get, put
from lake_core.stages.dedup.arrays import first_of_each, range_of
from lake_core.stages.dedup.policy import BUCKET_LIMIT, I64, KEPT, REMOVED, U64, UNDECIDED, Policy
from lake_format.storage import Store

HEAD = 2 * BUCKET_LIMIT  # how many of a bucket's first members, kept or undecided, are known to all of its partitions
RANK = pa.binary(32)  # its bytes sort in the order of judging
_FOR_TRAINING = 1 << 32  # in a rank's first word: of two copies in a drop, the one with a given split stays
Ranks = npt.NDArray[np.bytes_]
DOCUMENT = pa.schema(
    {
        "document": pa.int64(),
        "rank": RANK,
        "source": pa.int32(),
        "status": pa.int8(),
        "key": pa.uint64(),  # for samples
        "buckets": pa.large_list(pa.uint64()),  # those that it shares
        "sizes": pa.large_list(pa.int64()),  # of these, over all partitions; 0 for one that is known to be whole here
        "features": pa.large_list(pa.uint64()),
    }
)
OFFER = pa.schema(
    {
        "key": pa.uint64(),
        "rank": RANK,
        "document": pa.int64(),
        "partition": pa.int64(),
        "open": pa.bool_(),  # whether the partition has an undecided member of the bucket
        "wanted": pa.bool_(),  # whether it has room for the bucket's replicas
    }
)
VERDICT = pa.schema(
    {
        "document": pa.int64(),
        "reason": pa.int8(),
        "duplicate_of": pa.string(),
        "twin_key": pa.uint64(),  # the twin's key for samples, so that a copy is in a sample when its twin is
        "similarity": pa.float32(),
        "full_buckets": pa.int64(),
    }
)
KEPT_ENTRY = pa.schema({"key": pa.uint64(), "rank": RANK, "document": pa.int64()})


def as_lists(values: npt.NDArray[Any], offsets: I64) -> pa.Array:
    return pa.LargeListArray.from_arrays(offsets, values)


def as_ranks(drop: int, for_training: npt.NDArray[np.bool_], pixels: I64, ids: U64, documents: I64) -> pa.Array:
    larger_first = (1 << 32) - 1 - np.minimum(pixels, (1 << 32) - 1)
    leading = (drop << 33) + for_training.astype(np.int64) * _FOR_TRAINING + larger_first
    words = np.column_stack([leading.astype(np.uint64), ids, documents.astype(np.uint64)])
    return rank_array(words.astype(">u8").view("S32").ravel())


def rank_array(ranks: Ranks) -> pa.Array:
    return pa.Array.from_buffers(RANK, len(ranks), [None, pa.py_buffer(np.ascontiguousarray(ranks))])


def ranks_of(column: pa.ChunkedArray) -> Ranks:
    chunks = (one for one in column.chunks if len(one))
    return np.concatenate(
        [np.zeros(0, "S32"), *(np.frombuffer(one.buffers()[1], "S32", len(one), 32 * one.offset) for one in chunks)]
    )


def in_rank_order(table: pa.Table) -> pa.Table:
    return table.take(np.argsort(ranks_of(table["rank"]), kind="stable"))


def flat(column: pa.ChunkedArray) -> tuple[npt.NDArray[Any], I64]:
    """A column of lists as values and offsets."""
    lengths = pc.list_value_length(column).fill_null(0).to_numpy()
    return np.require(pc.list_flatten(column).to_numpy(), requirements="W"), np.append(0, np.cumsum(lengths))


def state_key(kind: str, round: int, partition: int) -> str:
    return f"{kind}-{round}/{partition}"


def verify(
    scratch: Store, policy: Policy, round: int, arrivals: Shuffle, room: int, number: int, send: Send
) -> tuple[int, int, int]:
    """One round of one partition, which has `room` for so many replicas. It sends its offers.

    `arrivals` are its documents in round 0, and later its replicas. Returns how many documents are undecided, and the
    count and bytes of those that the next round needs.
    """
    arrived, is_alone = arrivals.receive(number, DOCUMENT), arrivals.parts == 1
    if round == 0:
        partition = _Partition(arrived)
        partition.sizes[(partition.sizes == partition.counts) | is_alone] = 0
        partition.horizons[partition.sizes > 0] = -1
    else:
        partition = _Partition(get(scratch, state_key("left", round - 1, number)), arrived)
        partition.learn(get(scratch, state_key("horizons", round - 1, number)))
    _decide(scratch, policy, round, number, partition)
    if is_alone:
        return 0, 0, 0
    left, offers = partition.left(), partition.offers(number, room)
    put(scratch, state_key("left", round, number), left)
    send(offers, range_of(offers["key"].to_numpy(), arrivals.parts))
    return int((partition.status[partition.own] == UNDECIDED).sum()), len(left), left.nbytes


def verify_the_rest(scratch: Store, policy: Policy, partitions: int, round: int) -> None:
    """When little is left, the first partition takes it over from all."""
    left = (get(scratch, state_key("left", round - 1, number)) for number in range(partitions))
    partition = _Partition(pa.concat_tables(left))
    partition.sizes[:] = 0
    _decide(scratch, policy, round, 0, partition)


def load_kernel() -> None:
    _Partition(DOCUMENT.empty_table()).judge(Policy((None,)))


def _decide(scratch: Store, policy: Policy, round: int, number: int, partition: "_Partition") -> None:
    decided = partition.judge(policy)
    put(scratch, state_key("verdicts", round, number), partition.verdicts(decided))
    put(scratch, state_key("kept", round, number), partition.kept_entries(decided))


class _Partition:
    """Documents in the order of judging. An entry is one document's membership of one bucket."""

    def __init__(self, own: pa.Table, replicas: pa.Table | None = None) -> None:
        table = pa.concat_tables([own, replicas]) if replicas else own
        ranks = ranks_of(table["rank"])
        order = np.argsort(ranks, kind="stable")
        self.table, self.ranks, self.own = table.take(order), ranks[order], order < len(own)
        self.status = self.table["status"].to_numpy().copy()
        self.sources = self.table["source"].to_numpy().astype(np.int64)
        self.ids = self.ranks.view(">u8").reshape(-1, 4)[:, 1:3].astype(np.uint64)
        keys, self.bounds = flat(self.table["buckets"])
        self.owners = np.repeat(np.arange(len(order)), np.diff(self.bounds))
        self.keys, self.buckets, self.counts = np.unique(keys, return_inverse=True, return_counts=True)
        self.sizes, mine = np.zeros(len(self.keys), np.int64), self.own[self.owners]
        self.sizes[self.buckets[mine]] = flat(self.table["sizes"])[0][mine]
        self.horizons = np.full(len(self.keys), len(order))

    def learn(self, horizons: pa.Table) -> None:
        """A shared bucket that has none has no undecided member anywhere, and matters no more."""
        named = self.keys.searchsorted(horizons["key"].to_numpy())
        self.horizons[named] = self.ranks.searchsorted(ranks_of(horizons["rank"]), "right") - 1
        sizes, self.sizes = self.sizes, np.zeros_like(self.sizes)
        self.sizes[named] = sizes[named]

    def judge(self, policy: Policy) -> I64:
        """Returns those that it has decided."""
        from lake_core.stages.dedup.greedy import judge

        count, due = len(self.own), self.own & (self.status == UNDECIDED)
        self.twins, self.similarities, self.full = np.full(count, -1), np.zeros(count), np.zeros(count, np.int64)
        thresholds = np.array([nearness.threshold if nearness else 1.0 for nearness in (*policy.within, policy.across)])
        kinds, slots = (
            (self.keys & np.uint64(3)).astype(np.int64),
            np.append(0, np.cumsum(np.minimum(self.counts, HEAD))),
        )
        documents = (due, self.status, self.sources, self.ids, *flat(self.table["features"]))
        buckets = (self.bounds, self.buckets, kinds, slots, self.horizons)
        judge(*documents, *buckets, thresholds, BUCKET_LIMIT, self.twins, self.similarities, self.full)
        return np.flatnonzero(due & (self.status != UNDECIDED))

    def verdicts(self, decided: I64) -> pa.Table:
        rows = decided[(self.twins[decided] >= 0) | (self.full[decided] > 0)]
        twins, kept = self.twins[rows], self.twins[rows] < 0
        reasons = 2 * (self.sources[twins] != self.sources[rows]) + (self.ids[twins] != self.ids[rows]).any(axis=1)
        ids = np.frombuffer(self.ids[twins].astype(">u8").tobytes().hex().encode(), "S32")
        columns = [
            self.table["document"].take(rows),
            pa.array(reasons.astype(np.int8), mask=kept),
            pa.array(ids, pa.binary(), mask=kept).cast(pa.string()),
            self.table["key"].take(pa.array(twins, mask=kept)),
            pa.array(self.similarities[rows].astype(np.float32), mask=kept),
            self.full[rows],
        ]
        return pa.table(columns, schema=VERDICT)

    def kept_entries(self, decided: I64) -> pa.Table:
        """For the index."""
        kept = np.zeros(len(self.own), np.bool_)
        kept[decided] = self.status[decided] == KEPT
        return pa.table(self._first(kept[self.owners], BUCKET_LIMIT)[1], schema=KEPT_ENTRY)

    def left(self) -> pa.Table:
        """The documents and entries that a later verdict can hang on."""
        entries = self._live() & ((self.sizes > 0) | self._open())[self.buckets]
        lengths = np.bincount(self.owners[entries], minlength=len(self.own))
        rows, buckets = np.flatnonzero(lengths), self.buckets[entries]
        offsets = np.append(0, np.cumsum(lengths[rows]))
        changed = {"buckets": as_lists(self.keys[buckets], offsets), "sizes": as_lists(self.sizes[buckets], offsets)}
        changed["status"] = self.status[rows]
        return pa.table(
            [changed[n] if n in changed else self.table[n].take(rows) for n in DOCUMENT.names], DOCUMENT.names
        )

    def offers(self, partition: int, room: int) -> pa.Table:
        shared = self._live() & (self.sizes > 0)[self.buckets]
        # Replicas are asked for in the order of judging, and always for the first document, so every round decides one.
        asking = np.flatnonzero(shared & (self.status == UNDECIDED)[self.owners])
        asking = asking[np.sort(np.unique(self.buckets[asking], return_index=True)[1])]
        fits = np.cumsum(np.minimum(self.sizes[self.buckets[asking]] - 1, HEAD)) <= room
        wanted = np.zeros(len(self.keys), np.bool_)
        wanted[self.buckets[asking]] = fits | (self.owners[asking] == self.owners[asking[:1]])
        buckets, columns = self._first(shared, HEAD)
        return pa.table(
            [*columns, np.full(len(buckets), partition), self._open()[buckets], wanted[buckets]], schema=OFFER
        )

    def _live(self) -> npt.NDArray[np.bool_]:
        return (self.own & (self.status != REMOVED))[self.owners]

    def _open(self) -> npt.NDArray[np.bool_]:
        """By bucket."""
        undecided = (self.own & (self.status == UNDECIDED))[self.owners]
        return np.bincount(self.buckets[undecided], minlength=len(self.keys)) > 0

    def _first(self, entries: npt.NDArray[np.bool_], most: int) -> tuple[I64, list[Any]]:
        """Each bucket's first so many of these: their buckets, and their keys, ranks and numbers."""
        chosen = np.flatnonzero(entries)[first_of_each(self.keys[self.buckets[entries]], most)]
        buckets, rows = self.buckets[chosen], self.owners[chosen]
        return buckets, [self.keys[buckets], rank_array(self.ranks[rows]), self.table["document"].take(rows)]
