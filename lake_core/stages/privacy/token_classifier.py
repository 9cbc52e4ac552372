"""Runs Hugging Face token classifiers of the BERT family on torch, one label for each word.

Presidio's recognizer for them needs the transformers library, which cannot be installed beside tokenizers 1.0.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from lake_core.base.pii import LOCATION, PERSON, Finding
from lake_core.stages.filters.encoder import FAMILIES, Encoder, is_supported, one_thread

_KINDS = {"PER": PERSON, "PERSON": PERSON, "LOC": LOCATION, "LOCATION": LOCATION, "GPE": LOCATION}
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]{1,40}|\S")
_TOKENS_A_WORD = 8  # The first one decides, so the rest of a long word can go.
_OVERLAP = 16  # words


class TokenClassifier:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        if not is_supported(config):
            raise ValueError(
                f"its type is {config['model_type']}, and not one of {', '.join(FAMILIES)} with absolute positions"
            )
        self._labels = {int(index): label for index, label in config["id2label"].items()}
        if not any(label.rpartition("-")[2] in _KINDS for label in self._labels.values()):
            raise ValueError("it has no label for people or places")
        self._encoder = Encoder(config, folder / "model.safetensors")
        self._tokenizer = _tokenizer(folder).compile()
        self._room = self._encoder.max_tokens - 2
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
        with one_thread():
            hidden = self._encoder.encode([[self._begin, *tokens, self._end]])
            return self._encoder.linear(hidden[0, 1:-1], "classifier").argmax(1).tolist()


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
