"""Cutting an export into tasks. The manifest alone decides the files, so any engine gives the same ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa

from lake_core.base.parallel import batched_by_size
from lake_core.exports.base import File, Format
from lake_core.exports.rows import Rows
from lake_format.manifest import Shard
from lake_format.schema import TRAIN_SPLIT
from lake_format.storage import Store
from lake_reader import Version

TASK_BYTES = 256_000_000  # the least that a task writes, since each loads the version's labels
_FIRST_SPLITS = (TRAIN_SPLIT, "validation", "test")


@dataclass(frozen=True)
class ExportTask:
    """Some shards of one split, and the files that their rows fill."""

    version: Version  # with those shards alone
    split: str | None
    files: Sequence[tuple[str, int]]  # each name, with its count of documents

    @property
    def where(self) -> str:
        return f"{self.files[0][0]} of {self.version.name}"


def write_files(format: Format, schema: pa.Schema, store: Store, task: ExportTask) -> list[File]:
    version, written = task.version, []
    cutter = _Cutter(version.documents(format.columns, task.split))
    for name, documents in task.files:
        rows = Rows(version.manifest, version.tokenizer, schema, cutter.take(documents))
        notes = format.write(rows, store, name)
        written.append(File(name, task.split, documents, cutter.tokens, size_in(store, name), notes))
    return written


def plan_tasks(version: Version, split: str | None, format: Format) -> list[ExportTask]:
    if format.file_bytes is None:
        documents = sum(shard.documents for _, shard in version._shards(split))
        return [ExportTask(version, split, [(format.file_name(0, split, 0, 1), documents)])]
    tasks, number = [], 0
    for name in [split] if split else sorted(version.splits, key=_usual_order):
        shards = [(part, shard) for part, shard in version._shards(name) if shard.documents]
        batches = list(batched_by_size(shards, lambda one: format.size_of(one[1]), TASK_BYTES))
        counts = [_documents_per_file([shard for _, shard in batch], format, format.file_bytes) for batch in batches]
        first, total = number, sum(map(len, counts))
        for batch, own in zip(batches, counts, strict=True):
            files = [(format.file_name(at, name, at - first, total), count) for at, count in enumerate(own, number)]
            tasks.append(ExportTask(version._only(batch), name, files))
            number += len(files)
    return tasks


def size_in(store: Store, name: str) -> int:
    entry = store.stat(name)
    assert entry, "it was just written"
    return entry.size


def _usual_order(split: str) -> int:
    return _FIRST_SPLITS.index(split) if split in _FIRST_SPLITS else len(_FIRST_SPLITS)


def _documents_per_file(shards: Sequence[Shard], format: Format, file_bytes: int) -> list[int]:
    documents, size = sum(shard.documents for shard in shards), sum(map(format.size_of, shards))
    count = min(documents, -(-size // file_bytes))
    return [stop - start for start, stop in pairwise(documents * at // count for at in range(count + 1))]


class _Cutter:
    """Gives out a stream's rows in stretches."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self._batches = batches
        self._left: pa.RecordBatch | None = None
        self.tokens = 0  # of the last stretch

    def take(self, documents: int) -> Iterator[pa.RecordBatch]:
        self.tokens = 0
        while documents:
            batch = self._left or next(self._batches)
            batch, self._left = batch[:documents], batch[documents:]
            documents -= len(batch)
            self.tokens += int(batch["token_count"].to_numpy().sum())
            yield batch
