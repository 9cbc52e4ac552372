"""Runs Hugging Face models on pictures. Each picture runs alone, so that its score does not depend on the others."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from lake_core.runtime.tokenizers import Encoder
from lake_core.runtime.transformers import inference, load_model
from lake_core.settings.filters import ClassifierSettings
from lake_core.stages.filters.classifier import choose_label
from lake_core.stages.filters.encoder_classifier import scores_of
from lake_core.stages.filters.model_files import TOKENIZER_FILE
from lake_core.stages.images.pictures import as_shown
from lake_format.errors import SettingsError


class PictureModel(ABC):
    def __init__(self, kind: str, folder: Path) -> None:
        self._model = load_model(kind, folder).to("cuda" if torch.cuda.is_available() else "cpu")
        # Not torchvision's, or scores would depend on whether that is installed.
        self._processor = AutoImageProcessor.from_pretrained(folder, backend="pil", trust_remote_code=False)

    def scores(self, files: Sequence[bytes], texts: Sequence[str | None]) -> npt.NDArray[np.float32]:
        with inference():
            return np.array(
                [self.score(as_shown(file), text) for file, text in zip(files, texts, strict=True)], np.float32
            )

    @abstractmethod
    def score(self, picture: Image.Image, text: str | None) -> float: ...

    def _inputs(self, picture: Image.Image) -> Any:
        return self._processor(images=[picture], return_tensors="pt").to(self._model.device)


class _Classifier(PictureModel):
    def __init__(self, folder: Path, settings: ClassifierSettings) -> None:
        super().__init__("AutoModelForImageClassification", folder)
        labels = [str(self._model.config.id2label[index]) for index in range(self._model.config.num_labels)]
        self._index = 0 if len(labels) == 1 and settings.label is None else choose_label(settings, labels)

    def score(self, picture: Image.Image, text: str | None) -> float:
        logits = self._model(**self._inputs(picture)).logits.cpu()
        return float(scores_of(logits, self._model.config.problem_type)[0, self._index])


class _Similarity(PictureModel):
    """The cosine between the embeddings of a picture and a text."""

    def __init__(self, folder: Path) -> None:
        super().__init__("AutoModel", folder)
        self._encoder = Encoder((folder / TOKENIZER_FILE).read_text("utf-8-sig"))

    def score(self, picture: Image.Image, text: str | None) -> float:
        if not (text and text.strip()):
            return np.nan
        config = self._model.config
        limit = config.text_config.max_position_embeddings
        [ids] = self._encoder.encode_framed([text[: 32 * limit]])
        ids = ids if len(ids) <= limit else ids[: limit - 1] + ids[-1:]
        if config.model_type.startswith("siglip"):  # it was trained on padded texts, and reads the last position
            ids += [config.text_config.pad_token_id] * (limit - len(ids))
        found = self._model(input_ids=torch.tensor([ids], device=self._model.device), **self._inputs(picture))
        return float(torch.cosine_similarity(found.image_embeds, found.text_embeds))


def load_picture_model(folder: Path, settings: ClassifierSettings) -> PictureModel:
    try:
        model = _Similarity(folder) if (folder / TOKENIZER_FILE).exists() else _Classifier(folder, settings)
        with inference():
            model.score(Image.new("RGB", (64, 64)), "a")
    except SettingsError:
        raise
    except Exception as error:  # the libraries' errors have no common base
        cause = str(error).strip().partition("\n")[0].replace(str(folder), settings.model)[:200].rstrip(".")
        raise SettingsError(
            f"Cannot load {settings.model} ({cause}). "
            "It must be a whole model for image classification, or one like CLIP."
        ) from None
    return model
