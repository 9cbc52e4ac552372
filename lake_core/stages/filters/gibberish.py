"""Random letters and signs, which no language's words look like."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.stages.filters.characters import Values

MEASURES = ("gibberish",)
_SAMPLE = 2000  # characters
_FEWEST_WORDS = 20
# Four consonants in a row, or three and nothing else; or brackets and operators that follow each other as in no code.
_ODD_WORD = r"\S*([b-df-hj-np-tvxz]{4}|[({^*/+=;][)}^;]|[)}][a-z{(]|[a-z][{}][a-z])\S*|\b[b-df-hj-np-tv-xz]{3,}\b"


def measure_gibberish(texts: pa.Array) -> Values:
    """The share of such words."""
    samples = pc.ascii_lower(pc.utf8_slice_codeunits(texts, 0, _SAMPLE))
    words = pc.count_substring_regex(samples, r"\S+").to_numpy()
    odd = pc.count_substring_regex(samples, _ODD_WORD).to_numpy()
    return odd / np.where(words < _FEWEST_WORDS, np.nan, words)
