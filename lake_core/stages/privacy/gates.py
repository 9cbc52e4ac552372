"""Sparing the recognizers the windows in which they can find nothing. In tables and logs that is nearly all of them.

A gate is some RE2 patterns, each of which matches somewhere in every window in which its recognizer has a finding.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.buffers import as_buffers
from lake_core.stages.privacy.lookalikes import PLAIN
from lake_core.stages.privacy.scan import Integers

Gate = tuple[str, ...]

WORTHWHILE_BYTES = 50_000  # of a family's windows; for less, compiling a pattern costs more than it saves
# Gates read text that is not folded yet. A look-alike could be part of any match, and so could the two letters that
# Python takes for an `i` and RE2 does not. Punctuation that no gate has stays out, as Chinese is full of it.
_UNFOLDED = "".join(one for one, plain in PLAIN.items() if plain not in ",!?;") + "İı"


def open_gates(values: pa.Array, windows: Integers, gates: Mapping[int, Sequence[Gate]]) -> Integers:
    """For each window, a bit for each of its family's gates that it passes."""
    passed = np.full(len(windows), -1)
    if values.type != pa.string():  # decoded percent escapes need not be UTF-8
        return passed
    sizes = windows[:, 5] - windows[:, 2]
    for family, own_gates in gates.items():
        own = np.flatnonzero(windows[:, 1] == family)
        if any(own_gates) and sizes[own].sum() >= WORTHWHILE_BYTES:
            passed[own] = 0
            for bit, gate in enumerate(own_gates):
                left = own
                for pattern in gate:
                    left = left[_matching(values, windows[left], f"{pattern}|[{_UNFOLDED}]")]
                passed[left] |= 1 << bit
    return passed


def _matching(values: pa.Array, windows: Integers, pattern: str) -> npt.NDArray[np.bool_]:
    data, offsets = as_buffers(values)
    rows, owners = np.unique(windows[:, 0], return_inverse=True)
    found = np.ones(len(windows), np.bool_)
    if (windows[:, 5] - windows[:, 2]).sum() > (offsets[rows + 1] - offsets[rows]).sum():
        found = _search(values.take(rows), pattern)[owners]  # windows overlap, so their texts are less to read
    if found.any():
        view = data.data
        texts = pa.array([view[low:high].tobytes() for low, high in windows[found][:, (2, 5)].tolist()], pa.binary())
        found[found] = _search(texts.view(pa.string()), pattern)
    return found


def _search(texts: pa.Array, pattern: str) -> npt.NDArray[np.bool_]:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False).copy()
