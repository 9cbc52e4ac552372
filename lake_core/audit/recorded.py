"""Starting a rebuild from a version's own stage outputs, where this release computes a stage otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from lake_core.base.parallel import each
from lake_core.pipeline.graph import Chain, merged_order
from lake_core.pipeline.plans import DatasetPlan
from lake_core.publishing.recipe import Recipe
from lake_core.runtime.pages import Page, Pages, Place
from lake_core.runtime.stage import Inputs, Output, Stage, stage_key
from lake_core.runtime.units import Unit
from lake_core.runtime.workspace import Workspace
from lake_core.stages.dedup import held_out, policy
from lake_core.stages.dedup.stages import CopiesAcrossSources
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.select.ledger import LAYER as LEDGER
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
        computed |= {held_out.LAYER, policy.LAYER}

    chains = {}
    for source in (*recipe.sources, *recipe.tables):
        units: dict[str, list[Unit]] = {}
        for unit in source.units():
            layers = tuple(takewhile(lambda layer: layer.stage not in computed, unit.layers))
            units.setdefault(unit.folder, []).append(replace(unit, layers=layers))
        stages, content = plan.chains[source.name].stages, MODALITIES[source.settings["modality"]].content
        chains[source.name] = Chain(
            tuple(_without_rescan(s) if s.name in computed else Recorded(s, curated, units, content) for s in stages)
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
    units: Mapping[str, Sequence[Unit]]  # by drop folder, with all the layers that are not computed again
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

    def run(self, workspace: Workspace, inputs: Inputs) -> Output:
        pages = inputs.pages if isinstance(inputs.pages, _RecordedPages) else _RecordedPages(inputs.pages, self)
        layers = (layer for own in self.units.values() for unit in own for layer in unit.layers)
        return Output(pages.key, pages, [layer.figures for layer in layers if layer.stage == self.name])


class _RecordedPages(Pages):
    def __init__(self, landed: Pages, stage: Recorded) -> None:
        super().__init__(landed, "recorded", stage_key(stage))
        self._stage, self.content = stage, stage.content

    def compute(self, places: Sequence[Place]) -> list[Page]:
        pages = [Page(drop, 0, 1, tuple(self._stage.units.get(self.drops[drop].folder, ()))) for drop, _ in places]
        paths = [unit.path(layer) for page in pages for unit in page.units for layer in unit.layers]
        list(each(self._stage.curated, self._copy, paths))
        return self.keep(pages)

    def _copy(self, path: str) -> None:
        try:
            self.workspace.outputs.write(path, self._stage.curated.read(path))
        except MissingObjectError:
            raise MissingObjectError(f"The stage output {self._stage.curated.url(path)} is missing. {REPAIR}") from None
