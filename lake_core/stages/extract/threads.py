"""Message trees, as OpenAssistant has them: nested under `replies`, or as a table of messages with a `parent_id`.

Each answer becomes a record that holds the messages before it, so a search for any of those finds it.
"""

from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.streams import MAX_DOCUMENT_BYTES

Message = dict[str, Any]

IS_PATH = "is_one_path"  # the field that marks a tree as cut down to one of its paths

_LONGEST = 64  # messages of a path
_WINDOW_BYTES = 128 << 20  # how far before a message its parent may lie
_MESSAGE_OVERHEAD = 4096


def may_hold_threads(head: bytes) -> bool:
    """Of a JSONL file. Such a file is not split among workers."""
    return b'"role"' in head and (b'"replies"' in head or (b'"parent_id"' in head and b'"message_id"' in head))


def is_message(fields: dict[str, Any] | None) -> bool:
    """Of a table of messages."""
    if not fields or "message_id" not in fields:
        return False
    return _speaks(fields) and "replies" not in fields and ("parent_id" in fields or "message_tree_id" in fields)


def root_of(fields: dict[str, Any] | None) -> Message | None:
    if not fields:
        return None
    root: Any = fields.get("prompt")
    if _speaks(root) and ("replies" in root or "message_tree_id" in fields):
        return root
    return fields if "replies" in fields and _speaks(fields) else None


def _speaks(value: Any) -> bool:
    return isinstance(value, dict) and "role" in value and "text" in value


def replies_to(message: Message) -> list[Message]:
    replies = message.get("replies")
    return [reply for reply in replies if isinstance(reply, dict)] if isinstance(replies, list) else []


def thread_of(record: RawRecord) -> list[Message]:
    """The messages from the first to the record's own; of a tree that still branches, the best ranked. Or none."""
    if root := root_of(record.fields):
        thread = [root]
        while replies := replies_to(thread[-1]):
            thread.append(min(replies, key=lambda reply: reply["rank"] if type(reply.get("rank")) is int else 1 << 30))
        return thread
    parts = (*record.attached, record) if is_message(record.fields) else ()
    return [part.fields for part in parts if part.fields and is_message(part.fields)]


def with_ancestors(records: Iterator[RawRecord]) -> Iterator[RawRecord]:
    """Attaches to each message of a table those that it replies to. The records' numbers stay."""
    threads: OrderedDict[str, tuple[RawRecord, ...]] = OrderedDict()
    held = 0
    for record in records:
        fields = record.fields
        if fields and is_message(fields) and not record.attached:
            own, before = replace(record), threads.get(str(fields.get("parent_id")), ())
            record.attached = before if len(before) < _LONGEST else ()
            threads[str(fields["message_id"])] = (*record.attached, own)
            held += _size(fields)
            while held > _WINDOW_BYTES and threads:
                held -= _size(threads.popitem(last=False)[1][-1].fields or {})
        yield record


def as_paths(records: Iterator[RawRecord]) -> Iterator[RawRecord]:
    """In place of a tree, that tree cut down to each of its paths."""
    for record in records:
        root = None if record.reason else root_of(record.fields)
        paths = _paths(root) if root else []
        if paths is None:
            detail = f"its message tree is over {_LONGEST} messages deep, or its paths are too large; split it"
            yield replace(record, reason="too_large", detail=detail)
        elif len(paths) < 2:
            yield record
        else:
            yield from (_pruned(record, path, number, len(paths)) for number, path in enumerate(paths))


def as_paths_if_first_is_tree(records: Iterator[RawRecord]) -> Iterator[RawRecord]:
    """Any other table may be split among workers, who count on one record for each row."""
    if first := next(records, None):
        every = chain([first], records)
        yield from as_paths(every) if root_of(first.fields) else every


def _paths(root: Message) -> list[list[Message]] | None:
    """To each answer, and to each message that has no reply, which would else be in no record. None past a limit."""
    paths, waiting, size = [], [[root]], 0
    while waiting:
        path = waiting.pop()
        replies = replies_to(path[-1])
        if not replies or path[-1].get("role") == "assistant":
            paths.append(path)
            size += sum(map(_size, path))
        if len(path) > _LONGEST or size > MAX_DOCUMENT_BYTES:
            return None
        waiting += ([*path, reply] for reply in reversed(replies))
    return paths


def _pruned(tree: RawRecord, path: list[Message], number: int, count: int) -> RawRecord:
    replies: list[Message] = []
    for message in reversed(path):
        replies = [message | {"replies": replies}]
    assert tree.fields
    fields = replies[0] if path[0] is tree.fields else tree.fields | {"prompt": replies[0]}
    share = tree.raw_bytes * (number + 1) // count - tree.raw_bytes * number // count
    return RawRecord(
        "row", share, fields=fields | {IS_PATH: True}, path=tree.path, remarks=() if number else tree.remarks
    )


def _size(message: Message) -> int:
    return _MESSAGE_OVERHEAD + len(str(message.get("text")))
