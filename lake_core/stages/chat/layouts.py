"""Finding the parts of a conversation among a record's fields."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from lake_core.settings.reading import ReadingSettings
from lake_core.stages.chat import glaive
from lake_core.stages.chat.api_logs import Reply, check_not_failed, reply_among, reply_in, with_request
from lake_core.stages.chat.parts import are_parts, text_of
from lake_core.stages.chat.plain import REASONING, is_learned
from lake_core.stages.chat.printed import structure, transcript
from lake_core.stages.chat.turns import Turn, TurnReader, is_blank, is_turn
from lake_core.stages.extract import problems
from lake_core.stages.extract.conversion import Refused
from lake_core.stages.extract.fields import MESSAGES_NAMES, MISSING, Field, fold, listed
from lake_core.stages.extract.remarks import CONTINUED, NUMERIC_LABELS, OTHER_CHOICES, PROMPTS, unused_field
from lake_format.schema import CHOSEN

_USUAL = {
    "messages": ("messages", *MESSAGES_NAMES, "contents", "turns", "utterances"),
    "system": ("system", "system_prompt", "system_message", "system_instruction", "systemInstruction", "instructions"),
    "history": ("history", "chat_history"),
    "prompt": problems.QUESTIONS,
    "answer": problems.RESPONSES,
    "reasoning": (REASONING, "reasoning", "thinking"),
    "chosen": ("chosen", "chosen_response", "response_chosen", "preferred_output"),
    "rejected": ("rejected", "rejected_response", "response_rejected", "non_preferred_output"),
    "label": ("label", "kto_tag"),
    "tools": ("tools", "functions"),
}
_SWITCHES = ("on", "off", "true", "false", "low", "medium", "high")  # some sets say so whether there is reasoning
_LABELS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


@dataclass(frozen=True)
class Conversation:
    messages: list[Turn]
    tools: list[Any] | None
    rejected: list[Turn] | None  # what stands in place of the last turn, or of those from the one marked as chosen
    label: bool | None
    is_prompt: bool  # it waits for an answer
    is_cut_short: bool


class Layout:
    """One record. It notes which fields it has used."""

    def __init__(self, fields: dict[str, Any], settings: ReadingSettings) -> None:
        self.fields, self._chat, self._turns = with_request(fields), settings.chat, TurnReader(settings.chat)
        self._given, self._is_wrapped = fields, self.fields is not fields
        self._is_log = self._is_wrapped or not fields.keys().isdisjoint(("messages", "contents", "model"))
        self._set_aside = {fold(name) for name in (*settings.extra_fields, *settings.ignore_fields)}
        self._is_cut_short = self._has_listed_prompt = self._has_bare_answer = False
        self._named = {part: getattr(self._chat, part, None) for part in _USUAL}
        self._named["messages"] = None if settings.messages_field == "messages" else settings.messages_field
        claimed = (*self._named.values(), *self._chat.context, *self._chat.ignore)
        spoken_for = {fold(name) for name in claimed if name}
        self.left = {fold(key): key for key in self.fields if fold(key) not in spoken_for}
        self.remarks = self._turns.remarks

    def conversation(self) -> Conversation:
        given = self._take("messages")
        prompt = self._prompt() if given is None else None
        if given is None and prompt is None:
            given = self._transcript()
        if given is None:
            turns = self._asked(prompt)
        elif given is self.fields.get("contents") and isinstance(given, str) and self._is_plain(given):
            turns = self._asked(given)  # as Gemini's library takes a lone question
        else:
            turns = self._listed(given, "the field with the turns")
        self._add_context(turns, problems.CONTEXTS if given is None else ())
        asked = self._listed(self._take("history") or [], "`history`") + turns
        turns, rejected = self._answered(asked)
        if not turns and given is None and not self.left.keys() & set(map(fold, _USUAL["messages"])):
            raise self._unknown()
        is_prompt = turns is asked and self._is_prompt(turns)
        if is_prompt:
            self.remarks.add(PROMPTS)
            turns = [turn | {"weight": 0} if is_learned(turn) else turn for turn in turns]
        elif turns and turns[-1]["role"] == "assistant" and REASONING not in turns[-1]:
            turns[-1] |= self._reasoning()
        if self.fields.get("previous_response_id"):
            self.remarks.add(CONTINUED)
        turns, tools = self._with_system(turns), self._tools()
        if glaive.is_glaive(turns):
            turns, defined = glaive.without_markup(turns)
            tools = tools or [*map(_tool, defined)] or None
        label = self._label() if not is_prompt or self._named["label"] else None
        return Conversation(turns, tools, rejected, label, is_prompt, self._is_cut_short)

    def _prompt(self) -> Any:
        prompt = self._take("prompt")
        if prompt is not None or self._named["prompt"]:
            return prompt
        if self._holds("message", str) and self._has("chat_history", "response"):
            return self._first_of(["message"])  # Cohere's first interface
        return self._first_of(["text"]) if problems.is_exercise(self.left) else None

    def _transcript(self) -> Any:
        """Under a name that is too common to take for the turns unseen."""
        texts = (name for name in ("text", "sample") if self._holds(name, str))
        return self._first_of([name for name in texts if transcript(self.fields[self.left[name]], is_expected=True)])

    def _is_plain(self, text: str) -> bool:
        is_request = self._is_wrapped or not self.fields.keys().isdisjoint(("model", "response", "candidates"))
        return is_request and isinstance(structure(text), str) and not transcript(text, is_expected=True)

    def _is_prompt(self, turns: list[Turn]) -> bool:
        """Of turns that no field answers. A prompt may hold examples, or the first words of its answer."""
        if not turns or turns[-1]["role"] != "user":
            return self._has_listed_prompt and self._has("reward_model", "ground_truth")
        if not any(map(is_learned, turns)):
            check_not_failed(self.fields)
            return True
        return self._has_listed_prompt or self._has("reward_model", "ground_truth", *problems.FINAL_ANSWERS)

    def _has(self, *names: str) -> bool:
        return any(name in self.left and self.fields[self.left[name]] is not None for name in names)

    def _take(self, part: str) -> Any:
        """The value of a part's field, or None if it has none or a blank one."""
        name = self._named[part]
        return self._at(name) if name else self._first_of(_USUAL[part])

    def _at(self, name: str) -> Any:
        outer = fold(name).partition(".")[0] if "." in name else None
        value = Field(name).find(
            {key: structure(one) if fold(key) == outer else one for key, one in (self.fields | self._given).items()}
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
        if isinstance(items, dict) and is_turn(items, self._chat) and isinstance(items.get("role"), str):
            items = [items]
        columns = items.values() if isinstance(items, dict) else ()  # as the datasets library stores a sequence
        if all(isinstance(one, list) for one in columns) and len({len(one) for one in columns}) == 1:
            items = [dict(zip(items, row, strict=True)) for row in zip(*columns, strict=True)]
        if not isinstance(items, list):
            fix = "Name the right one as `messages_field`, or leave it out with `chat: {ignore: [NAME]}`"
            raise Refused("no_field", f"{what} holds no list of turns and no transcript. {fix}")
        return self._turns.read(one for item in items for one in self._without_envelope(item))

    def _without_envelope(self, item: Any) -> list[Any]:
        """A program may append the whole response to its turns, or make it a turn's content."""
        held = item.get("content") if isinstance(item, dict) and item.get("role") == "assistant" else item
        is_envelope = isinstance(held, dict) and not held.keys().isdisjoint(("choices", "candidates"))
        reply = reply_in(held, is_log=False) if is_envelope and not is_turn(held, self._chat) else None
        return self._items_of(reply) if reply else [item]

    def _items_of(self, reply: Reply) -> list[Any]:
        self._is_cut_short |= reply.is_cut_short
        self.remarks.update([OTHER_CHOICES] * reply.has_others)
        return reply.items

    def _said(self, value: Any, role: str) -> list[Turn]:
        """A field that holds text, one turn or several."""
        inner = structure(value)
        if role == "assistant" and (
            reply := inner if isinstance(inner, Reply) else reply_in(inner, is_log=self._is_log)
        ):
            return self._turns.read(self._items_of(reply))
        items = inner if isinstance(inner, list) else [inner]
        if any(is_turn(item, self._chat) for item in items) and all(map(self._is_turn_or_item, items)):
            return self._turns.read(items)
        if isinstance(value, str) and (turns := transcript(value)):
            return self._turns.read(turns)
        if isinstance(value, list) and len(value) > 1 and all(isinstance(item, str) for item in value):
            fix = "name one of them under `chat`, by a path such as FIELD.0"
            raise Refused("no_field", f"a field for the {role}'s turn holds several texts; {fix}")
        if isinstance(value, dict) and value and all(key.isdigit() for key in value):
            fix = 'save one record for each conversation, as pandas does with `orient="records"`'
            raise Refused("no_field", f"its fields are whole columns; {fix}")
        return self._turns.read([{"role": role, "content": value if are_parts(value) else text_of(value)}])

    def _is_turn_or_item(self, item: Any) -> bool:
        """The items of OpenAI's Responses interface lie among its turns."""
        return is_turn(item, self._chat) or (isinstance(item, dict) and isinstance(item.get("type"), str))

    def _asked(self, prompt: Any) -> list[Turn]:
        if prompt is None:
            return []
        listed_prompt = structure(self.fields.get("prompt"))
        self._has_listed_prompt = isinstance(listed_prompt, list) and any(is_turn(t, self._chat) for t in listed_prompt)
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
        pieces += self._options() if usual else []
        if isinstance(asked["content"], str):
            asked["content"] = "\n\n".join([asked["content"], *pieces])
        else:
            asked["content"] += [{"type": "text", "text": piece} for piece in pieces]

    def _options(self) -> list[str]:
        """Of a multiple-choice question. A prompt for RL is left as it was written."""
        for name in () if self._has_listed_prompt else problems.OPTIONS:
            if self._has(name) and name not in self._set_aside:
                answer = self.fields[self.left["answer"]] if "answer" in self.left else None
                if lines := problems.options_text(structure(self.fields[self.left[name]]), answer):
                    del self.left[name]
                    return [lines]
        return []

    def _answered(self, turns: list[Turn]) -> tuple[list[Turn], list[Turn] | None]:
        chosen, rejected = self._take("chosen"), self._take("rejected")
        if chosen is not None and rejected is None and self.fields.get(self._named["rejected"] or "rejected") == "":
            rejected = ""
        is_open = not turns or turns[-1]["role"] != "assistant"
        if chosen is None and is_open:
            chosen = self._take("answer") if self._named["answer"] else self._usual_answer()
        if chosen is None and rejected is None:
            return (turns if is_open else self._continued(turns)), None
        prompt = turns if is_open else turns[:-1]
        if chosen is None:
            chosen = "" if is_open else turns[-1]
        elif not is_open and rejected is None:
            prompt = turns
        better = self._whole(prompt, chosen)
        if rejected is None:
            return better, None
        is_cut_short, worse = self._is_cut_short, self._whole(prompt, rejected)
        self._is_cut_short = is_cut_short  # which may be why the other was rejected
        alike = takewhile(lambda both: both[0] == both[1], zip(better[:-1], worse[:-1], strict=False))
        if not (shared := sum(1 for _ in alike)):
            raise Refused("unpaired", "the chosen and the rejected conversation do not begin alike")
        if shared < len(better) - 1:
            better[shared] = better[shared] | {CHOSEN: True}
        return [dict(turn) for turn in better], worse[shared:]

    def _usual_answer(self) -> Any:
        """What is learned. A final answer that stands beside it, or beside a prompt for RL, is left for a verifier."""
        response = self._reply(is_log=self._is_log) or self._take("answer")
        if response is not None or self._has("reward_model"):
            return response
        solutions = [name for name in problems.solution_names(self.left) if self._holds(name, str)]
        if self._has(*problems.FINAL_ANSWERS):
            solutions = [name for name in solutions if name not in self._set_aside]
        if self._has_listed_prompt and not (solutions and self._has(*problems.FINAL_ANSWERS)):
            return None  # as TRL and verl have their prompts
        if solutions:
            return self._first_of(solutions)
        self._has_bare_answer = True
        names = ["answer"] if self._has("answer") and not self._are_several("answer") else []
        return self._first_of(names + [name for name in problems.TARGETS if self._holds(name, str)])

    def _holds(self, name: str, kind: type) -> bool:
        return name in self.left and isinstance(self.fields[self.left[name]], kind)

    def _are_several(self, name: str) -> bool:
        value = self.fields[self.left[name]]
        return isinstance(value, list) and len(value) > 1 and all(isinstance(one, str) for one in value)

    def _reply(self, *, is_log: bool) -> Reply | None:
        keys, reply = reply_among({key: self.fields[key] for key in self.left.values()}, is_log=is_log) or ([], None)
        for key in keys:
            del self.left[fold(key)]
        return reply

    def _continued(self, turns: list[Turn]) -> list[Turn]:
        """A log's turns may have its reply already, or the first words of it."""
        before, reply = dict(self.left), self._reply(is_log=False)
        if reply is None:
            return turns
        answer = self._said(reply, "assistant")
        begun, rest = turns[-1]["content"], answer[0]["content"] if answer else None
        if begun == rest:
            return turns
        if reply.continues and isinstance(begun, str) and isinstance(rest, str):
            return [*turns[:-1], turns[-1] | answer[0] | {"content": begun + rest}, *answer[1:]]
        self.left, self._is_cut_short = before, False
        return turns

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
        before, given = dict(self.left), self._take("reasoning")
        if given is None and self._has_bare_answer and not self._set_aside.intersection(problems.RATIONALES):
            given = self._first_of(problems.RATIONALES)
        thought = text_of(given)
        is_option = isinstance(given, dict | bool) and not self._named["reasoning"]  # of a request
        if is_option or thought.lower() in _SWITCHES:
            self.left, thought = before, ""
        return {REASONING: thought} if thought else {}

    def _tools(self) -> list[Any] | None:
        given = structure(self._take("tools")) or []
        tools = [structure(tool) for tool in (given if isinstance(given, list) else [given])]
        if not all(isinstance(tool, dict) for tool in tools):
            fix = "name the field under `chat` as `system`, `context` or `ignore`"
            raise Refused("no_field", f"the tools are not a list of JSON objects; {fix}")
        tools = [tool for tool in tools if not tool.get("cachePoint")]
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
        if "custom_id" in self.fields:
            fix = "A batch's results lack their requests: join the two files by `custom_id`, and land that"
        return Refused("no_field", f"no conversation was found; the record has: {listed(self.fields)}. {fix}")


def _is_empty(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str | bytes) and not value.strip())


def _paragraphs(value: Any) -> Iterator[str]:
    return map(text_of, value if isinstance(value, list) and all(isinstance(one, str) for one in value) else [value])


def _tool(tool: Any) -> Any:
    if isinstance(tool, dict) and isinstance(tool.get("toolSpec"), dict):
        tool = dict(tool["toolSpec"])
        if isinstance(schema := tool.pop("inputSchema", None), dict):
            tool["parameters"] = schema.get("json")
    if not isinstance(tool, dict) or "name" not in tool or "function" in tool:
        return tool
    function = {"parameters" if key == "input_schema" else key: value for key, value in tool.items() if key != "type"}
    return {"type": "function", "function": function}
