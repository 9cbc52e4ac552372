"""The band index: each bucket's first kept documents, in sorted runs that merge in tiers. A new drop probes it.

A run has a file for each range of keys. A file begins with where each of its blocks ends and the block's checksum, and
a block has the entries of a narrower range, so a probe reads only the blocks of its keys. A bucket that had one
document lists it whether or not it was kept, which spares most entries a second exchange.
"""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import xxhash

from lake_core.base.drop import Drop
from lake_core.base.drop_names import drop_order
from lake_core.base.parallel import each
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.stages.dedup.arrays import first_of_each, range_of, ranges, runs
from lake_core.stages.dedup.policy import BUCKET_LIMIT, I64, U64
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.storage import Store

FOLDER = "bands"
ENTRY = np.dtype([("key", "<u8"), ("document", "<i8")])
_KEY = np.dtype([("key", "<u8")])
Entries = npt.NDArray[np.void]
_BLOCK = np.dtype([("end", "<i8"), ("check", "<u8")])
_BLOCK_ENTRIES = 4096
_GAP = 4  # blocks that are not needed, and cost less to read than another request
_HELD = BUCKET_LIMIT + 1  # of a bucket's entries; the first may be of a document that was not kept
_MARKER = "index.json"


class IndexDamagedError(DamagedError):
    """Dedup makes the index again."""


@dataclass(frozen=True)
class Run:
    name: str
    files: int
    blocks: int  # in each file
    bare: bool = False  # whether it has keys alone

    @classmethod
    def new(cls, files: int, entries: int, bare: bool = False) -> "Run":
        return cls(uuid.uuid4().hex[:16], files, 1 + entries // files // _BLOCK_ENTRIES, bare)

    @property
    def _entry(self) -> np.dtype[np.void]:
        return _KEY if self.bare else ENTRY

    def write(self, store: Store, number: int, keys: U64, documents: I64 | None = None) -> None:
        """The keys are sorted, and all in that file's range."""
        head = self.blocks * _BLOCK.itemsize
        data = np.empty(head + len(keys) * self._entry.itemsize, np.uint8)
        blocks, entries = data[:head].view(_BLOCK), data[head:].view(self._entry)
        entries["key"] = keys
        if documents is not None:
            entries["document"] = documents
        stops = np.arange(1, self.blocks + 1) + number * self.blocks
        blocks["end"] = np.searchsorted(range_of(keys, self.files * self.blocks), stops)
        parts = np.split(entries, blocks["end"][:-1])
        blocks["check"] = [self._check(number, at, part.tobytes()) for at, part in enumerate(parts)]
        store.write(f"{self.name}/{number}", data.data)

    def read(self, store: Store, blocks: I64) -> Iterator[Entries]:
        """The entries of these blocks, which are sorted and counted over all its files, and of a few between them."""
        starts, lengths = runs(blocks // self.blocks)
        by_file = [blocks[start : start + length] for start, length in zip(starts, lengths, strict=True)]
        for found in each(store, lambda own: list(self._read_file(store, own)), by_file):
            yield from found

    def _read_file(self, store: Store, wanted: I64) -> Iterator[Entries]:
        number, wanted = int(wanted[0]) // self.blocks, wanted % self.blocks
        key, head = f"{self.name}/{number}", self.blocks * _BLOCK.itemsize
        try:
            blocks = np.frombuffer(store.read_range(key, 0, head), _BLOCK, self.blocks)
            edges = [0, *(end * self._entry.itemsize for end in blocks["end"].tolist())]
            if edges != sorted(edges) or edges[-1] > 1 << 32:
                raise ValueError
            for near in np.split(wanted, np.flatnonzero(np.diff(wanted) > _GAP) + 1):
                first, stop = int(near[0]), int(near[-1]) + 1
                data = memoryview(store.read_range(key, head + edges[first], edges[stop] - edges[first]))
                for at in range(first, stop):
                    block = data[edges[at] - edges[first] : edges[at + 1] - edges[first]]
                    if self._check(number, at, block) != int(blocks["check"][at]):
                        raise ValueError
                yield np.frombuffer(data, self._entry)
        except (MissingObjectError, ValueError):
            raise IndexDamagedError(f"{store.url(key)} is damaged or missing.") from None

    def _check(self, number: int, block: int, data: bytes | memoryview) -> int:
        return xxhash.xxh3_64_intdigest(data, int(self.name, 16) ^ (number * self.blocks + block))


@dataclass(frozen=True)
class Tier:
    """The entries of some consecutive drops. A key is in one of its runs at most."""

    stop: int  # the drop after its last
    key: str  # that stands for the drops up to there
    last_drop: str  # in the order of names, of the drops up to there
    entries: int
    runs: tuple[Run, ...]


def probe(store: Store, tiers: Sequence[Tier], keys: U64) -> Entries:
    """The first entries under each of these sorted keys, by key."""
    found = []
    for run in (run for tier in tiers for run in tier.runs) if len(keys) else ():
        blocks = range_of(keys, run.files * run.blocks)
        for entries in run.read(store, blocks[runs(blocks)[0]]):
            if len(entries):
                stored = np.ascontiguousarray(entries["key"])
                own = keys[keys.searchsorted(stored[0]) : keys.searchsorted(stored[-1], "right")]
                starts = stored.searchsorted(own)
                found.append(entries[ranges(starts, stored.searchsorted(own, "right") - starts)])
    return _first_entries(found)


def _first_entries(found: Sequence[Entries]) -> Entries:
    entries = np.concatenate(found or [np.zeros(0, ENTRY)])
    return entries[first_of_each(entries["key"], _HELD)]


def merge_tiers(store: Store, tiers: Sequence[Tier], merged: Run, number: int) -> int:
    """Write one file of the run that stands for these tiers. Returns how many entries it has."""
    found, files = [], merged.files
    for run in (run for tier in tiers for run in tier.runs):
        count = run.files * run.blocks
        blocks = np.arange(number * count // files, min(count, (number + 1) * count // files + 1))
        found += [own[range_of(own["key"], files) == number] for own in run.read(store, blocks)]
    entries = _first_entries(found)
    merged.write(store, number, entries["key"], None if merged.bare else entries["document"])
    return len(entries)


def due_to_merge(tiers: Sequence[Tier]) -> int:
    """How many of the last. Each tier stays over twice as large as the next, so there are few."""
    count, entries = 1, tiers[-1].entries
    while count < len(tiers) and tiers[-count - 1].entries <= 2 * entries:
        entries += tiers[-count - 1].entries
        count += 1
    return count


def read_tiers(store: Store) -> list[Tier]:
    marker = read_marker(store, _MARKER) or {"tiers": []}
    return [Tier(**one | {"runs": tuple(Run(**run) for run in one["runs"])}) for one in marker["tiers"]]


def write_tiers(store: Store, origins: Sequence[str], tiers: Sequence[Tier]) -> None:
    write_marker(store, _MARKER, {"origins": origins, "tiers": tiers})


def files_of(tiers: Sequence[Tier]) -> list[str]:
    return [_MARKER, *(f"{run.name}/{n}" for tier in tiers for run in tier.runs for n in range(run.files))]


def forget_drops(curated: Store, drops: Sequence[Drop]) -> None:
    """Delete whatever may have keys of these drops. The lake is held exclusively."""
    for folder in list(curated.folders(FOLDER)):
        store = curated.child(f"{FOLDER}/{folder}")
        origins, tiers = (read_marker(store, _MARKER) or {}).get("origins", []), read_tiers(store)
        if names := [drop_order(drop.name) for drop in drops if drop.source in origins]:
            tiers = [tier for tier in tiers if drop_order(tier.last_drop) < min(names)]
            write_tiers(store, origins, tiers)
        list(each(store, store.delete, {entry.key for entry in store.list()}.difference(files_of(tiers))))
