"""Joining records that belong together and lie near each other in a file."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from lake_core.stages.extract.records import RawRecord

# How far apart the parts of a group may lie. Crawlers interleave captures, and tar lists a folder in any order.
_WINDOW_BYTES = 128 << 20
_RECORD_OVERHEAD = 2048


@dataclass(slots=True)
class _Group:
    key: str | None
    parts: list[RawRecord]
    leader: RawRecord | None = None
    memory: int = 0


def gather(records: Iterator[RawRecord]) -> Iterator[RawRecord]:
    """Each record that leads a group with the group's others attached, and the rest as they are."""
    waiting: deque[_Group] = deque()
    by_key: dict[str | None, _Group] = {}
    held = 0
    for record in records:
        if record.group is None and not waiting:
            yield record
            continue
        group = by_key.get(record.group)
        if group is None or (record.leads and group.leader):
            group = _Group(record.group, [])
            waiting.append(group)
            if record.group is not None:
                by_key[record.group] = group
        group.parts.append(record)
        group.leader = record if record.leads else group.leader
        memory = _memory(record)
        group.memory += memory
        held += memory
        while waiting and (held > _WINDOW_BYTES or waiting[0].key is None):
            oldest = waiting.popleft()
            held -= oldest.memory
            if by_key.get(oldest.key) is oldest:
                del by_key[oldest.key]
            yield from _joined(oldest)
    for group in waiting:
        yield from _joined(group)


def _memory(record: RawRecord) -> int:
    """Roughly what a record takes. Parsed fields take several times their source."""
    if record.form == "row":
        return _RECORD_OVERHEAD + len(repr(record.fields))
    return _RECORD_OVERHEAD + len(record.body) * (4 if record.form == "json" else 1)


def _joined(group: _Group) -> list[RawRecord]:
    if (leader := group.leader) is None:
        return group.parts
    leader.attached = tuple(part for part in group.parts if part is not leader)
    leader.raw_bytes = sum(part.raw_bytes for part in group.parts)
    return [leader]
