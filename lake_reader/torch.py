"""The token stream as PyTorch datasets."""

import secrets
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from lake_format.errors import MissingExtraError, UsageError
from lake_reader.arguments import check_numbered
from lake_reader.batches import PackedBatch
from lake_reader.launch import callers_in, has_process_group, rank_in_job
from lake_reader.stream import TokenStream
from lake_reader.version import Version

try:
    import torch
    from torch.utils.data import IterableDataset, get_worker_info
except ModuleNotFoundError as error:
    raise MissingExtraError.of_package("torch", "lake_reader.torch") from error

from lake_reader.attention import keep_documents_apart, packing_arguments, warn_unless_prepared

__all__ = ["RowDataset", "TokenDataset", "keep_documents_apart"]

_ACCELERATE = "accelerate.data_loader"


class _Dataset(IterableDataset):
    """Of a DataLoader's workers only the first reads. One stream outruns the pipe to the main process, and more would
    each have to read the same bytes. So the order is the same for any `num_workers`.
    """

    def __init__(self, version: Version, seq_len: int, global_batch: int, options: Mapping[str, Any]) -> None:
        self._version = version
        self._arguments: dict[str, Any] = {"seq_len": seq_len, "global_batch": global_batch, **options}
        self._job, self._divided = rank_in_job(), False

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group and has no callers, so it is told what this process knows.
        return self.__dict__ | {"_current": None, "_job": self._rank(), "_divided": self._is_divided()}

    def _rank(self) -> dict[str, int]:
        return self._job if get_worker_info() and not has_process_group() else rank_in_job() or self._job

    def _is_divided(self) -> bool:
        """Whether Accelerate deals out what this gives."""
        return (self._divided and get_worker_info() is not None) or next(callers_in(_ACCELERATE), None) is not None

    def _is_idle(self) -> bool:
        worker = get_worker_info()
        return worker is not None and worker.id > 0


class TokenDataset(_Dataset):
    """Batches of `Version.tokens` as int64 tensors. Use `DataLoader(dataset, batch_size=None)`.

    It takes the arguments of `tokens`. Unless given, rank and world size come from torch.distributed, else from RANK
    and WORLD_SIZE, else from Slurm's srun. An iteration begins at `start_step`, or at the state last loaded until one
    has gone from there to the end. With `as_dict`, `model(**batch)` keeps documents apart. Under
    `accelerator.prepare` it gives every rank's batch in turn.
    """

    def __init__(self, version: Version, seq_len: int, global_batch: int, **options: Any) -> None:
        super().__init__(version, seq_len, global_batch, options)
        self._state: Mapping[str, Any] | None = None
        self._current: TokenStream | None = None
        self._loading = 0  # names the last loading of a state
        self._finished_loading, self._read_by_worker = _shared(), _shared()
        self._stream()  # wrong arguments fail here rather than in a worker

    def __iter__(self) -> Iterator[Any]:
        if self._is_idle():
            return iter(())
        self._read_by_worker.fill_(get_worker_info() is not None)
        turns = self._turns()
        self._current = self._stream(**({"rank": 0, "world_size": 1} if turns > 1 else {}))
        batches = self._batches(self._current, turns, self._loading)
        if not self._arguments.get("as_dict"):
            return batches
        if self._is_divided():
            warn_unless_prepared()
            return batches
        return (batch | packing_arguments(batch["position_ids"]) for batch in batches)

    def __len__(self) -> int:
        stream = self._stream()
        if stream.total_steps is None:
            raise TypeError("A stream with epochs=None has no length.")
        return (stream.total_steps - stream.step) * self._turns()

    def set_epoch(self, epoch: int) -> None:
        """Accelerate calls this first. The order follows `epochs` and the step, so it changes nothing."""
        if any(type(one).__name__ == "IterableDatasetShard" and not one.batch_size for one in callers_in(_ACCELERATE)):
            raise UsageError(
                "With `dispatch_batches=False`, Accelerate cannot divide whole batches. Leave this DataLoader out of "
                "`accelerator.prepare`, since each rank reads its own rows already; or use RowDataset."
            )

    def state_dict(self, step: int | None = None) -> dict[str, Any]:
        """With DataLoader workers this process cannot know how far the reading is, so pass the next `step`."""
        if step is None and self._read_by_worker.item() and get_worker_info() is None:
            raise UsageError("A DataLoader worker reads ahead of this process. Pass the next step: state_dict(step).")
        state = (self._current or self._stream()).state_dict()
        return state if step is None else state | {"step": step}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._stream().load_state_dict(state)
        self._state, self._current, self._loading = dict(state), None, 1 + secrets.randbits(62)
        if not self._is_idle():
            self._read_by_worker.fill_(0)

    def _turns(self) -> int:
        return (self._rank() | self._arguments).get("world_size", 1) if self._is_divided() else 1

    def _stream(self, **changes: int) -> TokenStream:
        arguments: dict[str, Any] = self._rank() | self._arguments | changes
        stream = self._version.tokens(**arguments)
        if self._state is not None and self._finished_loading.item() != self._loading:
            stream.load_state_dict(self._state)
        return stream

    def _batches(self, stream: TokenStream, turns: int, loading: int) -> Iterator[Any]:
        with stream:
            for batch in stream:
                yield from _pieces(batch, turns)
        self._finished_loading.fill_(loading)


class RowDataset(_Dataset):
    """Every row of every global batch, one at a time, for transformers' Trainer, which batches and divides them.

    It takes the arguments of `Version.tokens` but for the rank, and rows are as with `as_dict`. After `set_epoch(n)`,
    which Trainer and Accelerate call, an iteration is the stream's nth stretch of this length.
    """

    def __init__(self, version: Version, seq_len: int, global_batch: int, **options: Any) -> None:
        if options.keys() & {"rank", "world_size"}:
            raise UsageError("RowDataset gives the rows of all ranks. For one rank's batches, use TokenDataset.")
        super().__init__(version, seq_len, global_batch, {"as_dict": not options.get("boundaries"), **options})
        stream = version.tokens(**self._arguments)
        check_numbered(version._opened.manifest, version._opened.numbered, self._rank().get("world_size", 1))
        self.global_batch, self._first = global_batch, stream.step
        self._steps = None if stream.total_steps is None else stream.total_steps - stream.step
        self._start, self._is_steered = _shared(self._first), False

    def __iter__(self) -> Iterator[Any]:
        if self._is_idle():
            return iter(())
        in_loader = get_worker_info() or next(callers_in(torch.utils.data.DataLoader.__module__), None) is not None
        if self._rank().get("world_size", 1) > 1 and in_loader and not self._is_divided():
            raise UsageError(
                "Every rank would train on all the rows of this RowDataset. Pass its DataLoader to "
                "`accelerator.prepare`, or use TokenDataset, which gives each rank its own."
            )
        if self._arguments["as_dict"] and self._is_divided():
            warn_unless_prepared()
        return self._rows(int(self._start))

    def __len__(self) -> int:
        if self._steps is None:
            raise TypeError("A stream with epochs=None has no length.")
        return self._steps * self.global_batch

    def set_epoch(self, epoch: int) -> None:
        if self._steps and not self._is_steered:
            self._start.fill_(self._first + epoch * self._steps)

    def _stream(self, step: int) -> TokenStream:
        arguments: dict[str, Any] = self._arguments | {"epochs": None, "start_step": step}
        return self._version.tokens(**arguments)

    def _go_to(self, step: int) -> None:
        self._start.fill_(step)
        self._is_steered = True

    def _rows(self, start: int) -> Iterator[Any]:
        with self._stream(start) as stream:
            for batch in islice(stream, self._steps and self._steps - (start - self._first) % self._steps):
                for row in range(self.global_batch):
                    yield _each(batch, partial(_tensor, row))


def _shared(value: int = 0) -> Any:
    """A number that this process and its DataLoader's workers all see."""
    return torch.tensor(value).share_memory_()


def _pieces(batch: Any, count: int) -> Iterator[Any]:
    rows = len(batch["input_ids"] if isinstance(batch, dict) else batch[0] if isinstance(batch, tuple) else batch)
    for first in range(0, rows, rows // count):
        yield _each(batch, partial(_tensor, slice(first, first + rows // count)))


def _each(batch: Any, convert: Any) -> Any:
    if isinstance(batch, dict):
        return {name: convert(values) for name, values in batch.items()}
    return PackedBatch(*map(convert, batch)) if isinstance(batch, PackedBatch) else convert(batch)


def _tensor(rows: int | slice, values: Any) -> Any:
    return torch.from_numpy(values[rows].astype(np.int64))
