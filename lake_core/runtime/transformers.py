"""Loading Hugging Face models through transformers. Weights come from safetensors, and no model's own code runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

MAX_TOKENS = 512


def load_model(kind: str, folder: Path) -> Any:
    """`kind` names one of the library's classes. A model that lacks weights is refused: they would be random."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model, report = getattr(transformers, kind).from_pretrained(
        folder, dtype=torch.float32, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if report["missing_keys"]:
        raise ValueError(f"it has no weights for {min(report['missing_keys'])}")
    return model


def token_limit(model: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", MAX_TOKENS)
    # RoBERTa and its kin count positions from after the padding token's id.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return min(positions if padding is None else positions - padding - 1, MAX_TOKENS)


@contextmanager
def inference() -> Iterator[None]:
    """On one thread: their number changes a result's last digits, and the engine already uses every core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(threads)
