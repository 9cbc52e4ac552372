"""The stage that scores text with a KenLM n-gram model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lake_core.runtime.artifacts import Artifact
from lake_core.runtime.loaded import loaded
from lake_core.settings.filters import PerplexitySettings
from lake_core.stages.filters.scores import Scores, ScoringStage
from lake_format.errors import SettingsError

_LARGEST_EXPONENT = 38  # of a 32-bit float


@dataclass(frozen=True)
class Perplexity(ScoringStage):
    """Per word, with each line a sentence and its end counted as a word."""

    name = column = "perplexity"
    version = 1
    libraries = ("kenlm",)

    settings: PerplexitySettings
    model: Artifact

    def model_hashes(self) -> Mapping[str, str]:
        return {"file": self.model.sha256}

    def score(self, texts: pa.Array) -> Scores:
        model = loaded(("kenlm", self.model.sha256), self._load)
        return [_perplexity(model, text.lower() if self.settings.lowercase else text) for text in texts.to_pylist()]

    def _load(self) -> Any:
        import kenlm

        config = kenlm.Config()
        config.show_progress = False
        config.arpa_complain = kenlm.ARPALoadComplain.NONE
        try:
            return kenlm.Model(str(self.model.path()), config)
        except (OSError, UnicodeError):
            # KenLM's message quotes the file, which may be anything.
            raise SettingsError(
                f"Cannot load the perplexity model {self.model.name}. "
                "It must be a whole KenLM model of order 2 to 6, in ARPA or binary form."
            ) from None


def _perplexity(model: Any, text: str) -> float:
    log_probability, count = 0.0, 0
    # KenLM would stop at a NUL, and splits on ASCII whitespace only.
    for line in text.replace("\0", " ").splitlines():
        if words := line.split():
            log_probability += model.score(" ".join(words))
            count += len(words) + 1
    return 10 ** min(-log_probability / count, _LARGEST_EXPONENT) if count else math.nan
