"""Loading things into workers ahead of the work."""

from collections.abc import Sequence
from dataclasses import dataclass

from lake_core.base.tasks import ONE_CORE, Engine
from lake_core.pipeline.libraries import BUILD_LIBRARIES
from lake_core.runtime.artifacts import Artifacts
from lake_core.runtime.stage import Stage
from lake_core.settings.model import TokenizerSettings
from lake_core.stages.shards.tokenizer import encoder_of
from lake_core.stages.shards.tokenizer_files import find_tokenizer


def warm_up(engine: Engine, stages: Sequence[Stage]) -> None:
    """Fail now, before any work, if a model cannot be used or the engine cannot meet a stage's needs."""
    for stage in stages:
        engine.require(stage.name, stage.needs)
    engine.run("loading", [WarmUp(tuple(stages))])


@dataclass(frozen=True)
class WarmUp:
    stages: tuple[Stage, ...]

    def __str__(self) -> str:
        return "loading models"

    def run(self) -> None:
        for stage in self.stages:
            if stage.needs == ONE_CORE:  # else it is loaded only by a worker that has what it needs
                stage.warm_up()


@dataclass(frozen=True)
class Preload(WarmUp):
    """All that a build is likely to need, for a worker that would otherwise idle while the driver starts."""

    tokenizer: tuple[TokenizerSettings, Artifacts] | None = None  # it is pinned here, and the driver finds that done

    def run(self) -> None:
        if self.tokenizer and (found := find_tokenizer(*self.tokenizer)) and found.file:
            encoder_of(found.file)
        BUILD_LIBRARIES.run()
        super().run()
