"""What a run's token streams read, with the ranks' reports joined."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from lake_core.catalog.runs import RecordedRun
from lake_reader.settings import StreamSettings

_SAME = ("version", "seq_len", "global_batch", "seed", "split", "options", "world_size", "succeeds")


@dataclass(frozen=True)
class Reading:
    """The steps from `start` up to, and without, `stop`. A resume, or a switch to a successor, begins another."""

    version: str
    seq_len: int
    global_batch: int
    seed: str
    split: str
    options: tuple[tuple[str, Any], ...]
    world_size: int
    succeeds: str | None  # the withdrawn version that it left at `start`, by itself or at a resume
    start: int
    stop: int
    closed: bool  # else the job is running or was killed, and may have gone further
    began: str
    stretches: tuple[str, ...]  # the ids of the ranks' reports

    @property
    def order(self) -> StreamSettings:
        return StreamSettings(
            seq_len=self.seq_len,
            global_batch=self.global_batch,
            seed=int(self.seed),
            split=self.split,
            **dict(self.options),
        )

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "stretches"} | {
            "seed": int(self.seed) if len(self.seed) < 19 else self.seed,
            "options": dict(self.options),
        }


def readings_of(run: RecordedRun) -> list[Reading]:
    """Oldest first. Ranks that switched to a successor at different steps give one for each of those steps."""
    joined: dict[tuple[Any, ...], Reading] = {}
    repeats: dict[tuple[Any, ...], int] = {}
    last_read: dict[tuple[Any, ...], int] = {}
    for stretch in sorted(run.stretches.values(), key=lambda row: row["began"]):
        dataset, _, number = stretch["version"].partition("@")
        stream = dataset, stretch["split"], stretch["options"].get("source"), stretch["rank"]
        left, last_read[stream] = last_read.get(stream), int(number)
        row = {**stretch, "succeeds": f"{dataset}@{left}" if left in stretch["predecessors"] else None}
        row["options"] = tuple(sorted(stretch["options"].items()))
        key = tuple(row[name] for name in (*_SAME, "start"))
        repeats[key, row["rank"]] = nth = repeats.get((key, row["rank"]), 0) + 1
        own = Reading(
            **{name: row[name] for name in (*_SAME, "start", "stop", "closed", "began")}, stretches=(row["id"],)
        )
        first = joined.get((key, nth), own)
        stretches = tuple(dict.fromkeys(first.stretches + own.stretches))
        stop, closed = max(first.stop, own.stop), first.closed and own.closed
        joined[key, nth] = replace(first, stop=stop, closed=closed, stretches=stretches)
    return list(joined.values())
