"""Giving each record its share of a landed file's bytes, which `max_unreadable` is judged by."""

from collections.abc import Callable, Iterator

from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.streams import Damage

# Shares are settled for this much content at a time, which is large beside what decompressors read ahead.
_WINDOW_BYTES = 4 << 20
_WINDOW_RECORDS = 20_000


def weighed(records: Iterator[RawRecord], size: int, position: Callable[[], int]) -> Iterator[RawRecord]:
    """Scale the records' unpacked sizes so that they add up to `size`. Damage becomes a record for all the rest."""
    held: list[RawRecord] = []
    weight = given = reached = 0
    try:
        for record in records:
            if weight >= _WINDOW_BYTES or len(held) >= _WINDOW_RECORDS:
                given += _share_out(held, max(0, reached - given), weight)
                yield from held
                held, weight = [], 0
            held.append(record)
            weight += record.raw_bytes
            if weight >= _WINDOW_BYTES or len(held) >= _WINDOW_RECORDS:
                reached = min(position(), size)
    except Damage as damage:
        unread = max(0, size - max(position(), given)) if held else size
        held.append(damage.record(len(damage.held)))
        _share_out(held, size - given - unread, weight + len(damage.held))
        held[-1].raw_bytes += unread
    else:
        _share_out(held, size - given, weight)
    yield from held


def _share_out(records: list[RawRecord], amount: int, weight: int) -> int:
    seen = given = 0
    for record in records:
        seen += record.raw_bytes
        due = amount * seen // weight if weight else amount
        record.raw_bytes = due - given
        given = due
    return given
