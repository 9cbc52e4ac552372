"""Loading things into workers ahead of the work."""

from collections.abc import Sequence

from lake_core.base.tasks import ONE_CORE, Engine
from lake_core.pipeline.libraries import import_libraries
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.stage import Stage
from lake_core.settings.model import TokenizerSettings
from lake_core.stages.shards.tokenizer import encoder_of
from lake_core.stages.shards.tokenizer_files import find_tokenizer


def warm_up(engine: Engine, stages: Sequence[Stage]) -> None:
    """Fail now, before any work, if a model cannot be used or the engine cannot meet a stage's needs."""
    for stage in stages:
        engine.require(stage.name, stage.needs)
    engine.map("loading", _load, [stages])


def compile_kernels(engine: Engine, stages: Sequence[Stage]) -> None:
    """Each stage's on a worker of its own. They are cached for the installation."""
    engine.map("compiling", _load, [[stage] for stage in stages])


def _load(stages: Sequence[Stage]) -> None:
    for stage in stages:
        if stage.needs == ONE_CORE:  # else it is loaded only by a worker that has what it needs
            stage.warm_up()


def preload(stages: Sequence[Stage], tokenizer: tuple[TokenizerSettings, Artifacts] | None) -> None:
    """All that a build is likely to need, for a worker that would otherwise idle while the driver starts.

    The tokenizer is pinned here, and the driver finds that done.
    """
    found = find_tokenizer(*tokenizer) if tokenizer else None
    if found and found.file:
        encoder_of(found.file)
    import_libraries()
    _load(stages)
