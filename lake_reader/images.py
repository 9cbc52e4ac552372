"""The stream of pictures: batches that threads decode ahead of the consumer."""

import os
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from lake_format.errors import UsageError
from lake_reader.arguments import whole_number
from lake_reader.buffers import Buffers
from lake_reader.columns import checked_columns, label_columns
from lake_reader.fetch import Fetcher
from lake_reader.opened import Opened
from lake_reader.order import random_words
from lake_reader.packing import Array
from lake_reader.picture_rows import FIELD, IMAGE, Columns, PictureRows, stored_columns
from lake_reader.plan import Plan
from lake_reader.settings import ReadOptions, StreamSettings
from lake_reader.stream import BatchSource, Stream

_MOST_THREADS = 8  # by default, since a node's ranks share its cores
_LONGEST_SIDE = 8192
_BLOCK_ROWS = 256  # small batches are made several at a time, so that Python's cost for each strand is paid rarely
_BLOCKS_AHEAD = 2
_TASK_ROWS = 8

Batch = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class ImageOptions:
    """What a batch holds of each picture. None of it changes the order."""

    size: int | tuple[int, int]
    columns: Sequence[str] | None
    decode: bool
    threads: int | None
    crop: str = "center"
    flip: bool = False

    def __post_init__(self) -> None:
        if max(self.shape) > _LONGEST_SIDE:
            raise UsageError(f"`size` may be {_LONGEST_SIDE:,} pixels at most, not {self.size}.")
        if self.crop not in ("center", "random"):
            raise UsageError(f"`crop` must be 'center' or 'random', not {self.crop!r}.")
        if not isinstance(self.flip, bool):
            raise UsageError(f"`flip` must be True or False, not {self.flip!r}.")
        if self.threads is not None:
            whole_number("threads", self.threads, 1)
        if self.decode:
            import_module("lake_reader.decoding")  # a missing package is named now, and not at the first batch
        elif self.crop != "center" or self.flip:
            raise UsageError("With `decode=False` the files come as they are stored. Leave out `crop` and `flip`.")

    @property
    def shape(self) -> tuple[int, int]:
        is_pair = isinstance(self.size, tuple | list) and len(self.size) == 2
        height, width = self.size if is_pair else (self.size, self.size)  # type: ignore[misc]
        return whole_number("size", height, 1), whole_number("size", width, 1)


class ImageStream(Stream):
    """`Version.images` makes it."""

    def __init__(
        self,
        opened: Opened,
        settings: StreamSettings,
        options: ReadOptions,
        start_step: int | None,
        images: ImageOptions,
    ) -> None:
        super().__init__(opened, settings, options, start_step)
        self._images, self._columns = images, _checked(opened, images.columns)

    def _prefetch(self, steps: range) -> BatchSource:
        return _Decoder(self._opened, self._plan, self._fetcher, self._rows, steps, self._columns, self._images)


def _checked(opened: Opened, columns: Sequence[str] | None) -> list[str]:
    labels = label_columns(opened)
    wanted = ["text", *labels] if columns is None else [columns] if isinstance(columns, str) else columns
    wanted = list(dict.fromkeys([IMAGE, "id", *wanted]))
    try:
        checked_columns(opened, stored_columns(wanted))
    except UsageError as error:
        raise UsageError(f"{error} One of a source's `extra_fields` is `{FIELD}NAME`.") from None
    for name in {"images", "present"}.intersection(wanted):
        raise UsageError(f"A batch has `{name}` of its own. Name the others in `columns`, or rename that column.")
    for part in opened.parts:
        own = {name for table in part.manifest.labels for name in table.columns}
        for name in sorted(set(labels).intersection(wanted) - own):
            warnings.warn(f"{part.manifest.name} has no `{name}`, so its pictures come without one.", stacklevel=4)
    return wanted


class _Decoder:
    """One thread gathers the rows of block after block, and the others decode them."""

    def __init__(
        self,
        opened: Opened,
        plan: Plan,
        fetcher: Fetcher,
        rows: range,
        steps: range,
        columns: list[str],
        options: ImageOptions,
    ) -> None:
        self._settings, self._fetcher, self._rows, self._options = plan.settings, fetcher, rows, options
        self._pictures = PictureRows(opened, plan, fetcher, columns, rows, steps.stop)
        self._gathering = ThreadPoolExecutor(1, "lake-prefetch")
        self._decoding = ThreadPoolExecutor(options.threads or min(os.cpu_count() or 1, _MOST_THREADS), "lake-decode")
        length = -(-_BLOCK_ROWS // len(rows))
        self._buffers = Buffers((len(rows), *options.shape, 3), "u1", (_BLOCKS_AHEAD + 2) * length)
        self._blocks = (range(at, min(at + length, steps.stop)) for at in range(steps.start, steps.stop, length))
        self._ahead: deque[Future[list[tuple[Batch, list[Future[None]]]]]] = deque()
        for _ in range(_BLOCKS_AHEAD):
            self._ask_for_block()

    def next_batches(self) -> Iterator[Batch]:
        block = self._fetcher.wait(self._ahead.popleft())
        self._ask_for_block()
        for _, tasks in block:
            for task in tasks:
                self._fetcher.wait(task)
        return (batch for batch, _ in block)

    def close(self) -> None:
        self._fetcher.close()
        for pool in (self._gathering, self._decoding):
            pool.shutdown(wait=False, cancel_futures=True)

    def _ask_for_block(self) -> None:
        if steps := next(self._blocks, None):
            self._ahead.append(self._gathering.submit(self._block, steps))

    def _block(self, steps: range) -> list[tuple[Batch, list[Future[None]]]]:
        block = self._pictures.take(steps)
        return [self._batch(step, {name: block[name][at] for name in block}) for at, step in enumerate(steps)]

    def _batch(self, step: int, columns: Columns) -> tuple[Batch, list[Future[None]]]:
        batch: Batch = {name: values.tolist() if values.dtype == object else values for name, values in columns.items()}
        files = batch.pop(IMAGE)
        if "text" in batch:
            batch["text"] = [text or "" for text in batch["text"]]
        if not self._options.decode:
            return {"images": files} | batch, []
        from lake_reader.decoding import DRAWS

        pixels = self._buffers.get()
        # By step and row, so that a picture's crop depends neither on the world size nor on what was erased.
        words = random_words(f"seed {self._settings.seed} step {step} crops", self._rows.stop * DRAWS)
        draws = (words.reshape(-1, DRAWS)[self._rows.start :] >> 11) / (1 << 53)
        parts = (slice(at, at + _TASK_ROWS) for at in range(0, len(files), _TASK_ROWS))
        tasks = [self._decoding.submit(self._decode, pixels[part], files[part], draws[part]) for part in parts]
        return {"images": pixels} | batch, tasks

    def _decode(self, pixels: Array, files: list[Array | None], draws: Array) -> None:
        from lake_reader.decoding import decode_into

        for out, file, own in zip(pixels, files, draws.tolist(), strict=True):
            if file is None:
                out.fill(0)
            else:
                decode_into(out, file, self._options.crop == "random", self._options.flip, own)
