"""Tasks that take the partitions' verdicts to the chunks' outputs, and the kept documents to the index."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.base.shuffle import Shuffle, get
from lake_core.runtime.chunks import StageOutput, output_path, read_base, spread, with_reasons, write_output
from lake_core.runtime.statistics import Stopwatch, compare
from lake_core.stages.dedup.groups import first_of_each, range_of
from lake_core.stages.dedup.index import Run
from lake_core.stages.dedup.policy import BUCKET_LIMIT, OUTPUT, REASONS
from lake_core.stages.dedup.pool import I64, Member, Team, members_of, place_of
from lake_core.stages.dedup.verification import KEPT_ENTRY, VERDICT, in_rank_order, state_key
from lake_format.storage import Store

COLUMNS = ("duplicate_of", "twin_key", "similarity")


@dataclass(frozen=True, slots=True)
class Report:
    """Sends on what one partition has decided in all its rounds."""

    scratch: Store
    verdicts: Shuffle
    kept: Shuffle
    firsts: I64  # each team's first document
    rounds: int
    number: int

    def __str__(self) -> str:
        return f"the verdicts of home {self.number}"

    def run(self) -> None:
        verdicts, kept = (
            pa.concat_tables(get(self.scratch, state_key(kind, round, self.number)) for round in range(self.rounds))
            for kind in ("verdicts", "kept")
        )
        self.verdicts.send(
            self.number, verdicts, self.firsts.searchsorted(verdicts["document"].to_numpy(), "right") - 1
        )
        self.kept.send(self.number, kept, range_of(kept["key"].to_numpy(), self.kept.parts))


@dataclass(frozen=True, slots=True)
class IndexKept:
    """Indexes the first kept documents of the shared buckets in one range of keys."""

    index: Store
    kept: Shuffle
    shared: Run
    number: int

    def __str__(self) -> str:
        return f"part {self.number} of the band index"

    def run(self) -> int:
        entries = in_rank_order(self.kept.receive(self.number, KEPT_ENTRY))
        entries = entries.take(first_of_each(entries["key"].to_numpy(), BUCKET_LIMIT))
        self.shared.write(self.index, self.number, entries["key"].to_numpy(), entries["document"].to_numpy())
        return len(entries)


@dataclass(frozen=True, slots=True)
class Mark:
    """Writes the decisions on a team's chunks as their outputs."""

    store: Store
    verdicts: Shuffle | None  # None if no document had a candidate
    keys: Mapping[int, str]  # by turn
    number: int
    team: Team

    def __str__(self) -> str:
        return f"the duplicates in {self.team[0].marker.rpartition('/')[0]}"

    def run(self) -> list[StageOutput]:
        watch = Stopwatch()
        verdicts = self.verdicts.receive(self.number, VERDICT) if self.verdicts else VERDICT.empty_table()
        verdicts = verdicts.sort_by("document")
        numbers = verdicts["document"].to_numpy()
        return [self._write(one, verdicts[one.span(numbers)], watch) for one in members_of(self.store, self.team)]

    def _write(self, member: Member, own: pa.Table, watch: Stopwatch) -> StageOutput:
        rows, before = own["document"].to_numpy() - member.first, read_base(self.store, member.chunk)
        reasons = spread(pc.take(pa.array(REASONS), own["reason"]), rows, len(before))
        after = with_reasons(before, reasons)
        for name in COLUMNS:
            after = after.append_column(name, spread(own[name], rows, len(before)))
        key = cache_key(self.keys[place_of(member.first)[0]], member.chunk.top.key)
        write_output(self.store, output_path(member.chunk.folder, OUTPUT, key), after)
        counts = {"comparisons_skipped": pc.sum(own["full_buckets"]).as_py()}
        statistics = replace(compare(before, after), counts={name: count for name, count in counts.items() if count})
        return StageOutput(OUTPUT, key, COLUMNS, watch.stamp(statistics))
