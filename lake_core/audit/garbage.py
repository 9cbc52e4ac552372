"""`lake gc`: freeing what no live version and no current build needs.

Raw files, manifests, their indexes and ledgers are never freed. Nor is anything of a source or dataset that is waiting
for a build, which may go on from it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lake_core.base.tasks import NoEngine, NotStoredError
from lake_core.lake import Lake
from lake_core.pipeline.state import Survey
from lake_core.pipeline.walks import DatasetWalk, SourceWalk
from lake_core.publishing.inventory import all_manifests, data_keys, discard_leftovers, index_keys, is_live, stored_data
from lake_core.publishing.recipe import read_recipe, recipe_path
from lake_core.publishing.signed import check_all_versions
from lake_core.runtime.memos import layers_in, recall
from lake_core.runtime.units import DropUnits, units_of
from lake_core.runtime.workspace import SCRATCH
from lake_format.errors import LakeError
from lake_format.manifest import Manifest
from lake_format.storage import Entry, Store


@dataclass(frozen=True)
class Garbage:
    kind: str
    store: Store
    entries: Sequence[Entry]


def collect_garbage(lake: Lake, *, delete: bool) -> tuple[list[Garbage], list[str]]:
    """What is or would be freed, and the sources and datasets that are spared. Deleting waits for running builds."""
    if delete:
        lake.prepare()
    with lake.in_use(exclusive=delete):
        lake.history.check()
        check_all_versions(lake.history)
        needs = _Needs(lake)
        garbage = list(_garbage(lake, needs))
        if delete:
            for some in garbage:
                lake.catalog.confirm_locks()
                for entry in some.entries:
                    if some.store is lake.zones.published:
                        lake.zones.published_copies.delete(entry.key)
                    some.store.delete(entry.key)
            discard_leftovers(lake.history)
    return garbage, sorted({*needs.unbuilt_sources, *needs.unbuilt_datasets})


class _Needs:
    def __init__(self, lake: Lake) -> None:
        self._lake, self._workspace = lake, lake.workspace(NoEngine())
        self._lost = lake.history.given_up()
        self.curated = {path.removeprefix("curated/") for path in lake.history.hashes_below("curated/")}
        self.published: set[str] = set()
        self.withdrawn: set[str] = set()
        self.unbuilt_sources: set[str] = set()
        self.unbuilt_datasets: set[str] = set()
        for manifest in all_manifests(lake.published):
            self._add_version(manifest, is_live(lake.published, manifest))
        survey = Survey(lake)
        self.folders = {drop.folder: drop.source for drops in survey.planner.drops.values() for drop in drops}
        for name in survey.planner.source_names():
            try:
                self._add_source(SourceWalk(self._workspace, survey.planner.source(name)))
            except LakeError:
                self.unbuilt_sources.add(lake.settings.origin(name))
        for name in lake.settings.datasets:
            try:
                self._add_dataset(survey, name)
            except LakeError:
                self.unbuilt_datasets.add(name)
                self.unbuilt_sources.update(map(lake.settings.origin, survey.planner.inputs_of(name)))

    def _add_version(self, manifest: Manifest, live: bool) -> None:
        self.published.update(index_keys(manifest))
        (self.published if live else self.withdrawn).update(data_keys(manifest))
        if manifest.recipe is None or f"curated/{recipe_path(manifest.recipe)}" in self._lost:
            return
        recipe = read_recipe(self._lake.zones.curated, manifest)
        self.curated.add(recipe_path(manifest.recipe))
        for unit in (unit for source in recipe.sources for unit in source.units):
            self.curated.update(map(unit.path, unit.layers if live else [unit.top]))
        # An erasure needs these to tell which versions held a label, and so which models saw it.
        self.curated.update(unit.path(layer) for one in recipe.tables for unit in one.units for layer in unit.layers)
        if live:
            self._add_artifacts(
                *manifest.provenance["artifacts"].values(), manifest.tokenizer.sha256 if manifest.tokenizer else None
            )

    def _add_source(self, walk: SourceWalk) -> None:
        self._add_artifacts(*walk.plan.artifacts.values())
        for stage in walk.plan.chain.stages:
            self._add_layers(
                [*walk.output(stage.name).drops, *stage.other_layers(self._workspace, walk.inputs(stage.name))]
            )

    def _add_dataset(self, survey: Survey, name: str) -> None:
        if (state := survey.dataset(name).state) in ("waiting", "erased"):
            return
        if state != "current":
            raise NotStoredError
        walk = DatasetWalk(self._workspace, survey.planner.runnable(name))
        tokenizer = walk.plan.tokenizer
        self._add_artifacts(*walk.plan.artifacts.values(), tokenizer.info.sha256 if tokenizer else None)
        for own in walk.plan.stages.values():
            for source, stage in own.items():
                if not stage.publishes:  # the versions say which of those files are needed
                    self._add_layers(walk.output(stage.name, source).drops)
                    self._add_layers(stage.other_layers(self._workspace, walk.inputs(stage.name, source)))

    def _add_layers(self, drops: Sequence[DropUnits]) -> None:
        self.curated.update(unit.path(layer) for unit in units_of(drops) for layer in unit.layers)

    def _add_artifacts(self, *hashes: str | None) -> None:
        self.curated.update(f"artifacts/{sha256}" for sha256 in hashes if sha256)


def _garbage(lake: Lake, needs: _Needs) -> Iterator[Garbage]:
    """Memos come before the files that they vouch for, so a build never trusts one whose files are gone."""
    curated, published = lake.zones.curated, lake.zones.published
    in_drops = [
        (folder, entry)
        for folder, source in needs.folders.items()
        if source not in needs.unbuilt_sources
        for entry in curated.list(folder)
    ]
    memos = [
        entry
        for folder, entry in in_drops
        if entry.key.endswith(".json") and not needs.curated.issuperset(layers_in(recall(curated, entry.key), folder))
    ]
    yield Garbage("memos", curated, memos)
    layers = [entry for _, entry in in_drops if entry.key.endswith(".parquet") and entry.key not in needs.curated]
    yield Garbage("stage outputs", curated, layers)
    files = [
        entry
        for entry in stored_data(lake.published, ("shards", "labels", "indexes"))
        if entry.key not in needs.published
        and (entry.key in needs.withdrawn or entry.key.partition("/")[0] not in needs.unbuilt_datasets)
    ]
    yield Garbage("shards and labels", published, files)
    yield Garbage("recipes", curated, [entry for entry in curated.list("recipes") if entry.key not in needs.curated])
    if not (needs.unbuilt_sources or needs.unbuilt_datasets):
        copies = [e for e in curated.list("artifacts") if e.key.count("/") == 1 and e.key not in needs.curated]
        yield Garbage("models and lists", curated, copies)
    yield Garbage("scratch", curated, list(curated.list(SCRATCH)))
