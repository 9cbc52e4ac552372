"""Finding the parts of a conversation among a record's fields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from lake_core.settings.reading import ReadingSettings
from lake_core.stages.chat.plain import REASONING
from lake_core.stages.chat.printed import structure, transcript
from lake_core.stages.chat.remarks import NUMERIC_LABELS, unused_field
from lake_core.stages.chat.turns import Turn, TurnReader, is_blank, is_turn, text_of
from lake_core.stages.extract.conversion import Refused
from lake_core.stages.extract.fields import MESSAGES_NAMES, MISSING, Field, fold, listed
from lake_format.schema import CHOSEN

_USUAL = {
    "messages": ("messages", *MESSAGES_NAMES, "contents", "turns", "utterances"),
    "system": ("system", "system_prompt", "system_message", "system_instruction", "systemInstruction"),
    "history": ("history",),
    "prompt": ("instruction", "prompt", "question", "query", "problem", "input", "inputs"),
    "answer": ("output", "response", "completion", "answer", "target", "targets", "solution"),
    "reasoning": (REASONING, "reasoning", "thinking"),
    "chosen": ("chosen", "chosen_response", "response_chosen", "preferred_output"),
    "rejected": ("rejected", "rejected_response", "response_rejected", "non_preferred_output"),
    "label": ("label", "kto_tag"),
    "tools": ("tools", "functions"),
}
_CONTEXT = ("input", "context")
_SWITCHES = ("on", "off", "true", "false", "low", "medium", "high")  # some sets say so whether there is reasoning
_LABELS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


@dataclass(frozen=True)
class Conversation:
    messages: list[Turn]
    tools: list[Any] | None
    rejected: list[Turn] | None  # what stands in place of the last turn, or of those from the one marked as chosen
    label: bool | None


class Layout:
    """One record. It notes which fields it has used."""

    def __init__(self, fields: dict[str, Any], settings: ReadingSettings) -> None:
        if isinstance(request := fields.get("input"), dict) and "messages" in request:  # as OpenAI has its pairs
            fields = request | {key: value for key, value in fields.items() if key != "input"}
        self.fields, self._chat, self._turns = fields, settings.chat, TurnReader(settings.chat)
        self._named = {part: getattr(self._chat, part, None) for part in _USUAL}
        self._named["messages"] = None if settings.messages_field == "messages" else settings.messages_field
        claimed = (*self._named.values(), *self._chat.context, *self._chat.ignore)
        spoken_for = {fold(name) for name in claimed if name}
        self.left = {fold(key): key for key in fields if fold(key) not in spoken_for}
        self.remarks = self._turns.remarks

    def conversation(self) -> Conversation:
        given = self._take("messages")
        turns = self._listed(given, "the field with the turns") if given is not None else self._asked()
        self._add_context(turns, _CONTEXT if given is None else ())
        turns, rejected = self._answered(self._listed(self._take("history") or [], "`history`") + turns)
        if not turns and given is None and not self.left.keys() & set(map(fold, _USUAL["messages"])):
            raise self._unknown()
        if turns and turns[-1]["role"] == "assistant" and REASONING not in turns[-1]:
            turns[-1] |= self._reasoning()
        return Conversation(self._with_system(turns), self._tools(), rejected, self._label())

    def _take(self, part: str) -> Any:
        """The value of a part's field, or None if it has none or a blank one."""
        name = self._named[part]
        return self._at(name) if name else self._first_of(_USUAL[part])

    def _at(self, name: str) -> Any:
        outer = fold(name).partition(".")[0] if "." in name else None
        value = Field(name).find(
            {key: structure(one) if fold(key) == outer else one for key, one in self.fields.items()}
        )
        return None if value is MISSING or _is_empty(value) else value

    def _first_of(self, names: Sequence[str]) -> Any:
        for name in map(fold, names):
            if name in self.left and not _is_empty(self.fields[self.left[name]]):
                return self.fields[self.left.pop(name)]
        return None

    def _listed(self, value: Any, what: str) -> list[Turn]:
        items = structure(value)
        items = (transcript(items, is_expected=True) or items) if isinstance(items, str) else items
        columns = items.values() if isinstance(items, dict) else ()  # as the datasets library stores a sequence
        if all(isinstance(one, list) for one in columns) and len({len(one) for one in columns}) == 1:
            items = [dict(zip(items, row, strict=True)) for row in zip(*columns, strict=True)]
        if not isinstance(items, list):
            fix = "Name the right one as `messages_field`, or leave it out with `chat: {ignore: [NAME]}`"
            raise Refused("no_field", f"{what} holds no list of turns and no transcript. {fix}")
        return self._turns.read(items)

    def _said(self, value: Any, role: str) -> list[Turn]:
        """A field that holds text, one turn or several."""
        inner = structure(value)
        items = inner if isinstance(inner, list) else [inner]
        if items and all(is_turn(item, self._chat) for item in items):
            return self._turns.read(items)
        if isinstance(value, str) and (turns := transcript(value)):
            return self._turns.read(turns)
        if isinstance(value, list) and len(value) > 1 and all(isinstance(item, str) for item in value):
            fix = "name one of them under `chat`, by a path such as FIELD.0"
            raise Refused("no_field", f"a field for the {role}'s turn holds several texts; {fix}")
        if isinstance(value, dict) and value and all(key.isdigit() for key in value):
            fix = 'save one record for each conversation, as pandas does with `orient="records"`'
            raise Refused("no_field", f"its fields are whole columns; {fix}")
        return self._turns.read([{self._chat.role or "role": role, self._chat.content or "content": value}])

    def _asked(self) -> list[Turn]:
        if (prompt := self._take("prompt")) is None:
            return []
        turns = self._said(prompt, "user")
        if turns and turns[-1]["role"] == "assistant" and is_blank(turns[-1]):
            turns.pop()  # a transcript that ends where the answer begins
        return turns

    def _add_context(self, turns: list[Turn], usual: Sequence[str]) -> None:
        """To the first question."""
        if (asked := next((turn for turn in turns if turn["role"] == "user"), None)) is None:
            return
        found = [*(self._first_of([name]) for name in usual), *map(self._at, self._chat.context)]
        pieces = [piece for one in found if one is not None for piece in _paragraphs(one)]
        if isinstance(asked["content"], str):
            asked["content"] = "\n\n".join([asked["content"], *pieces])
        else:
            asked["content"] += [{"type": "text", "text": piece} for piece in pieces]

    def _answered(self, turns: list[Turn]) -> tuple[list[Turn], list[Turn] | None]:
        chosen, rejected = self._take("chosen"), self._take("rejected")
        if chosen is not None and rejected is None and self.fields.get(self._named["rejected"] or "rejected") == "":
            rejected = ""
        is_open = not turns or turns[-1]["role"] != "assistant"
        if chosen is None and is_open:
            chosen = self._take("answer")
        if chosen is None and rejected is None:
            return turns, None
        prompt = turns if is_open else turns[:-1]
        if chosen is None:
            chosen = "" if is_open else turns[-1]
        elif not is_open and rejected is None:
            prompt = turns
        better = self._whole(prompt, chosen)
        if rejected is None:
            return better, None
        worse = self._whole(prompt, rejected)
        alike = takewhile(lambda both: both[0] == both[1], zip(better[:-1], worse[:-1], strict=False))
        if not (shared := sum(1 for _ in alike)):
            raise Refused("unpaired", "the chosen and the rejected conversation do not begin alike")
        if shared < len(better) - 1:
            better[shared] = better[shared] | {CHOSEN: True}
        return [dict(turn) for turn in better], worse[shared:]

    def _whole(self, prompt: list[Turn], answer: Any) -> list[Turn]:
        """An answer may repeat its prompt."""
        turns = self._said(answer, "assistant")
        if turns and turns[0]["role"] in ("system", "user"):
            return [turn for turn in prompt[:1] if turn["role"] == "system" != turns[0]["role"]] + turns
        if not prompt:
            raise self._unknown()
        return prompt + turns

    def _with_system(self, turns: list[Turn]) -> list[Turn]:
        given = self._take("system")
        system = self._said(given, "system")[:1] if given is not None else []
        if not system or (turns and turns[0]["content"] == system[0]["content"]):
            return turns
        first = system[0] | {"role": "system"}
        if turns and turns[0]["role"] == "system":  # templates take one
            return [
                turns[0] | {"content": f"{text_of(first['content'])}\n\n{text_of(turns[0]['content'])}"},
                *turns[1:],
            ]
        return [first, *turns]

    def _reasoning(self) -> Turn:
        before, thought = dict(self.left), text_of(self._take("reasoning"))
        if thought.lower() in _SWITCHES:
            self.left, thought = before, ""
        return {REASONING: thought} if thought else {}

    def _tools(self) -> list[Any] | None:
        given = structure(self._take("tools")) or []
        tools = [structure(tool) for tool in (given if isinstance(given, list) else [given])]
        if not all(isinstance(tool, dict) for tool in tools):
            fix = "name the field under `chat` as `system`, `context` or `ignore`"
            raise Refused("no_field", f"the tools are not a list of JSON objects; {fix}")
        declared = (tool.get("functionDeclarations") or tool.get("function_declarations") or [tool] for tool in tools)
        return [_tool(one) for some in declared for one in (some if isinstance(some, list) else [some])] or None

    def _label(self) -> bool | None:
        before = dict(self.left)
        if (given := self._take("label")) is None:
            return None
        if (label := _LABELS.get(text := text_of(given).strip().lower())) is None:
            if self._named["label"]:
                raise Refused("no_field", f"the label {self._named['label']!r} is not true, false, 1 or 0")
            self.left = before
            self.remarks.add(unused_field("label"))
        elif text[0] == "0" and not self._named["label"]:
            self.remarks.add(NUMERIC_LABELS)
        return label

    def _unknown(self) -> Refused:
        fix = "Set the source's `messages_field`, or name its fields, as in `chat: {prompt: Q, answer: A}`"
        return Refused("no_field", f"no conversation was found; the record has: {listed(self.fields)}. {fix}")


def _is_empty(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str | bytes) and not value.strip())


def _paragraphs(value: Any) -> Iterator[str]:
    return map(text_of, value if isinstance(value, list) and all(isinstance(one, str) for one in value) else [value])


def _tool(tool: Any) -> Any:
    if not isinstance(tool, dict) or "name" not in tool or "function" in tool:
        return tool
    function = {"parameters" if key == "input_schema" else key: value for key, value in tool.items() if key != "type"}
    return {"type": "function", "function": function}
