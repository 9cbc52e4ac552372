"""What a model of transformers must be told, so that packed documents do not attend to each other.

Under eager and sdpa attention it finds them by `position_ids`, but only if it keeps no cache. Under flash attention it
does so only in a batch of one row, so it is given their bounds.
"""

import logging
import sys
from functools import cache
from typing import Any
from weakref import WeakSet

import torch

_prepared: WeakSet[Any] = WeakSet()


def packing_arguments(position_ids: Any) -> dict[str, Any]:
    """All are tensors, so that a batch can be moved to a device value by value."""
    positions = position_ids.flatten()
    ends = torch.tensor([len(positions)], device=positions.device)
    bounds = torch.cat([torch.nonzero(positions == 0).flatten(), ends]).to(torch.int32)
    longest = bounds.diff().max()
    return {
        "use_cache": torch.tensor(False),
        "cu_seq_lens_q": bounds,
        "cu_seq_lens_k": bounds,
        "max_length_q": longest,
        "max_length_k": longest,
    }


def keep_documents_apart(model: Any) -> None:
    """From now on the model works out `packing_arguments` itself, for batches that are put together by other code."""
    backbones: list[Any] = [one for one in model.modules() if getattr(one, "base_model", None) is one]
    for module in backbones:
        if module not in _prepared:
            module.register_forward_pre_hook(_add_packing_arguments, with_kwargs=True)
            _prepared.add(module)
    _prepared.add(model)


@cache
def warn_unless_prepared() -> None:
    if "transformers" in sys.modules and not _prepared and torch.utils.data.get_worker_info() is None:
        logging.getLogger("lake").warning(
            "Accelerate puts these batches together, so they cannot tell a model of transformers where documents end. "
            "Call `lake_reader.torch.keep_documents_apart(model)`, or give the Trainer a LakeCallback."
        )


def _add_packing_arguments(module: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]] | None:
    positions = kwargs.get("position_ids")
    if positions is None or positions.ndim != 2 or kwargs.get("attention_mask") is not None:
        return None
    if positions[:, 0].any() or positions[:, 1:].all():  # a step of generation, or one document in each row
        return None
    arguments: dict[str, Any] = {"use_cache": False}
    if "flash" in str(module.config._attn_implementation):
        longest = int(positions.max()) + 1
        arguments = packing_arguments(positions) | arguments | {"max_length_q": longest, "max_length_k": longest}
    return args, kwargs | arguments
