"""Finding the documents that share passages with a text: the indexes give candidates, and their texts confirm them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from lake_core.base.parallel import each
from lake_core.base.progress import log
from lake_core.base.tasks import Engine
from lake_core.lake import Lake
from lake_core.passages.index import PassageIndex, encode_index, rows_a_block
from lake_core.passages.query import Query, Span, longest
from lake_core.passages.store import IndexedShard, shards_of, write_index, write_missing
from lake_core.stages.dedup.words import U64
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.index import read_head
from lake_format.manifest import Manifest
from lake_format.published import index_key

_COLUMNS = ("id", "source", "split", "url", "license", "text")
_SHARDS_WITHOUT_ENGINE = 256  # up to which a search is done sooner than workers start
_MOST_TRIES = 30  # blocks with one fingerprint, after which it counts as a stock phrase

Blocks = dict[int, set[int]]  # by block: those of the query's fingerprints that it has


@dataclass(frozen=True)
class Match:
    shard: IndexedShard
    document: dict[str, Any]  # its values of `_COLUMNS`
    spans: list[Span]


@dataclass(frozen=True)
class Matches:
    found: list[Match]
    is_complete: bool  # else some passage is in further documents


def search_passages(lake: Lake, engine: Engine, manifests: Sequence[Manifest], query: Query, most: int) -> Matches:
    """In live versions that are no mixes. Where more than `most` documents have a passage, it may stop looking."""
    shards = shards_of(lake.zones.published, manifests)
    with lake.in_use():
        if query.is_short:
            found = [one for own in engine.map("reading shards", partial(_scan, query, most), shards) for one in own]
            return Matches(found, len(found) < most)
        if not lake.read_only:
            write_missing(engine, shards)
        look_up = partial(_look_up, query.fingerprints, not lake.read_only)
        if len(shards) > _SHARDS_WITHOUT_ENGINE:
            candidates = engine.map("searching", look_up, shards)
        else:
            candidates = list(each(lake.zones.published, look_up, shards))
        return _confirmed(query, shards, candidates, most)


def _look_up(fingerprints: U64, may_write: bool, shard: IndexedShard) -> Blocks:
    try:
        return _blocks_with(shard.stored_index(), fingerprints)
    except (DamagedError, MissingObjectError):
        if not may_write:
            log.warning("The %s has no usable passage index, and you cannot store one. This is slow.", shard.where)
            return _blocks_with(shard.index_in(encode_index(shard.entry, shard.texts())), fingerprints)
        write_index(shard)
        return _blocks_with(shard.stored_index(), fingerprints)


def _blocks_with(index: PassageIndex, fingerprints: U64) -> Blocks:
    found = defaultdict(set)
    for fingerprint in fingerprints:
        for block in index.blocks(fingerprint):
            found[block].add(int(fingerprint))
    return dict(found)


class _Candidate(NamedTuple):
    shard: int
    block: int
    fingerprints: set[int]


def _confirmed(query: Query, shards: Sequence[IndexedShard], blocks: Sequence[Blocks], most: int) -> Matches:
    """In rounds, from the blocks with most fingerprints on, since what those hold makes most of the others needless."""
    waiting = [_Candidate(at, block, own) for at, some in enumerate(blocks) for block, own in some.items()]
    waiting.sort(key=lambda one: (-len(one.fingerprints), one.shard, one.block))
    found: list[Match] = []
    quota = 1  # how many blocks a round reads for each fingerprint
    tries = Counter[int]()  # by fingerprint: the blocks read so far
    is_complete = True
    while waiting:
        chosen, claimed, later = defaultdict(list), Counter[int](), []
        for one in waiting:
            if all(claimed[fingerprint] >= quota for fingerprint in one.fingerprints):
                later.append(one)
            else:
                chosen[one.shard].append(one.block)
                claimed.update(one.fingerprints)
        found += [match for at, own in chosen.items() for match in _in_blocks(query, shards[at], own)]
        tries.update(claimed)
        given_up = {fingerprint for fingerprint, count in tries.items() if count >= _MOST_TRIES + most}
        useful, are_more = _still_useful(query, later, found, most)
        waiting = [one for one in useful if not one.fingerprints <= given_up]
        if are_more or len(waiting) < len(useful):
            is_complete = False
        quota = min(3 * quota, most) if found else 3 * quota
    return Matches(found, is_complete)


def _still_useful(
    query: Query, candidates: Sequence[_Candidate], found: Sequence[Match], most: int
) -> tuple[list[_Candidate], bool]:
    """Those that may have a new passage, or all of one that has too few documents; and whether others are left out."""
    counts = Counter(span for span, _ in {(span, one.document["id"]) for one in found for span in one.spans})
    spans, known = longest(list(counts)), defaultdict(list)
    joined = [Span(one.start, other.end, 0) for one, other in pairwise(spans) if other.start < one.end]
    for span in (*spans, *joined):
        for needed in filter(None, query.fingerprints_within(span)):
            known[min(needed)].append((needed, counts[span] >= most))
    beyond, useful, are_more = query.fingerprints_beyond(spans), [], False
    for one in candidates:
        are_full = [
            is_full for own in one.fingerprints for needed, is_full in known.get(own, ()) if needed <= one.fingerprints
        ]
        if not (beyond.isdisjoint(one.fingerprints) and all(are_full)):
            useful.append(one)
        elif are_full:
            are_more = True
    return useful, are_more


def _in_blocks(query: Query, shard: IndexedShard, blocks: Sequence[int]) -> Iterator[Match]:
    size, entry = rows_a_block(shard.entry), shard.entry
    rows = (np.array(sorted(blocks))[:, None] * size + np.arange(size)).ravel()
    rows = rows[rows < entry.documents]
    head = read_head(entry, shard.zone.read_range(index_key(shard.dataset, entry.index), 0, entry.index_head))
    ends = np.cumsum(head.groups["documents"])
    groups = ends.searchsorted(rows, "right")
    numbers = np.unique(groups).tolist()
    for group, table in zip(numbers, shard.groups(numbers, _COLUMNS), strict=True):
        yield from _matches(query, shard, table.take(rows[groups == group] - (ends[group] - len(table))))


def _scan(query: Query, most: int, shard: IndexedShard) -> list[Match]:
    found: list[Match] = []
    for table in shard.groups(range(shard.entry.groups), _COLUMNS):
        found += _matches(query, shard, table)
        if len(found) >= most:
            break
    return found[:most]


def _matches(query: Query, shard: IndexedShard, rows: pa.Table) -> Iterator[Match]:
    for row, spans in sorted(query.spans_in(rows["text"].combine_chunks()).items()):
        yield Match(shard, rows.slice(row, 1).to_pylist()[0], spans)
