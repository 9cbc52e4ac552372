"""The token stream as a PyTorch dataset."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lake_format.errors import MissingExtraError, UsageError
from lake_reader.stream import PackedBatch, TokenStream
from lake_reader.version import Version

try:
    import torch
    from torch.utils.data import IterableDataset, get_worker_info
except ModuleNotFoundError as error:
    raise MissingExtraError.of("torch", "lake_reader.torch") from error

__all__ = ["TokenDataset"]


class TokenDataset(IterableDataset):
    """Batches of `Version.tokens` as int64 tensors. Use `DataLoader(dataset, batch_size=None)`.

    It takes the arguments of `tokens`. Unless given, rank and world size come from torch.distributed, else from RANK
    and WORLD_SIZE, else from Slurm's srun. Each iteration begins at `start_step`, or at the state last loaded.

    Of a DataLoader's workers only the first reads. One stream outruns the pipe to the main process, and more would
    each have to read the same bytes. So the order is the same for any `num_workers`.
    """

    def __init__(self, version: Version, seq_len: int, global_batch: int, **options: Any) -> None:
        self._version = version
        self._arguments: dict[str, Any] = {"seq_len": seq_len, "global_batch": global_batch} | options
        self._launcher = _launcher_rank()
        self._state: Mapping[str, Any] | None = None
        self._current: TokenStream | None = None
        self._read_by_worker = torch.zeros((), dtype=torch.bool).share_memory_()
        self._stream()  # wrong arguments fail here rather than in a worker

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        if worker is not None and worker.id > 0:
            return iter(())
        self._read_by_worker.fill_(worker is not None)
        self._current = self._stream()
        return _tensors(self._current)

    def __len__(self) -> int:
        stream = self._stream()
        if stream.total_steps is None:
            raise TypeError("A stream with epochs=None has no length.")
        return stream.total_steps - stream.step

    def state_dict(self, step: int | None = None) -> dict[str, Any]:
        """With DataLoader workers this process cannot know how far the reading is, so pass the next `step`."""
        if step is None and self._read_by_worker.item() and get_worker_info() is None:
            raise UsageError("A DataLoader worker reads ahead of this process. Pass the next step: state_dict(step).")
        state = (self._current or self._stream()).state_dict()
        return state if step is None else state | {"step": step}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._stream().load_state_dict(state)
        self._state, self._current = dict(state), None
        self._read_by_worker.fill_(False)

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group, so it is told what this process knows.
        return self.__dict__ | {"_current": None, "_launcher": self._rank()}

    def _rank(self) -> dict[str, int]:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return {"rank": torch.distributed.get_rank(), "world_size": torch.distributed.get_world_size()}
        return self._launcher

    def _stream(self) -> TokenStream:
        arguments: dict[str, Any] = self._rank() | self._arguments
        stream = self._version.tokens(**arguments)
        if self._state is not None:
            stream.load_state_dict(self._state)
        return stream


def _launcher_rank() -> dict[str, int]:
    for rank, world_size in (("RANK", "WORLD_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")):
        if rank in os.environ and world_size in os.environ:
            return {"rank": int(os.environ[rank]), "world_size": int(os.environ[world_size])}
    return {}


def _tensors(stream: TokenStream) -> Iterator[Any]:
    with stream:
        for batch in stream:
            yield PackedBatch(*map(_tensor, batch)) if isinstance(batch, PackedBatch) else _tensor(batch)


def _tensor(values: Any) -> Any:
    return torch.from_numpy(values.astype(np.int64))
