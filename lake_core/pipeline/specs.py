"""Specs: all that decides a source's or a dataset's rows, fixed when a build begins.

Making one is cheap and loads no model, so the plan compares their keys to see what is stale.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from lake_core.base.drop import Drop
from lake_core.base.keys import cache_key
from lake_core.derivation.spec import Derivation, NoParentError, before_its_parent
from lake_core.lake import Lake
from lake_core.pipeline.graph import StageChain, merged_order
from lake_core.publishing.policy import NO_REGION, regions_of
from lake_core.publishing.recipe import Recipe, SourceRecipe
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.stage import Stage, published_columns
from lake_core.settings.model import DatasetSettings, LakeSettings, SourceSettings, TokenizerSettings
from lake_core.stages import registry
from lake_core.stages.chat.template_files import with_template
from lake_core.stages.released import with_its_columns
from lake_core.stages.shards.tokenizer import Tokenizer
from lake_core.stages.shards.tokenizer_files import check_control_tokens, find_tokenizer, recorded_tokenizer, stand_in
from lake_format.errors import LakeError, SettingsError, UsageError
from lake_format.manifest import Manifest, Parent
from lake_format.names import did_you_mean


class WaitingError(LakeError):
    """There is nothing to build from yet."""


@dataclass(frozen=True)
class SourceSpec:
    source: registry.Source
    origin: str
    drops: tuple[Drop, ...]
    derivation: Derivation | None = None  # of one with `from_dataset`, unless it is as a version recorded it
    waits_for: str = ""  # why it has no derivation

    @classmethod
    def make(
        cls, name: str, origin: str, settings: SourceSettings, drops: Sequence[Drop], artifacts: Artifacts
    ) -> "SourceSpec":
        inherited = next((drop.made_from.columns for drop in drops if drop.made_from), None)
        return cls(registry.source_stages(name, settings, artifacts, inherited), origin, tuple(drops))

    @classmethod
    def derived(cls, lake: Lake, name: str, settings: SourceSettings, drops: Sequence[Drop]) -> "SourceSpec":
        origin, artifacts = lake.settings.origin(name), lake.artifacts()
        if not all(drop.made_from for drop in drops):
            raise SettingsError(f"`{origin}` has landed drops, so it cannot have `from_dataset`. Use a new name.")
        try:
            derivation, settings = Derivation.of(lake, name, settings, drops, artifacts)
        except NoParentError as error:
            source = registry.source_stages(name, before_its_parent(lake.settings, name), artifacts, {})
            return cls(source, origin, (), waits_for=str(error))
        source = registry.source_stages(name, settings, artifacts, derivation.maker.writer.columns)
        return cls(source, origin, derivation.drops, derivation)

    @property
    def lacks_drops(self) -> bool:
        """Whether some are still to be made from its parent."""
        return bool(self.derivation and self.derivation.missing)

    @property
    def regions(self) -> list[str]:
        """Those of its data. A region that it states adds to its parent's, and hides none."""
        own = {self.settings.region} if self.settings.region else set()
        return sorted(own | regions_of(self.derivation.parent) if self.derivation else own or {NO_REGION})

    @property
    def has_input(self) -> bool:
        return bool(self.drops or self.derivation)

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def settings(self) -> SourceSettings:
        return self.source.settings

    @property
    def artifacts(self) -> Mapping[str, str]:
        return self.source.artifacts.used

    @cached_property
    def chain(self) -> StageChain:
        return StageChain(self.source.stages)

    @cached_property
    def key(self) -> str:
        drops = [(drop.name, drop.digest, drop.left_out, drop.revision) for drop in self.drops]
        if self.derivation:
            return cache_key(drops, self.chain.settings_keys, self.derivation.key)
        return cache_key(drops, self.chain.settings_keys)


@dataclass(frozen=True)
class DatasetSpec:
    name: str
    settings: DatasetSettings
    sources: tuple[SourceSpec, ...]
    tables: tuple[SourceSpec, ...]  # in the order of `settings.labels`
    tokenizer: Tokenizer | None
    chains: Mapping[str, StageChain]  # by source or table: its own stages, then the dataset's
    artifacts: Mapping[str, str]

    @classmethod
    def make(
        cls,
        name: str,
        settings: DatasetSettings,
        sources: Sequence[SourceSpec],
        tables: Sequence[SourceSpec],
        tokenizer: Tokenizer | None,
        artifacts: Artifacts,
    ) -> "DatasetSpec":
        chains, every = {}, [spec.source for spec in sources]
        columns = registry.added_columns(every)
        for spec in (*sources, *tables):
            dataset = registry.Dataset(name, settings, artifacts, tokenizer, every, columns, spec.source)
            own = [stage for entry in registry.DATASET_STAGES if (stage := entry.make(dataset))]
            chains[spec.name] = StageChain((*spec.chain.stages, *own))
        return cls(name, settings, tuple(sources), tuple(tables), tokenizer, chains, artifacts.used)

    def with_chains(self, chains: Mapping[str, StageChain]) -> "DatasetSpec":
        """Each chain has as many of its source's own stages as before."""

        def own(spec: SourceSpec) -> SourceSpec:
            return replace(spec, source=replace(spec.source, stages=chains[spec.name].stages[: len(spec.chain.stages)]))

        return replace(self, sources=tuple(map(own, self.sources)), tables=tuple(map(own, self.tables)), chains=chains)

    @property
    def inputs(self) -> tuple[SourceSpec, ...]:
        return self.sources + self.tables

    @property
    def parents(self) -> list[Parent]:
        return [source.derivation.described for source in self.sources if source.derivation]

    @property
    def regions(self) -> dict[str, list[str]]:
        """Of the sources that have any."""
        return {source.name: source.regions for source in self.inputs if any(source.regions)}

    @property
    def modality(self) -> str:
        return self.sources[0].settings.modality

    @property
    def columns(self) -> dict[str, str]:
        return published_columns([stage for source in self.sources for stage in self.chains[source.name].stages])

    @cached_property
    def stages(self) -> dict[str, dict[str, Stage]]:
        """The dataset's own, in order, each by the sources that have it."""
        own = {spec.name: self.chains[spec.name].stages[len(spec.chain.stages) :] for spec in self.inputs}
        found: dict[str, dict[str, Stage]] = {n: {} for n in merged_order([s.name for s in o] for o in own.values())}
        for source, stages in own.items():
            for stage in stages:
                found[stage.name][source] = stage
        return found

    @property
    def publishing(self) -> list[str]:
        """The stages whose files the manifest lists."""
        return [name for name, own in self.stages.items() if next(iter(own.values())).publishes]

    @cached_property
    def settings_key(self) -> str:
        """Stands for all that decides its rows, but for the drops."""
        chains: list[object] = [(name, chain.settings_keys) for name, chain in self.chains.items()]
        chains += [
            (one.derivation.maker.key, one.settings.model_dump()["from_dataset"])
            for one in self.sources
            if one.derivation
        ]
        chains += self.regions.items()
        settings = self.settings.model_dump(
            mode="json", exclude={"auto_publish", "description", "passage_index", "review"}
        )
        return cache_key(chains, settings)

    @cached_property
    def key(self) -> str:
        return cache_key(self.settings_key, [source.key for source in self.inputs], self.settings.review)


class Specs:
    """From the lake's settings and from its drops as they are at one moment."""

    def __init__(self, lake: Lake) -> None:
        self._settings, self._located, self._artifacts = lake.settings, lake.document.located, lake.artifacts
        self._lake, self.drops = lake, lake.history.drops()
        self._landed = [name for name, own in self.drops.items() if not all(drop.made_from for drop in own)]
        self._sources: dict[str, SourceSpec] = {}
        self._datasets: dict[str, DatasetSpec] = {}

    def source_names(self) -> list[str]:
        """The sources that have drops to work on, their own or their origin's, and those that read a version."""
        settings, landed = self._settings, set(self._landed)
        names = {*landed, *settings.sources}
        return sorted(name for name in names if settings.origin(name) in landed or settings.source(name).from_dataset)

    def inputs_of(self, dataset: str) -> list[str]:
        """The dataset's sources, then its label tables, whether or not they have drops."""
        tables = self._settings.datasets[dataset].labels
        return [*self._settings.sources_of(dataset, self._landed), *(one.source for one in tables)]

    def source(self, name: str) -> SourceSpec:
        if name not in self._sources:
            self._sources[name] = self.source_with(name)
        return self._sources[name]

    def source_with(self, name: str, **changes: object) -> SourceSpec:
        """Under other settings than its own."""
        origin, settings = self._settings.origin(name), self._settings.source(name).model_copy(update=changes)
        with self._located(("sources", name)):
            drops = self.drops.get(origin, [])
            if settings.from_dataset:
                spec = SourceSpec.derived(self._lake, name, settings, drops)
            else:
                landed = [drop for drop in drops if not drop.made_from]
                spec = SourceSpec.make(name, origin, settings, landed, self._artifacts())
            registry.check_columns(spec.source)
            for region in set(spec.regions) - {NO_REGION, self._settings.region} if spec.has_input else ():
                raise SettingsError(self._settings.region_problem(name, region))
            return spec

    def outline(self, name: str) -> DatasetSpec:
        """Whether or not the sources have drops. Its tokenizer is a stand-in, which needs no network."""
        if name not in self._settings.datasets:
            raise unknown_dataset(self._settings, name)
        if name not in self._datasets:
            self._datasets[name] = self._dataset(name, stand_in)
        return self._datasets[name]

    def dataset(self, name: str) -> DatasetSpec:
        """The outline of one that can be built."""
        spec = self.outline(name)
        if not self._settings.sources_of(name, self._landed):
            pictures = sorted(one for one in self._landed if self._settings.source(one).modality == "image")
            hint = (
                f" A pattern takes only text, so give pictures a dataset with `sources: [{pictures[0]}]`."
                if pictures
                else ""
            )
            raise WaitingError(f"None of its sources has a drop. Land one with `lake ingest SOURCE PATH`.{hint}")
        if empty := [source for source in spec.sources if not source.has_input]:
            if empty[0].waits_for:
                raise WaitingError(f"Its source {empty[0].waits_for}")
            hint = did_you_mean(empty[0].origin, self.drops)
            raise WaitingError(
                f"Its source `{empty[0].origin}` has no drops.{hint if '?' in hint else ''} "
                f"Land one with `lake ingest {empty[0].origin} PATH`."
            )
        return spec

    def runnable(self, name: str) -> DatasetSpec:
        """With its real tokenizer. Its keys are not those that attempts record."""
        self.dataset(name)
        return self._dataset(name, find_tokenizer)

    def _dataset(self, name: str, find: Callable[[TokenizerSettings, Artifacts], Tokenizer | None]) -> DatasetSpec:
        settings, artifacts = self._settings.datasets[name], self._artifacts()
        # While no source matches its patterns, one with the default settings stands for those to come.
        sources = [self.source(source) for source in self._settings.sources_of(name, self._landed) or [""]]
        tables = [self.source(one.source) for one in settings.labels]
        with self._located(("datasets", name, "tokenizer")):
            tokenizer = find(settings.tokenizer, artifacts)
        if tokenizer:
            with self._located(("datasets", name, "control_tokens")):
                check_control_tokens(tokenizer, (token for own in settings.control_tokens.values() for token in own))
        with self._located(("datasets", name, "chat_template")):
            tokenizer = tokenizer and with_template(tokenizer, settings, artifacts, offline=find is stand_in)
        with self._located(("datasets", name)):
            return DatasetSpec.make(name, settings, sources, tables, tokenizer, artifacts)


def unknown_dataset(settings: LakeSettings, name: str) -> UsageError:
    return UsageError(f"lake.yaml has no dataset `{name}`.{did_you_mean(name, [*settings.datasets, *settings.mixes])}")


def recorded_spec(manifest: Manifest, recipe: Recipe, artifacts: Callable[[dict[str, str]], Artifacts]) -> DatasetSpec:
    """The spec that a version was built from."""

    def source(one: SourceRecipe) -> SourceSpec:
        settings = SourceSettings.recorded(one.settings)
        spec = SourceSpec.make(one.name, one.origin, settings, one.drops, artifacts(dict(one.artifacts)))
        turns_alone = settings.has_conversations and not one.has_conversation_columns
        stages = with_its_columns(spec.source.stages, manifest, turns_alone=turns_alone)
        return replace(spec, source=replace(spec.source, stages=stages))

    own = artifacts(dict(recipe.artifacts))
    tokenizer = recorded_tokenizer(manifest.tokenizer, own.store) if manifest.tokenizer else None
    sources, tables = [*map(source, recipe.sources)], [*map(source, recipe.tables)]
    settings = DatasetSettings.recorded(recipe.settings)
    tokenizer = tokenizer and with_template(tokenizer, settings, own)
    return DatasetSpec.make(manifest.dataset, settings, sources, tables, tokenizer, own)
