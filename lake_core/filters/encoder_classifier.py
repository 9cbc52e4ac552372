"""Runs Hugging Face sequence classifiers of the BERT family on torch.

The transformers library cannot be installed beside tokenizers 1.0, so the forward pass is written out here. Weights
come from safetensors, and no code from the model's repository runs.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch.nn import functional

from lake_format.errors import SettingsError

_GPU_BATCH = 32
_MAX_TOKENS = 512
# Far more text than those tokens can hold, so that a huge document is not tokenized whole.
_MAX_CHARACTERS = 32 * _MAX_TOKENS
_ACTIVATIONS: dict[str, Any] = {"gelu": functional.gelu, "relu": functional.relu}


@dataclass(frozen=True)
class _Family:
    """Where a family keeps its weights, and how its ends differ."""

    body: str
    head: tuple[str, str]
    head_activation: Any = torch.tanh
    positions_follow_padding: bool = False
    layer: str = "encoder.layer"
    attention: tuple[str, ...] = (
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
        "attention.output.LayerNorm",
    )
    feed_forward: tuple[str, ...] = ("intermediate.dense", "output.dense", "output.LayerNorm")
    settings: tuple[str, ...] = ("num_hidden_layers", "num_attention_heads", "hidden_act")


_ROBERTA = _Family("roberta", ("classifier.dense", "classifier.out_proj"), positions_follow_padding=True)
_FAMILIES = {
    "bert": _Family("bert", ("bert.pooler.dense", "classifier")),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": _Family(
        "distilbert",
        ("pre_classifier", "classifier"),
        functional.relu,
        layer="transformer.layer",
        attention=("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin", "sa_layer_norm"),
        feed_forward=("ffn.lin1", "ffn.lin2", "output_layer_norm"),
        settings=("n_layers", "n_heads", "activation"),
    ),
}


def load_encoder_classifier(files: Mapping[str, Path], name: str) -> "Encoder":
    try:
        config = json.loads(files["config.json"].read_bytes())
        if config["model_type"] not in _FAMILIES or config.get("position_embedding_type", "absolute") != "absolute":
            raise SettingsError(
                f"The classifier {name} is of type {config['model_type']}. "
                f"These are supported, with absolute positions: {', '.join(_FAMILIES)}."
            )
        model = Encoder(config, files["tokenizer.json"], files["model.safetensors"])
        model.score(["a"])
    except SettingsError:
        raise
    except (KeyError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else type(error).__name__
        raise SettingsError(
            f"Cannot load the classifier {name} ({cause}). It must be a whole model for sequence classification."
        ) from None
    return model


class Encoder:
    def __init__(self, config: Mapping[str, Any], tokenizer: Path, weights: Path) -> None:
        self._config, self._family = config, _FAMILIES[config["model_type"]]
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._weights = {name: value.to(self._device, torch.float32) for name, value in load_file(weights).items()}
        self._tokenizer = Tokenizer.from_file(str(tokenizer)).compile()
        self._first_position = config["pad_token_id"] + 1 if self._family.positions_follow_padding else 0
        self._max_tokens = min(config["max_position_embeddings"] - self._first_position, _MAX_TOKENS)
        names = config.get("id2label") or {}
        outputs = len(self._weights[f"{self._family.head[1]}.bias"])
        self.labels = [str(names.get(str(index), f"LABEL_{index}")) for index in range(outputs)]

    def score(self, texts: Sequence[str], batch_size: int | None = None) -> npt.NDArray[np.float32]:
        """A row for each text: the labels' probabilities, or the raw outputs of a regression."""
        logits = torch.empty(len(texts), len(self.labels))
        tokens = [self._tokens(text) for text in texts]
        by_length = sorted(range(len(texts)), key=lambda row: len(tokens[row]))
        # Padding and threads change the last digits of a score. A CPU gains nothing from batches, and the engine
        # already uses every core, so there each text runs alone and its score is the same in any build.
        size = batch_size or (_GPU_BATCH if self._device == "cuda" else 1)
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            for start in range(0, len(texts), size):
                rows = by_length[start : start + size]
                logits[rows] = self._logits([tokens[row] for row in rows]).cpu()
        finally:
            torch.set_num_threads(threads)
        problem = self._config.get("problem_type")
        if problem == "multi_label_classification":
            return logits.double().sigmoid().float().numpy()
        return (logits if problem == "regression" or len(self.labels) == 1 else logits.softmax(1)).numpy()

    def _tokens(self, text: str) -> list[int]:
        start = text[:_MAX_CHARACTERS]
        ids = list(self._tokenizer.encode(start, encode_special_tokens=True, padding=None, truncation=None).ids)
        return ids if len(ids) <= self._max_tokens else ids[: self._max_tokens - 1] + ids[-1:]

    def _logits(self, tokens: list[list[int]]) -> Any:
        width, family = max(map(len, tokens)), self._family
        padded = torch.tensor([ids + [-1] * (width - len(ids)) for ids in tokens], device=self._device)
        embeddings = f"{family.body}.embeddings"
        hidden = self._weights[f"{embeddings}.word_embeddings.weight"][padded.clamp(min=0)]
        hidden += self._weights[f"{embeddings}.position_embeddings.weight"][self._first_position :][:width]
        if (types := self._weights.get(f"{embeddings}.token_type_embeddings.weight")) is not None:
            hidden += types[0]
        hidden = self._normalize(hidden, f"{embeddings}.LayerNorm")

        layers, heads, activation = (self._config[name] for name in family.settings)
        for layer in range(layers):
            *projections, mix, norm, widen, narrow, last_norm = (
                f"{family.body}.{family.layer}.{layer}.{part}" for part in family.attention + family.feed_forward
            )
            query, key, value = (
                self._linear(hidden, name).unflatten(2, (heads, -1)).transpose(1, 2) for name in projections
            )
            attended = functional.scaled_dot_product_attention(
                query, key, value, attn_mask=padded[:, None, None, :] >= 0
            )
            hidden = self._normalize(hidden + self._linear(attended.transpose(1, 2).flatten(2), mix), norm)
            widened = _ACTIVATIONS[activation](self._linear(hidden, widen))
            hidden = self._normalize(hidden + self._linear(widened, narrow), last_norm)
        return self._linear(family.head_activation(self._linear(hidden[:, 0], family.head[0])), family.head[1])

    def _linear(self, hidden: Any, name: str) -> Any:
        return functional.linear(hidden, self._weights[f"{name}.weight"], self._weights[f"{name}.bias"])

    def _normalize(self, hidden: Any, name: str) -> Any:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return functional.layer_norm(hidden, weight.shape, weight, bias, self._config.get("layer_norm_eps", 1e-12))
