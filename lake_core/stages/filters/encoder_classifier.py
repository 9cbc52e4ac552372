"""Runs Hugging Face sequence classifiers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from lake_core.runtime.tokenizers import Encoder
from lake_core.runtime.transformers import MAX_TOKENS, inference, load_model, token_limit
from lake_format.errors import SettingsError

_GPU_BATCH = 32
# Far more text than those tokens can hold, so that a huge document is not tokenized whole.
_MAX_CHARACTERS = 32 * MAX_TOKENS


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
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model = load_model("AutoModelForSequenceClassification", folder).to(self._device)
        self._encoder = Encoder((folder / "tokenizer.json").read_text("utf-8-sig"))
        self._config, self._limit = self._model.config, token_limit(self._model)
        self.labels = [str(self._config.id2label[index]) for index in range(self._config.num_labels)]

    def score(self, texts: Sequence[str], batch_size: int | None = None) -> npt.NDArray[np.float32]:
        """A row for each text: the labels' probabilities, or the raw outputs of a regression."""
        logits = torch.empty(len(texts), len(self.labels))
        tokens = [self._tokens(text) for text in texts]
        by_length = sorted(range(len(texts)), key=lambda row: len(tokens[row]))
        # Padding changes the last digits of a score. A CPU gains nothing from batches, so there each text runs alone
        # and its score is the same in any build.
        size = batch_size or (_GPU_BATCH if self._device == "cuda" and self._config.pad_token_id is not None else 1)
        with inference():
            for start in range(0, len(texts), size):
                rows = by_length[start : start + size]
                logits[rows] = self._logits([tokens[row] for row in rows]).cpu()
        problem = self._config.problem_type
        if problem == "multi_label_classification":
            return logits.double().sigmoid().float().numpy()
        return (logits if problem == "regression" or len(self.labels) == 1 else logits.softmax(1)).numpy()

    def _tokens(self, text: str) -> list[int]:
        ids = self._encoder.encode(text[:_MAX_CHARACTERS], framed=True) or self._encoder.encode(" ")
        return ids if len(ids) <= self._limit else ids[: self._limit - 1] + ids[-1:]

    def _logits(self, tokens: list[list[int]]) -> Any:
        width = max(map(len, tokens))
        padded = torch.tensor([ids + [-1] * (width - len(ids)) for ids in tokens], device=self._device)
        ids = torch.where(padded < 0, self._config.pad_token_id or 0, padded)
        return self._model(input_ids=ids, attention_mask=(padded >= 0).long()).logits
