"""A shard's index: a small head that locates and checks its bytes, then each document's id and token count.

docs/format.md gives the layout.
"""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import xxhash

from lake_format.errors import REPAIR, DamagedError, check_format
from lake_format.manifest import Shard
from lake_format.storage import Bytes

FORMAT = 2  # of a shard with loss masks; any other has format 1
_MAGIC = b"LAKEINDX"
# Magic, format, token width, groups, holes, the shard's SHA-256, and checksums of its footer and of the documents.
_PREAMBLE = struct.Struct("<8sIIII32sQQ")

# The groups' ranges [start, end) follow one another from the file's first byte; the footer is the rest.
# A group whose documents were all erased has an empty range, and no row group in the Parquet file.
GROUP = np.dtype(
    [
        ("start", "<i8"),
        ("tokens_start", "<i8"),  # where the last two columns, `token_count` and `tokens`, begin; or the first mask
        ("counts_end", "<i8"),  # where `token_count` ends
        ("end", "<i8"),
        ("documents", "<i8"),
        ("tokens", "<i8"),
        ("columns_checksum", "<u8"),  # of [start, tokens_start)
        ("tokens_checksum", "<u8"),  # of [tokens_start, end)
    ]
)
# `place` counts the group's documents as first published, erased ones included.
HOLE = np.dtype([("group", "<u4"), ("place", "<u4"), ("tokens", "<u4")])
DOCUMENT = np.dtype([("id", "V16"), ("tokens", "<u4")])

Records = npt.NDArray[Any]


def checksum(data: Bytes) -> int:
    return xxhash.xxh3_64_intdigest(data)


@dataclass(frozen=True)
class IndexHead:
    token_width: int
    groups: Records  # of GROUP
    holes: Records  # of HOLE, by group and place
    footer_checksum: int
    documents_checksum: int
    has_masks: bool = False

    @property
    def footer_start(self) -> int:
        return int(self.groups["end"][-1]) if len(self.groups) else 0

    def slots(self) -> npt.NDArray[np.int64]:
        """Each group's length in the reading order, which erasure does not change."""
        slots = self.groups["tokens"].copy()
        if len(self.holes):
            np.add.at(slots, self.holes["group"], self.holes["tokens"])
        return slots

    def holes_in(self, group: int) -> Records:
        return self.holes[self.holes["group"] == group] if len(self.holes) else self.holes

    def rows_of(self, group: int) -> slice:
        first = int(self.groups["documents"][:group].sum())
        return slice(first, first + int(self.groups["documents"][group]))

    def places(self, group: int) -> npt.NDArray[np.int64]:
        """For each of the group's documents as first published, its row in the group now, or -1 if erased."""
        holes, documents = self.holes_in(group), int(self.groups["documents"][group])
        present = np.ones(documents + len(holes), bool)
        present[holes["place"]] = False
        return np.where(present, np.cumsum(present) - 1, -1)


def encode_head(head: IndexHead, shard_sha256: str) -> bytes:
    sizes = (head.token_width, len(head.groups), len(head.holes))
    checks = (bytes.fromhex(shard_sha256), head.footer_checksum, head.documents_checksum)
    body = (
        _PREAMBLE.pack(_MAGIC, FORMAT if head.has_masks else 1, *sizes, *checks)
        + head.groups.tobytes()
        + head.holes.tobytes()
    )
    return body + checksum(body).to_bytes(8, "little")


def read_head(entry: Shard, index: Bytes) -> IndexHead:
    """`index` is the index file, or its first `entry.index_head` bytes."""
    data = bytes(index[: entry.index_head])
    if len(data) < _PREAMBLE.size + 8 or checksum(data[:-8]) != int.from_bytes(data[-8:], "little"):
        raise _damaged(entry, "does not match its checksum")
    magic, number, width, groups, holes, sha256, footer, documents = _PREAMBLE.unpack_from(data)
    check_format(f"The index {entry.index}", number if magic == _MAGIC else None, FORMAT)
    head = IndexHead(
        width,
        np.frombuffer(data, GROUP, groups, _PREAMBLE.size),
        np.frombuffer(data, HOLE, holes, _PREAMBLE.size + groups * GROUP.itemsize),
        footer,
        documents,
        has_masks=number > 1,
    )
    if (sha256.hex(), groups, head.slots().sum()) != (entry.sha256, entry.groups, entry.tokens + entry.erased_tokens):
        raise _damaged(entry, "describes another shard than the manifest does")
    return head


def document_records(entry: Shard, index: Bytes) -> Records:
    """The shard's documents in row order, as DOCUMENT records."""
    data = memoryview(index)[entry.index_head :]
    if checksum(data) != read_head(entry, index).documents_checksum:
        raise _damaged(entry, "has a damaged list of documents")
    return np.frombuffer(data, DOCUMENT)


def document_table(entry: Shard, index: Bytes) -> pa.Table:
    """The shard's `id` and `token_count` columns, from its index file alone."""
    records = document_records(entry, index)
    return pa.table({"id": hex_ids(records), "token_count": records["tokens"].astype(np.int32)})


def hex_ids(records: Records) -> pa.Array:
    digits = pa.py_buffer(records["id"].tobytes().hex().encode())
    return pa.Array.from_buffers(pa.binary(32), len(records), [None, digits]).cast(pa.binary()).cast(pa.string())


def _damaged(entry: Shard, problem: str) -> DamagedError:
    return DamagedError(f"The index {entry.index} of shard {entry.sha256} {problem}. {REPAIR}")
