"""A version is a manifest: this module is its format."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import orjson

from lake_format.errors import REPAIR, DamagedError, check_format
from lake_format.pages import Page, Read, paged, pages_of, rest_of
from lake_format.schema import CHAT_COLUMNS, IMAGES

FORMAT = 3
ORDER = 2  # of the versions that this release publishes
_SINCE_FORMAT_2 = ("columns", "order", "phases", "continues", "prefix", "repeats", "copies")
WINDOW_SHARDS = 16


@dataclass(frozen=True, slots=True)
class Shard:
    """One Parquet file of one source and one split."""

    sha256: str
    bytes: int
    source: str
    split: str
    documents: int
    tokens: int
    groups: int
    index: str  # SHA-256 of its index file
    index_head: int  # bytes at the start of the index that a token stream needs
    content: str  # the sum of its rows' hashes, in hex; see `lake_format.fingerprint`
    erased_tokens: int = 0  # the holes that erased documents left in the reading order
    erased_documents: int = 0
    # What all of its ids begin with, in binary digits. Format 1 has none.
    prefix: str = field(default="", compare=False)
    repeats: int = 1  # how often an epoch reads it

    def may_hold(self, ids: Sequence[str]) -> bool:
        """The ids are sorted."""
        least = f"{int(self.prefix.ljust(128, '0'), 2):032x}"
        at = bisect_left(ids, least)
        return at < len(ids) and f"{int(ids[at], 16):0128b}".startswith(self.prefix)


@dataclass(frozen=True, slots=True)
class ShardPage(Page):
    """Shards of one source, split and number of repeats, with their sums.

    Of its n windows, number w has every nth shard from the wth on. Their lengths count the holes.
    """

    source: str
    split: str
    documents: int
    tokens: int
    bytes: int
    content: str
    windows: Sequence[int] = field(hash=False)  # in tokens
    repeats: int = 1

    @classmethod
    def of(cls, sha256: str, shards: Sequence[Shard]) -> "ShardPage":
        return cls(
            sha256,
            len(shards),
            shards[0].source,
            shards[0].split,
            sum(shard.documents for shard in shards),
            sum(shard.tokens for shard in shards),
            sum(shard.bytes for shard in shards),
            f"{sum(int(shard.content, 16) for shard in shards) % (1 << 256):064x}",
            window_sums([shard.tokens + shard.erased_tokens for shard in shards]),
            shards[0].repeats,
        )


def window_sums(lengths: Sequence[int]) -> list[int]:
    step = -(-len(lengths) // WINDOW_SHARDS)
    return [sum(lengths[at::step]) for at in range(step)]


def summands(shards: Sequence[Shard]) -> list[Shard | ShardPage]:
    """What adds up to the shards' totals, with no page read."""
    return [*pages_of(shards), *rest_of(shards)]


@dataclass(frozen=True)
class TokenizerInfo:
    name: str
    sha256: str | None  # of its tokenizer.json; None for `bytes`
    vocabulary: int
    bos: int | None
    eos: int
    width: int  # bytes per token id: 2 or 4


@dataclass(frozen=True)
class MixPart:
    version: str  # `web@3`
    fingerprint: str
    weight: float  # its share of the tokens; a mix's weights add up to 1


@dataclass(frozen=True)
class Phase:
    tokens: int
    weights: Sequence[float]  # one for each of the mix's parts; 0 for those that it does not read


@dataclass(frozen=True)
class Continuation:
    """The run whose steps before `step` are a mix's first phases."""

    version: str  # that the run read
    step: int
    settings: Mapping[str, Any]  # of its stream, with the seed in digits
    layout: str  # as its saved states have it, which erasure does not change


@dataclass(frozen=True)
class LabelTable:
    """A Parquet file of label columns, keyed by document `id`."""

    source: str
    sha256: str
    bytes: int
    rows: int
    columns: list[str]
    unmatched: int  # keys that matched no document
    types: list[str] = field(default_factory=list)  # of the columns, as Arrow names them


@dataclass(frozen=True)
class CopyTable:
    """A Parquet file of `id` and `others`: how many of some drops' records were removed as copies of that document."""

    sha256: str
    bytes: int
    rows: int
    others: int


@dataclass(frozen=True)
class DropInfo:
    name: str
    digest: str
    files: int
    bytes: int


@dataclass(frozen=True)
class Parent:
    """The version that a source with `from_dataset` read. An erasure may have replaced it since."""

    version: str
    fingerprint: str
    lake: str | None = None  # the URL of another lake's published zone
    generated: Mapping[str, Any] | None = None  # the `model`, `prompt_sha256`, `parameters` and any `columns`


@dataclass(frozen=True)
class SourceInfo:
    name: str
    origin: str  # the source whose drops it reads: itself, unless it is derived
    owner: str
    license: str
    drops: Sequence[DropInfo]
    parent: Parent | None = None

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def in_full(self) -> dict[str, Any]:
        """JSON values."""
        parent = {"parent": vars(self.parent)} if self.parent else {}
        return self.stored() | {"drops": [vars(drop) for drop in self.drops]} | parent


@dataclass(frozen=True)
class StageStatistics:
    """One step of the funnel. Latencies are per chunk of work, from when that chunk was computed."""

    name: str
    records_in: int
    records_out: int
    bytes_in: int
    bytes_out: int
    p50_ms: float
    p99_ms: float
    cpu_seconds: float = 0.0
    removed: Mapping[str, int] = field(default_factory=dict)  # by reason
    counts: Mapping[str, int] = field(default_factory=dict)  # whatever else the stage counts, such as PII by kind


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    dataset: str
    number: int
    position: int  # its place in the dataset's history; a successor inherits its predecessor's
    created: str  # ISO 8601, UTC
    fingerprint: str
    modality: str
    tokenizer: TokenizerInfo | None
    documents: int
    tokens: int
    bytes: int
    shards: Sequence[Shard] = ()  # in the order that readers plan from
    order: int = 1  # how a token stream shuffles them; see `lake_reader.order`
    parts: tuple[MixPart, ...] = ()  # a mix has parts and no shards
    phases: tuple[Phase, ...] = ()  # none, where the parts' weights hold throughout
    continues: Continuation | None = None
    # The columns that users' stages added, with their Arrow types. A shard has only those of its own source.
    columns: Mapping[str, str] = field(default_factory=dict)
    labels: tuple[LabelTable, ...] = ()
    # A document's `copies` is one more than its `others` in all of these. None where they were not counted.
    copies: tuple[CopyTable, ...] | None = None
    predecessors: tuple[int, ...] = ()  # the versions that it succeeds after erasures, oldest first
    sources: tuple[SourceInfo, ...] = ()
    # Documents per value, counted from the published rows, under `source`, `split`, `language` and `license`.
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    stages: tuple[StageStatistics, ...] = ()
    # How it was made: `settings`, `stage_versions`, `libraries`, `artifacts` (hashes by name) and `commits`.
    provenance: Mapping[str, Any] = field(default_factory=dict)
    recipe: str | None = None  # key of the curated zone's record of the build, which leads to the ledger

    @property
    def has_picture_column(self) -> bool:
        """Whether its conversations are stored with their pictures."""
        return self.columns.get(IMAGES) == CHAT_COLUMNS[IMAGES]

    @property
    def name(self) -> str:
        return f"{self.dataset}@{self.number}"

    @property
    def with_predecessors(self) -> set[str]:
        """The names that stand for it, after erasures."""
        return {self.name, *(f"{self.dataset}@{number}" for number in self.predecessors)}

    @property
    def parents(self) -> list[Parent]:
        return [source.parent for source in self.sources if source.parent]

    @property
    def side_tables(self) -> tuple[LabelTable | CopyTable, ...]:
        return (*self.labels, *(self.copies or ()))

    @property
    def offers_copies(self) -> bool:
        """A label of that name comes first."""
        return self.copies is not None and not any(c.lower() == "copies" for t in self.labels for c in t.columns)

    def to_json(self) -> "Json":
        # The successor of a format 1 version is one too.
        values = dict(vars(self)) if self.format > 1 else _in_format_1(vars(self))
        values["sources"] = [_in_pages(source.stored(), "drops") for source in self.sources]
        if self.format == 1:
            values["shards"] = [_in_format_1(asdict(shard)) for shard in self.shards]
        return orjson.dumps(_in_pages(values, "shards"))

    @classmethod
    def from_json(cls, data: "Json", place: str, read: Read) -> "Manifest":
        """`read` is called later, for the pages that are asked for."""

        def listed(values: dict[str, Any], name: str, kind: type[Any], page: type[Page]) -> dict[str, Any]:
            pages = _each(page, values.pop("pages", ()))
            return values | {name: paged(kind, dataset, pages, _each(kind, values[name]), read)}

        try:
            values = orjson.loads(data)
            check_format(f"The manifest {place}", values.get("format"), FORMAT)
            check_format(f"The reading order of {place}", values.get("order", 1), ORDER)
            dataset, nested = values["dataset"], {"parts": MixPart, "labels": LabelTable, "stages": StageStatistics}
            values |= {name: _each(kind, values[name]) for name, kind in nested.items()}
            values["tokenizer"] = values["tokenizer"] and TokenizerInfo(**values["tokenizer"])
            values["copies"] = None if values.get("copies") is None else _each(CopyTable, values["copies"])
            values["phases"] = _each(Phase, values.get("phases", ()))
            values["continues"] = Continuation(**values["continues"]) if values.get("continues") else None
            values["predecessors"] = tuple(values["predecessors"])
            for source in values["sources"]:
                source["parent"] = Parent(**source["parent"]) if "parent" in source else None
            values["sources"] = _each(SourceInfo, (listed(one, "drops", DropInfo, Page) for one in values["sources"]))
            return cls(**listed(values, "shards", Shard, ShardPage))
        except (orjson.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
            raise DamagedError(f"The manifest {place} is damaged ({error}). {REPAIR}") from error


# Inside the classes above, `bytes` names a field.
Json = bytes


def _each(kind: type[Any], items: Iterable[Mapping[str, Any]]) -> tuple[Any, ...]:
    return tuple(kind(**item) for item in items)


def _in_format_1(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in _SINCE_FORMAT_2}


def _in_pages(values: dict[str, Any], name: str) -> dict[str, Any]:
    pages = pages_of(values[name])
    return values | {name: rest_of(values[name])} | ({"pages": pages} if pages else {})
