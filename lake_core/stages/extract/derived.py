"""The records of a drop that was made from a version: JSON Lines, which docs/format.md describes.

A record whose content is its parent's has none. That is read from the parent's shard.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from lake_core.base.parallel import batched_by_size
from lake_core.runtime.parents import ParentShard
from lake_core.stages.extract.contract import GIVEN_SPLIT, HELD, SIGNALS
from lake_core.stages.extract.documents import records_in
from lake_core.stages.extract.input_file import InputFile
from lake_core.stages.extract.records import RawRecord
from lake_format.errors import MissingObjectError
from lake_format.schema import PARENTS, TRAIN_SPLIT

RECORD_START = b'{"parents":['
UNCHANGED = "unchanged"  # in a record: the names of the columns that it takes from its parent
GENERATED = "generated"  # in a record: true if a model answered for it

_BATCH_BYTES, _BATCH_RECORDS = 2 << 20, 2000


def derived_documents(
    files: Iterable[InputFile], schema: pa.Schema, parent: ParentShard | None, held: Container[tuple[int, int]]
) -> Iterator[pa.RecordBatch]:
    """As `read_documents`."""
    for file in files:
        with file.open() as content:
            records = records_in(file, content)
            for some in batched_by_size(records, lambda record: record.raw_bytes, _BATCH_BYTES, _BATCH_RECORDS):
                for record in some:
                    if (file.number, record.number) in held and not record.reason:
                        record.reason = HELD
                fill_in_parents(some, parent)
                yield pa.RecordBatch.from_pylist([_row(file.number, record) for record in some], schema)


def fill_in_parents(records: Sequence[RawRecord], parent: ParentShard | None) -> None:
    """Give each the content that it left with its parent."""
    waiting = [record for record in records if not record.reason and record.fields and UNCHANGED in record.fields]
    fields = [record.fields or {} for record in waiting]
    if not (fields and parent):
        return
    columns = sorted({name for own in fields for name in own[UNCHANGED]})
    rows = parent.rows_by_id({own[PARENTS][0] for own in fields}, columns)
    for record, own in zip(waiting, fields, strict=True):
        if row := rows.get(own[PARENTS][0]):
            own |= {name: row[name] for name in own[UNCHANGED]}
            record.form = "row"  # its fields count, and not its bytes
        else:
            raise MissingObjectError(
                f"A document of `{parent.dataset}` is erased, and what was made from it not yet. Run `lake build`."
            )


def parents_of(record: RawRecord) -> list[str]:
    return (record.fields or {}).get(PARENTS, [])


def _row(file: int, record: RawRecord) -> dict[str, Any]:
    fields: Mapping[str, Any] = record.fields or {}
    row = {"file": file, "record": record.number, "raw_bytes": record.raw_bytes, "key": fields.get("key", 0)}
    row |= {"source_id": fields.get("id"), "url": fields.get("url"), PARENTS: fields.get(PARENTS)}
    reason = record.reason or fields.get("reason")
    if reason:
        return row | {"reason": reason, "detail": record.detail or fields.get("detail")}
    split = None if fields["split"] == TRAIN_SPLIT else fields["split"]
    return {**fields, **fields.get("columns", {}), **row, GIVEN_SPLIT: split, SIGNALS: fields.get("opt_out")}
