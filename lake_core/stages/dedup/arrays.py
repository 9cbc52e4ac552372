"""Runs of equal values in sorted arrays, and the shares that keys and numbers fall into."""

from typing import Any

import numpy as np
import numpy.typing as npt

from lake_core.stages.dedup.policy import I64, U64


def runs(*columns: npt.NDArray[Any]) -> tuple[I64, I64]:
    """Where each run of equal rows starts, and its length."""
    fresh = np.ones(len(columns[0]), np.bool_)
    fresh[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    starts = np.flatnonzero(fresh)
    return starts, np.diff(starts, append=len(fresh))


def ranges(starts: I64, lengths: I64) -> I64:
    """The numbers of each range, one range after another."""
    return np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)


def first_of_each(keys: U64, most: int) -> I64:
    """The positions of each key's first so many entries, by key."""
    order = np.argsort(keys, kind="stable")
    starts, lengths = runs(keys[order])
    return order[ranges(starts, np.minimum(lengths, most))]


def range_of(keys: U64, parts: int) -> I64:
    """Which of so many equal ranges each key is in."""
    return ((keys >> np.uint64(32)) * np.uint64(parts) >> np.uint64(32)).astype(np.int64)


def scattered(numbers: I64, parts: int | I64) -> I64:
    """A share for each number, whatever their pattern."""
    mixed = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    return (mixed >> np.uint64(33)).astype(np.int64) % parts
