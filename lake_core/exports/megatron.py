"""Megatron-LM's indexed dataset: tokens.bin and tokens.idx, with one sequence for each document."""

import struct
from pathlib import Path

import numpy as np

from lake_core.exports.rows import Rows
from lake_format.errors import UsageError

_MAGIC = b"MMIDIDX\x00\x00"
_TYPE_CODES = {2: 8, 4: 4}  # by token width: uint16 and int32


def write(rows: Rows, folder: Path) -> None:
    tokenizer = rows.version.tokenizer
    if tokenizer is None:
        raise UsageError(f"{rows.version.name} has no tokens, which are all that Megatron reads. Give it a tokenizer.")
    counts = [np.empty(0, "<i4")]
    with open(folder / "tokens.bin", "wb") as file:
        for batch in rows.batches(["token_count", "tokens"]):
            counts.append(batch["token_count"].to_numpy().astype("<i4"))
            file.writelines(batch["tokens"].to_pylist())
    lengths = np.concatenate(counts)
    starts = (np.cumsum(lengths, dtype="<i8") - lengths) * tokenizer.width
    with open(folder / "tokens.idx", "wb") as file:
        file.write(_MAGIC + struct.pack("<QBQQ", 1, _TYPE_CODES[tokenizer.width], len(lengths), len(lengths) + 1))
        file.writelines(array.data for array in (lengths, starts, np.arange(len(lengths) + 1, dtype="<i8")))
