"""Label tables: matched to a source's own record ids in the curated zone, and published by document `id`."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lake_core.base.keys import cache_key, stored_sha256
from lake_core.runtime.hashed import Shelf
from lake_core.runtime.memos import memo_path, recall, remember
from lake_core.runtime.pages import Pages
from lake_core.runtime.units import Unit, batches, kept_rows, read_base, read_columns, read_layer
from lake_core.runtime.workspace import Workspace
from lake_core.settings.model import LabelSettings
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.labels_cells import BOOLEANS, INTEGER, NUMBER, as_text, spellings, tidy_columns
from lake_core.stages.shards.tasks import scan_again
from lake_format.errors import LakeError, SettingsError
from lake_format.manifest import LabelTable
from lake_format.names import did_you_mean
from lake_format.published import labels_key
from lake_format.schema import BUILT_IN_COLUMNS
from lake_format.storage import Store

VERSION = 2
MOST_ROWS = 10_000_000  # a table is matched in one worker's memory
Rows = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Attachment:
    settings: LabelSettings
    screening: ScreeningStage
    table: Pages  # as screened
    ledgers: Pages | None  # of the source that it describes


@dataclass(frozen=True)
class _Attached:
    settings: LabelSettings
    screening: ScreeningStage
    table: Sequence[Unit]
    ledgers: Sequence[Unit]


def write_labels(
    workspace: Workspace, dataset: str, attachments: Sequence[Attachment], columns: Sequence[str]
) -> list[tuple[LabelTable, list[str]]]:
    """Each with its warnings. `columns` are those that the dataset's stages add, whose names no label can have."""
    tables: list[tuple[LabelTable, list[str]]] = []
    for one in attachments:
        check_size(one.settings.source, one.table.units())
        taken = (*BUILT_IN_COLUMNS, *columns, *(column for table, _ in tables for column in table.columns))
        inputs = one.table.key, one.ledgers and one.ledgers.key
        memo = memo_path(f"segments/{dataset}", "labels", cache_key(VERSION, one.settings.model_dump(), taken, inputs))
        found = recall(workspace.outputs, memo)
        warnings = found.pop("warnings") if found else []
        if found and stored_sha256(workspace.published, labels_key(dataset, found["sha256"])) == found["sha256"]:
            tables.append((LabelTable(**found), warnings))
        else:
            ledgers = list(one.ledgers.units()) if one.ledgers else []
            attached = _Attached(one.settings, one.screening, list(one.table.units()), ledgers)
            match = _Match(workspace.outputs, workspace.shelf(dataset), attached, taken)
            [(table, warnings)] = workspace.engine.run("labels", [match])
            remember(workspace.outputs, memo, vars(table) | {"warnings": warnings})
            tables.append((table, warnings))
    return tables


@dataclass(frozen=True)
class _Match:
    store: Store
    shelf: Shelf
    attachment: _Attached
    taken: tuple[str, ...]  # column names

    def __str__(self) -> str:
        return f"the labels of {self.attachment.settings.source}"

    def run(self) -> tuple[LabelTable, list[str]]:
        own = self.attachment
        by_key, warnings = _read_table(self.store, own.settings, own.screening, own.table)
        matches = self._matches(pa.array(list(by_key), pa.string()))
        ids = sorted(matches)
        rows = [by_key[matches[one][0]] for one in ids]
        source, columns = self.attachment.settings.source, {"id": pa.array(ids, pa.string())}
        for free, name in column_names(source, by_key, self.taken).items():
            columns[free] = typed([row.get(name) for row in rows])
        sha256, size = store_labels(self.shelf, pa.table(columns))
        # A row may stand under several spellings of its key.
        matched = {id(by_key[key]) for keys in matches.values() for key in keys}
        unmatched = len(set(map(id, by_key.values())) - matched)
        names = list(columns)[1:]
        types = [str(columns[name].type) for name in names]
        return LabelTable(source, sha256, size, len(ids), names, unmatched, types), warnings

    def _matches(self, keys: pa.Array) -> dict[str, list[str]]:
        """For each published id, the keys that name it: the kept record's own first, then its exact copies'."""
        found: dict[str, list[str]] = {}
        for unit in self.attachment.ledgers:
            for row in published_records(self.store, unit, keys).to_pylist():
                own = found.setdefault(row["id"], [])
                own.insert(0 if row["reason"] is None else len(own), row["source_id"])
        return found


def rows_by_key(store: Store, settings: LabelSettings, screening: ScreeningStage, units: Iterable[Unit]) -> Rows:
    """The newest row of a key wins."""
    return _read_table(store, settings, screening, units)[0]


def _read_table(
    store: Store, settings: LabelSettings, screening: ScreeningStage, units: Iterable[Unit]
) -> tuple[Rows, list[str]]:
    """With the warnings about it."""
    by_key: dict[str, dict[str, Any]] = {}
    keyless = 0
    for unit in units:
        rows = list(_rows(store, settings, screening, unit))
        keyless += sum(not key for key, _ in rows)
        if not settings.as_given:  # first, so that `1` and `1.0` stay apart in a table that has both
            by_key.update((other, row) for key, row in rows for other in spellings(key))
        by_key.update(rows)
    by_key.pop("", None)
    distinct = {id(row): row for row in by_key.values()}
    warnings = [] if settings.as_given else tidy_columns(distinct.values(), settings)
    if keyless:
        warnings.append(f"Rows of `{settings.source}` with no `{settings.key}`, which label nothing: {keyless:,}.")
    return by_key, warnings


def column_names(source: str, by_key: Rows, taken: Iterable[str]) -> dict[str, str]:
    """By their names in the dataset, the table's own. One that is taken gets the table's name in front."""
    names, known = {}, {name.lower() for name in ("id", *taken)}
    for name in dict.fromkeys(name for row in by_key.values() for name in row):
        free = name
        while free.lower() in known:
            free = f"{source}_{free}"
        names[free] = name
        known.add(free.lower())
    return names


def check_size(source: str, units: Iterable[Unit]) -> None:
    if sum(unit.rows for unit in units) > MOST_ROWS:
        raise LakeError(
            f"The table `{source}` has over {MOST_ROWS:,} rows. Set its old drops aside, "
            "or carry such values as fields of the records."
        )


def _rows(
    store: Store, settings: LabelSettings, screening: ScreeningStage, unit: Unit
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row's key as it landed, since screening may have changed it, with its other cells as screened."""
    kept = kept_rows(read_base(store, unit))
    screened = read_columns(store, unit, ["id", *screening.reads], kept)
    for batch in batches(screened):
        scan_again(screening, batch, store, unit)
    landed = read_columns(store, unit.up_to("extracted"), ["metadata"], kept)["metadata"].to_pylist()
    seen: set[str] = set()
    keyed = 0
    for raw, clean in zip(map(orjson.loads, landed), map(orjson.loads, screened["metadata"].to_pylist()), strict=True):
        seen.update(clean)
        name = key_column(raw, settings.key)
        keyed += name is not None
        yield key_of(raw, settings.key), {other: cell for other, cell in clean.items() if other != name}
    if landed and not keyed:
        raise SettingsError(
            f"The table `{settings.source}` has no column `{settings.key}` in {unit}."
            f"{did_you_mean(settings.key, seen)} Set `key` in the dataset's `labels`, or use `lake set-aside`."
        )


def key_column(row: Mapping[str, Any], key: str) -> str | None:
    return key if key in row else next((name for name in row if name.strip().lower() == key.lower()), None)


def key_of(row: Mapping[str, Any], key: str) -> str:
    """Empty if the row has none."""
    name = key_column(row, key)
    return "" if name is None or row[name] is None else as_text(row[name]).strip()


def published_records(store: Store, ledger: Unit, keys: pa.Array) -> pa.Table:
    """The ledger's records with these ids of their own that were published, themselves or as an exact copy."""
    rows = read_layer(store, ledger.path(ledger.top), ["source_id", "id", "reason", "duplicate_of"])
    published = pc.or_kleene(rows["reason"].is_null(), pc.equal(rows["id"], rows["duplicate_of"]))
    return rows.filter(pc.and_(published, pc.is_in(rows["source_id"], keys)))


def store_labels(shelf: Shelf, table: pa.Table) -> tuple[str, int]:
    """The file's SHA-256 and size."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_statistics=False, store_schema=False)
    data = sink.getvalue().to_pybytes()
    sha256 = hashlib.sha256(data).hexdigest()
    shelf.add_with_copy(labels_key(shelf.dataset, sha256), data)
    return sha256, len(data)


def typed(cells: Sequence[object]) -> pa.Array:
    """A column of the narrowest type that loses nothing: `4` becomes a number, and `007` stays text."""
    texts = [None if cell in (None, "") else as_text(cell) for cell in cells]
    present = [text for text in texts if text is not None]
    if present and all(text.lower() in BOOLEANS for text in present):
        return pa.array([text and BOOLEANS[text.lower()] for text in texts], pa.bool_())
    for pattern, kind in ((INTEGER, pa.int64()), (NUMBER, pa.float64())):
        if present and all(map(pattern.fullmatch, present)):
            return pa.array(texts, pa.string()).cast(kind)
    return pa.array(texts, pa.string())
