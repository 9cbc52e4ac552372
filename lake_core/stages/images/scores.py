"""Named scores of pictures, from a Hugging Face image classifier or a model like CLIP."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import numpy.typing as npt
import orjson
import pyarrow as pa

from lake_core.runtime.artifacts import Artifact, Artifacts, laid_out
from lake_core.runtime.document_stage import DocumentStage
from lake_core.runtime.loaded import loaded
from lake_core.settings.filters import ClassifierSettings, FilterSettings
from lake_core.stages.filters.classifier import EncoderClassifier
from lake_core.stages.filters.model_files import PICTURE_MODEL_FILES, TOKENIZER_FILE, names_an_encoder, pin_encoder
from lake_core.stages.filters.named_scores import named_scores
from lake_format.errors import MissingExtraError, SettingsError


@dataclass(frozen=True)
class PictureScore(EncoderClassifier):
    version = 1
    libraries = ("pillow", "tokenizers", "torch", "transformers")

    @property
    def reads(self) -> tuple[str, ...]:
        return ("image", "text") if self._reads_captions else ("image",)

    @property
    def _reads_captions(self) -> bool:
        return TOKENIZER_FILE in self.files and self.settings.label is None

    def warm_up(self) -> None:
        self._scores(pa.record_batch({"image": pa.array([], pa.binary()), "text": pa.array([], pa.string())}))

    def _scores(self, batch: pa.RecordBatch) -> npt.NDArray[np.float32]:
        from lake_core.stages.images.models import load_picture_model

        key = "picture model", *self.model_hashes().values(), self.settings.label
        model = loaded(key, lambda: load_picture_model(laid_out(self.files.items()), self.settings))
        texts = batch["text"].to_pylist() if self._reads_captions else [self.settings.label] * len(batch)
        return model.scores(batch["image"].to_pylist(), texts)


def picture_scores(settings: FilterSettings, artifacts: Artifacts) -> DocumentStage | None:
    return named_scores(settings, lambda one: _model(one, artifacts))


def _model(settings: object, artifacts: Artifacts) -> PictureScore:
    assert isinstance(settings, ClassifierSettings)
    if not names_an_encoder(settings, artifacts):
        raise SettingsError(
            f"{settings.model} cannot score pictures. Name a Hugging Face model's folder, or give its name on the hub."
        )
    if not (find_spec("torch") and find_spec("transformers")):
        raise MissingExtraError.of("transformers", "A score of pictures")
    files = pin_encoder(settings, artifacts, PICTURE_MODEL_FILES)
    if _reads_text_too(files):
        files |= pin_encoder(settings, artifacts, [TOKENIZER_FILE])
    return PictureScore(settings, files)


def _reads_text_too(files: Mapping[str, Artifact]) -> bool:
    with suppress(ValueError, TypeError):  # loading the model says what is wrong with the file
        return "text_config" in orjson.loads(files["config.json"].read())
    return False
