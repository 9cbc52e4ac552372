"""The split that a name stands for. The words, and what may part them from the rest, are those of `datasets`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from lake_format.names import TRAIN_SPLIT

_SPLITS = {
    **dict.fromkeys(("train", "training"), TRAIN_SPLIT),
    **dict.fromkeys(("validation", "valid", "dev", "val"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation"), "test"),
}
# The names of files that hold many records.
RECORDS = re.compile(r"\.(arrow|csv|json|jsonl|ndjson|parquet|tar|tsv)(\.(bz2|gz|lz4|xz|zip|zst|zstd))?$", re.I)
_GAP = re.compile(r"[-._ =0-9]+")
_SHARDED = re.compile(r"(\w+)-[0-9]{5}-of-[0-9]{5}\b")


class Named(NamedTuple):
    split: str
    rest: str = ""  # what else the name says


def splits_in(name: str) -> set[str]:
    return {_SPLITS[word] for word in _GAP.split(name.lower()) if word in _SPLITS}


def exact_split(name: str) -> str | None:
    """For `test`, `test_001` and `split=test`."""
    return _SPLITS.get(name.lower().removeprefix("split=").strip("-._ 0123456789"))


def split_of_path(path: str) -> Named | None:
    """An exact name counts before a word in a longer one, and a folder before what it holds."""
    *folders, file = path.split("/")
    stem = RECORDS.sub("", file) if RECORDS.search(file) else file.rpartition(".")[0] or file
    if (sharded := _SHARDED.match(file)) and splits_in(sharded[1]):
        return Named(declared_split(sharded[1], ()))
    for name in (*folders, stem):
        if split := exact_split(name):
            return Named(split)
    for name in (*folders, file):
        if len(found := splits_in(name)) == 1:
            return Named(found.pop(), " ".join(word for word in _GAP.split(name.lower()) if word not in _SPLITS))
    return None


def declared_split(name: str, siblings: Iterable[str]) -> str:
    """What a dataset's own split is in the lake.

    One that is held out keeps its name. Where none of them is for training, names such as `en` and `2024` only
    divide the training data.
    """
    found = splits_in(name)
    if found == {TRAIN_SPLIT} or not (found or any(TRAIN_SPLIT in splits_in(other) for other in siblings)):
        return TRAIN_SPLIT
    return re.sub(r"[^A-Za-z0-9_-]", "_", name).lstrip("_-")[:100] or "held_out"
