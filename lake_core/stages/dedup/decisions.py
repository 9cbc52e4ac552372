"""Step 5: taking the partitions' verdicts to the chunks' outputs, and the kept documents to the index."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import cache_key
from lake_core.base.shuffle import Send, Shuffle, get
from lake_core.runtime.chunks import StageOutput, output_path, read_base, spread, with_reasons, write_output
from lake_core.runtime.statistics import Stopwatch, compare
from lake_core.stages.dedup.arrays import first_of_each, range_of
from lake_core.stages.dedup.index import Run
from lake_core.stages.dedup.numbering import ChunkGroup, NumberedChunk, place_of
from lake_core.stages.dedup.policy import BUCKET_LIMIT, I64, OUTPUT, REASONS
from lake_core.stages.dedup.verification import KEPT_ENTRY, VERDICT, in_rank_order, state_key
from lake_format.storage import Store

COLUMNS = ("duplicate_of", "twin_key", "similarity")


def send_decisions(
    scratch: Store, firsts: I64, kept: Shuffle, rounds: int, took_over: bool, partition: int, send: Send
) -> None:
    """Of one partition, over its rounds: the verdicts to the groups that begin with `firsts`, and what it `kept`."""
    if took_over and partition == 0:
        rounds += 1

    def read(kind: str) -> pa.Table:
        return pa.concat_tables(get(scratch, state_key(kind, round, partition)) for round in range(rounds))

    verdicts, entries = read("verdicts"), read("kept")
    send(verdicts, firsts.searchsorted(verdicts["document"].to_numpy(), "right") - 1)
    kept.send(partition, entries, range_of(entries["key"].to_numpy(), kept.parts))


def index_kept(index: Store, kept: Shuffle, run: Run, part: int) -> int:
    """Index the first kept documents of the shared buckets in one range of keys."""
    entries = in_rank_order(kept.receive(part, KEPT_ENTRY))
    entries = entries.take(first_of_each(entries["key"].to_numpy(), BUCKET_LIMIT))
    run.write(index, part, entries["key"].to_numpy(), entries["document"].to_numpy())
    return len(entries)


def write_decisions(
    store: Store, sent: Shuffle | None, keys: Mapping[int, str], group: ChunkGroup
) -> list[StageOutput]:
    """`sent` is None if no document had a candidate. `keys` are by the drops' positions."""
    watch = Stopwatch()
    verdicts = sent.receive(group.number, VERDICT) if sent else VERDICT.empty_table()
    verdicts = verdicts.sort_by("document")
    numbers = verdicts["document"].to_numpy()
    return [_write(store, keys, one, verdicts[one.span(numbers)], watch) for one in group.read(store)]


def _write(
    store: Store, keys: Mapping[int, str], numbered: NumberedChunk, own: pa.Table, watch: Stopwatch
) -> StageOutput:
    rows, before = own["document"].to_numpy() - numbered.first, read_base(store, numbered.chunk)
    reasons = spread(pc.take(pa.array(REASONS), own["reason"]), rows, len(before))
    after = with_reasons(before, reasons)
    for name in COLUMNS:
        after = after.append_column(name, spread(own[name], rows, len(before)))
    key = cache_key(keys[place_of(numbered.first)[0]], numbered.chunk.top.key)
    write_output(store, output_path(numbered.chunk.folder, OUTPUT, key), after)
    counts = {"comparisons_skipped": pc.sum(own["full_buckets"]).as_py()}
    statistics = replace(compare(before, after), counts={name: count for name, count in counts.items() if count})
    return StageOutput(OUTPUT, key, COLUMNS, watch.stamp(statistics))
