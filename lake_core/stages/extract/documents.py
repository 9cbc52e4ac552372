"""From landed files to Arrow batches with one row for each raw record."""

from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa

from lake_core.settings.reading import ReadingSettings
from lake_core.stages.extract.captions import file_named
from lake_core.stages.extract.contract import HELD, REMARKS, SIDECAR_SUFFIXES, SIGNALS, suffix_of
from lake_core.stages.extract.conversion import Document
from lake_core.stages.extract.draws import drawn
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.input_file import InputFile
from lake_core.stages.extract.pdf.scans import with_scans_read
from lake_core.stages.extract.picture_files import NoPicture
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.remarks import TEXT_BESIDE
from lake_core.stages.extract.signals import signals_of
from lake_core.stages.extract.undecodable import without_undecodable
from lake_core.stages.images.screening_models import TextModels
from lake_core.stages.modality import Modality
from lake_format.schema import CHAT_COLUMNS, column_type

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
_OF_EVERY_RECORD = ("file", "record", "raw_bytes", "key", "source_id", "url", SIGNALS, REMARKS)


def document_schema(settings: ReadingSettings, modality: Modality, signals: bool = False) -> pa.Schema:
    binary = [pa.field(modality.binary, pa.binary())] if modality.binary else []
    chat = [pa.field(name, column_type(kind)) for name, kind in CHAT_COLUMNS.items()] * settings.has_conversations
    remarks = pa.field(REMARKS, pa.list_(pa.string()))
    return pa.schema([*_COLUMNS, *binary, *[pa.field(SIGNALS, pa.string())] * signals, remarks, *chat])


def read_documents(
    files: Iterable[InputFile],
    settings: ReadingSettings,
    modality: Modality,
    held: Container[tuple[int, int]] = (),
    signals: bool = False,
) -> Iterator[pa.RecordBatch]:
    """Batches of about 2 MB, in the order of the files and their records. A row with no `reason` is a document."""
    schema = document_schema(settings, modality, signals)
    converter = modality.converter(settings)
    rows: list[tuple[Any, ...]] = []
    size = 0
    for file in files:
        number, name = file.number, file.name
        with file.open() as content:
            for record in records_in(file, content):
                said = signals_of(record) if signals else None  # a policy counts even while its capture is held
                if file.describes and record.reason != "erased":
                    record.reason, record.detail = "skipped", "it describes the dataset"
                if held and (number, record.number) in held and not record.reason:
                    record.reason = HELD
                if file.caption or file.lookup or file.is_caption:
                    _join_captions(record, file, held)
                if settings.ocr and record.scans and record.reason in (None, "no_text"):
                    record = with_scans_read(record, TextModels.pinned())
                document = converter.convert(record, name)
                more = converter.more()
                if settings.has_conversations:
                    document, pictures = _with_pictures(document, converter.pictures, file)
                    more, size = (*more, pictures or None), size + sum(map(len, pictures))
                *_, text, messages, metadata, image = document
                remarks = (*record.remarks, *converter.remarks(record, document)) or None
                rows.append((number, record.number, record.raw_bytes, *document, said, remarks, *more))
                size += _ROW_OVERHEAD + len(text or "")
                if messages or metadata or image:
                    size += len(messages or "") + len(metadata or "") + len(image or b"")
                    size += sum(len(part) for part in more if isinstance(part, str))
                if size >= _BATCH_BYTES:
                    yield _batch(rows, schema, settings, modality)
                    rows, size = [], 0
    if rows:
        yield _batch(rows, schema, settings, modality)


def _with_pictures(document: Document, named: list[bytes | str], file: InputFile) -> tuple[Document, list[bytes]]:
    try:
        return document, [] if document[0] else file.pictures.read(named, file.name)
    except NoPicture as refusal:
        return (*refusal.args, *document[2:5], *[None] * 5), []


def records_in(file: InputFile, content: BinaryIO) -> Iterator[RawRecord]:
    if file.draws:
        return drawn(content, file.name, file.draws, file.edition)
    return read_records(content, file.name, file.piece, file.edition)


def _join_captions(record: RawRecord, file: InputFile, held: Container[tuple[int, int]]) -> None:
    if record.form != "image":
        if file.is_caption and not record.reason and file_named(record):
            record.reason, record.detail = "caption", "it names an image, and is read with that"
            record.remarks += (TEXT_BESIDE,)
        elif file.is_caption and not record.reason and suffix_of(file.name) in SIDECAR_SUFFIXES:
            record.reason, record.detail = "caption", "a sidecar, which is read with the image of the same name"
        return
    if file.caption:
        with file.caption() as content:
            name = "caption.txt" if file.caption_suffix == "txt" else "caption"  # any other is told by its content
            record.attached += tuple(islice(read_records(content, name, edition=file.edition), 1))
    if file.lookup and record.path is None:
        record.attached += tuple(row for table, row in file.lookup.rows(file.name) if (table, row.number) not in held)


def _batch(
    rows: list[tuple[Any, ...]], schema: pa.Schema, settings: ReadingSettings, modality: Modality
) -> pa.RecordBatch:
    names = [*(field.name for field in _COLUMNS), "", SIGNALS, REMARKS, *CHAT_COLUMNS]
    columns = dict(zip(names, zip(*rows, strict=True), strict=False))
    arrays = [pa.array(columns.get(field.name, columns[""]), field.type) for field in schema]
    batch = pa.RecordBatch.from_arrays(arrays, schema=schema)
    if modality.binary:
        return batch
    # A conversation or a table's row has its words in other columns too, and code may depend on its very bytes.
    is_prose = settings.modality == "text" and not settings.has_conversations and settings.kind != "code"
    return without_undecodable(batch, _OF_EVERY_RECORD, repair=is_prose)
