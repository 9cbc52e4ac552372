"""The order under best-fit packing: an epoch order of rows.

A bundle is a run of groups that are packed together. Its rows follow from its documents' lengths as first published, so
they are the same in every pass and after an erasure. A pass shuffles the bundles of each stratum, and each one's rows.
"""

import hashlib
from collections import Counter, OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import groupby

import numpy as np

from lake_format.errors import UsageError
from lake_format.index import IndexHead, document_records, read_head
from lake_format.manifest import Manifest, Shard, summands
from lake_reader.best_fit import pack
from lake_reader.fetch import Fetcher
from lake_reader.order import Ints, permutation, random_words
from lake_reader.packing import Array
from lake_reader.settings import StreamSettings

MOST_DOCUMENTS = 200_000_000
# A bundle's last row is half empty on average, so it has at least this many rows, and about a group's tokens.
_LEAST_ROWS, _LEAST_TOKENS = 100, 400_000
_KEPT: OrderedDict[str, "Bundles"] = OrderedDict()
_MOST_KEPT = 64

Stratum = tuple[str, int]  # a source, and how often its shards are read


@dataclass(frozen=True)
class PackingStats:
    """Of one reading of each document of the split. Erased ones count, since they keep their places."""

    documents: int
    long_documents: int  # longer than a row
    tokens: int  # in the rows
    tokens_left_out: int  # by `truncate` or `drop`
    rows: int
    padding: int

    @property
    def fill(self) -> float:
        return self.tokens / max(1, self.tokens + self.padding)

    def __add__(self, other: "PackingStats") -> "PackingStats":
        return PackingStats(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


NO_STATS = PackingStats(0, 0, 0, 0, 0, 0)


@dataclass(frozen=True, slots=True)
class Bundle:
    groups: tuple[tuple[int, int], ...]  # each one's shard, and its number there
    rows: int
    stratum: Stratum


@dataclass(frozen=True)
class Bundles:
    bundles: Sequence[Bundle]
    stats: PackingStats
    seq_len: int

    @property
    def total(self) -> int:
        return self.seq_len * sum(bundle.rows * bundle.stratum[1] for bundle in self.bundles)


@dataclass(frozen=True, slots=True)
class Rows:
    """The slots [start, stop) of one reading of a bundle."""

    key: str  # seeds the order of its rows
    bundle: Bundle
    start: int
    stop: int

    def places(self, rows: Ints) -> Ints:
        """Where these rows of the bundle come in this reading."""
        return permutation(self.key, self.bundle.rows)[rows]


class RowOrder:
    def __init__(self, extent: Bundles, key: str | None) -> None:
        """With no `key`, bundles keep their stored order."""
        self.key, self.total, self._bundles = key, extent.total, extent.bundles
        sizes: Counter[Stratum] = Counter()
        for bundle in extent.bundles:
            sizes[bundle.stratum] += bundle.rows * bundle.stratum[1] * extent.seq_len
        ranks = {stratum: rank for rank, (stratum, _) in enumerate(sizes.most_common())}
        self._ends = np.cumsum([sizes[stratum] for stratum in ranks]).tolist()
        readings = [
            (number, copy, ranks[bundle.stratum], bundle.rows)
            for number, bundle in enumerate(extent.bundles)
            for copy in range(bundle.stratum[1])
        ]
        table = np.array(readings, np.int64).reshape(-1, 4)
        if key is not None:
            table = table[np.lexsort((random_words(f"{key} bundles", len(table)), table[:, 1], table[:, 2]))]
        self._readings, self._edges = table[:, :2], np.concatenate([[0], np.cumsum(table[:, 3])]) * extent.seq_len

    def stratum_ends(self) -> list[int]:
        return list(self._ends)

    def shards_at(self, position: int) -> list[int]:
        return [shard for shard, _ in next(self.pieces(position, 1)).bundle.groups]

    def pieces(self, position: int, length: int) -> Iterator[Rows]:
        while length:
            position %= self.total
            at = int(self._edges.searchsorted(position, "right")) - 1
            first, end = self._edges[at : at + 2].tolist()
            taken = min(length, end - position)
            yield self._piece(at, position - first, position - first + taken)
            position, length = position + taken, length - taken

    def readings_of(self, bundle: int) -> Iterator[tuple[int, Rows]]:
        """Where it starts, and all of it, for each time that it is read."""
        for at in np.flatnonzero(self._readings[:, 0] == bundle).tolist():
            first, end = self._edges[at : at + 2].tolist()
            yield first, self._piece(at, 0, end - first)

    def _piece(self, at: int, start: int, stop: int) -> Rows:
        number, copy = self._readings[at].tolist()
        return Rows(f"{self.key} rows {number} {copy}", self._bundles[number], start, stop)


def first_lengths(head: IndexHead, group: int, counts: Array) -> Ints:
    """Those of a group's documents as first published. `counts` are those of the rows that it has now."""
    if not len(holes := head.holes_in(group)):
        return counts.astype(np.int64)
    lengths = np.append(counts, 0).astype(np.int64)[head.places(group)]
    lengths[holes["place"]] = holes["tokens"]
    return lengths


def bundles_of(manifest: Manifest, shards: Sequence[Shard], settings: StreamSettings, fetcher: Fetcher) -> Bundles:
    """It reads every index of the split, once in a process."""
    if (documents := sum(one.documents for one in summands(shards))) > MOST_DOCUMENTS:
        raise UsageError(
            f"Best-fit packing needs every document's length, and takes {MOST_DOCUMENTS:,} documents in a part; "
            f"{manifest.name} has {documents:,}. Use the plain stream, or a `sample` of it."
        )
    named = [(shard.index, shard.source, shard.repeats) for shard in shards]
    key = hashlib.sha256(repr((named, settings.seq_len, settings.long_documents)).encode()).hexdigest()
    found = _KEPT.get(key) or _lay(manifest, shards, settings, fetcher)
    _KEPT[key] = found
    while len(_KEPT) > _MOST_KEPT:
        _KEPT.popitem(last=False)
    if found.stats.long_documents and settings.long_documents == "error":
        raise UsageError(
            f"{found.stats.long_documents:,} documents of {manifest.name} are longer than {settings.seq_len:,} tokens. "
            'Raise `seq_len`, or set `long_documents` to "split", "truncate" or "drop".'
        )
    return found


def _lay(manifest: Manifest, shards: Sequence[Shard], settings: StreamSettings, fetcher: Fetcher) -> Bundles:
    seq_len, least = settings.seq_len, max(_LEAST_TOKENS, _LEAST_ROWS * settings.seq_len)
    sizes: Counter[Stratum] = Counter()
    for shard in shards:
        sizes[shard.source, shard.repeats] += shard.tokens + shard.erased_tokens
    # Sources that would not fill a bundle are packed together.
    strata = [(one.source if sizes[one.source, one.repeats] >= least else "", one.repeats) for one in shards]
    left: Counter[Stratum] = Counter()
    for stratum, shard in zip(strata, shards, strict=True):
        left[stratum] += shard.tokens + shard.erased_tokens
    bundles, stats = [], NO_STATS
    for stratum, numbers in groupby(sorted(range(len(shards)), key=strata.__getitem__), key=strata.__getitem__):
        for groups in _runs(_groups(manifest, shards, list(numbers), fetcher), least, left[stratum]):
            lengths = np.concatenate(list(groups.values()))
            packing = pack(lengths, seq_len, settings.long_documents)
            tokens, rows = int(packing.used.sum()), len(packing.used)
            long, lost = int((lengths > seq_len).sum()), int(lengths.sum()) - tokens
            stats += PackingStats(len(lengths), long, tokens, lost, rows, rows * seq_len - tokens)
            bundles += [Bundle(tuple(groups), rows, stratum)] * (rows > 0)
    return Bundles(bundles, stats, seq_len)


Measured = tuple[tuple[int, int], Ints]


def _groups(manifest: Manifest, shards: Sequence[Shard], numbers: list[int], fetcher: Fetcher) -> Iterator[Measured]:
    indexes = fetcher.indexes((manifest.dataset, shards[number]) for number in numbers)
    for number, index in zip(numbers, indexes, strict=True):
        head, counts = read_head(shards[number], index), document_records(shards[number], index)["tokens"]
        for group in range(len(head.groups)):
            yield (number, group), first_lengths(head, group, counts[head.rows_of(group)])


def _runs(groups: Iterator[Measured], least: int, left: int) -> Iterator[dict[tuple[int, int], Ints]]:
    """Of at least `least` tokens each, if there are as many. `left` is their sum."""
    run, size = {}, 0
    for name, lengths in groups:
        run[name] = lengths
        size += int(lengths.sum())
        if size >= least and left - size >= least:
            yield run
            run, size, left = {}, 0, left - size
    if run:
        yield run
