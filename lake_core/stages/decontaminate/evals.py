"""An eval file, read and indexed once in each process."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from lake_core.runtime.artifacts import Artifact
from lake_core.stages.decontaminate.index import Index, build_index
from lake_core.stages.decontaminate.items import SHORTEST, Item, make_items
from lake_core.stages.decontaminate.matches import TEXT, closest_texts
from lake_core.stages.dedup.words import I64, U64
from lake_core.stages.extract import encodings
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.records import RawRecord
from lake_format.errors import SettingsError

# A dataset may name dozens of sets, and every batch needs them all, so none is let go.
_loaded: dict[tuple[str, str, tuple[str, ...]], "LoadedSet"] = {}


class Overlap(NamedTuple):
    item: str  # its label, never its text
    words: int
    needed: int

    @property
    def contained(self) -> bool:
        return self.words >= self.needed


@dataclass(frozen=True)
class LoadedSet:
    labels: list[str]
    index: Index | None  # None if it has no text to look for

    @property
    def coverage(self) -> tuple[int, int]:
        return (len(np.unique(self.index.item[self.index.texts])) if self.index else 0), len(self.labels)

    def overlaps(self, words: U64, offsets: I64) -> dict[int, Overlap]:
        """By document, for those that share five words in a row with an item: the item that they are closest to."""
        if self.index is None:
            return {}
        closest = closest_texts(words, offsets, self.index)
        rows = np.flatnonzero(closest[:, TEXT] >= 0)
        return {
            row: Overlap(self.labels[self.index.item[text]], found, needed)
            for row, (text, found, needed) in zip(rows.tolist(), closest[rows].tolist(), strict=True)
        }


def load_set(file: Artifact, fields: tuple[str, ...], has_pictures: bool = False) -> LoadedSet:
    """`has_pictures` says that some of its pictures are looked for, so that it needs no text."""
    key = (file.sha256, file.name, fields)
    if key not in _loaded:
        items = read_items(file, fields)
        index = build_index(items)
        _loaded[key] = LoadedSet([item.label for item in items], index if len(index.grams) else None)
    if _loaded[key].index is None and not has_pictures:
        raise SettingsError(
            f"The eval set {file.name} has no item to look for, so it would clear every document. An item needs "
            f"{SHORTEST} words or more that are not a stock phrase. Check the file"
            + (" and its `fields`." if fields else ".")
        )
    return _loaded[key]


def read_items(file: Artifact, fields: tuple[str, ...]) -> list[Item]:
    with file.path().open("rb") as content:
        records = list(read_records(content, PurePath(file.name).name))
    values = [value for record in records for value in _values(record, file.name)]
    if len(values) == 1 and not any(field.split(".")[0] in values[0] for field in fields):
        values = _unwrapped(values[0])
    if values and records[0].form == "row" and not fields and any(len(name.split()) >= SHORTEST for name in values[0]):
        # A table with no header, as MMLU has: what was taken for the names of the columns is the first item.
        rows = [[re.sub(r" \(\d+\)$", "", name) for name in values[0]], *(row.values() for row in values)]
        values = [{f"column {place}": cell for place, cell in enumerate(row, 1)} for row in rows]
    return make_items(values, fields, file.name)


def _values(record: RawRecord, name: str) -> Iterator[dict[str, Any]]:
    if record.fields is not None:
        yield record.fields
    elif record.form == "text":
        text = encodings.decode(record.body, encodings.legacy_encoding(record.body))
        yield from ({"text": line} for line in text.splitlines() if line.strip())
    elif record.form == "image":
        yield from (value for sidecar in record.attached for value in _values(sidecar, name))
    elif (bare := _bare_json(record.body)) is not None:
        yield {"text": bare}
    elif record.reason not in ("skipped", "no_text"):
        # Going on without it would let that item through, and nobody would know.
        problem = record.detail or "it is not JSONL, JSON, CSV, TSV, Parquet or plain text"
        raise SettingsError(f"The eval set {name} cannot be read in full: {problem}.")


def _bare_json(source: bytes) -> str | list[Any] | None:
    """An item that is a string or a list, where a document would have to be an object."""
    try:
        value = json.loads(source)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, str | list) else None


def _unwrapped(only: dict[str, Any]) -> list[dict[str, Any]]:
    """The items of a file that is one object: lists of them under any key, columns, or items by their ids."""
    values = list(only.values())
    lists = [value for value in values if isinstance(value, list) and value]
    if records := [item for items in lists for item in items if isinstance(item, dict) and "role" not in item]:
        return records
    if len(lists) == len(values) and len({len(column) for column in lists}) == 1:
        return [dict(zip(only, row, strict=True)) for row in zip(*lists, strict=True)]
    if len(values) > 1 and all(isinstance(value, dict) for value in values):
        if all(key.isdigit() for value in values for key in value):  # columns, as pandas writes them
            return [{name: column.get(row) for name, column in only.items()} for row in values[0]]
        return [{"id": key, **value} for key, value in only.items()]
    return [only]
