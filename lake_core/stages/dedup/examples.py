"""What has to be the same in two examples that are copies. An example is a conversation, or a text that sets a task.

A page is a copy of one that is much like it. An example is not: a template's problems differ in a sign or a word.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import xxhash

from lake_core.stages.chat.plain import REASONING, turn
from lake_core.stages.dedup.courtesies import without_courtesies
from lake_core.stages.dedup.targets import parse, target_values
from lake_format.schema import CHOSEN, IMAGES

_LONG_ANSWER = 400  # characters
# A mark that ends a clause, though not a factorial's; or else any other sign.
_MARK_OR_SIGN = re.compile(r"[^\w\s](?:(?<=\S[.,;:?!])(?<![\d)]!)[.,;:?!]*(?!\S)|(?<=[。，？！])|(?<=(.)))")
_INDENT = re.compile(r"\n(?:\t|  )[ \t]*")
# Of a long answer: code, a conclusion, what something is said to be, yes and no, numbers, and operators.
_DECISIVE = re.compile(
    r"```.*?```"
    r"|\b(?:(?:answer|therefore|thus|hence|conclusion|verdict|label|result|boxed)\b[^.\n]*"
    r"|(?:is|are|was|be) (?:\w+ )?\w+(?=[.!\n]|$)|(?:yes|no|not|true|false)\b)"
    r"|\d+(?:[.,]\d+)*|[+=<>^×÷≤≥≠%]|-(?=\d)|(?<=[\w)] )[-*/](?= )|(?<=[\d)])[*/]",
    re.DOTALL,
)
_SHORT_ANSWER = 80
_QUANTITY = re.compile(r"\d+|[+*=<>^×÷≤≥≠%#]|(?<=\d )[-/]|[-/](?= \d)")
_LABEL = re.compile(
    r"[\n.!?](?:(?<=\n)|(?<![\d)]!) )(?:#+ )?"
    r"((?i:system|user|human|assistant|question|problem|task|prompt|instruction|q|answer|response|solution|a)):(?=\s)"
)


@dataclass
class Example:
    exact: list[Any] = field(default_factory=list)  # what is the same in its copies
    loose: list[str] = field(default_factory=list)  # the long answers, which need only be alike
    pictures: list[Any] = field(default_factory=list)  # and whatever else its turns have that is no text

    def add(self, role: str, said: str) -> None:
        if role == "assistant" and len(said) >= _LONG_ANSWER:
            self.exact.append([role, _DECISIVE.findall(said.casefold())])
            self.loose.append(said)
        else:
            self.exact.append([role, _tokens(said)])

    def particulars(self) -> list[Any]:
        """What an edit of its wording leaves as it is: its numbers and operators, and a short answer."""
        _, *later = self.exact or [None]
        answer = later[-1:] if len(str(later[-1:])) <= _SHORT_ANSWER else []
        return [_QUANTITY.findall(str(self.exact)), answer]


def plain_example(text: str) -> Example:
    """Labels such as `Answer:` divide it, since each part may have a greeting."""
    example = Example()
    first, *labelled = _LABEL.split(f"\n{text}")
    for label, said in (("user", first), *zip(labelled[::2], labelled[1::2], strict=True)):
        if said.strip():
            role = label.lower() if label.lower() in ("system", "assistant") else "user"
            example.add(role, without_courtesies(said))
    return example


def conversation(row: dict[str, Any]) -> Example:
    example, messages = Example(), parse(row["messages"])
    is_judged = bool(row["rejected"]) or row["label"] is not None
    for message in (*messages, *parse(row["rejected"] or "[]")):
        keys = message if isinstance(message, dict) else {}
        role, said = turn(keys | {"tool_calls": None} if keys else message)
        if is_judged and role == "assistant":  # a word or a greeting may be what was judged
            example.exact.append([_tokens(said), keys.get(REASONING), keys.get(CHOSEN)])
        else:
            if keys.get(REASONING):
                example.add(role, str(keys[REASONING]))
            example.add(role, without_courtesies(said))
        example.exact += [call.get("function") for call in _listed(keys.get("tool_calls"))]
        example.exact += [keys["weight"]] if keys.get("weight", "1") != "1" else []
        example.pictures += _beside_the_text(keys)
    if isinstance(row.get(IMAGES), list):
        example.pictures += [xxhash.xxh3_128_hexdigest(file) for file in row[IMAGES]]
    if is_judged or row["tools"]:
        example.exact += [len(messages), row["label"], row["tools"]]
    return example


def _beside_the_text(message: dict[str, Any]) -> Iterator[Any]:
    yield from (part for part in _listed(message.get("content")) if part.get("type") != "text")
    yield from target_values({key: value for key, value in message.items() if key not in ("role", "content")})


def _listed(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _tokens(text: str) -> str:
    """Its words and signs, whatever the spaces between them, the marks that end its clauses and its words' initials.

    Other capitals count, as between mW and MW.
    """
    text = unicodedata.normalize("NFC", text).replace("“", '"').replace("”", '"')
    text = text.casefold() if text.isupper() else text
    text = _INDENT.sub(lambda indent: " ⇥" * len(indent[0]), text)
    tokens = " ".join(filter(None, _MARK_OR_SIGN.split(text))).split()
    return " ".join([token.lower() if token.istitle() else token for token in tokens])
