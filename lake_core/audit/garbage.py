"""`lake gc`: freeing what no live version and no current build needs.

Raw files, manifests, their indexes and ledgers are never freed. Nor is anything of a source or dataset that is waiting
for a build, which may go on from it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

from lake_core.audit.retention import past_retention
from lake_core.base import clock
from lake_core.base.parallel import each
from lake_core.base.tasks import NoEngine, NotStoredError
from lake_core.history.settings import newest_record
from lake_core.lake import Lake
from lake_core.lineage.run_reports import take_reports
from lake_core.pipeline.executor import DatasetExecutor, SourceExecutor
from lake_core.pipeline.plan import Plan
from lake_core.publishing.candidates import manifest_of, unlisted_staged, waiting_candidates
from lake_core.publishing.commit import RETIRED
from lake_core.publishing.inventory import (
    all_data_keys,
    all_manifests,
    all_recipes,
    delete_data,
    discard_leftovers,
    distinct_shards,
    passage_keys,
    stored_data,
    withdrawn_names,
)
from lake_core.publishing.recipe import read_recipe, recipe_path
from lake_core.publishing.signed import check_all_versions
from lake_core.publishing.staging import files_of, staging, workspace_for
from lake_core.publishing.withdrawal import post_notices
from lake_core.runtime.chunks import Chunk
from lake_core.runtime.markers import outputs_in, read_marker
from lake_core.runtime.stage import Stage
from lake_core.runtime.totals import forget_totals
from lake_core.runtime.work import StageResult
from lake_core.runtime.workspace import SCRATCH
from lake_core.stages.dedup.index import FOLDER as BANDS
from lake_core.team.applying import apply_if_alone
from lake_format.errors import DamagedError, LakeError, MissingObjectError
from lake_format.manifest import Manifest
from lake_format.published import Notice, index_key
from lake_format.storage import Entry, Store


@dataclass(frozen=True)
class Garbage:
    kind: str
    store: Store
    entries: Sequence[Entry]


def collect_garbage(lake: Lake, *, delete: bool) -> tuple[list[Garbage], list[str], list[str]]:
    """What is or would be freed, the sources and datasets that are spared, and the versions that retention withdraws.

    Deleting waits for running builds.
    """
    if delete:
        lake.prepare()
        apply_if_alone(lake)
        if lake.settings.retention:
            take_reports(lake)
    with lake.in_use(exclusive=delete):
        lake.history.check()
        check_all_versions(lake.history)
        retiring = past_retention(lake)
        needs = _Needs(lake, [manifest.name for manifest in retiring])
        garbage = list(_garbage(lake, needs))
        if delete:
            post_notices(lake, [(manifest, Notice(reason=RETIRED, withdrawn=clock.now())) for manifest in retiring])
            if any(some.entries for some in garbage if some.kind not in ("scratch", "band indexes")):
                forget_totals(lake.zones.curated)
            for some in garbage:
                lake.catalog.confirm_locks()
                keys = [entry.key for entry in some.entries]
                if some.store is lake.zones.published:
                    delete_data(lake.zones, keys)
                else:
                    list(each(some.store, some.store.delete, keys))
            discard_leftovers(lake.history)
    return garbage, sorted({*needs.unbuilt_sources, *needs.unbuilt_datasets}), [manifest.name for manifest in retiring]


class _Needs:
    def __init__(self, lake: Lake, retiring: Collection[str]) -> None:
        self._lake, self._workspace = lake, lake.workspace(NoEngine())
        self._lost = lake.history.given_up()
        self.curated = {path.removeprefix("curated/") for path in lake.history.hashes_below("curated/")}
        self.published: set[str] = set()
        self.withdrawn: set[str] = set()
        self.unbuilt_sources: set[str] = set()
        self.unbuilt_datasets: set[str] = set()
        self._add_versions(all_manifests(lake.published), withdrawn_names(lake.published).union(retiring))
        for candidate in waiting_candidates(lake.history):
            with suppress(DamagedError, MissingObjectError):  # approval would discard it
                self._add_candidate(manifest_of(lake, candidate))
        if record := newest_record(lake.history):
            self._add_artifacts(*record.paths.values())
        plan = Plan(lake)
        self.folders = {drop.folder: drop.source for drops in plan.specs.drops.values() for drop in drops}
        for name in plan.specs.source_names():
            try:
                self._add_source(SourceExecutor(self._workspace, plan.specs.source(name)))
            except LakeError:
                self.unbuilt_sources.add(lake.settings.origin(name))
        for name in lake.settings.datasets:
            try:
                self._add_dataset(plan, name)
            except LakeError:
                self.unbuilt_datasets.add(name)
                self.unbuilt_sources.update(map(lake.settings.origin, plan.specs.inputs_of(name)))

    def _add_versions(self, manifests: Sequence[Manifest], withdrawn: set[str]) -> None:
        live = [one for one in manifests if one.name not in withdrawn]
        self.published = all_data_keys(live) | {index_key(m.dataset, s.index) for m, s in distinct_shards(manifests)}
        self.published |= passage_keys(live)
        self.withdrawn = (all_data_keys(manifests) | passage_keys(manifests)) - self.published
        for manifest in (one for one in live if one.recipe):
            self._add_artifacts(
                *manifest.provenance["artifacts"].values(), manifest.tokenizer.sha256 if manifest.tokenizer else None
            )
        # The history names every recipe, its pages and its ledgers.
        seen = {path.removeprefix("curated/") for path in self._lost}
        for manifest, recipe in all_recipes(self._lake.history, manifests):
            # An erasure needs a table's outputs to tell which versions held a label, and so which models saw it.
            sources = (*recipe.tables, *(() if manifest.name in withdrawn else recipe.sources))
            self._add_outputs(chunk for source in sources for chunk in source.chunks(seen))
            if manifest.format == 1:
                self.curated |= {
                    recipe_path(manifest.recipe or ""),
                    *(chunk.path(chunk.top) for chunk in recipe.ledgers()),
                }

    def _add_candidate(self, manifest: Manifest) -> None:
        self.published.update(files_of(manifest), passage_keys([manifest]))
        if manifest.recipe:
            recipe = read_recipe(self._lake.zones.curated, manifest)
            self._add_artifacts(
                *manifest.provenance["artifacts"].values(), manifest.tokenizer.sha256 if manifest.tokenizer else None
            )
            self.curated.add(recipe_path(manifest.recipe))
            for source in (*recipe.sources, *recipe.tables):
                self.curated.update(key for key, _ in source.walk(set()))
                self._add_outputs(source.chunks())

    def _add_source(self, executor: SourceExecutor) -> None:
        if executor.spec.waits_for:
            raise NotStoredError
        self._add_artifacts(*executor.spec.artifacts.values())
        for stage in executor.spec.chain.stages[1:]:
            self._add_result(stage, executor.run(stage.name))

    def _add_dataset(self, plan: Plan, name: str) -> None:
        if (state := plan.dataset(name).state) in ("waiting", "erased"):
            return
        if state != "current":
            raise NotStoredError
        executor = DatasetExecutor(workspace_for(self._lake, self._workspace, name), plan.specs.runnable(name))
        tokenizer = executor.spec.tokenizer
        self._add_artifacts(*executor.spec.artifacts.values(), tokenizer.info.sha256 if tokenizer else None)
        for own in executor.spec.stages.values():
            for source, stage in own.items():
                if not stage.publishes:  # the versions say which of those files are needed
                    self._add_result(stage, executor.result(stage.name, source))

    def _add_result(self, stage: Stage, result: StageResult) -> None:
        self._add_outputs(result.chunks.read())
        self.curated.update(stage.other_files(result))

    def _add_outputs(self, chunks: Iterable[Chunk]) -> None:
        self.curated.update(chunk.path(output) for chunk in chunks for output in chunk.outputs)

    def _add_artifacts(self, *hashes: str | None) -> None:
        self.curated.update(f"artifacts/{sha256}" for sha256 in hashes if sha256)


def _garbage(lake: Lake, needs: _Needs) -> Iterator[Garbage]:
    """Markers come before the files that they vouch for, so a build never trusts one whose files are gone."""
    curated, published = lake.zones.curated, lake.zones.published

    def listed(folder: str) -> list[tuple[str, Entry]]:
        return [(folder, entry) for entry in curated.list(folder)]

    def is_stale(marker: tuple[str, Entry]) -> bool:
        return not needs.curated.issuperset(outputs_in(read_marker(curated, marker[1].key), marker[0]))

    folders = [folder for folder, source in needs.folders.items() if source not in needs.unbuilt_sources]
    in_drops = [pair for own in each(curated, listed, folders) for pair in own]
    markers = [pair for pair in in_drops if pair[1].key.endswith(".json")]
    yield Garbage(
        "completion markers", curated, [entry for _, entry in compress(markers, each(curated, is_stale, markers))]
    )
    outputs = [entry for _, entry in in_drops if entry.key.endswith(".parquet") and entry.key not in needs.curated]
    yield Garbage("stage outputs", curated, outputs)
    files = [
        entry
        for entry in stored_data(lake.published, ("shards", "labels", "indexes", "passages"))
        if entry.key not in needs.published
        and (entry.key in needs.withdrawn or entry.key.partition("/")[0] not in needs.unbuilt_datasets)
    ]
    yield Garbage("shards and labels", published, files)
    staged = [entry for entry in unlisted_staged(lake) if entry.key.partition("/")[0] not in needs.unbuilt_datasets]
    yield Garbage("files of past candidates", staging(lake.zones), staged)
    yield Garbage("recipes", curated, [entry for entry in curated.list("recipes") if entry.key not in needs.curated])
    if not (needs.unbuilt_sources or needs.unbuilt_datasets):
        copies = [e for e in curated.list("artifacts") if e.key.count("/") == 1 and e.key not in needs.curated]
        yield Garbage("models and lists", curated, copies)
        yield Garbage("band indexes", curated, [e for e in curated.list(BANDS) if e.key not in needs.curated])
    yield Garbage("scratch", curated, list(curated.list(SCRATCH)))
