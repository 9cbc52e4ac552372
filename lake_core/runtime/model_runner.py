"""Running a Hugging Face model on many texts: threads tokenize ahead of it, and it gets batches of like lengths."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from lake_core.runtime.tokenizers import Encoder
from lake_core.runtime.transformers import MAX_TOKENS, inference, token_limit

GPU_TOKEN_BUDGET = 1 << 16
_WIDTH_STEP = 8  # tokens. A GPU's kernels are quickest on multiples of it.
_GPU_THREADS = 8  # one thread tokenizes more slowly than a large GPU runs BERT
_TEXTS_PER_CALL = 32
_FIRST_WINDOW, _LARGEST_WINDOW = 256, 4096  # texts that are sorted together
# Not cuDNN's, which is planned anew for each shape of batch.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Far more text than those tokens can hold, so that a huge document is not tokenized whole.
_MAX_CHARACTERS = 32 * MAX_TOKENS
# Enough for most texts. It counts as enough if it gives spare tokens, since a cut changes the last few.
_USUAL_CHARACTERS, _SPARE_TOKENS = 8 * MAX_TOKENS, 128


class Tokenized(NamedTuple):
    row: int
    ids: npt.NDArray[np.int32]


class ModelRunner:
    """Gives a model's logits for the first tokens of each text.

    `token_budget` is the most tokens in a batch, padding included. With None, each text runs alone and is not padded.
    """

    def __init__(self, model: Any, encoder: Encoder, token_budget: int | None = None, threads: int = 1) -> None:
        self.token_budget = token_budget
        self._model, self._encoder, self._threads = model, encoder, threads
        self._limit = token_limit(model)

    @classmethod
    def on_best_device(cls, model: Any, encoder: Encoder) -> "ModelRunner":
        """A CPU gains nothing from batches, and without them a text's result is the same in any build."""
        if not torch.cuda.is_available():
            return cls(model, encoder)
        half = torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
        budget = None if model.config.pad_token_id is None else GPU_TOKEN_BUDGET
        return cls(model.to("cuda", half), encoder, budget, min(_GPU_THREADS, os.cpu_count() or 1))

    def logits(self, texts: Sequence[str]) -> torch.Tensor:
        """A row for each text, in float32 on the CPU."""
        rows: list[int] = []
        outputs: list[torch.Tensor] = []
        threads = ThreadPoolExecutor(self._threads)
        try:
            with inference(), sdpa_kernel(_ATTENTION):
                for window in _windows(self._tokenized(texts, threads)):
                    rows += [text.row for text in window]
                    outputs += self._run(window)
        finally:
            threads.shutdown(cancel_futures=True)
        logits = torch.empty(len(texts), self._model.config.num_labels)
        if outputs:  # Fetched only now, since fetching waits for the GPU.
            logits[rows] = torch.cat(outputs).float().cpu()
        return logits

    def _tokenized(self, texts: Sequence[str], threads: ThreadPoolExecutor) -> Iterator[Tokenized]:
        """In the order of their characters, which is roughly that of their tokens."""
        order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        groups = [order[start : start + _TEXTS_PER_CALL] for start in range(0, len(order), _TEXTS_PER_CALL)]
        results = threads.map(lambda rows: self._tokenize([texts[row] for row in rows]), groups)
        for rows, ids in zip(groups, results, strict=True):
            yield from map(Tokenized, rows, ids)

    def _tokenize(self, texts: Sequence[str]) -> list[npt.NDArray[np.int32]]:
        cut = _MAX_CHARACTERS if self.token_budget is None else _USUAL_CHARACTERS
        found = []
        for text, ids in zip(texts, self._encoder.encode_framed([text[:cut] for text in texts]), strict=True):
            if cut < min(len(text), _MAX_CHARACTERS) and len(ids) < self._limit + _SPARE_TOKENS:
                [ids] = self._encoder.encode_framed([text[:_MAX_CHARACTERS]])
            if len(ids) > self._limit:
                ids = ids[: self._limit - 1] + ids[-1:]
            found.append(np.array(ids or self._encoder.encode(" "), np.int32))
        return found

    def _width(self, text: Tokenized) -> int:
        """Its length with padding."""
        length = len(text.ids)
        return length if self.token_budget is None else min(length + -length % _WIDTH_STEP, self._limit)

    def _run(self, longest_first: Sequence[Tokenized]) -> list[torch.Tensor]:
        """The logits of each batch. Running out of memory halves the budget, for later batches too."""
        outputs, start = [], 0
        while start < len(longest_first):
            width = self._width(longest_first[start])
            count = 1 if self.token_budget is None else max(1, self.token_budget // width)
            batch = longest_first[start : start + count]
            try:
                outputs.append(self._forward(batch, width))
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.token_budget = len(batch) * width // 2
            else:
                start += len(batch)
        return outputs

    def _forward(self, batch: Sequence[Tokenized], width: int) -> torch.Tensor:
        mask = np.arange(width) < np.array([len(text.ids) for text in batch])[:, None]
        ids = np.full(mask.shape, self._model.config.pad_token_id or 0, np.int64)
        ids[mask] = np.concatenate([text.ids for text in batch])
        inputs = torch.from_numpy(np.stack([ids, mask])).to(self._model.device)
        return self._model(input_ids=inputs[0], attention_mask=inputs[1]).logits


def _windows(texts: Iterator[Tokenized]) -> Iterator[list[Tokenized]]:
    """Each longest first. They start small, so that the model starts soon, and grow, so that little is padded."""
    size = _FIRST_WINDOW
    while window := list(islice(texts, size)):
        yield sorted(window, key=lambda text: len(text.ids), reverse=True)
        size = min(2 * size, _LARGEST_WINDOW)
