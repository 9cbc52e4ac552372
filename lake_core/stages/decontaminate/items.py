"""An eval file's records as items: which of their texts to look for."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lake_core.stages.dedup.words import UNSPACED_SCRIPTS
from lake_format.errors import SettingsError

# What more items than this have in common is a stock phrase.
MOST_ITEMS = 3
SHORTEST = 5
# From this many words on, any text counts. A shorter one counts only as an item's question.
LONG = 13

_ID_FIELDS = ("id", "task_id", "question_id", "item_id", "qid", "uid", "uuid", "_id", "idx")
_QUESTION_FIELDS = ("question", "problem", "prompt", "query", "input", "instruction", "sentence", "text")
_LINK = re.compile(r"\s*\w+://\S+\s*")
_UNSPACED = "".join(f"{chr(first)}-{chr(last)}" for first, last in UNSPACED_SCRIPTS)
# Two characters of a script without spaces say about as much as a word.
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0980-\u0dff])+")
_PLAIN_WORDS = re.compile(
    r"a|about|above|all|an|and|answer|any|are|as|at|be|been|below|best|but|by|can|choose|correct|could|did|do|does"
    r"|false|following|for|from|get|had|has|have|he|her|here|his|how|i|if|in|is|it|its|least|likely|many|me|more|most"
    r"|much|my|no|none|not|of|on|one|options?|or|our|question|s|select|she|should|so|statements?|t|than|that|the|their"
    r"|them|there|these|they|this|those|to|true|us|was|we|were|what|when|where|which|who|why|will|with|would|you|your"
)


@dataclass(frozen=True)
class Item:
    number: int  # in its file, from 1
    own_id: str | None
    texts: tuple[str, ...]  # A document that contains any of them contains the item.

    @property
    def label(self) -> str:
        return f"item {self.number}" + (f" (id {self.own_id})" if self.own_id else "")


def make_items(records: Iterable[Any], fields: Sequence[str], name: str) -> list[Item]:
    """One item for each record, in order. One that is too plain to look for, or that repeats another, has no text."""
    leaves = [list(_leaves(record, "")) for record in records]
    _check_fields({path for record in leaves for path, _ in record}, fields, name)
    chosen = [_chosen(record, fields) for record in leaves]
    distinct = {tuple(texts.values()) for texts in chosen}
    sharing = Counter(text for texts in distinct for text in set(texts))
    items = []
    for number, (record, texts) in enumerate(zip(leaves, chosen, strict=True), 1):
        values = tuple(texts.values())
        usable = _usable(texts, sharing, len(leaves)) if values in distinct else ()
        distinct.discard(values)
        ids = (value for wanted in _ID_FIELDS for path, value in record if path == wanted and 0 < len(value) <= 80)
        items.append(Item(number, next((value for value in ids if len(value.split()) < 4), None), usable))
    return items


def words_in(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def _leaves(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}.{str(key).strip().lower()}".lstrip("."))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _leaves(inner, path)
    elif isinstance(value, str | int | float):
        yield path, str(value).encode(errors="replace").decode()


def _within(path: str, field: str) -> bool:
    return f"{path}.".startswith(f"{field.strip().lower()}.")


def _check_fields(paths: set[str], fields: Sequence[str], name: str) -> None:
    for field in fields:
        if paths and not any(_within(path, field) for path in paths):
            # In a table with no header row, the names are the text of its first item.
            known = ", ".join([path for path in sorted(paths) if len(path) <= 40][:30])
            raise SettingsError(f"The eval set {name} has no field `{field}`. Its fields are: {known}.")


def _chosen(record: list[tuple[str, str]], fields: Sequence[str]) -> dict[tuple[str, int], str]:
    """A record's texts, by field and place."""
    return {
        (path, place): value
        for place, (path, value) in enumerate(record)
        if (any(_within(path, field) for field in fields) if fields else path not in _ID_FIELDS)
        and not _LINK.fullmatch(value)
    }


def _usable(texts: dict[tuple[str, int], str], sharing: Counter[str], item_count: int) -> tuple[str, ...]:
    words = {text: words_in(text) for text in texts.values()}
    own = [text for text in words if sharing[text] <= MOST_ITEMS]
    named = (text for wanted in _QUESTION_FIELDS for (path, _), text in texts.items() if wanted in path.split("."))
    # A long question may come several times, with other answers. An instruction comes with much of the set.
    questions = (text for text in named if text in own or (len(words[text]) >= LONG and sharing[text] < item_count / 4))
    question = next((text for text in questions if words[text]), None) or max(own, key=len, default=None)
    usable = [text for text in own if len(words[text]) >= LONG]
    if question is not None and _is_distinctive(words[question]):
        usable.insert(0, question)
    elif not usable and _is_distinctive([word for text in words for word in words[text]]) and len(words) > 1:
        usable = ["\n".join(words)] if sum(map(len, words.values())) >= 2 * SHORTEST else []  # with its choices
    return tuple(dict.fromkeys(usable))


def _is_distinctive(words: Sequence[str]) -> bool:
    telling = {word for word in words if not _PLAIN_WORDS.fullmatch(word)}
    if len(words) >= LONG:
        return True
    return len(words) >= SHORTEST and len(telling) >= 2 and any(not word.isdigit() for word in telling)
