"""Refusing a mix in which one part trains on what another part is meant to be tested with."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import pyarrow.compute as pc

from lake_core.base.words import plural
from lake_core.publishing.recipe import Recipe, read_recipe
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.chunks import read_output
from lake_core.runtime.document_stage import DocumentStage, judge_chunk
from lake_core.runtime.stage import stage_key
from lake_core.runtime.workspace import Workspace
from lake_core.settings.eval_sets import EvalSet
from lake_core.settings.model import DatasetSettings, NearDedupAcross, SourceSettings
from lake_core.stages.decontaminate.stage import decontamination_stage
from lake_core.stages.dedup.held_out import HeldOut, SourceChunk, gathered
from lake_core.stages.dedup.policy import Nearness, Policy
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.select.placement import Splits
from lake_format.errors import SettingsError
from lake_format.manifest import Manifest
from lake_format.schema import TRAIN_SPLIT
from lake_format.storage import Store


def check_no_leaks(
    workspace: Workspace, parts: Sequence[Manifest], artifacts: Callable[[dict[str, str]], Artifacts]
) -> None:
    if len(parts) > 1:
        recipes = [read_recipe(workspace.outputs, part) for part in parts]
        _check_eval_sets(workspace, parts, recipes, artifacts)
        _check_held_out(workspace, parts, recipes)


def _chunks(recipes: Sequence[Recipe], part: int) -> Iterator[SourceChunk]:
    dataset = DatasetSettings.recorded(recipes[part].settings)
    for source in recipes[part].sources:
        settings = SourceSettings.recorded(source.settings)
        for chunk in source.chunks():
            yield SourceChunk(part, chunk, Splits.of(dataset, settings, chunk.columns))


def _has_conversations(recipe: Recipe) -> bool:
    return any(source.settings["kind"] == "chat" for source in recipe.sources)


def _eval_sets(recipe: Recipe) -> dict[tuple[str, tuple[str, ...]], EvalSet]:
    """By the file's hash and the fields that count."""
    sets = map(EvalSet.model_validate, recipe.settings["decontaminate"])
    return {(recipe.artifacts[one.path], one.fields): one for one in sets}


def _check_eval_sets(
    workspace: Workspace,
    parts: Sequence[Manifest],
    recipes: Sequence[Recipe],
    artifacts: Callable[[dict[str, str]], Artifacts],
) -> None:
    """Each part is searched for the eval sets that only other parts were cleared of."""
    owners = {key: (at, one) for at, recipe in enumerate(recipes) for key, one in _eval_sets(recipe).items()}
    for at, (part, recipe) in enumerate(zip(parts, recipes, strict=True)):
        for owner, eval_set in (value for key, value in owners.items() if key not in _eval_sets(recipe)):
            stage = decontamination_stage(
                [eval_set],
                artifacts(dict(recipes[owner].artifacts)),
                _has_conversations(recipe),
                part.modality == "image",
            )
            assert stage
            search = partial(_count_contaminated, workspace.outputs, stage)
            count = sum(workspace.engine.map(f"searching {part.name} for eval items", search, _chunks(recipes, at)))
            if count:
                raise SettingsError(
                    f"{part.name} trains on {plural(count, 'document')} with items of {eval_set.path}, which "
                    f"{parts[owner].name} was cleared of. Add that file to `datasets.{part.dataset}.decontaminate`, "
                    "and mix the version that this gives."
                )


def _check_held_out(workspace: Workspace, parts: Sequence[Manifest], recipes: Sequence[Recipe]) -> None:
    holders = [at for at, part in enumerate(parts) if part.counts["split"].keys() - {TRAIN_SPLIT}]
    if not holders:
        return
    signatures = MODALITIES[parts[0].modality].signatures
    assert signatures
    threshold = NearDedupAcross().threshold
    policy = Policy((None,) * len(parts), Nearness(threshold, signatures.at(threshold, workspace.outputs)))
    with gathered(workspace, policy, [own for at in holders for own in _chunks(recipes, at)]) as held_out:
        for at, part in enumerate(parts):
            if holders == [at]:
                continue
            label = f"searching {part.name} for held-out documents"
            found = sum(workspace.engine.map(label, partial(_count_copies, held_out), _chunks(recipes, at)), Counter())
            for holder, count in found.most_common(1):
                raise SettingsError(
                    f"{part.name} trains on near copies of what {parts[holder].name} holds out: "
                    f"{plural(count, 'document')}. Put the sources of both in one dataset, which keeps one of each "
                    "pair; or keep the copies out of one with `where`."
                )


def _count_contaminated(store: Store, stage: DocumentStage, own: SourceChunk) -> int:
    chunk = own.chunk.up_to(ScreeningStage.name)
    output = judge_chunk(store, stage, stage_key(stage), "", chunk)
    reasons = read_output(store, chunk.path(output), ["reason"], own.rows(store, held_out=False))
    return pc.count(reasons["reason"]).as_py()


def _count_copies(held_out: HeldOut, own: SourceChunk) -> Counter[int]:
    """By the part that holds them out."""
    return Counter(held_out.twins(own)["source"].to_pylist())
