"""Plans: all that decides a source's or a dataset's rows, fixed when a build begins.

Making one is cheap and loads no model, so `lake status` and the sensors compare their keys to see what is stale.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key, library_versions
from lake_core.catalog.drops import drops_by_source
from lake_core.lake import Lake
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.stage import Stage, stage_key
from lake_core.settings.document import Place
from lake_core.settings.model import DatasetSettings, SourceSettings
from lake_core.stages.decontaminate.stage import decontamination_stage
from lake_core.stages.dedup import policy
from lake_core.stages.extract.stage import extraction_key
from lake_core.stages.filters.stages import filter_stages
from lake_core.stages.images.stage import image_stage
from lake_core.stages.privacy.stage import screening_stage
from lake_core.stages.select import ledger
from lake_core.stages.select.where import Where
from lake_core.stages.shards import labels
from lake_core.stages.shards import stage as writing
from lake_core.stages.shards.tokenizer_files import tokenizer_identity
from lake_format.errors import LakeError, SettingsError, UsageError
from lake_format.names import did_you_mean

DOCUMENT_STAGES = ("language", "heuristics", "perplexity", "classifier", "screened")
SOURCE_STAGES = ("raw", "extracted", *DOCUMENT_STAGES, "exact_dedup", "near_dedup")
DATASET_STAGES = ("selected", "decontaminated", "cross_source_dedup", "shards", "published")


class WaitingError(LakeError):
    """There is nothing to build from yet."""


@dataclass(frozen=True)
class SourcePlan:
    name: str
    origin: str
    settings: SourceSettings
    drops: tuple[Drop, ...]
    stages: Mapping[str, Stage | None]  # by the names in DOCUMENT_STAGES
    artifacts: Mapping[str, str]

    @classmethod
    def make(
        cls, name: str, origin: str, settings: SourceSettings, drops: Sequence[Drop], artifacts: Artifacts
    ) -> "SourcePlan":
        stages = filter_stages(settings, artifacts)
        if settings.modality == "image":
            stages["heuristics"] = image_stage(settings.images)
        stages["screened"] = screening_stage(settings.pii, settings, artifacts)
        return cls(name, origin, settings, tuple(drops), stages, dict(artifacts.used))

    @property
    def screening(self) -> Stage:
        stage = self.stages["screened"]
        assert stage is not None
        return stage

    @property
    def key(self) -> str:
        near = self.settings.near_dedup
        return cache_key(
            [(drop.name, drop.digest, drop.set_aside, drop.revision) for drop in self.drops],
            extraction_key(self.settings.reading),
            self.settings.max_unreadable,
            [stage and stage_key(stage) for stage in self.stages.values()],
            (policy.VERSION, policy.Signatures.version, near and near.model_dump()),
        )


@dataclass(frozen=True)
class DatasetPlan:
    name: str
    settings: DatasetSettings
    sources: tuple[SourcePlan, ...]
    tables: tuple[SourcePlan, ...]  # in the order of `settings.labels`
    decontamination: Stage | None
    tokenizer: str  # a key; finding the tokenizer itself may need the network
    artifacts: Mapping[str, str]

    @property
    def inputs(self) -> tuple[SourcePlan, ...]:
        return self.sources + self.tables

    @property
    def modality(self) -> str:
        return self.sources[0].settings.modality

    @property
    def key(self) -> str:
        return cache_key(
            [(source.name, source.key, source.settings.license) for source in self.inputs],
            self.settings.model_dump(mode="json", exclude={"auto_publish", "description"}),
            self.decontamination and stage_key(self.decontamination),
            self.tokenizer,
            (Where.version, ledger.FORMAT, writing.VERSION, labels.VERSION, library_versions(["duckdb", "tokenizers"])),
        )


class Planner:
    """Plans from the lake's settings and from its drops as they are at one moment."""

    def __init__(self, lake: Lake) -> None:
        self._lake, self._settings = lake, lake.settings
        self.drops = drops_by_source(lake.catalog)
        self._sources: dict[str, SourcePlan] = {}

    def source_names(self) -> list[str]:
        """The sources that have drops to work on, their own or their origin's."""
        return sorted(n for n in {*self.drops, *self._settings.sources} if self._settings.origin(n) in self.drops)

    def inputs_of(self, dataset: str) -> list[str]:
        """The dataset's sources, then its label tables, whether or not they have drops."""
        tables = self._settings.datasets[dataset].labels
        return [*self._settings.sources_of(dataset, self.drops), *(one.source for one in tables)]

    def source(self, name: str) -> SourcePlan:
        if name not in self._sources:
            origin, settings = self._settings.origin(name), self._settings.source(name)
            with located(self._lake, ("sources", name)):
                drops = self.drops.get(origin, [])
                self._sources[name] = SourcePlan.make(name, origin, settings, drops, self._lake.artifacts())
        return self._sources[name]

    def unscored(self, name: str) -> SourcePlan:
        """The source without its classifier, which need not exist yet."""
        origin, settings = self._settings.origin(name), self._settings.source(name)
        with located(self._lake, ("sources", name)):
            settings = settings.model_copy(update={"classifier": None})
            return SourcePlan.make(name, origin, settings, self.drops[origin], self._lake.artifacts())

    def dataset(self, name: str) -> DatasetPlan:
        if name not in self._settings.datasets:
            known = [*self._settings.datasets, *self._settings.mixes]
            raise UsageError(f"lake.yaml has no dataset `{name}`.{did_you_mean(name, known)}")
        settings, artifacts = self._settings.datasets[name], self._lake.artifacts()
        sources = tuple(map(self.source, self._settings.sources_of(name, self.drops)))
        with located(self._lake, ("datasets", name, "decontaminate")):
            decontamination = decontamination_stage(settings.decontaminate, artifacts)
        with located(self._lake, ("datasets", name, "tokenizer")):
            tokenizer = tokenizer_identity(settings.tokenizer, artifacts)
        if empty := [source for source in sources if not source.drops]:
            hint = did_you_mean(empty[0].origin, self.drops)
            raise WaitingError(
                f"Its source `{empty[0].origin}` has no drops.{hint if '?' in hint else ''} "
                f"Land one with `lake ingest {empty[0].origin} PATH`."
            )
        if not sources:
            raise WaitingError("None of its sources has a drop. Land one with `lake ingest SOURCE PATH`.")
        tables = tuple(self.source(one.source) for one in settings.labels)
        return DatasetPlan(name, settings, sources, tables, decontamination, tokenizer, dict(artifacts.used))


@contextmanager
def located(lake: Lake, place: Place) -> Iterator[None]:
    """Tie a problem with a model, a file or a condition to the line of lake.yaml that names it."""
    try:
        yield
    except SettingsError as error:
        if str(error).startswith(str(lake.document.path)):
            raise
        raise type(error)(lake.document.describe(place, str(error))) from None
