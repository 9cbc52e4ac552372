"""Names of sources, datasets and versions."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass

from lake_format.errors import UsageError

# A name becomes a folder, a partition key, an asset key and an Iceberg table, so it is what all of them accept.
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")
NAME_RULE = "up to 100 letters, digits, `_` and `-`, starting with a letter or digit"
TRAIN_SPLIT = "train"


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def check_name(text: str, what: str) -> str:
    if not is_name(text):
        raise UsageError(f"{text!r} cannot name a {what}. Use {NAME_RULE}.")
    return text


def did_you_mean(text: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest choice or else lists a few."""
    known = sorted(choices)
    if close := difflib.get_close_matches(text, known, n=1, cutoff=0.6):
        return f" Did you mean `{close[0]}`?"
    return f" Choose from: {', '.join(known[:25])}{', ...' if len(known) > 25 else ''}." if known else ""


@dataclass(frozen=True)
class Ref:
    """`web@3`, or `web` for the latest live version."""

    dataset: str
    number: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Ref":
        dataset, at, number = text.strip().partition("@")
        if not is_name(dataset) or (at and not re.fullmatch(r"[0-9]{1,9}", number)):
            raise UsageError(f"{text!r} does not name a version. Write `web@3`, or `web` for the latest one.")
        return cls(dataset, int(number) if at else None)

    def __str__(self) -> str:
        return self.dataset if self.number is None else f"{self.dataset}@{self.number}"
