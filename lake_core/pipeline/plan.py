"""The plan: what is waiting, stale or failed. It compares the keys of the specs with those of the last attempts.

It changes nothing and reads no stage output. `lake build`, `--plan`, `lake status`, the sensors and the asset graph all
decide from it. For what is due, an executor's `plan` then gives the work of each stage.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from lake_core.base import clock
from lake_core.base.keys import cache_key
from lake_core.catalog.attempts import Attempt, Kind, last_attempts
from lake_core.erasure.journal import erased_sources
from lake_core.lake import Lake
from lake_core.pipeline.specs import SourceSpec, Specs, WaitingError, unknown_dataset
from lake_core.publishing.candidates import candidate_numbered
from lake_core.publishing.mixes import UnpublishedPartError, resolve_parts
from lake_core.settings.mixes import MixSettings
from lake_core.settings.model import LakeSettings
from lake_format.errors import LakeError, SettingsError
from lake_format.manifest import FORMAT, Manifest

# `invalid` is a problem with settings that no attempt can get past; `blocked` is a failure further up.
State = Literal["current", "stale", "failed", "invalid", "blocked", "waiting", "erased"]

_FIRST_PAUSE, _LONGEST_PAUSE = 30, 3600


@dataclass(frozen=True)
class Status:
    kind: Kind
    name: str
    state: State
    message: str = ""
    last: Attempt | None = None  # the last attempt, if it worked from the present drops and settings
    stamp: str = ""  # changes with the drops, the settings and each attempt

    @property
    def due(self) -> bool:
        """Whether a sensor should try now. The same attempt is repeated at ever longer intervals."""
        if self.state not in ("stale", "failed"):
            return False
        if self.last is None or self.last.outcome == "done" or (self.last.outcome, self.last.tries) == ("started", 1):
            return True
        pause = min(_LONGEST_PAUSE, _FIRST_PAUSE * 2 ** min(self.last.tries, 10))
        return clock.seconds_since(self.last.updated) > pause


def mix_key(mix: MixSettings, parts: Mapping[str, Manifest]) -> str:
    return cache_key(FORMAT, mix.model_dump(), [manifest.name for manifest in parts.values()])


def check_names(settings: LakeSettings, names: Sequence[str]) -> None:
    for name in names:
        if name not in settings.datasets and name not in settings.mixes:
            raise unknown_dataset(settings, name)


class Plan:
    def __init__(self, lake: Lake) -> None:
        self._lake = lake
        self.specs = Specs(lake)
        self._attempts = last_attempts(lake.catalog)

    def all(self) -> list[Status]:
        settings = self._lake.settings
        sources = sorted({*self.specs.source_names(), *settings.sources})
        return [*map(self.source, sources), *map(self.dataset, settings.datasets), *map(self.mix, settings.mixes)]

    def sources_for(self, names: Sequence[str]) -> list[str]:
        """Those with drops that these datasets need, or with no names all."""
        needed = {source for name in self._datasets_among(names) for source in self.specs.inputs_of(name)}
        return [source for source in self.specs.source_names() if source in needed or not names]

    def due(self, names: Sequence[str] = ()) -> tuple[list[SourceSpec], list[str]]:
        """The sources and the datasets that a build of these names, or of all, would work on."""
        sources = [self.source(name) for name in self.sources_for(names)]
        datasets = [self.dataset(name) for name in self._datasets_among(names)]
        for status in sources + datasets:
            if status.state == "invalid":
                raise SettingsError(status.message)
        return (
            [
                self.specs.source(status.name)
                for status in sources
                if status.state not in ("current", "waiting", "erased")
            ],
            [status.name for status in datasets if status.state not in ("current", "waiting", "erased")],
        )

    def _datasets_among(self, names: Sequence[str]) -> list[str]:
        check_names(self._lake.settings, names)
        return [name for name in self._lake.settings.datasets if name in names or not names]

    def source(self, name: str) -> Status:
        try:
            spec = self.specs.source(name)
        except SettingsError as error:
            return Status("source", name, "invalid", str(error))
        if not spec.has_input:
            return Status("source", name, "waiting", spec.waits_for or "No drops yet.")
        return self._compare("source", name, spec.key)

    def dataset(self, name: str) -> Status:
        try:
            spec = self.specs.dataset(name)
        except WaitingError as error:
            return Status("dataset", name, "waiting", str(error))
        except SettingsError as error:
            return Status("dataset", name, "invalid", str(error))
        if failed := [source.name for source in spec.inputs if self.source(source.name).state == "failed"]:
            return Status(
                "dataset", name, "blocked", f"Its source `{failed[0]}` failed. No version until it is mended."
            )
        if all(map(self.is_erased, spec.sources)):
            return Status("dataset", name, "erased", "All of its sources were erased. Give it others, or remove it.")
        return self._compare("dataset", name, spec.key)

    def mix(self, name: str) -> Status:
        try:
            mix = self._lake.settings.mixes[name]
            return self._compare("mix", name, mix_key(mix, resolve_parts(self._lake.published, mix)))
        except UnpublishedPartError as error:
            unbuilt = error.dataset in self._lake.settings.datasets and not self._lake.published.numbers(error.dataset)
            advice = f"Its part `{error.dataset}` is not published. Run `lake build {error.dataset} {name}`."
            if unbuilt and self._lake.settings.needs_review(error.dataset):
                advice = f"Its part `{error.dataset}` has no approved version. See `lake review {error.dataset}`."
            return Status("mix", name, "waiting", advice if unbuilt else str(error))
        except LakeError as error:
            return Status("mix", name, "blocked", str(error))

    def is_erased(self, source: SourceSpec) -> bool:
        drops = self.specs.drops.get(source.origin, ())
        return any(drop.revision for drop in drops) and source.origin in self._erased

    @cached_property
    def _erased(self) -> set[str]:
        return erased_sources(self._lake.history)

    def unpublished_seconds(self, dataset: str) -> float:
        """How long the oldest drop has waited that landed after the dataset's last attempt."""
        last = self._attempts.get(("dataset", dataset))
        drops = (drop for source in self.specs.inputs_of(dataset) for drop in self.specs.source(source).drops)
        return max((clock.seconds_since(d.landed) for d in drops if not last or d.landed > last.updated), default=0)

    def _compare(self, kind: Kind, name: str, key: str) -> Status:
        last = self._attempts.get((kind, name))
        return replace(self._since(last, kind, name, key), stamp=cache_key(kind, name, key, last))

    def _since(self, last: Attempt | None, kind: Kind, name: str, key: str) -> Status:
        if last is None:
            return Status(kind, name, "stale", "Not built yet.")
        if last.key != key:
            return Status(kind, name, "stale", "Drops, settings, an erasure or an upgrade have changed it.")
        if last.outcome == "started":
            return Status(kind, name, "stale", "A build is under way, or was stopped.", last)
        if last.outcome == "done" and kind != "source" and not self._has_outcome(name):
            return Status(kind, name, "stale", "Its versions are missing from the published zone.")
        return Status(kind, name, "current" if last.outcome == "done" else "failed", last.message, last)

    def _has_outcome(self, name: str) -> bool:
        return bool(self._lake.published.numbers(name) or candidate_numbered(self._lake.history, name))
