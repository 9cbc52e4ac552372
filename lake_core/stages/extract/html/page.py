"""A page as a reader sees it: lines of text, and the boxes that hold them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ahocorasick_rs import BytesAhoCorasick

from lake_core.stages.extract.html.marks import Mark
from lake_core.stages.extract.html.tags import Attributes

Kind = Literal["text", "heading", "code", "row", "skimmed"]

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


@dataclass(slots=True)
class Box:
    """An element that holds `lines[start:end]`."""

    tag: str
    attributes: Attributes
    mark: Mark | None
    depth: int
    start: int
    end: int

    def holds(self, other: "Box") -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass
class WebPage:
    lines: list[Line]
    boxes: list[Box]  # each comes after those inside it, so the body is the last
    html: bytes

    @cached_property
    def is_discussion(self) -> bool:
        """Whether it says, in the words of schema.org, that it is a forum's thread or a question with answers."""
        # The search lists every match, so it is given a part at a time.
        parts = (self.html[start : start + _PART + _OVERLAP] for start in range(0, len(self.html), _PART))
        return any(map(_DISCUSSION.find_matches_as_indexes, parts))


def joined(lines: Iterable[Line]) -> str:
    return "".join(("\n\n" if line.spaced else "\n") + line.shown for line in lines).lstrip("\n")
