"""The loops that a person would write by hand with transformers, for `gpu` to compare with."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.attention import SDPBackend, sdpa_kernel

from benchmarks.data import sized

_BUDGETS = sized((1 << 15, 1 << 16, 1 << 17), (64,))
_ATTENTION = {
    "cuDNN": [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH],
    "PyTorch": [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH],
}


@dataclass(frozen=True)
class Tuned:
    rate: float  # texts a second
    choice: str


def tuned_loop(folder: Path, texts: Sequence[str], device: str) -> Tuned:
    """The best of several token budgets and attention kernels, each on its second pass.

    Only the model is timed. The texts are tokenized, sorted, padded and put on the device beforehand.
    """
    model, tokenizer = _load(folder, torch.bfloat16, device)
    ids = sorted(tokenizer(list(texts), truncation=True)["input_ids"], key=len, reverse=True)
    batches = {budget: _padded_batches(ids, budget, device) for budget in _BUDGETS}
    found = []
    for budget, kernel in product(_BUDGETS, _ATTENTION):
        with torch.inference_mode(), sdpa_kernel(_ATTENTION[kernel], set_priority=True):
            for _ in range(2):
                began = time.perf_counter()
                torch.cat([model(**batch).logits for batch in batches[budget]]).cpu()
                seconds = time.perf_counter() - began
        found.append(Tuned(len(texts) / seconds, f"{budget:,} tokens, {kernel} attention"))
    return max(found, key=lambda tuned: tuned.rate)


def _padded_batches(longest_first: list[list[int]], budget: int, device: str) -> list[dict[str, torch.Tensor]]:
    batches, start = [], 0
    while start < len(longest_first):
        width = len(longest_first[start]) + -len(longest_first[start]) % 8
        rows = longest_first[start : start + budget // width]
        padded = torch.from_numpy(np.array([ids + [-1] * (width - len(ids)) for ids in rows])).to(device)
        batches.append({"input_ids": padded.clamp(min=0), "attention_mask": (padded >= 0).long()})
        start += len(rows)
    return batches


def plain_loop(folder: Path, texts: Sequence[str], device: str) -> tuple[float, list[float]]:
    """Texts a second and the scores, in float32 and 32 at a time, with tokenizing between the batches."""
    model, tokenizer = _load(folder, torch.float32, device)
    began, scores = time.perf_counter(), []
    with torch.inference_mode():
        for start in range(0, len(texts), 32):
            batch = tokenizer(list(texts[start : start + 32]), truncation=True, padding=True, return_tensors="pt")
            scores += model(**batch.to(device)).logits[:, 0].tolist()
    return len(texts) / (time.perf_counter() - began), scores


def _load(folder: Path, dtype: torch.dtype, device: str) -> tuple[Any, Any]:
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder, dtype=dtype)
    return model.to(device), transformers.AutoTokenizer.from_pretrained(folder, split_special_tokens=True)


def training_step(device: str) -> Callable[[torch.Tensor], float]:
    """Of the smallest GPT-2, with AdamW, in bfloat16. A small model takes the most tokens a second."""
    shape = sized({}, {"n_layer": 1, "n_head": 1, "n_embd": 8})
    config = transformers.GPT2Config(vocab_size=50_304, activation_function="gelu_pytorch_tanh", **shape)
    model = transformers.GPT2LMHeadModel(config).to(device, torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True)

    def step(tokens: torch.Tensor) -> float:
        loss = model(input_ids=tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return step
