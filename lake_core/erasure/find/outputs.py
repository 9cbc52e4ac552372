"""Finding records in stage outputs, which have their ids and what dedup decided about them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.parallel import batched
from lake_core.erasure.find.files import Place
from lake_core.erasure.find.hits import Cause, Hit, ScanResult
from lake_core.erasure.selectors import Selectors, selectors_of_url
from lake_core.erasure.text.patterns import TextMatcher
from lake_core.runtime.chunks import (
    Records,
    read_output,
    rows_among,
)
from lake_core.stages.select.ledger import OUTPUT as LEDGER
from lake_core.stages.semantic.dedup import STAGE as SEMANTIC
from lake_format.errors import DamagedError
from lake_format.schema import PARENTS
from lake_format.storage import Store

_OUTPUTS_A_TASK = 32


@dataclass(frozen=True)
class OutputGroup:
    """The stage outputs that one task reads, all of one drop."""

    store: Store
    folder: str
    paths: Sequence[str]

    @property
    def where(self) -> str:
        return self.paths[0]


class RecordId(NamedTuple):
    place: Place
    record: int
    id: str | None
    twin: str | None  # the id of the kept document for which dedup removed it
    is_kept: bool | None = None  # by a ledger
    output: str = ""  # the path that it was read from


def output_groups(store: Store, folder: str, *stages: str) -> list[OutputGroup]:
    starts = tuple(f"{folder}/{stage}-" for stage in stages) or ("",)
    paths = sorted(e.key for e in store.list(folder) if e.key.endswith(".parquet") and e.key.startswith(starts))
    return [OutputGroup(store, folder, some) for some in batched(paths, _OUTPUTS_A_TASK)]


def read_ids(
    group: OutputGroup, at: int, records: Records, ids: frozenset[str], twins: frozenset[str]
) -> set[RecordId]:
    """Of these records of the file set `at`, of those with these ids, and of the copies of `twins`."""
    found: set[RecordId] = set()
    wanted, originals = pa.array(ids, pa.string()), pa.array(twins, pa.string())
    for path in group.paths:
        is_ledger = f"/{LEDGER}-" in path
        names = ["file", "record", "id", "reason", "duplicate_of"] if is_ledger else ["file", "record", "id"]
        try:
            table = read_output(group.store, path, names)
        except DamagedError:
            continue  # the rewrite deletes it
        if not is_ledger:
            table = table.append_column("duplicate_of", pa.nulls(len(table), pa.string()))
        else:  # a text that only means the same is someone else's, and no copy
            is_semantic = pc.starts_with(table["reason"], SEMANTIC).fill_null(False)
            copied = pc.if_else(is_semantic, None, table["duplicate_of"])
            table = table.drop_columns("duplicate_of").append_column("duplicate_of", copied)
        by_id = pc.or_(pc.is_in(table["id"], wanted), pc.is_in(table["duplicate_of"], originals)).to_numpy()
        for row in table.filter(by_id | rows_among(table, records)).to_pylist():
            is_kept = row["reason"] is None if is_ledger else None
            found.add(RecordId((at, row["file"]), row["record"], row["id"], row["duplicate_of"], is_kept, path))
    return found


def read_keys(group: OutputGroup, records: Records) -> set[int]:
    """Of these records, as extraction gave them. A record's key can come from its sidecar."""
    found: set[int] = set()
    for path in group.paths:
        with suppress(DamagedError):
            table = read_output(group.store, path, ["file", "record", "key"])
            found.update(table.filter(rows_among(table, records))["key"].drop_null().to_pylist())
    return found


def scan_outputs(group: OutputGroup, at: int, files: set[int], selectors: Selectors) -> ScanResult:
    """The records of these files of the file set `at` that match a selector, as they were extracted."""
    found, matcher = ScanResult(), TextMatcher(selectors)
    images = frozenset(one for one in selectors if one.kind == "image")
    for path in group.paths:
        try:
            table = read_output(group.store, path)
        except DamagedError:
            continue
        for row in table.filter(rows_among(table, dict.fromkeys(files))).drop_columns("reason").to_pylist():
            text = "\n|\n".join(value for value in row.values() if isinstance(value, str))
            for one in selectors.intersection([*selectors_of_url(row.get("url") or ""), *matcher.within(text)]):
                found.note((at, row["file"]), row["record"], Hit(one.kind, selectors=frozenset([one])))
                found.matched.add(one)
            if images and row.get("image"):
                from lake_core.erasure.find.pictures import note_picture  # it loads slow libraries

                note_picture(found, (at, row["file"]), row["record"], row["image"], images)
    return found


def children_in_outputs(group: OutputGroup, at: int, files: set[int], parents: Mapping[str, Selectors]) -> ScanResult:
    """The records of these files of the file set `at` that have one of these parents."""
    found = ScanResult()
    for path in group.paths:
        try:
            table = read_output(group.store, path, ["file", "record", PARENTS])
        except DamagedError:
            continue
        for row in table.filter(rows_among(table, dict.fromkeys(files))).to_pylist():
            for id in parents.keys() & (row[PARENTS] or ()):
                found.note((at, row["file"]), row["record"], Hit(Cause.MADE_FROM, selectors=parents[id]))
    return found
