"""The kernels that decide. Their reference is `reference_dedup` in the tests."""

import numpy as np
import numpy.typing as npt
from numba import njit

from lake_core.stages.dedup.words import I64, U64


@njit(cache=True)
def connected_roots(left: I64, right: I64, count: int) -> I64:
    """For each node of a graph, the lowest node connected to it."""
    parent = np.arange(count)
    for edge in range(len(left)):
        one, other = left[edge], right[edge]
        while parent[one] != one:
            parent[one] = parent[parent[one]]
            one = parent[one]
        while parent[other] != other:
            parent[other] = parent[parent[other]]
            other = parent[other]
        parent[max(one, other)] = min(one, other)
    for node in range(count):
        parent[node] = parent[parent[node]]
    return parent


@njit(cache=True)
def jaccard(one: U64, other: U64, threshold: float) -> float:
    """The exact similarity of two sorted sets, or 0 as soon as it is sure to be under the threshold."""
    total = len(one) + len(other)
    needed = int(np.ceil(threshold * total / (1 + threshold) - 1e-9))
    spare_one, spare_other = len(one) - needed, len(other) - needed
    at, other_at, shared = 0, 0, 0
    while at < len(one) and other_at < len(other):
        if at - shared > spare_one or other_at - shared > spare_other:
            return 0.0
        left, right = one[np.uint64(at)], other[np.uint64(other_at)]
        shared += left == right
        at += left <= right
        other_at += right <= left
    return shared / (total - shared) if shared >= max(needed, 1) else 0.0


@njit(cache=True)
def judge(
    first: int,
    stop: int,
    buckets: I64,
    across_from: int,
    sources: I64,
    settled: npt.NDArray[np.bool_],
    features: U64,
    spans: I64,
    thresholds: npt.NDArray[np.float64],
    slots: I64,
    slot_bounds: I64,
    kept_in_bucket: I64,
    twins: I64,
    similarities: npt.NDArray[np.float64],
    skipped: I64,
) -> None:
    """Judge documents `first` to `stop` in order: each is kept unless an earlier kept one is close enough.

    `buckets` has a row per document: the bucket of its id, its buckets within its source, then from `across_from` those
    across sources; -1 is none. `settled` documents are known to be kept. `thresholds` is by source, with the one across
    sources last. Each bucket's `slots` hold its first kept documents. Results go to the last three arrays.
    """
    found = np.empty(buckets.shape[1] * (np.diff(slot_bounds).max() + 1), np.int64)
    for document in range(first, stop):
        row = buckets[document]
        if not settled[document]:
            if row[0] >= 0 and kept_in_bucket[row[0]]:
                twins[document], similarities[document] = slots[slot_bounds[row[0]]], 1.0
                continue
            count, passed_over = 0, 0
            for column in range(1, len(row)):
                bucket = row[column]
                if bucket >= 0:
                    held = min(kept_in_bucket[bucket], slot_bounds[bucket + 1] - slot_bounds[bucket])
                    before = count
                    for slot in range(slot_bounds[bucket], slot_bounds[bucket] + held):
                        if column < across_from or sources[slots[slot]] != sources[document]:
                            found[count] = slots[slot]
                            count += 1
                    if count > before:
                        passed_over += kept_in_bucket[bucket] - held
            own, previous = features[spans[document, 0] : spans[document, 1]], -1
            for other in np.sort(found[:count]):
                if other != previous:
                    previous = other
                    threshold = thresholds[sources[other] if sources[other] == sources[document] else -1]
                    similarity = jaccard(own, features[spans[other, 0] : spans[other, 1]], threshold)
                    if similarity > 0:
                        twins[document], similarities[document] = other, similarity
                        break
            if twins[document] >= 0:
                continue
            skipped[document] = passed_over
        for bucket in row:
            if bucket >= 0:
                if slot_bounds[bucket] + kept_in_bucket[bucket] < slot_bounds[bucket + 1]:
                    slots[slot_bounds[bucket] + kept_in_bucket[bucket]] = document
                kept_in_bucket[bucket] += 1
