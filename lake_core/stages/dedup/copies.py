"""Finding the exact and near copies in a batch: signatures, buckets, candidates, verification, decisions.

Each step has a file of that name. Rows pass between the steps through shuffles, and the driver sees only counts.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from lake_core.base.shuffle import Shuffle
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk
from lake_core.runtime.stage import stage_key
from lake_core.runtime.statistics import added
from lake_core.stages.dedup import sizes as limits
from lake_core.stages.dedup.batch import Batch, Judged
from lake_core.stages.dedup.buckets import join_buckets, send_keys
from lake_core.stages.dedup.candidates import EarlierPart, send_candidates
from lake_core.stages.dedup.decisions import index_kept, send_decisions, write_decisions
from lake_core.stages.dedup.incremental import Dedup
from lake_core.stages.dedup.index import Run
from lake_core.stages.dedup.policy import BUCKET_LIMIT, OUTPUT, VERSION, Policy
from lake_core.stages.dedup.replicas import find_heads, replicate
from lake_core.stages.dedup.signatures import signatures_path
from lake_core.stages.dedup.sizes import Sizes
from lake_core.stages.dedup.verification import verify, verify_the_rest

_REPLICAS = 4  # that a partition has room for, for each document that it is meant to hold


class CopyDedup(Dedup):
    """Within a drop the order is: given split, larger picture, id, file, record. One goes for an earlier kept one."""

    output = OUTPUT

    def __init__(self, inputs: Sequence[ChunkList], policy: Policy, ranks: Sequence[int] = ()) -> None:
        self.policy = policy
        nearnesses = [one and (one, stage_key(one.signatures)) for one in (*policy.within, policy.across)]
        super().__init__(inputs, (VERSION, BUCKET_LIMIT, nearnesses), ranks)

    def new_sizes(self, workers: int) -> Sizes:
        return Sizes(self.policy, workers)

    def side_files(self, source: int, chunk: Chunk) -> Iterator[str]:
        """The signatures, from which it can make the index again."""
        return (signatures_path(one, chunk) for one in (self.policy.within[source], self.policy.across) if one)

    def judge(self, batch: Batch) -> Judged:
        engine, store, scratch, sizes, policy = batch.engine, batch.store, batch.scratch, batch.sizes, self.policy
        no_copies = partial(write_decisions, store, None, batch.keys)
        if not sizes.documents:
            return Judged(no_copies)
        groups, joins = sizes.groups, sizes.joins(batch.tiers)
        firsts = np.array([group.ranges[0].first for group in groups], np.int64)

        keys, costs = engine.shuffle("signatures", partial(send_keys, store, policy, joins), groups, scratch, joins)
        engine.spent = added([engine.spent, *costs])

        alone, old_parts = Run.new(joins, sizes.entries), sizes.old_fetches if batch.tiers else 0
        join = partial(join_buckets, batch.index, batch.tiers, alone, keys, firsts, old_parts)
        members, counts = engine.shuffle("buckets", join, range(joins), scratch, len(groups) + old_parts)
        indexed, shared, old = np.sum(counts, axis=0).tolist()
        keys.discard()
        if not shared:
            return Judged(no_copies, indexed, (alone,))

        partitions = sizes.partitions(shared, old)
        of_earlier = range(len(groups), members.parts) if old else ()
        among = [*groups, *(EarlierPart(number, batch.earlier) for number in of_earlier)]
        fetch = partial(send_candidates, store, policy, members, partitions, limits.CROWD)
        candidates, _ = engine.shuffle("candidates", fetch, among, scratch, partitions)
        members.discard()

        rounds, took_over = self._verify(batch, candidates)

        kept = Shuffle.between(scratch, "kept", partitions, sizes.tasks_for(shared))
        report = partial(send_decisions, scratch, firsts, kept, rounds, took_over)
        verdicts, _ = engine.shuffle("verdicts", report, range(partitions), scratch, len(groups))
        engine.relay("verdicts", kept)
        run = Run.new(kept.parts, shared)
        indexed += sum(engine.map("index", partial(index_kept, batch.index, kept, run), range(kept.parts)))
        return Judged(partial(write_decisions, store, verdicts, batch.keys), indexed, (alone, run))

    def _verify(self, batch: Batch, arrivals: Shuffle) -> tuple[int, bool]:
        """Round by round. Returns how many there were, and whether the first partition then took over the rest."""
        engine, scratch, partitions, most = batch.engine, batch.scratch, arrivals.parts, batch.sizes.partition_documents
        numbers, round = range(partitions), 0
        while True:
            # The last round's offers are never read, so they are relayed only once another round is due.
            offers = Shuffle.between(scratch, f"offers-{round}", partitions, partitions)
            compare = partial(verify, scratch, self.policy, round, arrivals, _REPLICAS * most)
            counts = engine.map("verification", compare, numbers, map(offers.sender, numbers))
            undecided, left, size = np.sum(counts, axis=0).tolist()
            arrivals.discard()
            if not undecided:
                return round + 1, False
            if left <= most and size <= _REPLICAS * limits.PARTITION_BYTES:
                engine.map("verification", partial(verify_the_rest, scratch, self.policy, partitions), [round + 1])
                return round + 1, True
            engine.relay("verification", offers)
            notices, _ = engine.shuffle("heads", partial(find_heads, offers), numbers, scratch, partitions)
            copy = partial(replicate, scratch, notices, round)
            arrivals, _ = engine.shuffle("replicas", copy, numbers, scratch, partitions)
            for folder in (offers.name, notices.name, f"left-{round - 1}"):
                scratch.delete_folder(folder)
            round += 1
