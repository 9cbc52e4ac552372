"""Tasks that only load things into a worker."""

from dataclasses import dataclass

from lake_core.pipeline.libraries import BUILD_LIBRARIES
from lake_core.runtime.stage import Stage
from lake_core.stages.shards.tokenizer import Tokenizer, encoder_of


@dataclass(frozen=True)
class WarmUp:
    stages: tuple[Stage, ...]
    extractor: str | None = None

    def __str__(self) -> str:
        return "loading models"

    def run(self) -> None:
        if self.extractor:
            from lake_core.stages.extract.main_text import check_extractor

            check_extractor(self.extractor)
        for stage in self.stages:
            stage.warm_up()


@dataclass(frozen=True)
class Preload(WarmUp):
    """All that a build is likely to need, for a worker that would otherwise idle while the driver starts."""

    tokenizer: Tokenizer | None = None

    def run(self) -> None:
        BUILD_LIBRARIES.run()
        super().run()
        if self.tokenizer and self.tokenizer.file:
            encoder_of(self.tokenizer.file)
