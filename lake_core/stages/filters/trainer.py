"""Fits a quality classifier that tells good text from ordinary text."""

import heapq
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import optimize, sparse, special, stats
from xxhash import xxh3_64_intdigest

from lake_core.stages.filters.characters import Values
from lake_core.stages.filters.excerpts import excerpts
from lake_core.stages.filters.linear_classifier import BUCKETS, LinearClassifier, features
from lake_format.errors import UsageError

MIN_DOCUMENTS, MAX_DOCUMENTS = 10, 20_000  # of each kind
_HOLD_OUT_ONE_IN = 5
_BATCH = 256
# The penalty on the squared weights, against a loss that is summed over documents.
_PENALTY = 0.02


@dataclass(frozen=True)
class TrainedFilter:
    path: Path
    auc: float  # on the held-out documents: 0.5 is chance and 1 is perfect
    good: int  # documents trained on
    ordinary: int
    held_out_good: int
    held_out_ordinary: int


def train_filter(good: Iterable[str], ordinary: Iterable[str], out: Path) -> TrainedFilter:
    """Write the classifier to `out`. The same texts give the same model in any order, and no text is stored in it."""
    if out.is_dir() or not os.access(out.parent, os.W_OK):
        raise UsageError(f"Cannot write the classifier to {out}. Name a file in a folder that exists and is writable.")
    good_texts = _sample(good)
    # An ordinary source often has good documents in it, and one text cannot be an example of both.
    ordinary_texts = [text for text in _sample(ordinary) if text not in good_texts]
    train_good, test_good = _split(list(good_texts), "good")
    train_ordinary, test_ordinary = _split(ordinary_texts, "ordinary")
    model = _fit(train_good, train_ordinary)
    auc = area_under_curve(model.score(pa.array(test_good)), model.score(pa.array(test_ordinary)))
    unfinished = out.with_name(f".{out.name}.{os.getpid()}")
    try:
        unfinished.write_bytes(model.to_bytes())
        unfinished.replace(out)
    except OSError as error:
        unfinished.unlink(missing_ok=True)
        raise UsageError(f"Cannot write the classifier to {out}: {error.strerror}.") from error
    return TrainedFilter(out, auc, len(train_good), len(train_ordinary), len(test_good), len(test_ordinary))


def area_under_curve(good: Values, ordinary: Values) -> float:
    """The chance that a good document scores above an ordinary one, with a tie as half."""
    ranks = stats.rankdata(np.concatenate([good, ordinary]))[: len(good)]
    return float((ranks.mean() - (len(good) + 1) / 2) / len(ordinary))


def _sample(texts: Iterable[str]) -> dict[str, None]:
    """The distinct texts with the lowest hashes, in the order of those. A long one is cut to what the model reads."""
    chosen: dict[int, str] = {}
    highest_first: list[int] = []
    for text in texts:
        key = xxh3_64_intdigest(text.encode())
        full = len(chosen) == MAX_DOCUMENTS
        if key in chosen or (full and key > -highest_first[0]) or not text.strip():
            continue
        if full:
            del chosen[-heapq.heappop(highest_first)]
        heapq.heappush(highest_first, -key)
        chosen[key] = excerpts(pa.array([text]))[0].as_py()
    return dict.fromkeys(chosen[key] for key in sorted(chosen))


def _split(texts: list[str], kind: str) -> tuple[list[str], list[str]]:
    if len(texts) < MIN_DOCUMENTS:
        apart = " that are not also good ones" if kind == "ordinary" else ""
        raise UsageError(
            f"Training needs at least {MIN_DOCUMENTS} distinct {kind} documents{apart}, and got {len(texts)}. "
            "Choose a larger source; a few thousand of each kind work well."
        )
    return [text for index, text in enumerate(texts) if index % _HOLD_OUT_ONE_IN], texts[::_HOLD_OUT_ONE_IN]


def _fit(good: list[str], ordinary: list[str]) -> LinearClassifier:
    texts = good + ordinary
    blocks = [_matrix(texts[start : start + _BATCH]) for start in range(0, len(texts), _BATCH)]
    matrix = sparse.vstack(blocks, format="csr")
    del blocks
    # A bucket that only one document fills teaches nothing, and leaving those out makes fitting much faster.
    used = np.flatnonzero(np.bincount(matrix.indices, minlength=BUCKETS) > 1)
    matrix = matrix[:, used]
    signs = np.repeat([1.0, -1.0], [len(good), len(ordinary)])
    # Each kind weighs the same, so that 0.5 is the neutral score whatever their numbers.
    importance = len(texts) / 2 / np.where(signs > 0, len(good), len(ordinary))

    def loss(parameters: Values) -> tuple[float, Values]:
        weights, bias = parameters[:-1], parameters[-1]
        margins = signs * (matrix @ weights.astype(np.float32) + bias)
        slopes = -signs * importance * special.expit(-margins)
        value = importance @ np.logaddexp(0, -margins) + _PENALTY / 2 * weights @ weights
        return value, np.append(matrix.T @ slopes.astype(np.float32) + _PENALTY * weights, slopes.sum())

    options = {"maxiter": 100, "ftol": 1e-5}
    found = optimize.minimize(loss, np.zeros(len(used) + 1), jac=True, method="L-BFGS-B", options=options).x
    weights = np.zeros(BUCKETS, np.float32)
    weights[used] = found[:-1]
    return LinearClassifier(weights, float(found[-1]))


def _matrix(texts: list[str]) -> sparse.csr_array:
    """A row of length 1 for each text, as `LinearClassifier.score` has it."""
    buckets, offsets = features(pa.array(texts))
    sizes = np.diff(offsets)
    values = np.repeat(1 / np.sqrt(np.maximum(sizes, 1)), sizes).astype(np.float32)
    return sparse.csr_array((values, buckets, offsets.astype(np.int32)), (len(texts), BUCKETS))
