"""`lake gc`: freeing what no live version and no current build needs.

Raw files, manifests, their indexes and ledgers are never freed. Nor is anything of a source or dataset that is waiting
for a build, which may go on from it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from lake_core.base.tasks import Engine, Result, Task
from lake_core.lake import Lake
from lake_core.pipeline.assembly import Assembly
from lake_core.pipeline.curation import Curation, nearness
from lake_core.pipeline.state import Survey
from lake_core.publishing.inventory import all_manifests, data_keys, discard_leftovers, index_keys, is_live, stored_data
from lake_core.publishing.recipe import read_recipe, recipe_path
from lake_core.runtime.memos import recall
from lake_core.runtime.runner import DropUnits, run_stage, units_of
from lake_core.runtime.units import layer_path
from lake_core.runtime.workspace import SCRATCH, Workspace
from lake_core.stages.shards.tokenizer_files import find_tokenizer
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
    with lake.in_use(exclusive=delete):
        needs = _Needs(lake)
        garbage = list(_garbage(lake, needs))
        if delete:
            for some in garbage:
                lake.catalog.confirm_locks()
                for entry in some.entries:
                    some.store.delete(entry.key)
            discard_leftovers(lake)
    return garbage, sorted({*needs.unbuilt_sources, *needs.unbuilt_datasets})


class _NotStoredError(LakeError):
    """A build would have work to do."""


class _NoEngine(Engine):
    """With it, a build gets exactly as far as stored outputs reach."""

    def _completed(self, tasks: Sequence[Task[Result]]) -> Iterator[tuple[int, Result]]:
        raise _NotStoredError


class _Needs:
    def __init__(self, lake: Lake) -> None:
        self._lake, self._workspace = lake, Workspace.of(lake.zones, _NoEngine(1))
        self.curated: set[str] = set()
        self.published: set[str] = set()
        self.withdrawn: set[str] = set()
        self.unbuilt_sources: set[str] = set()
        self.unbuilt_datasets: set[str] = set()
        for manifest in all_manifests(lake):
            self._add_version(manifest, is_live(lake, manifest))
        survey = Survey(lake)
        self.folders = {drop.folder: drop.source for drops in survey.planner.drops.values() for drop in drops}
        for name in survey.planner.source_names():
            try:
                self._add_source(Curation(self._workspace, survey.planner.source(name)))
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
        if manifest.recipe is None:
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

    def _add_source(self, curation: Curation) -> None:
        self._add_artifacts(*curation.plan.artifacts.values())
        for stage in ("exact_dedup", "near_dedup"):
            self._add_layers(curation.after(stage))
        if curation.nearness and curation.plan.settings.modality != "table":
            self._add_layers(run_stage(self._workspace, curation.nearness.signatures, curation.after("screened")))

    def _add_dataset(self, survey: Survey, name: str) -> None:
        if (state := survey.dataset(name).state) in ("waiting", "erased"):
            return
        if state != "current":
            raise _NotStoredError
        plan = survey.planner.dataset(name)
        tokenizer = find_tokenizer(plan.settings.tokenizer, self._lake.artifacts())
        self._add_artifacts(*plan.artifacts.values(), tokenizer.info.sha256 if tokenizer else None)
        assembly = Assembly(self._workspace, plan, [Curation(self._workspace, one) for one in plan.inputs], tokenizer)
        sized = plan.settings.sample and plan.settings.sample.tokens  # sizing it is work, and its ledgers are quick
        for drops in assembly.deduplicated if sized else assembly.ledgers:
            self._add_layers(drops)
        if plan.settings.near_dedup and len(plan.sources) > 1:
            signatures = nearness(self._workspace, plan.modality, plan.settings.near_dedup.threshold).signatures
            for curation in assembly.curations:
                self._add_layers(run_stage(self._workspace, signatures, curation.after("screened")))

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
        if entry.key.endswith(".json") and not needs.curated.issuperset(_layers_in(recall(curated, entry.key), folder))
    ]
    yield Garbage("memos", curated, memos)
    layers = [entry for _, entry in in_drops if entry.key.endswith(".parquet") and entry.key not in needs.curated]
    yield Garbage("stage outputs", curated, layers)
    files = [
        entry
        for entry in stored_data(lake, ("shards", "labels", "indexes"))
        if entry.key not in needs.published
        and (entry.key in needs.withdrawn or entry.key.partition("/")[0] not in needs.unbuilt_datasets)
    ]
    yield Garbage("shards and labels", published, files)
    yield Garbage("recipes", curated, [entry for entry in curated.list("recipes") if entry.key not in needs.curated])
    if not (needs.unbuilt_sources or needs.unbuilt_datasets):
        copies = [e for e in curated.list("artifacts") if e.key.count("/") == 1 and e.key not in needs.curated]
        yield Garbage("models and lists", curated, copies)
    yield Garbage("scratch", curated, list(curated.list(SCRATCH)))


def _layers_in(memo: Any, folder: str) -> Iterator[str]:
    if isinstance(memo, dict) and "stage" in memo:
        yield layer_path(folder, memo["stage"], memo["key"])
    elif isinstance(memo, dict | list):
        for item in memo.values() if isinstance(memo, dict) else memo:
            yield from _layers_in(item, folder)
