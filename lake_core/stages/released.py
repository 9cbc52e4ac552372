"""The stages of a version whose shards lack columns that this release publishes."""

from collections.abc import Sequence
from dataclasses import replace

from lake_core.runtime.stage import Stage
from lake_core.stages.extract.stage import Extraction, StoredTurns
from lake_core.stages.filters.language import Language
from lake_core.stages.privacy.stage import ScreeningStage
from lake_format.manifest import Manifest
from lake_format.schema import IMAGES


def with_its_columns(stages: Sequence[Stage], manifest: Manifest, *, turns_alone: bool) -> tuple[Stage, ...]:
    """`turns_alone` is for a version that stores none of a conversation's further columns."""
    if not manifest.has_picture_column:
        stages = [_without_pictures(stage) for stage in stages]
    if turns_alone:
        stages = [_with_turns_alone(stage) for stage in stages]
    if manifest.provenance["stage_versions"].get("language") == 1:
        stages = [replace(stage, publishes_genre=False) if isinstance(stage, Language) else stage for stage in stages]
    return tuple(stages)


def _with_turns_alone(stage: Stage) -> Stage:
    if isinstance(stage, ScreeningStage):
        return replace(stage, identified_by=("messages",))
    return StoredTurns(**vars(stage)) if isinstance(stage, Extraction) else stage


def _without_pictures(stage: Stage) -> Stage:
    if isinstance(stage, ScreeningStage) and stage.is_chat:
        return replace(stage, identified_by=tuple(one for one in stage.identified_by if one != IMAGES), pictures=None)
    return replace(stage, publishes_pictures=False) if isinstance(stage, Extraction) else stage
