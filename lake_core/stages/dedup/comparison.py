"""What near dedup compares of each document, and the salts that keep distinct examples apart.

A salt is a hash of what has to be equal. Mixed into band keys and features, it adds nothing to a similarity where it is
the same, and leaves none where it differs. So each problem of a template has buckets of its own.
"""

import json
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from lake_core.stages.dedup.courtesies import without_courtesies, without_stamps
from lake_core.stages.dedup.cues import sets_a_task
from lake_core.stages.dedup.examples import Example, conversation, plain_example
from lake_core.stages.dedup.targets import targets_in
from lake_core.stages.dedup.words import U64

_COURTESY_BYTES = 80  # by which greetings may have moved a cue from where it counts
LONGEST_CAPTION = 1000  # bytes; a longer text's picture only illustrates it
_ONE_SHINGLE = "all of it is salt"


@dataclass(frozen=True)
class Comparison:
    values: pa.Array  # the texts or picture hashes that have to be alike
    stand_ins: dict[int, str]  # by row, what has to be alike of an example, in place of its text
    salts: U64  # of examples' words; 0 for a page
    targets: U64  # the salts of their extra fields and pictures; 0 for none


def of_texts(batch: pa.RecordBatch) -> Comparison:
    texts, is_chat = batch["text"], batch["messages"].is_valid()
    if is_chat.true_count:
        rows = np.flatnonzero(is_chat.to_numpy(False)).tolist()
        examples = dict(zip(rows, map(conversation, batch.filter(is_chat).to_pylist()), strict=True))
        examples |= _tasks(pc.if_else(is_chat, "", texts))
    else:
        examples = _tasks(texts)
    salts = _salts(examples, len(batch))

    fields = targets_in(batch["metadata"])
    if fields.null_count < len(fields):
        is_page = (salts == 0) & (pc.binary_length(texts).to_numpy() > LONGEST_CAPTION)
        fields = pc.if_else(is_page, targets_in(batch["metadata"], pictures=False), fields)
    targets = _hashes(fields)
    for row, example in examples.items():
        if example.pictures:
            targets[row] = _hash(json.dumps([int(targets[row]), example.pictures], sort_keys=True))

    stand_ins = {row: "\n".join([_ONE_SHINGLE, *examples[row].loose]) for row in sorted(examples)}
    return Comparison(texts, stand_ins, salts, targets)


def of_pictures(batch: pa.RecordBatch) -> Comparison:
    """A caption counts only if it sets a task. Copies of one photograph have all sorts of descriptions."""
    salts = _salts(_tasks(batch["text"]), len(batch))
    return Comparison(batch["picture_hash"], {}, salts, _hashes(targets_in(batch["metadata"], pictures=False)))


def _tasks(texts: pa.Array) -> dict[int, Example]:
    """By row. Whether a text is one must not hang on its greeting, or it would be no copy of the text without."""
    rows = np.flatnonzero(sets_a_task(texts, _COURTESY_BYTES))
    bare = [without_courtesies(without_stamps(text)) for text in texts.take(rows).to_pylist()]
    return {int(rows[at]): plain_example(bare[at]) for at in np.flatnonzero(sets_a_task(pa.array(bare, pa.string())))}


def _salts(examples: dict[int, Example], count: int) -> U64:
    salts = np.zeros(count, np.uint64)
    salts[list(examples)] = [_hash(json.dumps(example.exact, sort_keys=True)) for example in examples.values()]
    return salts


def _hashes(values: pa.Array) -> U64:
    if values.null_count == len(values):
        return np.zeros(len(values), np.uint64)
    return np.array([_hash(value) if value else 0 for value in values.to_pylist()], np.uint64)


def _hash(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode()) or 1
