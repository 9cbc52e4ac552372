"""A path through a message tree as a conversation."""

from dataclasses import replace

from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.remarks import BRANCHES
from lake_core.stages.extract.threads import IS_PATH, Message, replies_to, root_of, thread_of

_USED = ("role", "text", "replies", "prompt", IS_PATH)


def as_conversation(record: RawRecord) -> RawRecord:
    """With `messages`, beside the fields of the tree and of the last answer. Any other record stays as it is."""
    thread = [] if record.reason else thread_of(record)
    if not thread or not record.fields:
        return record
    is_tree = bool(root_of(record.fields))
    is_whole = is_tree and IS_PATH not in record.fields
    remarks = (BRANCHES,) * any(len(replies_to(message)) > 1 for message in thread)
    if is_whole and len(thread) > 2 and thread[-1].get("role") != "assistant":
        thread.pop()
    turns = [{"role": message.get("role"), "content": message.get("text")} for message in thread]
    for turn in () if is_whole else turns[:-1]:
        if turn["role"] == "assistant":
            turn["weight"] = 0  # it ends a conversation of its own, and is learned there
    fields = {key: value for key, value in (record.fields | thread[-1]).items() if key not in _USED}
    fields = {"id": fields.get("message_id")} | fields | {"messages": turns}
    reason, detail = _left_out(thread, is_tree=is_tree) or (None, None)
    return replace(record, form="row", fields=fields, reason=reason, detail=detail, remarks=remarks, attached=())


def _left_out(thread: list[Message], *, is_tree: bool) -> tuple[str, str] | None:
    if any(_is(message.get("deleted"), "true") or _is(message.get("review_result"), "false") for message in thread):
        return "deleted", "one of its messages is marked as deleted, or failed its review"
    if thread[-1].get("role") != "assistant" and (len(thread) > 1 or not is_tree):
        return "skipped", "a question in a message tree, which is read with each answer that it has"
    if thread[0].get("parent_id") and not is_tree:
        return "no_field", "the message that it replies to is not before it in the file; sort them by tree and date"
    return None


def _is(value: object, word: str) -> bool:
    return str(value).lower() == word  # a CSV file's cells are text
