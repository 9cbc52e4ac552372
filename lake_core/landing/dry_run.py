"""How the files of a drop would be read, shown on the first records of each kind."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from lake_core.base.listing import EDITION
from lake_core.landing.copies import Incoming
from lake_core.runtime.statistics import Statistics, count_values
from lake_core.settings.model import SourceSettings
from lake_core.stages.extract import compression, contract
from lake_core.stages.extract.captions import Table, caption_files, plan_lookups
from lake_core.stages.extract.documents import document_schema, read_documents
from lake_core.stages.extract.input_file import InputFile
from lake_core.stages.extract.picture_files import PictureFiles, is_picture_file
from lake_core.stages.extract.remarks import warnings
from lake_core.stages.extract.stage import Extraction
from lake_core.stages.modalities import MODALITIES
from lake_format.names import TRAIN_SPLIT

_FILES = 3
_RECORDS = 3
_CHARACTERS = 200


@dataclass(frozen=True)
class SampledRecord:
    file: str
    record: int
    id: str | None
    url: str | None
    text: str | None  # its start; of a table's row, the fields as JSON
    image_bytes: int | None
    reason: str | None  # why it would be no document
    detail: str | None


@dataclass(frozen=True)
class Kind:
    suffix: str
    split: str | None  # None for the files that describe a dataset
    files: int
    bytes: int
    first: str
    records: Sequence[SampledRecord]
    read: int  # how many records were read,
    refused: Mapping[str, int]  # and of those, how many for each reason
    warnings: Sequence[str]


def kinds_of(files: Sequence[Incoming], source: str, settings: SourceSettings) -> Iterator[Kind]:
    """The largest first. Of each it reads one batch, which is about 2 MB of documents."""
    files = sorted(files, key=lambda file: file.name)
    stage = Extraction(settings.reading, MODALITIES[settings.modality], settings.max_unreadable)
    inputs = _as_inputs(files)
    if stage.modality.sidecars:
        inputs = _with_captions(inputs)
    if settings.has_conversations:
        pictures = PictureFiles({one.name: one.open for one in inputs if is_picture_file(one.name)})
        inputs = [replace(one, pictures=pictures) for one in inputs]
    kinds: dict[tuple[str, str | None], list[InputFile]] = defaultdict(list)
    for file, one in zip(files, inputs, strict=True):
        kinds[_suffix(file.name), None if file.describes else file.split or TRAIN_SPLIT].append(one)
    sizes = {kind: sum(file.size for file in own) for kind, own in kinds.items()}
    for kind in sorted(kinds, key=lambda kind: (kind[1] is None, -sizes[kind])):
        yield _kind(*kind, kinds[kind], stage, source)


def _kind(suffix: str, split: str | None, files: Sequence[InputFile], stage: Extraction, source: str) -> Kind:
    sampled = files[:_FILES] if split else []
    read: Any = read_documents(sampled, stage.settings, stage.modality)
    with closing(read):
        rows = pa.Table.from_batches(islice(read, 1), document_schema(stage.settings, stage.modality))
    names = {file.number: file.name for file in sampled}
    refused = count_values(rows["reason"].drop_null())
    counts = count_values(pc.list_flatten(rows[contract.REMARKS]))
    statistics = Statistics(removed={f"{stage.name}:{rule}": count for rule, count in refused.items()}, counts=counts)
    said = [*warnings(f"this sample of `{source}`", {**statistics.removed, **counts})]
    said += filter(None, (stage.advice(rule, [statistics]) for rule in refused))
    return Kind(
        suffix=suffix,
        split=split,
        files=len(files),
        bytes=sum(file.size for file in files),
        first=files[0].name,
        records=[_record(row, names[row["file"]]) for row in rows.slice(0, _RECORDS).to_pylist()],
        read=len(rows),
        refused=refused,
        warnings=said,
    )


def _as_inputs(files: Sequence[Incoming]) -> list[InputFile]:
    return [InputFile(number, _printable(file.name), file.size, file.open) for number, file in enumerate(files)]


def _with_captions(files: Sequence[InputFile]) -> list[InputFile]:
    """Paired as a build pairs them."""
    names = [file.name for file in files]
    unhashed = uuid4().hex  # a table's rows are cached by its hash, which only landing works out
    lookups = plan_lookups(names, lambda at: Table(at, names[at], unhashed, EDITION, files[at].open))
    used = caption_files(names, lookups)
    paired = [replace(file, lookup=lookups.get(file.number), is_caption=file.number in used) for file in files]
    for image, at in contract.pair_captions(names).items():
        paired[image] = replace(paired[image], caption=files[at].open, caption_suffix=contract.suffix_of(names[at]))
    return paired


def _record(row: Mapping[str, Any], file: str) -> SampledRecord:
    text, image = row["text"] or (None if "image" in row else row["metadata"]), row.get("image")
    start = text and text[:_CHARACTERS]
    return SampledRecord(
        file, row["record"], row["source_id"], row["url"], start, image and len(image), row["reason"], row["detail"]
    )


def _suffix(name: str) -> str:
    """With that of any compression, as in `.jsonl.gz`."""
    suffix = contract.suffix_of(name)
    inner = _suffix(name.rpartition(".")[0]) if suffix in compression.SUFFIXES else ""
    return _printable(f"{inner}.{suffix}") if suffix else ""


def _printable(name: str) -> str:
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
