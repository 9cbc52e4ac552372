"""A version is a manifest: this module is its format."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from lake_format.errors import REPAIR, DamagedError, check_format

FORMAT = 2
_SINCE_FORMAT_2 = ("columns",)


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
class DropInfo:
    name: str
    digest: str
    files: int
    bytes: int


@dataclass(frozen=True)
class SourceInfo:
    name: str
    origin: str  # the source whose drops it reads: itself, unless it is derived
    owner: str
    license: str
    drops: tuple[DropInfo, ...]


@dataclass(frozen=True)
class StageFigures:
    """One step of the funnel. Latencies are per unit of work, from when that unit was computed."""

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
    shards: tuple[Shard, ...] = ()  # in the order that readers plan from
    parts: tuple[MixPart, ...] = ()  # a mix has parts and no shards
    # The columns that users' stages added, with their Arrow types. A shard has only those of its own source.
    columns: Mapping[str, str] = field(default_factory=dict)
    labels: tuple[LabelTable, ...] = ()
    predecessors: tuple[int, ...] = ()  # the versions that it succeeds after erasures, oldest first
    sources: tuple[SourceInfo, ...] = ()
    # Documents per value, counted from the published rows, under `source`, `split`, `language` and `license`.
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    stages: tuple[StageFigures, ...] = ()
    # How it was made: `settings`, `stage_versions`, `libraries`, `artifacts` (hashes by name) and `commits`.
    provenance: Mapping[str, Any] = field(default_factory=dict)
    recipe: str | None = None  # key of the curated zone's record of the build, which leads to the ledger

    @property
    def name(self) -> str:
        return f"{self.dataset}@{self.number}"

    def to_json(self) -> "Json":
        # The successor of a format 1 version is one too.
        return orjson.dumps({k: v for k, v in vars(self).items() if self.format > 1 or k not in _SINCE_FORMAT_2})

    @classmethod
    def from_json(cls, data: "Json", place: str) -> "Manifest":
        try:
            values = orjson.loads(data)
            check_format(f"The manifest {place}", values.get("format"), FORMAT)
            nested = {"shards": Shard, "parts": MixPart, "labels": LabelTable, "stages": StageFigures}
            values |= {name: _each(kind, values[name]) for name, kind in nested.items()}
            values["tokenizer"] = values["tokenizer"] and TokenizerInfo(**values["tokenizer"])
            values["predecessors"] = tuple(values["predecessors"])
            values["sources"] = _each(
                SourceInfo, (s | {"drops": _each(DropInfo, s["drops"])} for s in values["sources"])
            )
            return cls(**values)
        except (orjson.JSONDecodeError, AttributeError, KeyError, TypeError) as error:
            raise DamagedError(f"The manifest {place} is damaged ({error}). {REPAIR}") from error


# Inside the classes above, `bytes` names a field.
Json = bytes


def _each(kind: type[Any], items: Iterable[Mapping[str, Any]]) -> tuple[Any, ...]:
    return tuple(kind(**item) for item in items)
