"""Label tables: matched to a source's own record ids in the curated zone, and published by document `id`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lake_core.base.keys import cache_key, stored_sha256
from lake_core.base.parallel import batched
from lake_core.runtime.chunk_lists import ChunkList
from lake_core.runtime.chunks import Chunk, read_output
from lake_core.runtime.hashed import DatasetStore
from lake_core.runtime.markers import marker_path, read_marker, write_marker
from lake_core.runtime.workspace import Workspace
from lake_core.settings.model import LabelSettings
from lake_core.stages.privacy.stage import ScreeningStage
from lake_core.stages.shards.labels_cells import typed
from lake_core.stages.shards.labels_table import LabelRows, check_size, read_table
from lake_format.manifest import LabelTable
from lake_format.published import labels_key
from lake_format.schema import BUILT_IN_COLUMNS
from lake_format.storage import Store

VERSION = 2
_LEDGERS_AT_ONCE = 64
_MATCHES = pa.schema({"id": pa.string(), "is_copy": pa.bool_(), "row": pa.int32()})


@dataclass(frozen=True)
class Attachment:
    settings: LabelSettings
    screening: ScreeningStage
    table: ChunkList  # as screened
    ledgers: ChunkList | None  # of the source that it describes
    of_pictures: bool = False


def write_labels(
    workspace: Workspace, dataset: str, attachments: Sequence[Attachment], columns: Sequence[str]
) -> list[tuple[LabelTable, list[str]]]:
    """Each with its warnings. `columns` are those that the dataset's stages add, whose names no label can have."""
    tables: list[tuple[LabelTable, list[str]]] = []
    for one in attachments:
        check_size(one.settings.source, one.table.read())
        taken = (*BUILT_IN_COLUMNS, *columns, *(column for table, _ in tables for column in table.columns))
        inputs = one.table.key, one.ledgers and one.ledgers.key, *(["pictures"] if one.of_pictures else [])
        marker = marker_path(
            f"segments/{dataset}", "labels", cache_key(VERSION, one.settings.model_dump(), taken, inputs)
        )
        found = read_marker(workspace.outputs, marker)
        warnings = found.pop("warnings") if found else []
        if found and stored_sha256(workspace.published, labels_key(dataset, found["sha256"])) == found["sha256"]:
            tables.append((LabelTable(**found), warnings))
        else:
            ledgers = list(one.ledgers.read()) if one.ledgers else []
            rows = one.settings, one.screening, list(one.table.read())
            match = partial(_match, workspace.outputs, workspace.dataset_store(dataset), taken, one.of_pictures, *rows)
            [(table, warnings)] = workspace.engine.map(f"the labels of {one.settings.source}", match, [ledgers])
            write_marker(workspace.outputs, marker, vars(table) | {"warnings": warnings})
            tables.append((table, warnings))
    return tables


def _match(
    store: Store,
    dataset_store: DatasetStore,
    taken: Sequence[str],
    of_pictures: bool,
    settings: LabelSettings,
    screening: ScreeningStage,
    rows: Sequence[Chunk],
    ledgers: Sequence[Chunk],
) -> tuple[LabelTable, list[str]]:
    """`rows` are the table's, `ledgers` those of the source that it describes, and `taken` column names."""
    table = read_table(store, settings, screening, rows)
    matches, warnings = _matches(store, table, ledgers), list(table.warnings)
    unmatched = table.count - len(matches["row"].unique())
    if of_pictures and len(shared := _rows_of_several(matches)):
        matches = matches.filter(pc.invert(pc.is_in(matches["row"], shared)))
        warnings.append(
            f"Keys of `{settings.source}` that name several different pictures, which get no label: {len(shared):,}. "
            "Drops reuse file names. Land them again in folders that differ, and put the folders in the keys."
        )
    # A document takes the kept record's own row, or else that of the first of its exact copies.
    first = matches.sort_by([("id", "ascending"), ("is_copy", "ascending")]).combine_chunks()
    is_first = np.ones(len(first), bool)
    is_first[1:] = pc.not_equal(first["id"][1:], first["id"][:-1]).to_numpy()
    first = first.filter(is_first)

    source = settings.source
    names = table.column_names(source, taken)
    columns = {free: typed(table.columns[name].take(first["row"])) for free, name in names.items()}
    sha256, size = store_labels(dataset_store, pa.table({"id": first["id"].combine_chunks(), **columns}))
    types = [str(column.type) for column in columns.values()]
    return LabelTable(source, sha256, size, len(first), list(columns), unmatched, types), warnings


def _rows_of_several(matches: pa.Table) -> pa.Array:
    """A text's id is reused for its next edition, but a camera's `IMG_1.jpg` for another picture."""
    counts = matches.group_by("row").aggregate([("id", "count_distinct")])
    return counts["row"].filter(pc.greater(counts["id_count_distinct"], 1)).combine_chunks()


def _matches(store: Store, table: LabelRows, ledgers: Sequence[Chunk]) -> pa.Table:
    """Each published id with each row that names it."""
    found = [_MATCHES.empty_table()]
    for chunks in batched(ledgers, _LEDGERS_AT_ONCE):
        records = pa.concat_tables(published_records(store, chunk) for chunk in chunks)
        rows = table.rows.take(pc.index_in(records["source_id"], table.keys))
        own = pa.table([records["id"], records["reason"].is_valid(), rows], schema=_MATCHES)
        found.append(own.filter(rows.is_valid()))
    return pa.concat_tables(found)


def published_records(store: Store, ledger: Chunk) -> pa.Table:
    """The ledger's records that were published, themselves or as an exact copy."""
    rows = read_output(store, ledger.path(ledger.top), ["source_id", "id", "reason", "duplicate_of"])
    published = pc.or_kleene(rows["reason"].is_null(), pc.equal(rows["id"], rows["duplicate_of"]))
    return rows.select(["source_id", "id", "reason"]).filter(published)


def store_labels(dataset_store: DatasetStore, table: pa.Table) -> tuple[str, int]:
    """The file's SHA-256 and size."""
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_statistics=False, store_schema=False)
    data = sink.getvalue().to_pybytes()
    sha256 = hashlib.sha256(data).hexdigest()
    dataset_store.add_with_copy(labels_key(dataset_store.dataset, sha256), data)
    return sha256, len(data)
