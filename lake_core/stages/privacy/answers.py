"""Fields that hold a record's answer or its tests. With a placeholder in one, a right answer is marked wrong."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from lake_core.stages.privacy import json_text

_ANSWER = re.compile(r"(?:\w+ )*(?:answers?|ground ?truths?|gt|gold)(?: (?:gt|text|value|key|list|aliases))?")
_TEST = re.compile(r"(?:\w+ )*(?:(?:unit)?tests?|test ?(?:cases?|list|code|inputs?|outputs?)|input output|expected.*)")
_LONGEST_ANSWER = 200  # characters. A longer one is read, and not compared
_LONG_NUMBER = re.compile(r"\d{7,}")
_ONLY_A_PLACEHOLDER = re.compile(r"(?is)(?:\W*|.*(?:answer(?: is)?:?|####|\\boxed)\W*)<(?-i:[A-Z_]+)>\W*")
_GROUPING = re.compile(r"[ ().-]")

# Public name servers, and the address that examples use. They point to nobody, and tests are full of them.
NOBODYS = frozenset({b"8.8.8.8", b"8.8.4.4", b"1.1.1.1", b"1.0.0.1", b"9.9.9.9", b"1.2.3.4"})


def is_answer(leaf: json_text.Leaf) -> bool:
    """Or a test, or a part of either."""
    forms = (_TEST, _ANSWER) if len(leaf.value) <= _LONGEST_ANSWER else (_TEST,)
    return leaf.key is not None and any(form.fullmatch(_in_words(key)) for key in leaf.path for form in forms)


@lru_cache(maxsize=4096)
def _in_words(key: str) -> str:
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower()))


def has_personal_answer(
    fields: str, screened_fields: str, texts: Iterable[tuple[str, str]], kept: Sequence[str]
) -> bool:
    """Whether screening changed an answer, or left in it a number that it took out of one of the record's texts.

    `texts` has those that changed, before and after.
    """
    pairs = zip(json_text.leaves(fields), json_text.leaves(screened_fields), strict=True)
    answers = [(old.value, new.value) for old, new in pairs if is_answer(old) and not old.is_within(kept)]
    if any(old != new for old, new in answers):
        return True
    numbers = {number for answer, _ in answers for number in _numbers(answer)}
    return bool(numbers) and any(numbers & (_numbers(old) - _numbers(new)) for old, new in texts)


def lost_its_answer(messages: str, screened_messages: str) -> bool:
    """Whether the assistant's last turn was one value, such as a product or an address, and is now a placeholder."""
    last, screened = (json.loads(one)[-1:] for one in (messages, screened_messages))
    return any(
        isinstance(turn, dict)
        and turn.get("role") == "assistant"
        and _ONLY_A_PLACEHOLDER.fullmatch(str(turn.get("content")))
        for turn in screened
        if screened != last
    )


def _numbers(text: str) -> set[str]:
    return set(_LONG_NUMBER.findall(f"{text}\n{_GROUPING.sub('', text)}"))
