"""The strings, keys and numbers of a JSON text, and changing some while every other byte stays."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|(-?[0-9][0-9.eE+-]*+)|([{\[])|[}\]]')
# Keys that say nothing of their own. Before such a value stands the last one, as a question stands before its answer.
_TURN_KEYS = ("content", "text", "value")
# One of these names the value beside it, as in {"name": "phone", "value": "5550132"}.
_LABEL_KEYS = ("name", "key", "label", "field", "type", "question", "attribute", "system")
_VALUE_KEYS = ("value", "answer", "data")
_CONTEXT_LENGTH = 60


class Leaf(NamedTuple):
    start: int
    end: int
    value: str
    key: str | None  # None for a key itself
    context: str  # read before the value, so that {"phone": 5550123} counts as a phone number
    siblings: set[str]  # the keys of the object around it
    path: tuple[str, ...]  # the keys that lead to it, or to its value

    def is_within(self, fields: Sequence[str]) -> bool:
        """A field's name is a key at the top, or a path from there such as `meta.answer`."""
        return any(f"{'.'.join(self.path)}.".startswith(f"{field}.") for field in fields)


def leaves(text: str) -> list[Leaf]:
    json.loads(text, parse_int=str)  # Anything between the tokens of a broken text would pass unscreened.
    found = []
    outer: list[tuple[str, str, set[str], tuple[str, ...], tuple[str, ...]]] = []
    above: tuple[str, ...] = ()
    path = above
    parent = key = last_turn = ""
    siblings: set[str] = set()
    for token in _TOKEN.finditer(text):
        string, colon, number, opening = token.groups()
        if string:
            value = json.loads(string).encode(errors="replace").decode() if "\\" in string else string[1:-1]
            if colon:
                key, path = value, (*above, value)
                siblings.add(key)
                found.append(Leaf(*token.span(1), value, None, "", siblings, path))
                continue
        elif number:
            value = number
        else:
            if opening:
                outer.append((parent, key, siblings, above, path))
                if opening == "{":
                    parent, siblings, above = key, set(), path
            else:
                parent, key, siblings, above, path = outer.pop()
            continue
        context = f"{parent[-_CONTEXT_LENGTH:]} {key[-_CONTEXT_LENGTH:]}: "
        if key in _TURN_KEYS:
            label = "" if parent in _TURN_KEYS else parent[-_CONTEXT_LENGTH:]
            context, last_turn = f"{last_turn} {label}\n", value[-_CONTEXT_LENGTH:]
        found.append(Leaf(*token.span(), value, key, context, siblings, path))
    return _with_labels(found)


def _with_labels(found: list[Leaf]) -> list[Leaf]:
    labels: dict[int, str] = {}  # by object
    for leaf in found:
        if leaf.key and leaf.key.lower() in _LABEL_KEYS:
            labels[id(leaf.siblings)] = f"{leaf.value} {labels.get(id(leaf.siblings), '')}".strip()
    return [
        leaf._replace(context=f" {labels[id(leaf.siblings)][-_CONTEXT_LENGTH:]}: ")
        if leaf.key and leaf.key.lower() in _VALUE_KEYS and id(leaf.siblings) in labels
        else leaf
        for leaf in found
    ]


def rewrite(text: str, values: Mapping[int, str]) -> str:
    """The text with new values for the leaves at some positions, as strings. Colliding keys are numbered."""
    found = leaves(text)
    pieces, done = [], 0
    copies: dict[tuple[int, str], int] = {}
    for index in sorted(values):
        leaf, value = found[index], values[index]
        if leaf.key is None:
            stem = (id(leaf.siblings), value)
            while value in leaf.siblings:
                copies[stem] = copies.get(stem, 1) + 1
                value = f"{stem[1]} #{copies[stem]}"
            leaf.siblings.add(value)
        pieces += [text[done : leaf.start], json.dumps(value, ensure_ascii=False)]
        done = leaf.end
    return "".join([*pieces, text[done:]])
