"""Joining records that belong together and lie near each other in a file."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from lake_core.intake.records import RawRecord
from lake_core.intake.streams import Damage

# How far apart the parts of a group may lie. Crawlers interleave captures, and tar lists a folder in any order.
_WINDOW_BYTES = 128 << 20
_RECORD_OVERHEAD = 2048


@dataclass(slots=True)
class _Group:
    key: str | None
    parts: list[RawRecord]
    leader: RawRecord | None = None


def gather(parts: Iterator[tuple[RawRecord, str | None, bool]]) -> Iterator[RawRecord]:
    """From (record, key, whether it leads): each leader with the others of its key attached, and the rest as it is."""
    waiting: deque[_Group] = deque()
    by_key: dict[str | None, _Group] = {}
    held = 0
    try:
        for record, key, leads in parts:
            group = by_key.get(key)
            if group is None or (leads and group.leader):
                waiting.append(group := _Group(key, []))
                if key is not None:
                    by_key[key] = group
            group.parts.append(record)
            group.leader = record if leads else group.leader
            held += _weight(record)
            while waiting and (held > _WINDOW_BYTES or waiting[0].key is None):
                oldest = waiting.popleft()
                held -= sum(map(_weight, oldest.parts))
                if by_key.get(oldest.key) is oldest:
                    del by_key[oldest.key]
                yield from _joined(oldest)
    except Damage:
        for group in waiting:
            yield from _joined(group)
        raise
    for group in waiting:
        yield from _joined(group)


def _weight(record: RawRecord) -> int:
    """Roughly its memory: parsed fields take several times their source."""
    return _RECORD_OVERHEAD + (4 * record.raw_bytes if record.form in ("json", "row") else len(record.body))


def _joined(group: _Group) -> list[RawRecord]:
    if (leader := group.leader) is None:
        return group.parts
    leader.attached = tuple(part for part in group.parts if part is not leader)
    leader.raw_bytes = sum(part.raw_bytes for part in group.parts)
    return [leader]
