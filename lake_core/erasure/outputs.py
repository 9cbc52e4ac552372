"""Records in stage outputs. Every output in a drop's folder counts, whether or not any build still uses it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import stored_sha256
from lake_core.base.tasks import Engine
from lake_core.erasure.found import Found, Hit
from lake_core.erasure.needles import Needles
from lake_core.erasure.rewriting import UNKNOWN, Rewriter
from lake_core.erasure.selectors import Selector, selectors_of_url
from lake_core.history.log import History
from lake_core.runtime.chunks import (
    BASE_COLUMNS,
    ERASED,
    Records,
    encode_ledger,
    is_whole,
    read_output,
    rows_among,
    write_ledger,
    write_output,
)
from lake_core.runtime.markers import read_marker, write_marker
from lake_core.runtime.totals import forget_totals
from lake_core.stages.dedup.index import forget_drops
from lake_core.stages.extract.contract import SIGNALS
from lake_core.stages.extract.site_policies import STORED
from lake_core.stages.select.ledger import OUTPUT as LEDGER
from lake_format.errors import DamagedError
from lake_format.storage import Store

_OUTPUTS_A_TASK = 32
_NOTE = re.compile(r"file ([0-9]+), record ([0-9]+):")


def output_paths(store: Store, folder: str, *stages: str) -> Iterator[list[str]]:
    """In lists that are each a fair task."""
    starts = tuple(f"{folder}/{stage}-" for stage in stages) or ("",)
    paths = sorted(e.key for e in store.list(folder) if e.key.endswith(".parquet") and e.key.startswith(starts))
    return (paths[first : first + _OUTPUTS_A_TASK] for first in range(0, len(paths), _OUTPUTS_A_TASK))


@dataclass(frozen=True)
class Identify:
    """Gives (file, record, id, the id of its twin) for these records, those with these ids, and copies of `twins`."""

    store: Store
    paths: Sequence[str]
    records: Records
    ids: frozenset[str]
    twins: frozenset[str]

    def __str__(self) -> str:
        return f"the ids in {self.paths[0]}"

    def run(self) -> set[tuple[int, int, str | None, str | None]]:
        found: set[tuple[int, int, str | None, str | None]] = set()
        ids, twins = pa.array(self.ids, pa.string()), pa.array(self.twins, pa.string())
        for path in self.paths:
            names = ["file", "record", "id", "duplicate_of"][: 4 if f"/{LEDGER}-" in path else 3]
            try:
                table = read_output(self.store, path, names)
            except DamagedError:
                continue  # `Blank` deletes it
            if len(names) == 3:
                table = table.append_column("duplicate_of", pa.nulls(len(table), pa.string()))
            by_id = pc.or_(pc.is_in(table["id"], ids), pc.is_in(table["duplicate_of"], twins)).to_numpy()
            found.update(zip(*table.filter(by_id | rows_among(table, self.records)).to_pydict().values(), strict=True))
        return found


@dataclass(frozen=True)
class SearchOutputs:
    """Finds the records of some of a holding's files that match a selector, as they were extracted."""

    store: Store
    paths: Sequence[str]
    holding: int
    files: Sequence[int]
    selectors: frozenset[Selector]

    def __str__(self) -> str:
        return f"searching {self.paths[0]}"

    def run(self) -> Found:
        found, needles = Found(), Needles(self.selectors)
        for path in self.paths:
            try:
                table = read_output(self.store, path)
            except DamagedError:
                continue
            rows = table.filter(rows_among(table, dict.fromkeys(self.files))).drop_columns("reason").to_pylist()
            for row in rows:
                text = "\n|\n".join(value for value in row.values() if isinstance(value, str))
                for one in self.selectors.intersection(
                    [*selectors_of_url(row.get("url") or ""), *needles.within(text)]
                ):
                    found.note((self.holding, row["file"]), row["record"], Hit(one.kind, selectors=frozenset([one])))
                    found.matched.add(one)
        return found


def erase_from_outputs(
    history: History, engine: Engine, rewriter: Rewriter, records: Mapping[str, Records]
) -> dict[str, str]:
    """`records` are by drop folder. Returns the new hashes of the ledgers that the history names, by path."""
    store, tasks = history.zones.curated, []
    hashes: dict[str, str] = {}
    forget_totals(store)
    forget_drops(store, [drop for own in history.drops().values() for drop in own if drop.folder in records])
    for folder, own in records.items():
        ledgers = history.hashes_below(f"curated/{folder}/{LEDGER}-")
        hashes |= dict.fromkeys(ledgers, UNKNOWN)  # unless it turns out to be there
        for paths in output_paths(store, folder):
            due = {path: ledgers[f"curated/{path}"] for path in paths if f"curated/{path}" in ledgers}
            tasks.append(Blank(store, rewriter, folder, paths, own, due))
    for found in engine.run("rewriting stage outputs", tasks):
        hashes |= {f"curated/{path}": sha256 for path, sha256 in found.items()}
    for folder, own in records.items():
        for key, marker in markers_with_notes(store, folder, own):
            write_marker(store, key, marker)
            store.forget_history(key)
    known = history.hashes(hashes)
    return {path: sha256 for path, sha256 in hashes.items() if sha256 != known[path]}


@dataclass(frozen=True)
class Blank:
    """Leaves nothing of the records in these outputs but their numbers, and the hashed rules of sites' policies."""

    store: Store
    rewriter: Rewriter
    folder: str
    paths: Sequence[str]
    records: Records
    ledgers: Mapping[str, str]  # the hashes of those that the history names

    def __str__(self) -> str:
        return f"erasing from {self.folder}"

    def run(self) -> dict[str, str]:
        hashes = {}
        for path in self.paths:
            try:
                if path in self.ledgers:
                    hashes[path] = self.rewriter.is_done(self.store, path) or self._blank_ledger(path)
                elif table := self._blanked(path):
                    write_output(self.store, path, table)
                self.store.forget_history(path)
            except DamagedError:
                # It cannot be searched. Without the markers, the next build computes it again.
                for entry in tuple(self.store.list(self.folder)):
                    if entry.key.endswith(".json"):
                        self.store.delete(entry.key)
                self.store.delete(path)
        return hashes

    def _blank_ledger(self, path: str) -> str:
        """One that has been altered loses the records too, and gets no hash that would vouch for it."""
        due = self.ledgers[path]
        true, table = stored_sha256(self.store, path) == due, self._blanked(path)
        if table and true:
            return self.rewriter.write(self.store, path, lambda out: out.write(encode_ledger(table)))
        if table:
            write_ledger(self.store, path, table)
        return due if true else UNKNOWN

    def _blanked(self, path: str) -> pa.Table | None:
        if not is_whole(self.store.read(path)):
            raise DamagedError(path)
        if not holds_any(self.store, path, self.records):
            return None
        table = read_output(self.store, path)
        going = rows_among(table, self.records)
        kept = pa.array(np.arange(len(going)), mask=going)
        columns = {name: table[name].take(kept) for name in table.column_names}
        columns |= {"file": table["file"], "record": table["record"], "size": columns["size"].fill_null(0)}
        columns["reason"] = pc.if_else(going, ERASED, table["reason"])
        if SIGNALS in columns:
            whole_files = {file: None for file, own in self.records.items() if own is None}
            is_policy = pc.match_substring_regex(table[SIGNALS], STORED).fill_null(False).to_numpy()
            columns[SIGNALS] = pc.if_else(is_policy & ~rows_among(table, whole_files), table[SIGNALS], columns[SIGNALS])
        return pa.table(columns)


def holds_any(store: Store, path: str, records: Records) -> bool:
    base = read_output(store, path, BASE_COLUMNS[:3])
    return bool(set(base["reason"].filter(rows_among(base, records)).unique().to_pylist()) - {ERASED})


def markers_with_notes(store: Store, folder: str, records: Records) -> Iterator[tuple[str, Any]]:
    """Each marker that has a note on these records, as it is without. One that cannot be read comes as None."""
    for key in [entry.key for entry in store.list(folder)]:
        if key.endswith(".json") and key.startswith(f"{folder}/extracted-"):
            marker = read_marker(store, key)
            if marker is None or drop_notes(marker, folder, records):
                yield key, marker


def drop_notes(value: Any, folder: str, records: Records) -> bool:
    """Take the notes on these records, which can name their fields, out of a marker or a recipe. True if any went."""

    def is_about(note: str) -> bool:
        if not (found := _NOTE.match(note)) or int(found[1]) not in records:
            return False
        numbers = records[int(found[1])]
        return numbers is None or int(found[2]) in numbers

    changed = False
    if isinstance(value, dict) and "layers" in value:
        for output in value["layers"] if value["folder"] == folder else ():
            notes = output["figures"]["notes"]
            output["figures"]["notes"] = [note for note in notes if not is_about(note)]
            changed |= notes != output["figures"]["notes"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            changed |= drop_notes(item, folder, records)
    return changed
