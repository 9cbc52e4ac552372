"""A landed drop."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lake_core.base.drop_names import drop_folder


@dataclass(frozen=True)
class MadeFrom:
    """What a source with `from_dataset` made a drop of: one shard, or for groups a whole version."""

    key: str  # of the code and settings that made it
    lake: str | None  # the URL of another lake's published zone
    dataset: str
    content: str  # the shard's sum of row hashes, or the version's fingerprint
    shard: Mapping[str, Any] | None  # its entry in the manifest
    columns: Mapping[str, str]  # that the records add to the published schema
    records: str  # the sum of the records' hashes, as they landed


@dataclass(frozen=True)
class Drop:
    source: str
    name: str
    digest: str  # of its files' names and hashes, and any splits and licences, as they landed
    files: int
    bytes: int
    landed: str
    set_aside: tuple[int, ...] = ()  # the numbers of the files that builds leave out
    revision: int = 0  # how many erasures have rewritten its outputs
    offsets: Mapping[str, int] = field(default_factory=dict)  # for a stream: where to go on, by partition
    held: tuple[tuple[int, int, str], ...] = ()  # the file, record and cause of each that waits for a decision
    made_from: MadeFrom | None = None

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "Drop":
        held = tuple(map(tuple, values.get("held", ())))
        made_from = MadeFrom(**values["made_from"]) if values.get("made_from") else None
        return cls(**{**values, "set_aside": tuple(values["set_aside"]), "held": held, "made_from": made_from})

    @property
    def left_out(self) -> tuple[object, ...]:
        """For keys: the files and the records that builds leave out."""
        return (*self.set_aside, *self.held)

    @property
    def folder(self) -> str:
        return drop_folder(self.source, self.name)
