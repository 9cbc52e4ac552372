"""Taking records out of stage outputs: every one in a drop's folder, whether or not any build still uses it."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.keys import stored_sha256
from lake_core.base.tasks import Engine
from lake_core.erasure.find.outputs import OutputGroup, output_groups
from lake_core.erasure.rewrite.rewriter import UNKNOWN, Rewriter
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

_NOTE = re.compile(r"file ([0-9]+), record ([0-9]+):")


def erase_from_outputs(
    history: History, engine: Engine, rewriter: Rewriter, records: Mapping[str, Records]
) -> dict[str, str]:
    """`records` are by drop folder. Returns the new hashes of the ledgers that the history names, by path."""
    store = history.zones.curated
    forget_totals(store)
    forget_drops(store, [drop for own in history.drops().values() for drop in own if drop.folder in records])
    ledgers: dict[str, str] = {}
    for folder in records:
        ledgers |= history.hashes_below(f"curated/{folder}/{LEDGER}-")
    hashes = dict.fromkeys(ledgers, UNKNOWN)  # unless it turns out to be there
    groups = [group for folder in records for group in output_groups(store, folder)]
    going = [records[group.folder] for group in groups]
    expected = [{path: ledgers.get(f"curated/{path}") for path in group.paths} for group in groups]
    for found in engine.map("rewriting stage outputs", partial(_erase_rows, rewriter), groups, going, expected):
        hashes |= {f"curated/{path}": sha256 for path, sha256 in found.items()}
    for folder, own in records.items():
        for key, marker in markers_with_notes(store, folder, own):
            write_marker(store, key, marker)
            store.forget_history(key)
    known = history.hashes(hashes)
    return {path: sha256 for path, sha256 in hashes.items() if sha256 != known[path]}


def _erase_rows(
    rewriter: Rewriter, group: OutputGroup, records: Records, expected: Mapping[str, str | None]
) -> dict[str, str]:
    """`expected` has the hashes of the ledgers that the history names. Returns their new ones."""
    store, hashes = group.store, {}
    for path, sha256 in expected.items():
        try:
            if sha256 is not None:
                hashes[path] = rewriter.is_done(store, path) or _rewrite_ledger(rewriter, store, path, records, sha256)
            elif table := _blanked(store, path, records):
                write_output(store, path, table)
            store.forget_history(path)
        except DamagedError:
            # It cannot be searched. Without the markers, the next build computes it again.
            for entry in tuple(store.list(group.folder)):
                if entry.key.endswith(".json"):
                    store.delete(entry.key)
            store.delete(path)
    return hashes


def _rewrite_ledger(rewriter: Rewriter, store: Store, path: str, records: Records, expected: str) -> str:
    """One that has been altered loses the records too, and gets no hash that would vouch for it."""
    is_intact, table = stored_sha256(store, path) == expected, _blanked(store, path, records)
    if table and is_intact:
        return rewriter.write(store, path, lambda out: out.write(encode_ledger(table)))
    if table:
        write_ledger(store, path, table)
    return expected if is_intact else UNKNOWN


def _blanked(store: Store, path: str, records: Records) -> pa.Table | None:
    """The output with only the records' numbers, and the hashed rules of sites' policies. None if it is so already."""
    if not is_whole(store.read(path)):
        raise DamagedError(path)
    if not holds_any(store, path, records):
        return None
    table = read_output(store, path)
    going = rows_among(table, records)
    kept = pa.array(np.arange(len(going)), mask=going)
    columns = {name: table[name].take(kept) for name in table.column_names}
    columns |= {"file": table["file"], "record": table["record"], "size": columns["size"].fill_null(0)}
    columns["reason"] = pc.if_else(going, ERASED, table["reason"])
    if SIGNALS in columns:
        whole_files = {file: None for file, own in records.items() if own is None}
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
        found = _NOTE.match(note)
        if not found or int(found[1]) not in records:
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
