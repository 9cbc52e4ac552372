"""Cutting an export into tasks. The manifest alone decides the files, so any engine gives the same ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa

from lake_core.exports.base import File, Format
from lake_core.exports.rows import Rows
from lake_format.manifest import Shard
from lake_format.schema import TRAIN_SPLIT
from lake_format.storage import Store
from lake_reader import Version

PIECE_BYTES = 256_000_000  # the least that a task writes, since each loads the version's labels
_FIRST_SPLITS = (TRAIN_SPLIT, "validation", "test")

Run = list[tuple[int, Shard]]  # shards, each with the number of its part of the version


@dataclass(frozen=True)
class Piece:
    """Some shards of one split, and the files that their rows fill."""

    version: Version  # with those shards alone
    split: str | None
    files: Sequence[tuple[str, int]]  # each name, with its count of documents


@dataclass(frozen=True)
class WritePiece:
    piece: Piece
    format: Format
    schema: pa.Schema
    store: Store

    def __str__(self) -> str:
        return f"{self.piece.files[0][0]} of the export of {self.piece.version.name}"

    def run(self) -> list[File]:
        version, split, written = self.piece.version, self.piece.split, []
        cutter = _Cutter(version.documents(self.format.columns, split))
        for name, documents in self.piece.files:
            rows = Rows(version.manifest, version.tokenizer, self.schema, cutter.take(documents))
            notes = self.format.write(rows, self.store, name)
            written.append(File(name, split, documents, cutter.tokens, size_in(self.store, name), notes))
        return written


def plan_pieces(version: Version, split: str | None, format: Format) -> list[Piece]:
    if format.file_bytes is None:
        documents = sum(shard.documents for _, shard in version._shards(split))
        return [Piece(version, split, [(format.file_name(0, split, 0, 1), documents)])]
    pieces, number = [], 0
    for name in [split] if split else sorted(version.splits, key=_usual_order):
        runs = list(_runs(version._shards(name), format))
        counts = [_documents_per_file(run, format, format.file_bytes) for run in runs]
        first, total = number, sum(map(len, counts))
        for run, own in zip(runs, counts, strict=True):
            files = [(format.file_name(at, name, at - first, total), count) for at, count in enumerate(own, number)]
            pieces.append(Piece(version._only(run), name, files))
            number += len(files)
    return pieces


def size_in(store: Store, name: str) -> int:
    entry = store.stat(name)
    assert entry, "it was just written"
    return entry.size


def _usual_order(split: str) -> int:
    return _FIRST_SPLITS.index(split) if split in _FIRST_SPLITS else len(_FIRST_SPLITS)


def _runs(shards: Iterable[tuple[int, Shard]], format: Format) -> Iterator[Run]:
    run: Run = []
    size = 0
    for part, shard in shards:
        if shard.documents:
            run.append((part, shard))
            size += format.size_of(shard)
        if size >= PIECE_BYTES:
            yield run
            run, size = [], 0
    if run:
        yield run


def _documents_per_file(run: Run, format: Format, file_bytes: int) -> list[int]:
    documents, size = sum(shard.documents for _, shard in run), sum(format.size_of(shard) for _, shard in run)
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
