"""What a stage did to a chunk, and sums of that."""

import math
import os
import socket
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_format.manifest import StageStatistics
from lake_format.storage.usage import USAGE

# Among a ledger output's counts: a hash of which rows it keeps, for the keys of the shards.
KEPT_ROWS = "kept_rows_hash"
EARLIER = "earlier builds"
_LATENCY_STEP = 1.1
_NOTES = 3
_COSTS = ("milliseconds", "cpu_seconds", "requests", "bytes_written")
_SUMMED = ("records_in", "records_out", "bytes_in", "bytes_out", *_COSTS)


@dataclass(frozen=True)
class Statistics:
    records_in: int = 0
    records_out: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    removed: Mapping[str, int] = field(default_factory=dict)  # by reason
    removed_bytes: Mapping[str, int] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()  # a few sentences on unreadable parts, which give file numbers and no names
    worker: str = ""
    milliseconds: float = 0.0
    cpu_seconds: float = 0.0
    requests: int = 0  # to storage
    bytes_written: int = 0
    latencies: Mapping[str, int] = field(default_factory=dict)  # in a sum: how many chunks took about so long


class Stopwatch:
    def __init__(self) -> None:
        self._last = self._read()

    def stamp(self, statistics: Statistics) -> Statistics:
        """The statistics with this worker's name and the costs since the start or the last stamp."""
        last, self._last = self._last, self._read()
        costs = {name: round(now - then, 5) for name, now, then in zip(_COSTS, self._last, last, strict=True)}
        return replace(statistics, worker=f"{socket.gethostname()}:{os.getpid()}", **costs)

    @staticmethod
    def _read() -> tuple[Any, ...]:
        return time.perf_counter() * 1000, time.process_time(), USAGE.requests, USAGE.bytes_written


def charged(statistics: Statistics, spent: Statistics, share: float) -> Statistics:
    """With a share of the costs of work that served many chunks at once."""
    return replace(statistics, **{n: round(getattr(statistics, n) + share * getattr(spent, n), 5) for n in _COSTS})


def costs_only(statistics: Statistics) -> Statistics:
    return replace(statistics, records_in=0, records_out=0, bytes_in=0, bytes_out=0, removed={}, removed_bytes={})


def counts_only(statistics: Statistics) -> Statistics:
    return Statistics(
        statistics.records_in, statistics.records_out, statistics.bytes_in, statistics.bytes_out, statistics.removed
    )


def count_values(values: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    return {item["values"]: item["counts"] for item in pc.value_counts(values.drop_null()).to_pylist()}


def compare(before: pa.Table, after: pa.Table) -> Statistics:
    """The statistics of a stage that turned one output's base columns into the other's."""
    came, left = before["reason"].is_null(), after["reason"].is_null()
    gone = pa.table({"reason": after["reason"], "size": before["size"]}).filter(pc.and_not(came, left))
    sizes = gone["size"].to_numpy()
    removed = count_values(gone["reason"])
    return Statistics(
        records_in=before["reason"].null_count,
        records_out=after["reason"].null_count,
        bytes_in=pc.sum(before["size"].filter(came), min_count=0).as_py(),
        bytes_out=pc.sum(after["size"].filter(left), min_count=0).as_py(),
        removed=removed,
        removed_bytes={reason: int(sizes[pc.equal(gone["reason"], reason).to_numpy()].sum()) for reason in removed},
    )


def add_counts(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: dict[str, int] = {}
    for some in counts:
        for name, count in some.items():
            total[name] = total.get(name, 0) + count
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))


def added(statistics: Sequence[Statistics], worker: str = "") -> Statistics:
    timed = (max(one.milliseconds, 0.01) for one in statistics if one.worker and not one.latencies)
    latencies = Counter(str(round(math.log(time, _LATENCY_STEP))) for time in timed)
    counts = add_counts(one.counts for one in statistics)
    sums: Iterable[Any] = map(sum, zip(*map(attrgetter(*_SUMMED), statistics), strict=True))
    return Statistics(
        **{name: round(total, 5) for name, total in zip(_SUMMED, sums, strict=False)},
        removed=add_counts(one.removed for one in statistics),
        removed_bytes=add_counts(one.removed_bytes for one in statistics),
        counts={name: count for name, count in counts.items() if name != KEPT_ROWS},
        notes=[note for one in statistics for note in one.notes][:_NOTES],
        worker=worker,
        latencies=add_counts([latencies, *(one.latencies for one in statistics)]),
    )


def added_by_worker(statistics: Iterable[Statistics]) -> list[Statistics]:
    grouped: dict[str, list[Statistics]] = {}
    for one in statistics:
        grouped.setdefault(one.worker, []).append(one)
    return [replace(added(group, worker), notes=()) for worker, group in sorted(grouped.items())]


def as_earlier(statistics: Sequence[Statistics]) -> list[Statistics]:
    """So that a source's statistics do not grow with every process that has ever worked on it."""
    return [added(statistics, EARLIER)] if statistics else []


def summarize(name: str, statistics: Sequence[Statistics]) -> StageStatistics:
    total, p50, p99 = added(statistics), 0.0, 0.0
    if steps := sorted(map(int, total.latencies)):
        reached = np.cumsum([total.latencies[str(step)] for step in steps])
        p50, p99 = (
            round(_LATENCY_STEP ** steps[at], 2) for at in reached.searchsorted(reached[-1] * np.array([0.5, 0.99]))
        )
    return StageStatistics(
        name=name,
        records_in=total.records_in,
        records_out=total.records_out,
        bytes_in=total.bytes_in,
        bytes_out=total.bytes_out,
        p50_ms=p50,
        p99_ms=p99,
        cpu_seconds=round(total.cpu_seconds, 3),
        removed=total.removed,
        counts=total.counts,
    )


def by_worker(name: str, statistics: Sequence[Statistics]) -> dict[str, StageStatistics]:
    return {one.worker: summarize(name, [one]) for one in added_by_worker(statistics) if one.worker}


def passed_on(statistics: Statistics) -> Statistics:
    """The statistics of a stage that has nothing to do, after one with these."""
    return Statistics(statistics.records_out, statistics.records_out, statistics.bytes_out, statistics.bytes_out)


def stage_of(reason: str) -> str:
    return reason.partition(":")[0]


def in_steps(statistics: Statistics, stages: Sequence[str]) -> dict[str, Statistics]:
    """One pass that removed documents for several stages' reasons, told as if the stages had run in turn."""
    steps, records, size = {}, statistics.records_in, statistics.bytes_in
    for stage in stages:
        removed = {reason: count for reason, count in statistics.removed.items() if stage_of(reason) == stage}
        left, size_left = records - sum(removed.values()), size - sum(statistics.removed_bytes[r] for r in removed)
        steps[stage] = replace(
            statistics, records_in=records, records_out=left, bytes_in=size, bytes_out=size_left, removed=removed
        )
        records, size = left, size_left
    return steps
