"""Measures of source code. The reference is `code` in tests/core/stages/filters/reference.py."""

import string

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.stages.filters.characters import (
    ALPHANUMERIC,
    SPACE,
    Bytes,
    Classes,
    Positions,
    Texts,
    Values,
    character_classes,
    decode,
    kernel,
)

MEASURES = ("alphanumerics", "encoded_data", "generated")

# Generators say so at the top. A file that only speaks of generating things, such as a generator, is not meant.
_HEAD_CHARACTERS = 1000
_GENERATED = (
    r"(?im)@generated\b|<auto-?generated|generated\b.*\bdo not (edit|modify)"
    r"|\bthis (file|code|module|source|header) (is|was|has been) (auto-?|automatically |machine[- ])?generated"
    r"|^[^\pL\pN\n]+((auto-?|automatically |machine[- ])generated (by|from|with|file|code)"
    r"|generated (by|automatically))\b"
)

# A run of base64 or hexadecimal this long is data. A SHA-1 is shorter.
_ENCODED_RUN = 60
_ENCODING = np.zeros(128, np.bool_)
_ENCODING[list((string.ascii_letters + string.digits + "+/").encode())] = True


def measure_code(array: pa.Array) -> dict[str, Values]:
    texts = Texts.of(array)
    values = np.empty((len(array), 2))
    _measure(texts.data, texts.starts, texts.ends, character_classes(), values)
    generated = pc.match_substring_regex(pc.utf8_slice_codeunits(array, 0, _HEAD_CHARACTERS), _GENERATED)
    return dict(zip(MEASURES, (*values.T, generated.cast(pa.float64()).to_numpy()), strict=True))


@kernel
def _measure(data: Bytes, starts: Positions, ends: Positions, classes: Classes, values: Values) -> None:
    for row in range(len(starts)):
        at = starts[row]
        characters = solid = alphanumerics = encoded = run = 0
        while at < ends[row]:
            code, at = decode(data, at)
            characters += 1
            solid += classes[code] & SPACE == 0
            alphanumerics += classes[code] & ALPHANUMERIC != 0
            run = run + 1 if code < 128 and _ENCODING[code] else 0
            if run >= _ENCODED_RUN:
                encoded += run if run == _ENCODED_RUN else 1
        values[row, 0] = alphanumerics / solid  # indentation does not count against code
        values[row, 1] = encoded / characters
