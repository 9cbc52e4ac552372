"""Reading a label table into columns: the newest row of each key."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.runtime.chunks import Chunk, batches, kept_rows, read_base, read_columns
from lake_core.settings.model import LabelSettings
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.labels_cells import CELL, as_cells, as_text, spellings, tidied
from lake_core.stages.shards.tasks import scan_again
from lake_format.errors import LakeError, SettingsError
from lake_format.names import did_you_mean
from lake_format.storage import Store

MOST_ROWS = 10_000_000  # a table is matched in one worker's memory

_KEYS = pa.schema({"key": pa.string(), "row": pa.int32()})


@dataclass(frozen=True)
class LabelRows:
    keys: pa.Array  # distinct. A row may stand under several spellings of its key
    rows: pa.Array  # for each key, its row's place in the columns
    count: int  # of the rows
    columns: Mapping[str, pa.ChunkedArray]  # as text
    warnings: list[str]

    def column_names(self, source: str, taken: Iterable[str]) -> dict[str, str]:
        """By their names in the dataset, the table's own. One that is taken gets the table's name in front."""
        names, known = {}, {name.lower() for name in ("id", *taken)}
        for name in self.columns:
            free = name
            while free.lower() in known:
                free = f"{source}_{free}"
            names[free] = name
            known.add(free.lower())
        return names


def read_table(store: Store, settings: LabelSettings, screening: ScreeningStage, chunks: Iterable[Chunk]) -> LabelRows:
    keys, cells, total, keyless = [_KEYS.empty_table()], [], 0, 0
    for chunk in chunks:
        own_keys, own_cells = _read_chunk(store, settings, screening, chunk)
        entries = [(key, row) for row, key in enumerate(own_keys, total) if key]
        keyless += len(own_keys) - len(entries)
        # First, so that `1` and `1.0` stay apart in a table that has both.
        entries[:0] = [(other, row) for key, row in entries for other in spellings(key) if other != key]
        keys.append(pa.table([[key for key, _ in entries], [row for _, row in entries]], schema=_KEYS))
        cells.append((len(own_keys), own_cells))
        total += len(own_keys)

    newest = _last_of_each_key(pa.concat_tables(keys))
    del keys
    used, rows = np.unique(newest["row"].to_numpy(), return_inverse=True)
    columns, warnings = {}, []
    for name in dict.fromkeys(name for _, own in cells for name in own):
        column = pa.chunked_array([own.pop(name, pa.nulls(length, CELL)) for length, own in cells], CELL).take(used)
        if column.null_count < len(column):
            columns[name], cause = tidied(column, settings)
            if cause:
                warnings.append(f"The column `{name}` of `{settings.source}` stayed text, because {cause}")
    if keyless:
        warnings.append(f"Rows of `{settings.source}` with no `{settings.key}`, which label nothing: {keyless:,}.")
    return LabelRows(newest["key"].combine_chunks(), pa.array(rows, pa.int32()), len(used), columns, warnings)


def _last_of_each_key(entries: pa.Table) -> pa.Table:
    entries = entries.combine_chunks().sort_by("key")  # the sort is stable
    is_last = np.ones(len(entries), bool)
    is_last[:-1] = pc.not_equal(entries["key"][:-1], entries["key"][1:]).to_numpy()
    return entries.filter(is_last)


def _read_chunk(
    store: Store, settings: LabelSettings, screening: ScreeningStage, chunk: Chunk
) -> tuple[list[str], dict[str, pa.Array]]:
    """Each row's key as it landed, since screening may have changed it, and its other cells as screened."""
    kept = kept_rows(read_base(store, chunk))
    screened = read_columns(store, chunk, ["id", *screening.reads], kept)
    for batch in batches(screened):
        scan_again(screening, batch, store, chunk)
    landed = read_columns(store, chunk.up_to("extracted"), ["metadata"], kept)["metadata"].to_pylist()
    rows = [orjson.loads(row) for row in screened["metadata"].to_pylist()]
    keys, has_key = [], False
    for raw, row in zip(map(orjson.loads, landed), rows, strict=True):
        name = key_column(raw, settings.key)
        has_key |= name is not None
        keys.append(key_of(raw, settings.key))
        row.pop(name, None)
    names = dict.fromkeys(name for row in rows for name in row)
    if rows and not has_key:
        raise SettingsError(
            f"The table `{settings.source}` has no column `{settings.key}` in {chunk}."
            f"{did_you_mean(settings.key, names)} Set `key` in the dataset's `labels`, or use `lake set-aside`."
        )
    return keys, {name: as_cells(rows, name) for name in names}


def check_size(source: str, chunks: Iterable[Chunk]) -> None:
    if sum(chunk.rows for chunk in chunks) > MOST_ROWS:
        raise LakeError(
            f"The table `{source}` has over {MOST_ROWS:,} rows. Set its old drops aside, "
            "or carry such values as fields of the records."
        )


def key_column(row: Mapping[str, Any], key: str) -> str | None:
    return key if key in row else next((name for name in row if name.strip().lower() == key.lower()), None)


def key_of(row: Mapping[str, Any], key: str) -> str:
    """Empty if the row has none."""
    name = key_column(row, key)
    return "" if name is None or row[name] is None else as_text(row[name]).strip()
