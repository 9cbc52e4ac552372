"""The kernels that decide. Their reference is `reference_dedup` in the tests."""

import numpy as np
import numpy.typing as npt
from numba import njit

from lake_core.stages.dedup.policy import ACROSS, KEPT, REMOVED, SAME_ID, UNDECIDED
from lake_core.stages.dedup.words import I64, U64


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
    due: npt.NDArray[np.bool_],
    status: npt.NDArray[np.int8],
    sources: I64,
    ids: U64,
    features: U64,
    spans: I64,
    bounds: I64,
    buckets: I64,
    kinds: I64,
    slot_bounds: I64,
    horizons: I64,
    thresholds: npt.NDArray[np.float64],
    bucket_limit: int,
    twins: I64,
    similarities: npt.NDArray[np.float64],
    full: I64,
) -> None:
    """Judge the `due` documents in order: each is kept unless an earlier kept one is close enough.

    `spans` cut `features`, and `bounds` cut `buckets`, by document. A bucket's slots take its first members that are
    kept or undecided, and its members are known up to its horizon. `thresholds` is by source, with the one across
    sources last. Results go to `status` and the last three arrays.
    """
    slots = np.empty(slot_bounds[-1], np.int64)
    held, kept = np.zeros(len(kinds), np.int64), np.zeros(len(kinds), np.int64)
    found = np.empty(1024, np.int64)
    for document in range(len(due)):
        own = buckets[bounds[document] : bounds[document + 1]]
        if due[document]:
            known, count, met = document, 0, 0
            for bucket in own:
                if kept[bucket] < bucket_limit:
                    known = min(known, horizons[bucket])
                if count + held[bucket] > len(found):
                    found = np.concatenate((found, found))
                before = count
                for at in range(held[bucket]):
                    other = slots[slot_bounds[bucket] + at]
                    if kinds[bucket] == SAME_ID and not _is_same(ids, document, other):
                        continue
                    if kinds[bucket] != ACROSS or sources[other] != sources[document]:
                        # An odd one counts only if undecided members before it turn out to be removed.
                        found[count] = 2 * other + (at >= bucket_limit)
                        count += 1
                met += count > before and kept[bucket] >= bucket_limit

            verdict, previous = KEPT if known == document else UNDECIDED, -1
            for candidate in np.sort(found[:count]):
                other = candidate >> 1
                if other > known:
                    break
                if other == previous:
                    continue
                previous, similarity = other, 1.0
                if not _is_same(ids, document, other):
                    threshold = thresholds[sources[other] if sources[other] == sources[document] else -1]
                    theirs = features[spans[other] : spans[other + 1]]
                    similarity = jaccard(features[spans[document] : spans[document + 1]], theirs, threshold)
                if similarity > 0:
                    verdict = REMOVED if status[other] == KEPT and not candidate & 1 else UNDECIDED
                    if verdict == REMOVED:
                        twins[document], similarities[document] = other, similarity
                    break
            status[document], full[document] = verdict, met * (verdict == KEPT)
        if status[document] == REMOVED:
            continue
        for bucket in own:
            if document > horizons[bucket] or kept[bucket] >= bucket_limit:
                continue
            if slot_bounds[bucket] + held[bucket] == slot_bounds[bucket + 1]:
                horizons[bucket] = slots[slot_bounds[bucket + 1] - 1]
            else:
                slots[slot_bounds[bucket] + held[bucket]] = document
                held[bucket] += 1
                kept[bucket] += status[document] == KEPT


@njit(cache=True)
def _is_same(ids: U64, one: int, other: int) -> bool:
    return ids[one, 0] == ids[other, 0] and ids[one, 1] == ids[other, 1]
