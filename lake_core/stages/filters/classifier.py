"""The stage that scores text with a classifier: one from `lake train-filter`, fastText's, or Hugging Face's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa

from lake_core.base.tasks import Needs
from lake_core.runtime.artifacts import Artifact, laid_out
from lake_core.runtime.loaded import loaded
from lake_core.settings.filters import ClassifierSettings
from lake_core.stages.filters.scores import Scores, ScoringStage
from lake_format.errors import SettingsError
from lake_format.names import did_you_mean

Scorer = Callable[[pa.Array], Scores]

_FASTTEXT_MAGIC = (793712314).to_bytes(4, "little")


@dataclass(frozen=True)
class FileClassifier(ScoringStage):
    """A model in one file, whose first bytes tell its kind."""

    name = "classifier"
    column = "quality_score"
    version = 1
    libraries = ("fasttext-predict", "regex")

    settings: ClassifierSettings
    model: Artifact

    def model_hashes(self) -> Mapping[str, str]:
        return {"file": self.model.sha256}

    def score(self, texts: pa.Array) -> Scores:
        return loaded(("classifier", self.model.sha256, self.settings.label), self._load)(texts)

    def _load(self) -> Scorer:
        from lake_core.stages.filters.fasttext_classifier import FastTextClassifier
        from lake_core.stages.filters.linear_classifier import MAGIC, LinearClassifier

        with self.model.path().open("rb") as file:
            start = file.read(len(MAGIC))
        if start.startswith(_FASTTEXT_MAGIC):
            model = FastTextClassifier(self.model.path(), self.model.name)
            label = model.labels[choose_label(self.settings, model.labels)]
            return lambda texts: model.score(texts, label)
        if start == MAGIC:
            if self.settings.label is not None:
                raise SettingsError(f"{self.model.name} gives one score and has no labels. Remove `classifier.label`.")
            return LinearClassifier.from_bytes(self.model.read(), self.model.name).score
        raise SettingsError(
            f"The classifier {self.model.name} is neither a fastText model nor one from `lake train-filter`. "
            "For a Hugging Face model, name its folder or give its name on the hub."
        )


@dataclass(frozen=True)
class EncoderClassifier(ScoringStage):
    """A Hugging Face sequence classifier."""

    name = "classifier"
    column = "quality_score"
    version = 2
    libraries: ClassVar[tuple[str, ...]] = ("tokenizers", "torch", "transformers")
    batch_bytes = 64 << 20  # a whole chunk, since a GPU is idle at the start of each batch
    is_repeatable = False  # on a GPU a score depends on the other texts, and a version does not say where it ran

    settings: ClassifierSettings
    files: Mapping[str, Artifact]

    @property
    def needs(self) -> Needs:
        return Needs(gpus=self.settings.gpus)

    def model_hashes(self) -> Mapping[str, str]:
        return {name: file.sha256 for name, file in self.files.items()}

    def score(self, texts: pa.Array) -> Scores:
        return loaded(("classifier", *self.model_hashes().values(), self.settings.label), self._load)(texts)

    def _load(self) -> Scorer:
        from lake_core.stages.filters.encoder_classifier import load_encoder_classifier

        model = load_encoder_classifier(laid_out(self.files.items()), self.settings.model)
        one_output = len(model.labels) == 1 and self.settings.label is None
        index = 0 if one_output else choose_label(self.settings, model.labels)
        return lambda texts: model.score(texts.to_pylist())[:, index]


def choose_label(settings: ClassifierSettings, labels: Sequence[str]) -> int:
    """A wrong guess would keep the worst text, so the label is never guessed."""
    wanted = (settings.label or "").removeprefix("__label__")
    if wanted in labels:
        return labels.index(wanted)
    problem = f"has no label `{wanted}`" if wanted else "needs `classifier.label`, the label that means good text"
    listing = [label for label in labels if wanted in label.split(", ")]  # as ImageNet's `tabby, tabby cat`
    hint = f" Did you mean `{listing[0]}`?" if listing else did_you_mean(wanted, labels)
    raise SettingsError(f"The classifier {settings.model} {problem}.{hint}")
