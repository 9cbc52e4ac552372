"""A shard's passage index: from a fingerprint to the blocks of rows that have it. docs/format.md has the layout."""

import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.passages.fingerprints import fingerprints
from lake_core.stages.dedup.words import U64
from lake_format.errors import DamagedError
from lake_format.index import checksum
from lake_format.manifest import Shard

FORMAT = 1
_MAGIC = b"LAKEPASS"
_PREAMBLE = struct.Struct("<8sII32s")  # magic, format, the bits of a bucket's number, and the shard's SHA-256
_BUCKET = np.dtype([("end", "<u4"), ("checksum", "<u4")])
_ENTRY_BYTES = 5
_BLOCK_BITS = 14  # the low bits of an entry. The others are those of the fingerprint that follow its bucket's
_HASH_BITS = 8 * _ENTRY_BYTES - _BLOCK_BITS
_MOST_BUCKET_BITS = 64 - _HASH_BITS - _BLOCK_BITS
_ENTRIES_A_BUCKET = 512
_LOW = np.uint64((1 << _BLOCK_BITS) - 1)

Read = Callable[[int, int], bytes]  # from a start and a length


def rows_a_block(shard: Shard) -> int:
    return max(1, -(-shard.documents >> _BLOCK_BITS))


def encode_index(shard: Shard, texts: Iterable[pa.Array]) -> bytes:
    """`texts` are all of the shard's, in order."""
    parts, done = [np.zeros(0, np.uint64)], 0
    for some in texts:
        hashes, rows = fingerprints(some)
        parts.append(_distinct(hashes & ~_LOW | ((rows + done) // rows_a_block(shard)).astype(np.uint64)))
        done += len(some)
    keys = np.concatenate(parts)
    bits = min(_MOST_BUCKET_BITS, (len(keys) // _ENTRIES_A_BUCKET).bit_length())
    keys = _distinct(_stored_part(keys, bits) | keys & _LOW)
    entries = keys.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :_ENTRY_BYTES].tobytes()
    buckets = np.zeros(1 << bits, _BUCKET)
    buckets["end"] = keys.searchsorted(np.arange(1, len(buckets) + 1, dtype=np.uint64) << np.uint64(8 * _ENTRY_BYTES))
    ends = (buckets["end"].astype(np.int64) * _ENTRY_BYTES).tolist()
    buckets["checksum"] = [_short_checksum(entries[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
    head = _PREAMBLE.pack(_MAGIC, FORMAT, bits, bytes.fromhex(shard.sha256)) + buckets.tobytes()
    return head + checksum(head).to_bytes(8, "little") + entries


@dataclass(frozen=True)
class PassageIndex:
    """All that it reads is checked, and raises `DamagedError`."""

    read: Read
    bits: int
    buckets: npt.NDArray[np.void]

    @classmethod
    def opened(cls, shard: Shard, read: Read) -> Self:
        magic, number, bits, sha256 = _PREAMBLE.unpack(read(0, _PREAMBLE.size).ljust(_PREAMBLE.size))
        if (magic, number, sha256.hex()) != (_MAGIC, FORMAT, shard.sha256) or bits > _MOST_BUCKET_BITS:
            raise DamagedError("It is not this shard's passage index.")
        head = read(0, _PREAMBLE.size + (_BUCKET.itemsize << bits) + 8)
        if checksum(head[:-8]) != int.from_bytes(head[-8:], "little"):
            raise DamagedError("The head of the passage index does not match its checksum.")
        return cls(read, bits, np.frombuffer(head[_PREAMBLE.size : -8], _BUCKET))

    def blocks(self, fingerprint: np.uint64) -> list[int]:
        """About one lookup in 100,000 gives a block that does not have it."""
        bucket, wanted = divmod(int(_stored_part(np.array([fingerprint]), self.bits)[0]), 1 << 8 * _ENTRY_BYTES)
        padded = np.zeros((len(data := self._bucket(bucket)) // _ENTRY_BYTES, 8), np.uint8)
        padded[:, :_ENTRY_BYTES] = np.frombuffer(data, np.uint8).reshape(-1, _ENTRY_BYTES)
        entries = padded.view("<u8")[:, 0]
        return (entries[entries & ~_LOW == wanted] & _LOW).tolist()

    def check(self) -> None:
        for bucket in range(len(self.buckets)):
            self._bucket(bucket)

    def _bucket(self, number: int) -> bytes:
        start, (end, due) = int(self.buckets["end"][number - 1]) if number else 0, self.buckets[number].item()
        place = _PREAMBLE.size + self.buckets.nbytes + 8 + start * _ENTRY_BYTES
        data = self.read(place, (end - start) * _ENTRY_BYTES) if end > start else b""
        if _short_checksum(data) != due:
            raise DamagedError("A bucket of the passage index does not match its checksum.")
        return data


def _stored_part(hashes: U64, bits: int) -> U64:
    """The bucket's number and the entry's share of each, above room for a block's number."""
    return hashes >> np.uint64(64 - bits - _HASH_BITS) << np.uint64(_BLOCK_BITS)


def _distinct(keys: U64) -> U64:
    keys.sort()
    return keys[np.concatenate([keys[:1] == keys[:1], keys[1:] != keys[:-1]])]


def _short_checksum(data: bytes) -> int:
    return checksum(data) & 0xFFFFFFFF
