"""What became of one source's records."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from lake_core.runtime.chunks import ERASED, Chunk, read_base
from lake_core.runtime.statistics import add_counts, count_values, stage_of
from lake_core.stages.extract.stage import NO_DOCUMENT, Extraction
from lake_core.stages.privacy.stage import ScreeningStage
from lake_format.manifest import Manifest
from lake_format.storage import Store


@dataclass(frozen=True)
class FunnelStep:
    stage: str
    records_in: int
    records_out: int


@dataclass(frozen=True)
class Fates:
    records: int
    removed: Mapping[str, int]  # by reason, the commonest first

    @classmethod
    def of_ledgers(cls, chunks: Iterable[Chunk]) -> Self:
        """From their statistics, so no output is read."""
        records, removed = 0, Counter[str]()
        for chunk in chunks:
            own = removed_in(chunk)
            records += chunk.rows
            removed.update(own)
            removed[ERASED] += max(0, chunk.rows - chunk.top.statistics.records_out - sum(own.values()))
        return cls(records, add_counts([+removed]))

    @classmethod
    def of_version(cls, store: Store, manifest: Manifest, chunks: Iterable[Chunk]) -> Self:
        """An erasure's successor has its predecessor's statistics, so its ledgers are read."""
        if not manifest.predecessors:
            return cls.of_ledgers(chunks)
        reasons = [read_base(store, chunk)["reason"] for chunk in chunks]
        return cls(sum(map(len, reasons)), add_counts(count_values(own.drop_null()) for own in reasons))

    @property
    def documents(self) -> int:
        """The records, but for captions and whatever else only lies beside the documents."""
        return self.records - beside_documents(self.removed)

    @property
    def losses(self) -> list[str]:
        """The reasons for which documents went, the commonest first."""
        return [reason for reason in self.removed if not beside_documents({reason: 1})]

    @property
    def kept(self) -> int:
        return self.records - sum(self.removed.values())

    def funnel(self, stages: Sequence[str]) -> list[FunnelStep]:
        """A step for each of these that removed a record, and for erasures."""
        lost, steps, left = add_counts({stage_of(r): count} for r, count in self.removed.items()), [], self.records
        for stage in filter(lost.get, dict.fromkeys([ERASED, *stages, *lost])):
            steps.append(FunnelStep(stage, left, left - lost[stage]))
            left -= lost[stage]
        return steps


def removed_in(chunk: Chunk) -> dict[str, int]:
    """The ledger counts all that was removed after screening."""
    return add_counts(output.statistics.removed for output in (*chunk.up_to(ScreeningStage.name).outputs, chunk.top))


def beside_documents(removed: Mapping[str, int]) -> int:
    return sum(removed.get(f"{Extraction.name}:{rule}", 0) for rule in NO_DOCUMENT)
