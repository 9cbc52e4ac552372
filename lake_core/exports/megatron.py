"""Megatron-LM's indexed dataset: tokens.bin and tokens.idx, with one sequence for each document."""

import struct
from collections.abc import Iterator

import numpy as np

from lake_core.exports.base import Format, streamed
from lake_core.exports.rows import Rows
from lake_format.errors import UsageError
from lake_format.storage import Store
from lake_reader import Version

_INDEX_FILE = "tokens.idx"
_MAGIC = b"MMIDIDX\x00\x00"
_TYPE_CODES = {2: 8, 4: 4}  # by token width: uint16 and int32


class Megatron(Format):
    file_bytes = None
    columns = ("token_count", "tokens")
    other_files = (_INDEX_FILE,)

    def check(self, version: Version) -> None:
        if version.tokenizer is None:
            raise UsageError(f"{version.name} has no tokens, which are all that Megatron reads. Give it a tokenizer.")

    def file_name(self, number: int, split: str | None, place: int, count: int) -> str:
        return "tokens.bin"

    def write(self, rows: Rows, store: Store, name: str) -> None:
        assert rows.tokenizer
        counts, width = [np.empty(0, "<i4")], rows.tokenizer.width

        def tokens() -> Iterator[bytes]:
            for batch in rows.batches:
                counts.append(batch["token_count"].to_numpy().astype("<i4"))
                yield b"".join(batch["tokens"].to_pylist())

        store.write(name, streamed(tokens(), rows.manifest.tokens * width))
        lengths = np.concatenate(counts)
        starts = (np.cumsum(lengths, dtype="<i8") - lengths) * width
        header = _MAGIC + struct.pack("<QBQQ", 1, _TYPE_CODES[width], len(lengths), len(lengths) + 1)
        arrays = lengths, starts, np.arange(len(lengths) + 1, dtype="<i8")
        store.write(_INDEX_FILE, b"".join([header, *(array.data for array in arrays)]))
