"""The classifier that `lake train-filter` fits: logistic regression on the words and word pairs of an excerpt.

Its file is `MAGIC`, a line of JSON with the format number, the bias and the weights' hash, then the weights as
little-endian 32-bit floats. A change to the features, or to the excerpts, needs a new format number.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Self

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.stages.filters.characters import (
    ALPHANUMERIC,
    SEED,
    SPACE,
    UNSPACED,
    Bytes,
    Classes,
    Positions,
    Texts,
    Values,
    character_classes,
    combine,
    decode,
    extend,
    kernel,
)
from lake_core.stages.filters.excerpts import excerpts
from lake_format.errors import SettingsError, check_format

MAGIC = b"lake quality classifier\n"
FORMAT = 1
_BITS = 19
BUCKETS = 1 << _BITS


@dataclass(frozen=True)
class LinearClassifier:
    weights: npt.NDArray[np.float32]
    bias: float

    def score(self, texts: pa.Array) -> Values:
        """The probability that each text is of the good kind."""
        buckets, offsets = features(texts)
        sizes = np.diff(offsets)
        sums = np.bincount(np.repeat(np.arange(len(texts)), sizes), self.weights[buckets], len(texts))
        logits = sums / np.sqrt(np.maximum(sizes, 1)) + self.bias
        return (1 + np.tanh(logits / 2)) / 2

    def to_bytes(self) -> bytes:
        weights = self.weights.astype("<f4").tobytes()
        header = {"format": FORMAT, "bias": self.bias, "sha256": hashlib.sha256(weights).hexdigest()}
        return MAGIC + json.dumps(header).encode() + b"\n" + weights

    @classmethod
    def from_bytes(cls, content: bytes, name: str) -> Self:
        line, _, weights = content.removeprefix(MAGIC).partition(b"\n")
        try:
            header = json.loads(line)
            check_format(f"The classifier {name}", header["format"], FORMAT)
            if header["sha256"] == hashlib.sha256(weights).hexdigest():
                return cls(np.frombuffer(weights, "<f4"), float(header["bias"]))
        except (ValueError, KeyError, TypeError):
            pass
        raise SettingsError(f"The classifier {name} is damaged. Restore it, or run `lake train-filter` again.")


def features(array: pa.Array) -> tuple[npt.NDArray[np.int32], Positions]:
    """The distinct buckets of each text, and the offsets at which each text's begin."""
    texts = Texts.of(pc.utf8_lower(excerpts(array)))
    buckets = np.empty(2 * int((texts.ends - texts.starts).sum()), np.int32)
    offsets = np.zeros(len(array) + 1, np.int64)
    _hash_words(texts.data, texts.starts, texts.ends, character_classes(), buckets, offsets)
    return buckets[: offsets[-1]].copy(), offsets


@kernel
def _hash_words(
    data: Bytes,
    starts: Positions,
    ends: Positions,
    classes: Classes,
    buckets: npt.NDArray[np.int32],
    offsets: Positions,
) -> None:
    """A word is a run of letters and digits, or one character of punctuation or of a script without spaces."""
    last_row = np.full(BUCKETS, -1, np.int32)
    written = 0
    for row in range(len(starts)):
        at, end, previous = starts[row], ends[row], SEED
        while at < end:
            code, at = decode(data, at)
            if classes[code] & SPACE:
                continue
            word = extend(SEED, code)
            joins = classes[code] & ALPHANUMERIC != 0 and classes[code] & UNSPACED == 0
            while joins and at < end:
                code, after = decode(data, at)
                joins = classes[code] & ALPHANUMERIC != 0 and classes[code] & UNSPACED == 0
                if joins:
                    word, at = extend(word, code), after
            for key in (combine(word, SEED), combine(previous, word)):
                bucket = key >> np.uint64(64 - _BITS)
                if last_row[bucket] != row:
                    last_row[bucket] = row
                    buckets[written] = bucket
                    written += 1
            previous = word
        offsets[row + 1] = written
