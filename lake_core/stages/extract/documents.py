"""From landed files to Arrow batches with one row for each raw record."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.contract import InputFile
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.modality import Modality

_BATCH_BYTES = 2 << 20
_ROW_OVERHEAD = 128

_COLUMNS = [
    pa.field("file", pa.int32()),
    pa.field("record", pa.int64()),
    pa.field("raw_bytes", pa.int64()),
    pa.field("reason", pa.string()),
    pa.field("detail", pa.string()),
    pa.field("key", pa.uint64()),
    *(pa.field(name, pa.string()) for name in ("source_id", "url", "license", "text", "messages", "metadata")),
]


def document_schema(modality: Modality) -> pa.Schema:
    return pa.schema(_COLUMNS + ([pa.field(modality.binary, pa.binary())] if modality.binary else []))


def read_documents(
    files: Iterable[InputFile], settings: ReadingSettings, modality: Modality
) -> Iterator[pa.RecordBatch]:
    """Batches of about 2 MB, in the order of the files and their records. A row with no `reason` is a document."""
    schema = document_schema(modality)
    convert = modality.converter(settings).convert
    rows: list[tuple[Any, ...]] = []
    size = 0
    for file in files:
        number, name = file.number, file.name
        with file.open() as content:
            for record in read_records(content, name, file.piece):
                if file.caption and record.form == "image":
                    record.attached += _sidecar(file)
                document = convert(record, name)
                rows.append((number, record.number, record.raw_bytes, *document))
                _, _, _, _, _, _, text, messages, metadata, image = document
                size += _ROW_OVERHEAD + len(text or "")
                if messages or metadata or image:
                    size += len(messages or "") + len(metadata or "") + len(image or b"")
                if size >= _BATCH_BYTES:
                    yield _batch(rows, schema)
                    rows, size = [], 0
    if rows:
        yield _batch(rows, schema)


def _sidecar(file: InputFile) -> tuple[RawRecord, ...]:
    assert file.caption
    with file.caption() as content:
        return tuple(islice(read_records(content, "caption.txt"), 1))


def _batch(rows: list[tuple[Any, ...]], schema: pa.Schema) -> pa.RecordBatch:
    columns = zip(*rows, strict=True)
    arrays = [pa.array(column, field.type) for field, column in zip(schema, columns, strict=False)]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
