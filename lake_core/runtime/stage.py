"""The contract of a per-document stage."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pyarrow as pa

from lake_core.base.keys import cache_key, library_versions


@dataclass(frozen=True)
class Verdicts:
    """What a stage says about a batch. Every array has one entry per document of the batch."""

    # Strings: null keeps the document, and the name of a rule removes it. None keeps them all.
    rules: pa.Array | None = None
    # New columns, the same names and types for every batch. Under the name of an earlier column, such as `text`,
    # a value replaces the earlier one and a null leaves it, so that text is copied only where it changes.
    columns: Mapping[str, pa.Array] = field(default_factory=dict)
    # Added up over batches and shown with the stage's figures.
    counts: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Measure:
    """One value that a stage measured on one document, for `lake explain`."""

    rule: str
    value: float | str
    limit: str  # in words, such as "at least 50"
    passed: bool


class Stage(ABC):
    """A pure function from a batch of documents and its settings to verdicts.

    A stage is a small frozen dataclass that is pickled to workers. Making one imports nothing heavy and loads no
    model, because `lake status` makes them too; a worker loads those on first use and keeps them.
    """

    name: ClassVar[str]  # the asset, and the first part of a ledger reason
    version: ClassVar[int]  # raise it whenever the output changes

    @property
    @abstractmethod
    def reads(self) -> tuple[str, ...]:
        """The columns that `judge` needs."""

    @property
    def libraries(self) -> tuple[str, ...]:
        """The distributions whose versions shape the output."""
        return ()

    @abstractmethod
    def identity(self) -> Mapping[str, Any]:
        """The settings that shape the output, as JSON values, with models and code by content hash."""

    @abstractmethod
    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        """Judge a few megabytes of documents that every earlier stage kept, possibly none.

        A document's verdict never depends on its neighbours. Text columns are `pa.string()`, and may be slices.
        """

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        """The values behind the verdict on a batch of one document."""
        return []

    def warm_up(self) -> None:  # noqa: B027
        """Import and load what `judge` needs, and raise a `SettingsError` if a model or an extra is unusable."""


def stage_key(stage: Stage) -> str:
    """Stands for everything that shapes a stage's output, apart from its input."""
    return cache_key(stage.name, stage.version, dict(stage.identity()), library_versions(stage.libraries))
