"""A conversation under a chat template: its text, and which of that is the assistant's."""

import datetime
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import TemplateError

from lake_core.stages.chat.plain import REASONING, is_learned
from lake_core.stages.chat.sandbox import Sandbox, Span, TemplateRefusal, Trace
from lake_format.errors import SettingsError

_PROBE = [{"role": ("user", "assistant")[n % 2], "content": f"probe{n}probe"} for n in range(4)]
_TEMPLATE_FAULTS = (TemplateError, ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


class Unrendered(Exception):
    """Arguments: the rule and the detail."""


@dataclass(frozen=True)
class Rendering:
    text: str
    learned: Sequence[Span]
    typed: Sequence[Span] = ()  # control tokens that a message spells out


class Template:
    def __init__(
        self,
        source: str,
        variables: Mapping[str, Any],
        date: datetime.date | None,
        special: Collection[str],
        added: Collection[str],
    ) -> None:
        """`special` and `added` are the tokenizer's tokens. Some templates mark turns with plain added ones."""
        self._eos = variables.get("eos_token")
        # Templates differ in where they look for a turn's reasoning.
        keys = (key for key in ("thinking", "reasoning") if re.search(rf"""[.'"]{key}\b""", source))
        self._reasoning_keys = [] if REASONING in source else list(keys)
        try:
            self._sandbox = Sandbox(source, variables, date)
            whole, trace = self._sandbox.render(_PROBE), self._trace(_PROBE, None)
            asked, prompted = (self._sandbox.render(_PROBE[:1], prompting=one) for one in (False, True))
        except _TEMPLATE_FAULTS as error:
            line = f", in line {error.lineno}" if hasattr(error, "lineno") else ""
            fix = (
                "Give it a day, as in {file: tokenizer, date: 2026-01-01}"
                if "strftime_now" in str(error)
                else "Mend it"
            )
            raise SettingsError(f"The chat template fails on a plain conversation{line}: {error}. {fix}.") from None
        framing = {token for token in added if token in asked or token in whole.partition(_PROBE[1]["content"])[2][:40]}
        longest_first = sorted(
            {*special, *(t for t in framing if t.strip() and "think" not in t)}, key=len, reverse=True
        )
        self._control = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        spans = (
            trace.generated if self._sandbox.has_generation else [one for n in (1, 3) for one in trace.turns.get(n, ())]
        )
        held = [[said for turn in _PROBE if (said := turn["content"]) in whole[a:b]] for a, b in spans]
        if trace.text != whole or [one for one in held if one] != [[_PROBE[n]["content"]] for n in (1, 3)]:
            raise SettingsError(
                "The assistant's answers cannot be located in what the chat template writes, so there is no telling "
                "which tokens to learn. It must write each answer as it is, in a loop over `messages` or between "
                "{% generation %} and {% endgeneration %}. Copy it to a .jinja file, mend it, and name that."
            )
        if not self._sandbox.has_generation:
            self._learn_frame(whole, spans[0], _alike(whole, prompted) * (prompted != asked))

    def render(self, messages: list[Any], tools: Any) -> Rendering:
        if not all(isinstance(one, dict) and isinstance(one.get("content"), str) for one in messages):
            raise Unrendered("not_text", "a turn has a picture or another part that is no text")
        messages = [one | {key: one[REASONING] for key in self._reasoning_keys if REASONING in one} for one in messages]
        try:
            text = self._sandbox.render(messages, tools)
            trace = self._trace(self._disarmed(messages), self._disarmed(tools))
        except TemplateRefusal as refusal:
            raise Unrendered("refused", f"the template says: {str(refusal)[:200]}") from None
        except _TEMPLATE_FAULTS as error:
            raise Unrendered("failed", f"the template raised {type(error).__name__}: {str(error)[:200]}") from None
        if len(text) != len(trace.text):
            raise Unrendered(
                "unlocated", "its answers cannot be located, as the template rewrites them or its own output"
            )
        found = self._control.finditer(text) if text != trace.text else ()
        typed = [one.span() for one in found if trace.text[one.start()] != one[0][0]]
        return Rendering(text, list(self._answers(messages, trace)), typed)

    def _trace(self, messages: list[dict[str, Any]], tools: Any) -> Trace:
        has_unwanted = any(one.get("role") == "assistant" and not is_learned(one) for one in messages)
        return self._sandbox.trace(messages, tools, turns=has_unwanted or not self._sandbox.has_generation)

    def _learn_frame(self, whole: str, answer: Span, prompt_end: int) -> None:
        """What comes before and after an answer in its turn's own stretch, and is not learned."""
        head, _, tail = whole[answer[0] : answer[1]].partition(_PROBE[1]["content"])
        # What follows the prompt for a new answer is the model's to write, such as an empty thought.
        self._head = head[: prompt_end - answer[0]] if prompt_end > answer[0] else head
        ending = self._control.search(tail)
        self._has_ending = ending is not None
        self._tail = tail[ending.end() :] if ending else tail[len(tail.rstrip()) :] if tail.strip() else ""

    def _answers(self, messages: list[dict[str, Any]], trace: Trace) -> Iterator[Span]:
        if self._sandbox.has_generation:
            unwanted = [
                span for n, one in enumerate(messages) if one.get("weight") == 0 for span in trace.turns.get(n, ())
            ]
            yield from (one for one in trace.generated if not any(a <= one[0] < b for a, b in unwanted))
            return
        for number in (number for number, message in enumerate(messages) if is_learned(message)):
            if not (spans := trace.turns.get(number)):
                raise Unrendered("answer_left_out", f"the template writes nothing for turn {number + 1}")
            for start, end in spans:
                yield self._within(trace.text, start, end)

    def _within(self, text: str, start: int, end: int) -> Span:
        own = text[start:end]
        head = _alike(own, self._head)
        if head < len(self._head.rstrip()):
            # A turn that follows a tool's result or another answer may have more before its header, or none.
            found = own.find(self._head)
            head = found + len(self._head) if found >= 0 else 0
        if not self._has_ending and self._eos and text[end : end + 200].lstrip().startswith(self._eos):
            return start + head, text.index(self._eos, end) + len(self._eos)
        return start + head, start + len(own.removesuffix(self._tail) if own.endswith(self._tail) else own.rstrip())

    def _disarmed(self, value: Any) -> Any:
        """With another first character in each control token, so that the template's own stand out."""
        if isinstance(value, str):
            return self._control.sub(lambda found: ("x" if found[0][0] != "x" else "y") + found[0][1:], value)
        if isinstance(value, dict):
            return {self._disarmed(key): self._disarmed(item) for key, item in value.items()}
        return [self._disarmed(item) for item in value] if isinstance(value, list) else value


def left_out(messages: list[dict[str, Any]], tools: Any, rendering: Rendering) -> Iterator[str]:
    """The kinds of part that the template has no place for."""

    def is_shown(said: Any, text: str = rendering.text) -> bool:
        end = str(said).strip()[-60:].rpartition("</think>")[2].strip()
        return end in text or json.dumps(end, ensure_ascii=False)[1:-1] in text

    def names(items: Any) -> Iterator[Any]:
        functions = (one.get("function") for one in items or () if isinstance(one, dict))
        return (one.get("name", "") for one in functions if isinstance(one, dict))

    answers = "".join(rendering.text[start:end] for start, end in rendering.learned)
    unlearned = "".join(_between(rendering))
    if not all(is_shown(name, unlearned) for name in names(tools)):
        yield "tools"
    if not all(is_shown(name, answers) for one in messages if is_learned(one) for name in names(one.get("tool_calls"))):
        yield "tool_calls"
    # Some keep only the last turn's reasoning, on purpose.
    if (thoughts := [one[REASONING] for one in messages if one.get(REASONING)]) and not any(map(is_shown, thoughts)):
        yield "reasoning"
    if not all(is_shown(one["content"]) for one in messages):
        yield "turns"


def _between(rendering: Rendering) -> Iterator[str]:
    edges = [0, *(edge for span in rendering.learned for edge in span), len(rendering.text)]
    return (rendering.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _alike(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071
