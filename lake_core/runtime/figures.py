"""What a stage did to a unit, and sums of that."""

import os
import socket
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_format.manifest import StageFigures


@dataclass(frozen=True)
class Figures:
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


class Stopwatch:
    def __init__(self) -> None:
        self._wall, self._cpu = time.perf_counter(), time.process_time()

    def stamp(self, figures: Figures) -> Figures:
        """The figures with this worker's name and the time since the start or the last stamp."""
        wall, cpu = time.perf_counter(), time.process_time()
        milliseconds, cpu_seconds = (wall - self._wall) * 1000, cpu - self._cpu
        self._wall, self._cpu = wall, cpu
        worker = f"{socket.gethostname()}:{os.getpid()}"
        return replace(figures, worker=worker, milliseconds=milliseconds, cpu_seconds=cpu_seconds)


def count_values(values: pa.Array | pa.ChunkedArray) -> dict[str, int]:
    return {item["values"]: item["counts"] for item in pc.value_counts(values.drop_null()).to_pylist()}


def compare(before: pa.Table, after: pa.Table) -> Figures:
    """The figures of a stage that turned one layer's base columns into the other's."""
    came, left = before["reason"].is_null(), after["reason"].is_null()
    gone = pa.table({"reason": after["reason"], "size": before["size"]}).filter(pc.and_not(came, left))
    sizes = gone["size"].to_numpy()
    removed = count_values(gone["reason"])
    return Figures(
        records_in=before["reason"].null_count,
        records_out=after["reason"].null_count,
        bytes_in=pc.sum(before["size"].filter(came), min_count=0).as_py(),
        bytes_out=pc.sum(after["size"].filter(left), min_count=0).as_py(),
        removed=removed,
        removed_bytes={reason: int(sizes[pc.equal(gone["reason"], reason).to_numpy()].sum()) for reason in removed},
    )


def add_counts(counts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: Counter[str] = Counter()
    for some in counts:
        total.update(some)
    return dict(sorted(total.items(), key=lambda item: (-item[1], item[0])))


def summarize(name: str, figures: Sequence[Figures]) -> StageFigures:
    timed = [one.milliseconds for one in figures if one.worker]
    p50, p99 = np.percentile(timed, [50, 99]).round(2).tolist() if timed else (0.0, 0.0)
    return StageFigures(
        name=name,
        records_in=sum(one.records_in for one in figures),
        records_out=sum(one.records_out for one in figures),
        bytes_in=sum(one.bytes_in for one in figures),
        bytes_out=sum(one.bytes_out for one in figures),
        p50_ms=p50,
        p99_ms=p99,
        cpu_seconds=round(sum(one.cpu_seconds for one in figures), 3),
        removed=add_counts(one.removed for one in figures),
        counts=add_counts(one.counts for one in figures),
    )


def by_worker(name: str, figures: Sequence[Figures]) -> dict[str, StageFigures]:
    grouped: dict[str, list[Figures]] = {}
    for one in figures:
        if one.worker:
            grouped.setdefault(one.worker, []).append(one)
    return {worker: summarize(name, group) for worker, group in sorted(grouped.items())}


def passed_on(figures: Figures) -> Figures:
    """The figures of a stage that has nothing to do, after one with these."""
    return Figures(figures.records_out, figures.records_out, figures.bytes_out, figures.bytes_out)


def stage_of(reason: str) -> str:
    return reason.partition(":")[0]


def in_steps(figures: Figures, stages: Sequence[str]) -> dict[str, Figures]:
    """One pass that removed documents for several stages' reasons, told as if the stages had run in turn."""
    steps, records, size = {}, figures.records_in, figures.bytes_in
    for stage in stages:
        removed = {reason: count for reason, count in figures.removed.items() if stage_of(reason) == stage}
        left, size_left = records - sum(removed.values()), size - sum(figures.removed_bytes[r] for r in removed)
        steps[stage] = replace(
            figures, records_in=records, records_out=left, bytes_in=size, bytes_out=size_left, removed=removed
        )
        records, size = left, size_left
    return steps
