"""Writing an export: whole or not at all, and marked with where it came from."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import orjson

from lake_core.base.tasks import Engine, InlineEngine
from lake_core.exports.base import Format
from lake_core.exports.card import CARD_FILE
from lake_core.exports.destination import MARKER_FILE, staged
from lake_core.exports.jsonl import JsonLines
from lake_core.exports.mds import Mds
from lake_core.exports.megatron import Megatron
from lake_core.exports.parquet import Parquet
from lake_core.exports.tasks import plan_tasks, size_in, write_files
from lake_core.exports.tfrecord import TfRecord
from lake_core.exports.webdataset import WebDataset
from lake_format.errors import UsageError
from lake_format.names import did_you_mean
from lake_format.schema import TRAIN_SPLIT
from lake_format.storage import Store, open_store
from lake_reader import Version

FORMATS: dict[str, Format] = {
    "parquet": Parquet(),
    "jsonl": JsonLines(),
    "tfrecord": TfRecord(),
    "webdataset": WebDataset(),
    "mds": Mds(),
    "megatron": Megatron(),
}
_MARKER_FORMAT = 1


@dataclass(frozen=True)
class Export:
    version: str
    fingerprint: str
    format: str
    split: str | None
    folder: Path | str  # a bucket's is its URL
    documents: int
    tokens: int
    bytes: int
    files: tuple[str, ...]  # but for the card and the marker
    warnings: tuple[str, ...]


def format_named(name: str) -> Format:
    if name not in FORMATS:
        raise UsageError(f"There is no export format {name!r}.{did_you_mean(name, FORMATS)}")
    return FORMATS[name]


def export_version(
    version: Version,
    destination: Store | str | os.PathLike[str],
    format: str,
    split: str | None = TRAIN_SPLIT,
    engine: Engine | None = None,
) -> Export:
    """Write each document of the split once, into a new or empty folder or prefix. `split=None` takes every split."""
    writer = format_named(format)
    writer.check(version)
    target = destination if isinstance(destination, Store) else open_store(destination)
    schema = version.documents(writer.columns, split).schema
    tasks = plan_tasks(version, split, writer)
    with staged(target, [*(name for task in tasks for name, _ in task.files), *writer.other_files]) as store:
        written = (engine or InlineEngine()).map("exporting", partial(write_files, writer, schema, store), tasks)
        files = [file for own in written for file in own]
        description = writer.describe(version, schema, files)
        for name, data in description.files.items():
            store.write(name, data)
        others = {name: size_in(store, name) for name in writer.other_files if name != CARD_FILE}
        sizes = {file.name: file.bytes for file in files} | others
        documents, tokens = sum(file.documents for file in files), sum(file.tokens for file in files)
        marker = {
            "marker_format": _MARKER_FORMAT,
            "version": version.name,
            "fingerprint": version.fingerprint,
            "format": format,
            "split": split,
            "documents": documents,
            "tokens": tokens,
            "tokenizer": version.tokenizer,
            "parts": version.manifest.parts,  # a mix's weights, for the other tool to apply
            "phases": version.manifest.phases,
            "files": sizes,
        }
        store.write(MARKER_FILE, orjson.dumps(marker, option=orjson.OPT_INDENT_2))
    return Export(
        version=version.name,
        fingerprint=version.fingerprint,
        format=format,
        split=split,
        folder=target.local_path() or target.url(),
        documents=documents,
        tokens=tokens,
        bytes=sum(sizes.values()),
        files=tuple(sizes),
        warnings=tuple(description.warnings),
    )
