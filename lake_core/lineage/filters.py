"""Which drops each quality classifier was trained on."""

from collections.abc import Collection, Iterable

import orjson

from lake_core.base.drop import Drop
from lake_core.base.keys import sha256_of
from lake_core.history.entries import Fact
from lake_core.history.log import History

_FOLDER = "curated/filters/"


def record_filter(history: History, sha256: str, drops: Iterable[Drop]) -> None:
    data = orjson.dumps({"format": 1, "sha256": sha256, "drops": sorted({drop.folder for drop in drops})})
    history.append(Fact("train-filter", sha256), {f"{_FOLDER}{sha256_of(data)}.json": data})


def filters_trained_on(history: History, folders: Collection[str]) -> set[str]:
    """By SHA-256. Each took a sample, so it may have seen any of these drops' records."""
    records = (orjson.loads(history.read(path)) for path in history.hashes_below(_FOLDER).keys() - history.given_up())
    return {one["sha256"] for one in records if any(folder in folders for folder in one["drops"])}
