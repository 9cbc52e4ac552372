"""What a search has found, and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from lake_core.erasure.find.files import Place
from lake_core.erasure.selectors import Selector, Selectors
from lake_core.erasure.tombstones import Features, Tombstones


class Cause:
    """Why a record goes, besides the kinds of selector; and why one is only suspected. Receipts have these words."""

    NAME, SIDECAR, LABEL, COPY, AGAIN, DECIDED = "file name", "sidecar", "label", "copy", "landed again", "held"
    REPLY = "reply"  # in a message tree, to a message that goes
    MADE_FROM = "made from it"  # one of its parents goes
    ALIKE, SUPPRESSED = "like an erased text", "holds a suppressed value"
    NEAR, MAYBE_LABEL = "near match", "may be a label"


SUSPECTED = (Cause.ALIKE, Cause.SUPPRESSED, Cause.NEAR, Cause.MAYBE_LABEL)


@dataclass(frozen=True, slots=True)
class Hit:
    cause: str
    excerpt: str = ""  # for the terminal only
    selectors: Selectors = frozenset()  # that led to it, directly or through the record that it goes with
    described: bool = False  # whether it has been read, and has its tombstones and `takes_copies`
    takes_copies: bool = False

    def joined(self, other: "Hit") -> "Hit":
        """A record keeps the cause for which it was first found, unless that was only a suspicion."""
        is_suspected, other_is = self.cause in SUSPECTED, other.cause in SUSPECTED
        if is_suspected != other_is:
            return other if is_suspected else self
        first = other if other.described and not self.described else self
        return replace(first, selectors=self.selectors | other.selectors)


Hits = dict[Place, dict[int, Hit]]


@dataclass
class ScanResult:
    records: Hits = field(default_factory=dict)
    suspects: Hits = field(default_factory=dict)
    counts: dict[Place, tuple[int, int]] = field(default_factory=dict)  # all records, and those not erased before
    pictures: dict[Place, int] = field(default_factory=dict)
    # The files whose own name must go, each with how many of its first folders may stay.
    named: dict[Place, int] = field(default_factory=dict)
    unsearched: set[Place] = field(default_factory=set)  # files with bytes that could not be read as text
    lost: set[Place] = field(default_factory=set)  # those of them whose rewriting would leave such bytes out
    damaged: set[Place] = field(default_factory=set)  # those of them that are missing, or do not match their hash
    with_policies: set[Place] = field(default_factory=set)  # files in which an erased robots.txt leaves its rules
    matched: set[Selector] = field(default_factory=set)
    marks: list[Tombstones] = field(default_factory=list)  # for what lands later
    originals: list[Tombstones] = field(default_factory=list)  # those of them whose copies go now
    sketches: list[Tombstones] = field(default_factory=list)  # of the others, by which later edits of them are held
    labels: set[str] = field(default_factory=set)  # the hashes of the records' own ids
    answers: set[str] = field(default_factory=set)  # the hashes of stored answers that go, or of their owners
    exact: dict[bytes, Features] = field(default_factory=dict)  # by sketch
    selectors: dict[str | bytes, Selectors] = field(default_factory=dict)  # behind each of those hashes and sketches

    def note(self, place: Place, number: int, hit: Hit) -> None:
        own = (self.suspects if hit.cause in SUSPECTED else self.records).setdefault(place, {})
        own[number] = own[number].joined(hit) if number in own else hit

    def damaged_files(self, file_set: int) -> set[int]:
        return {number for of, number in self.damaged if of == file_set}

    def credit(self, marks: Iterable[str | bytes], selectors: Selectors) -> None:
        for mark in marks:
            self.selectors[mark] = self.selectors.get(mark, frozenset()) | selectors

    def add(self, other: "ScanResult") -> None:
        for place in other.records:
            self.records.setdefault(place, {})
        for place, hits in (*other.records.items(), *other.suspects.items()):
            for number, hit in hits.items():
                self.note(place, number, hit)
        for mark, selectors in other.selectors.items():
            self.credit([mark], selectors)
        for name, value in vars(other).items():
            if isinstance(value, list):
                getattr(self, name).extend(value)
            elif name not in ("records", "suspects", "selectors"):
                getattr(self, name).update(value)
