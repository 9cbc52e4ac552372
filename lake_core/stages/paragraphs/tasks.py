"""The tasks of paragraph dedup: sending n-grams, finding those seen before, and writing the decisions.

A paragraph's number is its group's, then its place among the group's lines that have an n-gram.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from lake_core.base.keys import cache_key
from lake_core.base.shuffle import Send, Shuffle, get, put
from lake_core.runtime.chunks import (
    Chunk,
    StageOutput,
    batches,
    kept_rows,
    output_path,
    read_base,
    read_columns,
    spread,
    with_reasons,
    write_output,
)
from lake_core.runtime.lines import Lines
from lake_core.runtime.statistics import Stopwatch, compare
from lake_core.stages.dedup.arrays import runs
from lake_core.stages.dedup.index import Run, Tier, probe
from lake_core.stages.dedup.numbering import ChunkGroup
from lake_core.stages.dedup.policy import I64
from lake_format.storage import Store

STAGE = "paragraph_dedup"
# The numbers of the removed lines, joined by commas; and the share of a document's n-grams that were seen.
DECISIONS = ("seen_lines", "seen_share")
_GROUP_SHIFT = 32
_NGRAM = pa.schema({"key": pa.uint64(), "paragraph": pa.int64()})
_SEEN = pa.schema({"paragraph": pa.int64(), "seen": pa.int64()})


def send_ngrams(store: Store, scratch: Store, ngram: int, joins: int, group: ChunkGroup, send: Send) -> None:
    """Of a key that a group has many times, it sends only those of the first paragraph, so no key is hot."""
    from lake_core.stages.dedup.words import word_hashes
    from lake_core.stages.paragraphs.ngrams import ngram_hashes, seen_before, unseen_by_range

    hashes, found = [], []
    for numbered in group.read(store):
        rows, done = kept_rows(read_base(store, numbered.chunk)), 0
        for batch in batches(read_columns(store, numbered.chunk, ["text"], rows)):
            split = Lines.of(batch["text"])
            words, bounds = word_hashes(split.lines)
            hashes.append(ngram_hashes(words, bounds, ngram))
            counts = np.diff(bounds) - ngram + 1
            lines = np.flatnonzero(counts > 0)
            owners = split.owners[lines]
            documents = numbered.first + rows[done + owners]
            found.append(
                pa.table({"document": documents, "line": lines - split.offsets[owners], "ngrams": counts[lines]})
            )
            done += len(batch)
    table, keys = pa.concat_tables(found), np.concatenate(hashes)
    paragraphs = np.repeat(np.arange(len(table)), table["ngrams"].to_numpy())
    seen = seen_before(keys, paragraphs)
    table = table.append_column("seen", [np.bincount(paragraphs[seen], minlength=len(table))])
    put(scratch, f"paragraphs/{group.number}", table)
    keys, paragraphs, sizes = unseen_by_range(keys, paragraphs, seen, joins)
    paragraphs += group.number << _GROUP_SHIFT
    parts = np.repeat(np.arange(joins, dtype=np.int32), sizes)
    send(pa.table([keys, paragraphs], schema=_NGRAM), parts)


def join_ngrams(index: Store, tiers: Sequence[Tier], fresh: Run, sent: Shuffle, part: int, send: Send) -> int:
    """For one range of keys: tell each paragraph how many were seen before. Returns how many it has indexed."""
    from lake_core.stages.paragraphs.ngrams import seen_before

    keys, paragraphs = (column.to_numpy() for column in sent.receive(part, _NGRAM).columns)
    distinct = np.sort(keys)
    distinct = distinct[runs(distinct)[0]]
    old = probe(index, tiers, distinct)["key"]
    seen = seen_before(np.append(old, keys), np.append(np.full(len(old), -1), paragraphs))[len(old) :]
    counted, counts = np.unique(paragraphs[seen], return_counts=True)
    send(pa.table([counted, counts], schema=_SEEN), counted >> _GROUP_SHIFT)
    distinct = np.delete(distinct, distinct.searchsorted(old))
    fresh.write(index, part, distinct)
    return len(distinct)


def decide(store: Store, threshold: float, identity: str, sent: Shuffle, group: ChunkGroup) -> list[StageOutput]:
    watch, table = Stopwatch(), get(sent.store, f"paragraphs/{group.number}")
    documents, lines, ngrams, seen = (column.to_numpy() for column in table.columns)
    counted, counts = (column.to_numpy() for column in sent.receive(group.number, _SEEN).columns)
    seen = seen + np.bincount(counted - (group.number << _GROUP_SHIFT), counts, len(seen)).astype(np.int64)
    outputs = []
    for numbered in group.read(store):
        own = numbered.span(documents)
        output = _write(
            store,
            threshold,
            identity,
            numbered.chunk,
            documents[own] - numbered.first,
            lines[own],
            ngrams[own],
            seen[own],
        )
        outputs.append(replace(output, statistics=watch.stamp(output.statistics)))
    return outputs


def _write(
    store: Store, threshold: float, identity: str, chunk: Chunk, rows: I64, lines: I64, ngrams: I64, seen: I64
) -> StageOutput:
    totals = np.bincount(rows, ngrams, chunk.rows)
    shares = np.bincount(rows, seen, chunk.rows) / np.maximum(totals, 1)
    gone = (seen / ngrams > threshold) & (shares[rows] <= threshold)
    rows, lines = rows[gone], lines[gone]
    starts, _ = runs(rows)
    lists = pa.ListArray.from_arrays(np.append(starts, len(rows)), pa.array(lines).cast(pa.string()))
    decisions = {
        "reason": pa.array(np.full(chunk.rows, f"{STAGE}:repeated"), pa.string(), mask=shares <= threshold),
        "seen_lines": spread(pc.binary_join(lists, ","), rows[starts], chunk.rows),
        "seen_share": pa.array(shares, mask=totals == 0),
    }
    # The key follows the decisions, so a change in an earlier drop that leaves them as they were costs no rework.
    decided = xxhash.xxh3_128_hexdigest(np.concatenate([shares, rows, lines]).tobytes())
    key = cache_key(identity, chunk.top.key, decided)
    return write_decisions(store, chunk, key, pa.table(decisions))


def write_decisions(store: Store, chunk: Chunk, key: str, decisions: pa.Table) -> StageOutput:
    """`decisions` has `reason` and DECISIONS for each of the chunk's records."""
    before, rows = read_base(store, chunk), np.flatnonzero(decisions["seen_lines"].is_valid().to_numpy())
    split = Lines.of(read_columns(store, chunk, ["text"], rows)["text"].combine_chunks())
    numbers = pc.split_pattern(decisions["seen_lines"].take(rows).combine_chunks(), ",")
    kept = np.ones(len(split.lines), np.bool_)
    kept[split.offsets[numbers.value_parent_indices()] + numbers.flatten().cast(pa.int64()).to_numpy()] = False
    texts = spread(split.joined(kept), rows, len(before))
    sizes = pc.coalesce(pc.binary_length(texts).cast(pa.int64()), before["size"])
    after = with_reasons(before, decisions["reason"]).set_column(3, "size", sizes).append_column("text", texts)
    for name in DECISIONS:
        after = after.append_column(name, decisions[name])
    write_output(store, output_path(chunk.folder, STAGE, key), after)
    removed = pc.sum(pc.subtract(before["size"], sizes), min_count=0).as_py()
    counts = {"lines_removed": int((~kept).sum()), "bytes_removed": removed, "documents_edited": len(rows)}
    return StageOutput(STAGE, key, ("text", *DECISIONS), replace(compare(before, after), counts=counts))
