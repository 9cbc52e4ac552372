"""Runs Hugging Face token classifiers of the BERT family on torch, one label for each word.

Presidio's recognizer for them needs the transformers library, which cannot be installed beside tokenizers 1.0.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch.nn import functional

from lake_core.privacy.kinds import LOCATION, PERSON, Finding

_KINDS = {"PER": PERSON, "PERSON": PERSON, "LOC": LOCATION, "LOCATION": LOCATION, "GPE": LOCATION}
_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]{1,40}|\S")
_TOKENS_A_WORD = 8  # The first one decides, so the rest of a long word can go.
_OVERLAP = 16  # words
# The parts of torch's encoder layer, by the names that they have in these models.
_LAYER_PARTS = {
    "self_attn.out_proj": "attention.output.dense",
    "norm1": "attention.output.LayerNorm",
    "linear1": "intermediate.dense",
    "linear2": "output.dense",
    "norm2": "output.LayerNorm",
}


class TokenClassifier:
    def __init__(self, folder: Path) -> None:
        config = self._config = json.loads((folder / "config.json").read_bytes())
        if config["model_type"] not in _MODEL_TYPES:
            raise ValueError(f"its type is {config['model_type']}, and not one of {', '.join(_MODEL_TYPES)}")
        self._labels = {int(index): label for index, label in config["id2label"].items()}
        if not any(label.rpartition("-")[2] in _KINDS for label in self._labels.values()):
            raise ValueError("it has no label for people or places")
        stored = load_file(folder / "model.safetensors")
        self._weights = {_plain_name(name): value.float().clone() for name, value in stored.items()}
        self._layers = [self._layer(f"encoder.layer.{number}") for number in range(config["num_hidden_layers"])]
        self._tokenizer = _tokenizer(folder).compile()
        self._first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self._room = min(config["max_position_embeddings"] - self._first_position, 512) - 2
        self._begin, self._end = self._encode("", special=True)
        self("a")

    def __call__(self, text: str) -> list[Finding]:
        words = [(word, self._word_tokens(word)) for word in _WORD.finditer(text)]
        words = [(word, tokens) for word, tokens in words if tokens]
        found: list[Finding] = []
        for window in self._windows([len(tokens) for _, tokens in words]):
            labels = self._classify([token for _, tokens in words[window] for token in tokens])
            place, previous = 0, None
            for word, tokens in words[window]:
                part, _, label = self._labels[labels[place]].rpartition("-")
                kind = _KINDS.get(label)
                if kind:
                    start = found.pop().start if kind == previous and part != "B" else word.start()
                    found.append(Finding(start, word.end(), kind))
                place, previous = place + len(tokens), kind
        return found

    def _word_tokens(self, word: re.Match[str]) -> list[int]:
        spaced = word.string[word.start() - 1 : word.start()].isspace()
        return self._encode(" " * spaced + word[0], special=False)[:_TOKENS_A_WORD]

    def _encode(self, text: str, *, special: bool) -> list[int]:
        options: dict[str, Any] = {"encode_special_tokens": True, "padding": None, "truncation": None}
        return list(self._tokenizer.encode(text, add_special_tokens=special, **options).ids)

    def _windows(self, lengths: list[int]) -> Iterator[slice]:
        start = end = 0
        while end < len(lengths):
            start = max(start + 1, end - _OVERLAP) if end else 0
            end, used = start, 0
            while end < len(lengths) and used + lengths[end] <= self._room:
                end, used = end + 1, used + lengths[end]
            yield slice(start, end)

    def _classify(self, tokens: list[int]) -> list[int]:
        weights, threads = self._weights, torch.get_num_threads()
        torch.set_num_threads(1)  # The number of threads changes the last digits, and with them a close call.
        try:
            with torch.inference_mode():
                hidden = weights["embeddings.word_embeddings.weight"][[self._begin, *tokens, self._end]]
                hidden += weights["embeddings.position_embeddings.weight"][self._first_position :][: len(hidden)]
                hidden += weights["embeddings.token_type_embeddings.weight"][0]
                norm = weights["embeddings.LayerNorm.weight"], weights["embeddings.LayerNorm.bias"]
                hidden = functional.layer_norm(hidden, norm[0].shape, *norm, self._config["layer_norm_eps"])
                for layer in self._layers:
                    hidden = layer(hidden)
                scores = functional.linear(hidden[1:-1], weights["classifier.weight"], weights["classifier.bias"])
                return scores.argmax(1).tolist()
        finally:
            torch.set_num_threads(threads)

    def _layer(self, prefix: str) -> Any:
        config, state = self._config, {}
        for end in ("weight", "bias"):
            heads = [self._weights.pop(f"{prefix}.attention.self.{part}.{end}") for part in ("query", "key", "value")]
            state[f"self_attn.in_proj_{end}"] = torch.cat(heads)
            state |= {
                f"{ours}.{end}": self._weights.pop(f"{prefix}.{name}.{end}") for ours, name in _LAYER_PARTS.items()
            }
        sizes = config["hidden_size"], config["num_attention_heads"], config["intermediate_size"]
        layer = torch.nn.TransformerEncoderLayer(
            *sizes, 0, config["hidden_act"], config["layer_norm_eps"], device="meta"
        )
        layer.load_state_dict(state, assign=True)
        return layer.eval()


def _plain_name(name: str) -> str:
    return re.sub(r"^(?:ro)?berta?\.", "", name).replace(".gamma", ".weight").replace(".beta", ".bias")


def _tokenizer(folder: Path) -> Tokenizer:
    if (folder / "tokenizer.json").exists():
        return Tokenizer.from_file(str(folder / "tokenizer.json"))
    # Older models have a list of word pieces and nothing else.
    pieces = {
        piece: index for index, piece in enumerate((folder / "vocab.txt").read_text("utf-8").split("\n")) if piece
    }
    lower = json.loads((folder / "tokenizer_config.json").read_bytes()).get("do_lower_case", True)
    cleaning = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None, "lowercase": lower}
    splitting = {"unk_token": "[UNK]", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    ends = {name: [token, pieces[token]] for name, token in (("cls", "[CLS]"), ("sep", "[SEP]"))}
    description = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "BertNormalizer", **cleaning},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", **ends},
        "model": {"type": "WordPiece", "vocab": pieces, **splitting},
    }
    return Tokenizer.from_str(json.dumps(description))
