"""Runs Hugging Face sequence classifiers of the BERT family."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from safetensors import SafetensorError
from tokenizers import Tokenizer

from lake_core.stages.filters.encoder import FAMILIES, MAX_TOKENS, Encoder, is_supported, one_thread
from lake_format.errors import SettingsError

_GPU_BATCH = 32
# Far more text than those tokens can hold, so that a huge document is not tokenized whole.
_MAX_CHARACTERS = 32 * MAX_TOKENS


def load_encoder_classifier(files: Mapping[str, Path], name: str) -> "SequenceClassifier":
    try:
        config = json.loads(files["config.json"].read_bytes())
        if not is_supported(config):
            raise SettingsError(
                f"The classifier {name} is of type {config['model_type']}. "
                f"These are supported, with absolute positions: {', '.join(FAMILIES)}."
            )
        model = SequenceClassifier(config, files["tokenizer.json"], files["model.safetensors"])
        model.score(["a"])
    except SettingsError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else type(error).__name__
        raise SettingsError(
            f"Cannot load the classifier {name} ({cause}). It must be a whole model for sequence classification."
        ) from None
    return model


class SequenceClassifier:
    def __init__(self, config: Mapping[str, Any], tokenizer: Path, weights: Path) -> None:
        self._config, self._device = config, "cuda" if torch.cuda.is_available() else "cpu"
        self._encoder = Encoder(config, weights, self._device)
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        names = config.get("id2label") or {}
        outputs = len(self._encoder.weights[f"{self._encoder.family.head[1]}.bias"])
        self.labels = [str(names.get(str(index), f"LABEL_{index}")) for index in range(outputs)]

    def score(self, texts: Sequence[str], batch_size: int | None = None) -> npt.NDArray[np.float32]:
        """A row for each text: the labels' probabilities, or the raw outputs of a regression."""
        logits = torch.empty(len(texts), len(self.labels))
        tokens = [self._tokens(text) for text in texts]
        by_length = sorted(range(len(texts)), key=lambda row: len(tokens[row]))
        # Padding changes the last digits of a score. A CPU gains nothing from batches, so there each text runs alone
        # and its score is the same in any build.
        size = batch_size or (_GPU_BATCH if self._device == "cuda" else 1)
        with one_thread():
            for start in range(0, len(texts), size):
                rows = by_length[start : start + size]
                logits[rows] = self._logits([tokens[row] for row in rows]).cpu()
        problem = self._config.get("problem_type")
        if problem == "multi_label_classification":
            return logits.double().sigmoid().float().numpy()
        return (logits if problem == "regression" or len(self.labels) == 1 else logits.softmax(1)).numpy()

    def _tokens(self, text: str) -> list[int]:
        start = text[:_MAX_CHARACTERS]
        ids = list(self._tokenizer.encode(start, encode_special_tokens=True, padding=None, truncation=None).ids)
        return ids if len(ids) <= self._encoder.max_tokens else ids[: self._encoder.max_tokens - 1] + ids[-1:]

    def _logits(self, tokens: list[list[int]]) -> Any:
        encoder, family = self._encoder, self._encoder.family
        pooled = family.head_activation(encoder.linear(encoder.encode(tokens)[:, 0], family.head[0]))
        return encoder.linear(pooled, family.head[1])
