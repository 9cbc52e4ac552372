"""A page as a reader sees it: lines of text, and the boxes that hold them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt
from ahocorasick_rs import BytesAhoCorasick

from lake_core.stages.extract.html.marks import Mark
from lake_core.stages.extract.html.tags import Attributes

Kind = Literal["text", "heading", "code", "row", "skimmed"]
Flags = npt.NDArray[np.bool_]

_DISCUSSION = BytesAhoCorasick([b"DiscussionForumPosting", b"QAPage"])
_PART, _OVERLAP = 1 << 16, 32


@dataclass(slots=True)
class Line:
    """A paragraph, a heading, an item of a list, a row of a table or a whole block of code."""

    text: str
    linked: int  # how many of its characters lie in links and buttons
    kind: Kind
    spaced: bool  # whether an empty line comes before it
    label: str = ""  # the number of the list's item that it begins, as in `3. `

    @property
    def shown(self) -> str:
        if self.label and self.kind == "code":
            return f"{self.label.rstrip()}\n{self.text}"
        return self.label + self.text


class Box(NamedTuple):
    """An element that holds `lines[start:end]`."""

    tag: str
    attributes: Attributes
    mark: Mark | None
    depth: int
    start: int
    end: int

    def holds(self, other: "Box") -> bool:
        return self.start <= other.start and other.end <= self.end


BoxFields = tuple[str, Attributes, Mark | None, int, int, int]


class Boxes:
    """Each comes after those inside it, so the body is the last. A page has hundreds, and few are made a `Box`."""

    def __init__(self, fields: list[BoxFields]) -> None:
        self.fields = fields
        _, _, _, *numbers = zip(*fields, strict=True) if fields else ((),) * len(Box._fields)
        self.depths, self.starts, self.ends = (np.fromiter(column, np.int64, len(fields)) for column in numbers)

    def __getitem__(self, number: int) -> Box:
        return Box._make(self.fields[number])

    def __iter__(self) -> Iterator[Box]:
        return map(Box._make, self.fields)

    def where(self, chosen: Flags) -> list[Box]:
        return [self[number] for number in chosen.nonzero()[0].tolist()]


@dataclass
class Page:
    lines: list[Line]
    boxes: Boxes
    html: bytes

    @cached_property
    def is_discussion(self) -> bool:
        """Whether it says, in the words of schema.org, that it is a forum's thread or a question with answers."""
        # The search lists every match, so it is given a part at a time.
        parts = (self.html[start : start + _PART + _OVERLAP] for start in range(0, len(self.html), _PART))
        return any(map(_DISCUSSION.find_matches_as_indexes, parts))


def joined(lines: Iterable[Line]) -> str:
    return "".join(("\n\n" if line.spaced else "\n") + line.shown for line in lines).lstrip("\n")
