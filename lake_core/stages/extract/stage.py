"""The first two stages: `raw`, a source's files as they landed, and `extracted`, their records as documents."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.runtime.figures import Figures
from lake_core.runtime.stage import Inputs, Output, Stage
from lake_core.runtime.units import DropUnits
from lake_core.runtime.workspace import Workspace
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract import contract
from lake_core.stages.extract.extraction import STAGE, UNREADABLE_BYTES, extract
from lake_core.stages.modality import Modality
from lake_format.errors import LakeError

# Rules that remove what lies beside the documents, and not a document.
NO_DOCUMENT = ("skipped", "not_a_page", "caption")


class SourceError(LakeError):
    """A source cannot go into a version as it is."""


@dataclass(frozen=True)
class Raw(Stage):
    name = "raw"
    version = 1

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    def identity(self) -> Mapping[str, Any]:
        return {}

    def run(self, workspace: Workspace, inputs: Inputs) -> Output:
        key = cache_key([(drop.name, drop.digest, drop.set_aside, drop.revision) for drop in inputs.landed])
        return Output(key, (), [Figures(drop.files, drop.files, drop.bytes, drop.bytes) for drop in inputs.landed])


@dataclass(frozen=True)
class Extraction(Stage):
    name = STAGE
    version = contract.VERSION

    settings: ReadingSettings
    modality: Modality
    max_unreadable: float

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    @property
    def writes(self) -> tuple[str, ...]:
        return ("detail", "key", "source_id", "url", "license", "text", "messages", "metadata", self.modality.content)

    @property
    def libraries(self) -> tuple[str, ...]:
        return contract.libraries(self.settings)

    def identity(self) -> Mapping[str, Any]:
        return self.settings.model_dump(mode="json") | {"max_unreadable": self.max_unreadable}

    def setting_behind(self, rule: str) -> str:
        return "modality" if rule in NO_DOCUMENT else "text_field"

    def warm_up(self) -> None:
        from lake_core.stages.extract.main_text import check_extractor

        check_extractor(self.settings.extractor)

    def run(self, workspace: Workspace, inputs: Inputs) -> Output:
        drops = extract(workspace, self.settings, self.modality, inputs.landed)
        warnings = []
        for drop, units in zip(inputs.landed, drops, strict=True):
            self._check_readable(inputs.source, drop, units)
            if count := _counted(units, "unreadable"):
                warnings.append(
                    f"The ledger has {count:,} unreadable part{'s' * (count > 1)} from drop {drop.name} "
                    f"of `{inputs.source}`. {_notes(units)}"
                )
        return replace(Output.of_layers(drops), warnings=warnings)

    def _check_readable(self, source: str, drop: Drop, units: DropUnits) -> None:
        share = min(1, _counted(units, UNREADABLE_BYTES) / max(drop.bytes, 1))
        if share > self.max_unreadable:
            raise SourceError(
                f"{share:.0%} of drop {drop.name} of `{source}` is unreadable, and `max_unreadable` is "
                f"{self.max_unreadable:g}. {_notes(units)} A landed file stays in its drop, also when a good copy "
                "lands later. So set it aside, and land the good copy if there is one: "
                f"lake set-aside {drop.source} {shlex.quote(drop.name)} [--file NUMBER]"
            )


def _counted(drop: DropUnits, name: str) -> int:
    return sum(unit.top.figures.counts.get(name, 0) for unit in drop.units)


def _notes(drop: DropUnits) -> str:
    notes = [note for unit in drop.units for note in unit.top.figures.notes]
    return " ".join(f"In {note.rstrip('.')}." for note in notes[:3])
