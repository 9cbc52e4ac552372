"""Starting a rebuild from a version's own stage outputs, where this release computes a stage otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from lake_core.base.parallel import each
from lake_core.pipeline.graph import Chain, merged_order
from lake_core.pipeline.plans import DatasetPlan
from lake_core.publishing.recipe import Recipe
from lake_core.runtime.chunk_lists import ChunkList, ChunkPage, Place
from lake_core.runtime.chunks import Chunk
from lake_core.runtime.stage import Inputs, Stage, StageResult, stage_key
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup import held_out, policy
from lake_core.stages.dedup.stages import CopiesAcrossSources
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.select.ledger import OUTPUT as LEDGER
from lake_format.errors import REPAIR, MissingObjectError
from lake_format.manifest import Manifest
from lake_format.storage import Store


def last_changed_stage(plan: DatasetPlan, manifest: Manifest) -> str | None:
    """Of those before the shards, which are always made again."""
    then = manifest.provenance["stage_versions"]
    chains = [
        [stage for stage in chain.stages if not stage.aside and not stage.publishes] for chain in plan.chains.values()
    ]
    changed = {s.name for stages in chains for s in stages if then.get(s.family or s.name, s.version) != s.version}
    order = merged_order([stage.name for stage in stages] for stages in chains)
    return next((name for name in reversed(order) if name in changed), None)


def has_older_labels(manifest: Manifest, recipe: Recipe) -> bool:
    """Format 1 matched keys only as they were spelled, and format 2 could be told to."""
    return any(manifest.format == 1 or table.get("as_given") for table in recipe.settings["labels"])


def starting_after(plan: DatasetPlan, last: str, recipe: Recipe, curated: Store) -> DatasetPlan:
    """With the recorded outputs in place of that stage and of all before it."""
    order = merged_order([stage.name for stage in chain.stages] for chain in plan.chains.values())
    computed = {LEDGER, *order[order.index(last) + 1 :]}
    if CopiesAcrossSources.name in computed:
        computed |= {held_out.OUTPUT, policy.OUTPUT}

    chains = {}
    for source in (*recipe.sources, *recipe.tables):
        chunks: dict[str, list[Chunk]] = {}
        for chunk in source.chunks():
            outputs = tuple(takewhile(lambda output: output.stage not in computed, chunk.outputs))
            chunks.setdefault(chunk.folder, []).append(replace(chunk, outputs=outputs))
        stages, content = plan.chains[source.name].stages, MODALITIES[source.settings["modality"]].content
        chains[source.name] = Chain(
            tuple(_without_rescan(s) if s.name in computed else Recorded(s, curated, chunks, content) for s in stages)
        )
    return plan.with_chains(chains)


def _without_rescan(stage: Any) -> Stage:
    """Today's rules would find what those of the version's release did not look for."""
    screening = getattr(stage, "screening", None)
    return replace(stage, screening=replace(screening, rescans=False)) if screening else stage


@dataclass(frozen=True)
class Recorded(Stage):
    version = 1
    is_computed = False

    stage: Stage
    curated: Store
    chunks: Mapping[str, Sequence[Chunk]]  # by drop folder, with all the outputs that are not computed again
    content: str

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.stage.name

    @property
    def aside(self) -> bool:  # type: ignore[override]
        return self.stage.aside

    @property
    def reads(self) -> tuple[str, ...]:
        return ()

    @property
    def writes(self) -> tuple[str, ...]:
        return self.stage.writes

    def identity(self) -> Mapping[str, Any]:
        return {"recorded": stage_key(self.stage)}

    def run(self, workspace: Workspace, inputs: Inputs) -> StageResult:
        pages = inputs.pages if isinstance(inputs.pages, _RecordedChunks) else _RecordedChunks(inputs.pages, self)
        outputs = (output for own in self.chunks.values() for chunk in own for output in chunk.outputs)
        return StageResult(pages.key, pages, [output.statistics for output in outputs if output.stage == self.name])


class _RecordedChunks(ChunkList):
    def __init__(self, landed: ChunkList, stage: Recorded) -> None:
        super().__init__(landed, "recorded", stage_key(stage))
        self._stage, self.content = stage, stage.content

    def compute(self, places: Sequence[Place]) -> list[ChunkPage]:
        pages = [
            ChunkPage(drop, 0, 1, tuple(self._stage.chunks.get(self.drops[drop].folder, ()))) for drop, _ in places
        ]
        paths = [chunk.path(output) for page in pages for chunk in page.chunks for output in chunk.outputs]
        list(each(self._stage.curated, self._copy, paths))
        return self.keep(pages)

    def _copy(self, path: str) -> None:
        try:
            self.workspace.outputs.write(path, self._stage.curated.read(path))
        except MissingObjectError:
            raise MissingObjectError(f"The stage output {self._stage.curated.url(path)} is missing. {REPAIR}") from None
