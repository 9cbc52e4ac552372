"""Runs Hugging Face sequence classifiers."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import numpy.typing as npt
import torch

from lake_core.runtime.model_runner import ModelRunner
from lake_core.runtime.tokenizers import Encoder
from lake_core.runtime.transformers import load_model
from lake_format.errors import SettingsError


def load_encoder_classifier(folder: Path, name: str) -> "SequenceClassifier":
    try:
        model = SequenceClassifier(folder)
        model.score(["a"])
    except Exception as error:  # the libraries' errors have no common base
        cause = str(error).strip().partition("\n")[0].replace(str(folder), name)[:200].rstrip(".")
        raise SettingsError(
            f"Cannot load the classifier {name} ({cause}). It must be a whole model for sequence classification."
        ) from None
    return model


class SequenceClassifier:
    def __init__(self, folder: Path) -> None:
        model = load_model("AutoModelForSequenceClassification", folder)
        encoder = Encoder((folder / "tokenizer.json").read_text("utf-8-sig"))
        self.runner = ModelRunner.on_best_device(model, encoder)
        self.labels = [str(model.config.id2label[index]) for index in range(model.config.num_labels)]
        self._problem = model.config.problem_type

    def score(self, texts: Sequence[str]) -> npt.NDArray[np.float32]:
        return scores_of(self.runner.logits(texts), self._problem)


def scores_of(logits: torch.Tensor, problem: str | None) -> npt.NDArray[np.float32]:
    """For each row, the labels' probabilities, or the raw outputs of a regression."""
    if problem == "multi_label_classification":
        return logits.double().sigmoid().float().numpy()
    if problem == "regression" or logits.shape[1] == 1:
        return logits.numpy()
    return logits.softmax(1).numpy()
