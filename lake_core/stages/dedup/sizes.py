"""How a batch of dedup is cut into tasks. No task's share follows the size of the corpus."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from lake_core.runtime.chunk_lists import ChunkPage
from lake_core.stages.dedup.index import Tier
from lake_core.stages.dedup.policy import Nearness, Policy
from lake_core.stages.dedup.pool import Stretch, Team, chunk_number

JOIN_ENTRIES = 4_000_000
TEAM_DOCUMENTS, TEAM_BYTES = 100_000, 96 << 20
PARTITION_DOCUMENTS, PARTITION_BYTES = 100_000, 64 << 20
CROWD = 256  # a larger bucket is shared out among partitions
_SMALLEST_TEAM_BYTES = 4 << 20
_ENTRIES_WORTH_A_TASK = 50_000
_PROBES_A_TASK = 2000  # each of which may be a request of its own


@dataclass
class Sizes:
    policy: Policy
    workers: int
    teams: list[Team] = field(default_factory=list)
    rows: int = 0
    documents: int = 0
    bytes: int = 0
    weight: int = 1  # of a byte of text, in a team's memory

    def add(self, pages: Iterable[tuple[int, int, str, ChunkPage]]) -> None:
        """Each with its turn, its source and its marker. The first teams are small, so that a small batch has several."""
        team: list[Stretch] = []
        documents = size = 0
        for turn, source, marker, page in pages:
            for at, chunk in enumerate(page.chunks):
                number, statistics = chunk_number(turn, page.number, at), chunk.top.statistics
                if team and team[-1].marker == marker and at:
                    team[-1] = replace(team[-1], count=team[-1].count + 1)
                else:
                    team.append(Stretch(marker, source, number, 1))
                documents, size = documents + statistics.records_out, size + statistics.bytes_out
                self.rows += chunk.rows
                self.documents += statistics.records_out
                self.bytes += statistics.bytes_out
                most = min(TEAM_BYTES // self.weight, _SMALLEST_TEAM_BYTES + self.bytes // (4 * self.workers))
                if documents >= TEAM_DOCUMENTS or size >= most:
                    self.teams.append(tuple(team))
                    team, documents, size = [], 0, 0
        self.teams += [tuple(team)] if team else []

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
        return max(len(self.teams), min(self.workers, self.documents // 100))

    @property
    def partition_documents(self) -> int:
        return max(1, min(PARTITION_DOCUMENTS, PARTITION_BYTES * self.documents // max(self.bytes, 1)))

    def partitions(self, shared: int, old: int) -> int:
        """From the entries in shared buckets, and the old ones among them."""
        return -(-min(shared, self.documents + old) // self.partition_documents)


def _bands(nearness: Nearness | None) -> int:
    """About how many keys a document has for it."""
    return 0 if nearness is None else nearness.signatures.banding.bands if nearness.signatures.banding else 32
