"""What near dedup compares of each document, and the salts that keep distinct examples apart.

A salt is a hash of what has to be equal. Mixed into band keys and features, it adds nothing to a similarity where it is
the same, and leaves none where it differs. So each problem of a template has buckets of its own.
"""

import json
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from lake_core.runtime.buffers import as_buffers
from lake_core.stages.dedup.courtesies import without_courtesies, without_stamps
from lake_core.stages.dedup.cues import sets_a_task
from lake_core.stages.dedup.examples import Example, conversation, plain_example
from lake_core.stages.dedup.quantities import quantity_salts
from lake_core.stages.dedup.scanning import BRIEF
from lake_core.stages.dedup.targets import targets_in
from lake_core.stages.dedup.words import U64
from lake_format.schema import GENRE

_COURTESY_BYTES = 80  # by which greetings may have moved a cue from where it counts
LONGEST_CAPTION = 1000  # bytes; a longer text's picture only illustrates it
_ONE_SHINGLE = "all of it is salt"


@dataclass(frozen=True)
class Comparison:
    values: pa.Array  # the texts or picture hashes that have to be alike
    examples: dict[int, Example]  # by row, those that stand in for their texts
    salts: U64  # of an example's words, or a short or mathematical text's quantities; 0 for a page
    targets: U64  # the salts of their extra fields and pictures; 0 for none

    @property
    def stand_ins(self) -> dict[int, str]:
        """What has to be alike of each example, in the order of the rows."""
        return {row: "\n".join([_ONE_SHINGLE, *self.examples[row].loose]) for row in sorted(self.examples)}


def of_texts(batch: pa.RecordBatch) -> Comparison:
    texts, is_chat = batch["text"], batch["messages"].is_valid()
    quantities = quantity_salts(texts, pc.equal(batch[GENRE], "maths").fill_null(False).to_numpy(False))
    if is_chat.true_count:
        rows = np.flatnonzero(is_chat.to_numpy(False)).tolist()
        examples = dict(zip(rows, map(conversation, batch.filter(is_chat).to_pylist()), strict=True))
        examples |= _tasks(pc.if_else(is_chat, "", texts), (quantities != 0) & ~is_chat.to_numpy(False))
    else:
        examples = _tasks(texts, quantities != 0)
    salts = _salts(examples, len(batch))

    fields = targets_in(batch["metadata"])
    if fields.null_count < len(fields):
        is_page = (salts == 0) & (pc.binary_length(texts).to_numpy() > LONGEST_CAPTION)
        fields = pc.if_else(is_page, targets_in(batch["metadata"], pictures=False), fields)
    targets = _hashes(fields)
    for row, example in examples.items():
        if example.pictures:
            targets[row] = _hash(json.dumps([int(targets[row]), example.pictures], sort_keys=True))

    return Comparison(texts, examples, np.where(salts == 0, quantities, salts), targets)


def of_pictures(batch: pa.RecordBatch) -> Comparison:
    """A caption counts only if it sets a task. Copies of one photograph have all sorts of descriptions."""
    salts = _salts(_tasks(batch["text"]), len(batch))
    return Comparison(batch["picture_hash"], {}, salts, _hashes(targets_in(batch["metadata"], pictures=False)))


def _tasks(texts: pa.Array, has_quantities: npt.NDArray[np.bool_] | None = None) -> dict[int, Example]:
    """By row. Whether a text is one must not hang on its greeting, or it would be no copy of the text without."""
    rows = np.flatnonzero(_are_tasks(texts, has_quantities, _COURTESY_BYTES))
    bare = [without_courtesies(without_stamps(text)) for text in texts.take(rows).to_pylist()]
    are_tasks = _are_tasks(pa.array(bare, pa.string()), None if has_quantities is None else has_quantities[rows], 0)
    return {int(rows[at]): plain_example(bare[at]) for at in np.flatnonzero(are_tasks)}


def _are_tasks(texts: pa.Array, has_quantities: npt.NDArray[np.bool_] | None, slack: int) -> npt.NDArray[np.bool_]:
    """A brief text with quantities needs no cue: a greeting would be too much of it for a near copy."""
    has_cues = sets_a_task(texts, slack)
    if has_quantities is None:
        return has_cues
    return has_cues | (has_quantities & (np.diff(as_buffers(texts)[1]) <= BRIEF + slack))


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
