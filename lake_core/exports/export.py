"""Writing an export: whole or not at all, and marked with where it came from."""

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson
import pyarrow as pa

from lake_core.exports import jsonl, mds, megatron, webdataset
from lake_core.exports.rows import Rows
from lake_format.errors import StorageError, UsageError
from lake_format.names import did_you_mean
from lake_format.schema import TRAIN_SPLIT
from lake_reader import Version

FORMATS: dict[str, Callable[[Rows, Path], None]] = {
    "jsonl": jsonl.write,
    "webdataset": webdataset.write,
    "mds": mds.write,
    "megatron": megatron.write,
}
MARKER_FILE = "lake-export.json"
_MARKER_FORMAT = 1
_STAGING = ".lake-partial-export"


@dataclass(frozen=True)
class Export:
    version: str
    fingerprint: str
    format: str
    split: str | None
    folder: Path
    documents: int
    tokens: int
    bytes: int
    files: tuple[str, ...]


def export_version(
    version: Version, folder: str | os.PathLike[str], format: str, split: str | None = TRAIN_SPLIT
) -> Export:
    """Write each document of the split once, into a new or empty local folder. `split=None` takes every split."""
    if format not in FORMATS:
        raise UsageError(f"There is no export format {format!r}.{did_you_mean(format, FORMATS)}")
    if "://" in os.fspath(folder):
        raise UsageError("An export is written to a local folder. Give one, and upload it afterwards.")
    documents = tokens = 0

    def counted(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        nonlocal documents, tokens
        for batch in batches:
            documents += len(batch)
            tokens += int(batch["token_count"].to_numpy().sum())
            yield batch

    rows = Rows(version, lambda columns: counted(version.documents(columns, split)))
    target = Path(folder).expanduser().resolve()
    with _staged(target) as staging:
        FORMATS[format](rows, staging)
        sizes = {path.name: path.stat().st_size for path in sorted(staging.iterdir())}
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
        (staging / MARKER_FILE).write_bytes(orjson.dumps(marker, option=orjson.OPT_INDENT_2))
    size = sum(sizes.values())
    return Export(version.name, version.fingerprint, format, split, target, documents, tokens, size, tuple(sizes))


@contextlib.contextmanager
def _staged(target: Path) -> Iterator[Path]:
    staging, existed = target / _STAGING, target.exists()
    try:
        if existed and (not target.is_dir() or any(path != staging for path in target.iterdir())):
            raise UsageError(f"{target} is not an empty folder, and an export overwrites nothing. Choose another.")
        shutil.rmtree(staging, ignore_errors=True)  # what a killed export left
        staging.mkdir(parents=True)
        try:
            yield staging
            for path in sorted(staging.iterdir(), key=lambda path: path.name == MARKER_FILE):
                path.rename(target / path.name)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            if not existed and not any(target.iterdir()):
                target.rmdir()
    except OSError as error:
        raise StorageError(
            f"Cannot export to {target}: {error.strerror or error}. Mend that and run it again."
        ) from error
