"""What a modality is. Stages are given one, and never ask which."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.document_stage import DocumentStage
from lake_core.settings.model import SourceSettings
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.dedup.policy import Signatures

if TYPE_CHECKING:  # it loads the parsers
    from lake_core.stages.extract.conversion import Converter

MakeFilter = Callable[[SourceSettings, Artifacts], DocumentStage | None]


@dataclass(frozen=True)
class Modality:
    name: str  # in lake.yaml, and of its schema in `lake_format.schema`
    converter: Callable[[ReadingSettings], "Converter"]  # makes its documents from raw records
    identified_by: Callable[[ReadingSettings], tuple[str, ...]]  # the columns that an `id` is the hash of
    filters: Mapping[str, MakeFilter] = field(default_factory=dict)  # its own stage for each name that it has one for
    signatures: type[Signatures] | None = None  # how its documents are compared; None if it is not deduplicated
    binary: str | None = None  # a column of bytes that holds the content, in which case `text` only describes it
    sidecars: bool = False  # whether a file's description may lie in another file beside it
    holds_documents: bool = True  # else its rows only describe another source's

    @property
    def content(self) -> str:
        return self.binary or "text"
