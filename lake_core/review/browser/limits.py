"""A measure's histogram, and what another limit on it would do."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from lake_core.reports import svg
from lake_core.review.reasons import measure_in_words
from lake_core.review.records import KEPT, Measured
from lake_core.runtime.metrics import Metric
from lake_core.runtime.statistics import stage_of

_BINS = 30
_LONG_TAIL = 20  # times the median, from where the axis is logarithmic


def histogram(metric: Metric, tried: float | None = None) -> str:
    """The outermost bins also hold what lies beyond them."""
    known = np.isfinite(metric.values)
    if not known.any():
        return ""
    values, limits = metric.values[known], {"limit": metric.rule.limit if metric.rule else None, "tried": tried}
    marks = [(f"{name} {value:g}", value) for name, value in limits.items() if value is not None]
    ends = [*np.percentile(values, [0.5, 99.5]), *(value for _, value in marks)]
    low, high = min(0, *ends), max(ends)
    high = high + (high - low) / _BINS or 1
    edges = np.linspace(low, high, _BINS + 1)
    if low == 0 and high > _LONG_TAIL * max(1, np.median(values)):
        edges = np.expm1(np.linspace(0, np.log1p(high), _BINS + 1))
    heights, beyond = (
        np.histogram(own.clip(low, edges[-1]), edges)[0] for own in (values, values[metric.fails[known]])
    )
    unit = measure_in_words(metric.rule.measure if metric.rule else metric.name)
    return svg.histogram(metric.key, edges.tolist(), heights.tolist(), unit, beyond.tolist(), marks)


@dataclass(frozen=True)
class Trial:
    """Records are given by their numbers among the measured, the nearest to the present limit first."""

    removes_now: int
    would_remove: int
    freed: list[int]  # that its stage would pass
    caught: list[tuple[str, int]]  # how many others would go to which later rule of its stage
    lost: list[int]  # that are kept now


def try_limit(measured: Measured, metric: Metric, limit: float) -> Trial:
    assert metric.rule
    fails, its_own = (
        replace(metric.rule, limit=limit).fails(metric.values),
        metric.fails & (measured.fates == metric.reason),
    )
    others = [one for one in measured.metrics if one.stage == metric.stage and one is not metric]
    place = [one is metric for one in measured.metrics if one.stage == metric.stage].index(True)
    earlier = np.any([np.zeros_like(fails), *(one.fails for one in others[:place])], axis=0)
    # Before its limits, the stage has rules that measure nothing, such as a block list.
    measuring = {one.reason for one in (metric, *others)}
    earlier |= np.array([stage_of(fate) == metric.stage and fate not in measuring for fate in measured.fates], bool)
    left, caught = its_own & ~fails, Counter[str]()
    for other in others[place:]:
        caught[other.rule.name if other.rule else ""] += int((left & other.fails).sum())
        left = left & ~other.fails
    return Trial(
        removes_now=int(its_own.sum()),
        would_remove=int((fails & ~earlier).sum()),
        freed=measured.ranked(metric, left, metric.rule.limit),
        caught=(+caught).most_common(),
        lost=measured.ranked(metric, fails & (measured.fates == KEPT), metric.rule.limit),
    )
