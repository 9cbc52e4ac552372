"""What this process can tell of the job around it: its rank, and who is asking for its data."""

import inspect
import os
import sys
from collections.abc import Iterator
from typing import Any


def has_process_group() -> bool:
    distributed = sys.modules.get("torch.distributed")
    return bool(distributed and distributed.is_available() and distributed.is_initialized())


def rank_in_job() -> dict[str, int]:
    """`rank` and `world_size`, if torch.distributed, a launcher or Slurm's srun gives them."""
    if has_process_group():
        distributed = sys.modules["torch.distributed"]
        return {"rank": distributed.get_rank(), "world_size": distributed.get_world_size()}
    for rank, world_size in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")):
        if rank in os.environ and world_size in os.environ:
            return {"rank": int(os.environ[rank]), "world_size": int(os.environ[world_size])}
    return {}


def callers_in(module: str) -> Iterator[Any]:
    """The objects of a module whose methods led to this call, the nearest first.

    Accelerate divides what a dataset gives among the processes and does not tell the dataset, which can only look.
    A forked worker has the calls of its parent.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == module and "self" in frame.f_locals:
            yield frame.f_locals["self"]
