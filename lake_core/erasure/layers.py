"""Records in stage outputs. Every layer in a drop's folder counts, whether or not any build still uses it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.units import BASE_COLUMNS, ERASED, read_layer, write_layer
from lake_core.stages.select.ledger import LAYER as LEDGER
from lake_format.errors import DamagedError
from lake_format.storage import Store

Records = Mapping[int, Sequence[int] | None]  # by file number; None is all of the file's

_LAYERS_A_TASK = 32
_NOTE = re.compile(r"file ([0-9]+), record ([0-9]+):")


def layer_paths(store: Store, folder: str, *, with_ids: bool = False) -> Iterator[list[str]]:
    """In lists that are each a fair task."""
    starts = tuple(f"{folder}/{stage}" for stage in (("screened-", f"{LEDGER}-") if with_ids else ("",)))
    paths = sorted(e.key for e in store.list(folder) if e.key.endswith(".parquet") and e.key.startswith(starts))
    return (paths[first : first + _LAYERS_A_TASK] for first in range(0, len(paths), _LAYERS_A_TASK))


def rows_among(table: pa.Table, records: Records) -> npt.NDArray[np.bool_]:
    files, numbers = table["file"].to_numpy(), table["record"].to_numpy()
    mask = np.zeros(len(table), bool)
    for file in set(np.unique(files).tolist()) & records.keys():
        own = records[file]
        mask |= (files == file) & (own is None or np.isin(numbers, own))
    return mask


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
                table = read_layer(self.store, path, names)
            except DamagedError:
                continue  # `Blank` deletes it
            if len(names) == 3:
                table = table.append_column("duplicate_of", pa.nulls(len(table), pa.string()))
            by_id = pc.or_(pc.is_in(table["id"], ids), pc.is_in(table["duplicate_of"], twins)).to_numpy()
            found.update(zip(*table.filter(by_id | rows_among(table, self.records)).to_pydict().values(), strict=True))
        return found


@dataclass(frozen=True)
class Blank:
    """Leaves nothing of the records in these layers but their numbers."""

    store: Store
    folder: str
    paths: Sequence[str]
    records: Records

    def __str__(self) -> str:
        return f"erasing from {self.folder}"

    def run(self) -> None:
        for path in self.paths:
            try:
                self._blank(path)
            except DamagedError:
                # It cannot be searched. Without the memos, the next build computes it again.
                for entry in tuple(self.store.list(self.folder)):
                    if entry.key.endswith(".json"):
                        self.store.delete(entry.key)
                self.store.delete(path)

    def _blank(self, path: str) -> None:
        going = rows_among(read_layer(self.store, path, BASE_COLUMNS[:2]), self.records)
        if going.any():
            table, kept = read_layer(self.store, path), pa.array(np.arange(len(going)), mask=going)
            columns = {name: table[name].take(kept) for name in table.column_names}
            columns |= {"file": table["file"], "record": table["record"], "size": columns["size"].fill_null(0)}
            columns["reason"] = pc.if_else(going, ERASED, table["reason"])
            write_layer(self.store, path, pa.table(columns))
            self.store.forget_history(path)


def drop_notes(value: Any, folder: str, records: Records) -> bool:
    """Take the notes on these records, which can name their fields, out of a memo or a recipe. True if any went."""

    def is_about(note: str) -> bool:
        if not (found := _NOTE.match(note)) or int(found[1]) not in records:
            return False
        numbers = records[int(found[1])]
        return numbers is None or int(found[2]) in numbers

    changed = False
    if isinstance(value, dict) and "layers" in value:
        for layer in value["layers"] if value["folder"] == folder else ():
            notes = layer["figures"]["notes"]
            layer["figures"]["notes"] = [note for note in notes if not is_about(note)]
            changed |= notes != layer["figures"]["notes"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            changed |= drop_notes(item, folder, records)
    return changed
