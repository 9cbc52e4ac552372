"""How a batch of dedup is cut into tasks. No task's share follows the size of the corpus."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from lake_core.runtime.chunk_lists import ChunkPage
from lake_core.stages.dedup.index import Tier
from lake_core.stages.dedup.numbering import ChunkGroup, ChunkRange, chunk_number
from lake_core.stages.dedup.policy import Nearness, Policy

JOIN_ENTRIES = 4_000_000
GROUP_DOCUMENTS, GROUP_BYTES = 100_000, 96 << 20
PARTITION_DOCUMENTS, PARTITION_BYTES = 100_000, 64 << 20
CROWD = 256  # a larger bucket is shared out among partitions
_SMALLEST_GROUP_BYTES = 4 << 20
_ENTRIES_WORTH_A_TASK = 50_000
_PROBES_A_TASK = 2000  # each of which may be a request of its own


@dataclass
class Sizes:
    policy: Policy
    workers: int
    groups: list[ChunkGroup] = field(default_factory=list)
    documents: int = 0
    bytes: int = 0
    weight: int = 1  # of a byte of text, in a task's memory

    def add(self, pages: Iterable[tuple[int, int, str, ChunkPage]]) -> None:
        """Each with its drop's position, its source and its marker."""
        ranges: list[ChunkRange] = []
        documents = size = 0
        for drop, source, marker, page in pages:
            for at, chunk in enumerate(page.chunks):
                number, statistics = chunk_number(drop, page.number, at), chunk.top.statistics
                if ranges and ranges[-1].marker == marker and at:
                    ranges[-1] = replace(ranges[-1], count=ranges[-1].count + 1)
                else:
                    ranges.append(ChunkRange(marker, source, number, 1))
                documents, size = documents + statistics.records_out, size + statistics.bytes_out
                self.documents += statistics.records_out
                self.bytes += statistics.bytes_out
                # The first groups are small, so that a small batch has several.
                most = min(GROUP_BYTES // self.weight, _SMALLEST_GROUP_BYTES + self.bytes // (4 * self.workers))
                if documents >= GROUP_DOCUMENTS or size >= most:
                    self.groups.append(ChunkGroup(len(self.groups), tuple(ranges)))
                    ranges, documents, size = [], 0, 0
        if ranges:
            self.groups.append(ChunkGroup(len(self.groups), tuple(ranges)))

    @property
    def entries(self) -> int:
        return self.documents * (1 + _bands(self.policy.across) + max(map(_bands, self.policy.within)))

    def joins(self, tiers: Sequence[Tier]) -> int:
        files = sum(run.files for tier in tiers for run in tier.runs)
        return max(self.tasks_for(self.entries), min(files, self.entries) // _PROBES_A_TASK)

    def tasks_for(self, entries: int) -> int:
        return entries // JOIN_ENTRIES + min(self.workers, 1 + entries // _ENTRIES_WORTH_A_TASK)

    @property
    def old_fetches(self) -> int:
        return max(len(self.groups), min(self.workers, self.documents // 100))

    @property
    def partition_documents(self) -> int:
        return max(1, min(PARTITION_DOCUMENTS, PARTITION_BYTES * self.documents // max(self.bytes, 1)))

    def partitions(self, shared: int, old: int) -> int:
        """From the entries in shared buckets, and the old ones among them."""
        return -(-min(shared, self.documents + old) // self.partition_documents)


def _bands(nearness: Nearness | None) -> int:
    """About how many keys a document has for it."""
    if nearness is None:
        return 0
    return nearness.signatures.banding.bands if nearness.signatures.banding else 32
