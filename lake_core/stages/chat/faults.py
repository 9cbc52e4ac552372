"""What makes a conversation unfit to learn from."""

import re
from collections.abc import Iterator

from lake_core.stages.chat.layouts import Conversation
from lake_core.stages.chat.turns import Turn, is_blank

_WRITTEN_CALL = re.compile(r"tool.?call|function.?call|<function|\baction\b", re.IGNORECASE)


def faults(conversation: Conversation) -> Iterator[tuple[str, str]]:
    """Each as a rule and a detail."""
    messages, rejected = conversation.messages, conversation.rejected or []
    if conversation.is_cut_short:
        yield "cut_short", "the response says that a limit or a filter ended the answer"
    for number, turn in enumerate([*messages, *rejected], 1):
        if turn["role"] in ("user", "assistant") and is_blank(turn):
            place = f"turn {number}" if number <= len(messages) else "a rejected turn"
            has_other_keys = any(isinstance(turn[key], str) for key in turn.keys() - {"role", "content", "name"})
            yield (
                "empty_turn",
                f"{place} is empty" + ("; `chat: {content: KEY}` names its text's key" if has_other_keys else ""),
            )
    if not any(turn["role"] == "assistant" for turn in messages) and messages[-1]["role"] != "user":
        yield "no_answer", "no turn is the assistant's, and the last is not the user's; `chat` can map `roles`"
    asking: Turn | None = None
    for number, turn in enumerate(messages, 1):
        if turn["role"] != "tool":
            asking = turn if turn["role"] == "assistant" else None
        elif asking is None or not _answers(turn, asking):
            yield "result_without_call", f"turn {number} is a tool's result, and no call comes before it"
    if rejected and rejected == messages[-1:]:
        yield "same_answers", "the chosen and the rejected answer are the same"


def _answers(result: Turn, asking: Turn) -> bool:
    if "tool_calls" not in asking:
        return bool(_WRITTEN_CALL.search(str(asking["content"])))
    ids = [call.get("id") for call in asking["tool_calls"]]
    return None in ids or result.get("tool_call_id") in (None, *ids)
