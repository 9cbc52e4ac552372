"""Hugging Face encoders of the BERT family, on torch.

The transformers library cannot be installed beside tokenizers 1.0, so the forward pass is written out here. Weights
come from safetensors, and no code from the model's repository runs.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch.nn import functional

MAX_TOKENS = 512
_ACTIVATIONS: dict[str, Any] = {"gelu": functional.gelu, "relu": functional.relu}


@dataclass(frozen=True)
class Family:
    """Where a family keeps its weights, and how its ends differ."""

    body: str
    head: tuple[str, str]  # of a sequence classifier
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


_ROBERTA = Family("roberta", ("classifier.dense", "classifier.out_proj"), positions_follow_padding=True)
FAMILIES = {
    "bert": Family("bert", ("bert.pooler.dense", "classifier")),
    "roberta": _ROBERTA,
    "xlm-roberta": _ROBERTA,
    "distilbert": Family(
        "distilbert",
        ("pre_classifier", "classifier"),
        functional.relu,
        layer="transformer.layer",
        attention=("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin", "sa_layer_norm"),
        feed_forward=("ffn.lin1", "ffn.lin2", "output_layer_norm"),
        settings=("n_layers", "n_heads", "activation"),
    ),
}


def is_supported(config: Mapping[str, Any]) -> bool:
    return config["model_type"] in FAMILIES and config.get("position_embedding_type", "absolute") == "absolute"


@contextmanager
def one_thread() -> Iterator[None]:
    """The number of threads changes a result's last digits, and the engine already uses every core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Encoder:
    def __init__(self, config: Mapping[str, Any], weights: Path, device: str = "cpu") -> None:
        self._config, self.family, self._device = config, FAMILIES[config["model_type"]], device
        # Older models say gamma and beta.
        self.weights = {
            name.replace(".gamma", ".weight").replace(".beta", ".bias"): value.to(device, torch.float32, copy=True)
            for name, value in load_file(weights).items()
        }
        self._first_position = config["pad_token_id"] + 1 if self.family.positions_follow_padding else 0
        self.max_tokens = min(config["max_position_embeddings"] - self._first_position, MAX_TOKENS)

    def encode(self, tokens: list[list[int]]) -> Any:
        """The last hidden states, by text and token."""
        width, family = max(map(len, tokens)), self.family
        padded = torch.tensor([ids + [-1] * (width - len(ids)) for ids in tokens], device=self._device)
        embeddings = f"{family.body}.embeddings"
        hidden = self.weights[f"{embeddings}.word_embeddings.weight"][padded.clamp(min=0)]
        hidden += self.weights[f"{embeddings}.position_embeddings.weight"][self._first_position :][:width]
        if (types := self.weights.get(f"{embeddings}.token_type_embeddings.weight")) is not None:
            hidden += types[0]
        hidden = self._normalize(hidden, f"{embeddings}.LayerNorm")

        layers, heads, activation = (self._config[name] for name in family.settings)
        for layer in range(layers):
            *projections, mix, norm, widen, narrow, last_norm = (
                f"{family.body}.{family.layer}.{layer}.{part}" for part in family.attention + family.feed_forward
            )
            query, key, value = (
                self.linear(hidden, name).unflatten(2, (heads, -1)).transpose(1, 2) for name in projections
            )
            attended = functional.scaled_dot_product_attention(
                query, key, value, attn_mask=padded[:, None, None, :] >= 0
            )
            hidden = self._normalize(hidden + self.linear(attended.transpose(1, 2).flatten(2), mix), norm)
            widened = _ACTIVATIONS[activation](self.linear(hidden, widen))
            hidden = self._normalize(hidden + self.linear(widened, narrow), last_norm)
        return hidden

    def linear(self, hidden: Any, name: str) -> Any:
        return functional.linear(hidden, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def _normalize(self, hidden: Any, name: str) -> Any:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functional.layer_norm(hidden, weight.shape, weight, bias, self._config.get("layer_norm_eps", 1e-12))
