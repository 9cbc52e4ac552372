"""Writing a version's Iceberg snapshot. Each page of its manifest is one Avro file, which later snapshots reuse."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pyiceberg.manifest import (
    DataFile,
    DataFileContent,
    FileFormat,
    ManifestEntry,
    ManifestEntryStatus,
    ManifestFile,
    write_manifest,
    write_manifest_list,
)
from pyiceberg.table import Table
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.typedef import Record

REST = "rest"  # the name of the files that are in no page


@dataclass(frozen=True)
class File:
    rows: int
    bytes: int
    partition: tuple[str, ...] = ()


# By a page's hash, or `REST`. A page is read only if the table's present snapshot does not have it.
Pages = Mapping[str, Callable[[], Mapping[str, File]]]


def write_snapshot(table: Table, pages: Pages) -> Snapshot:
    """One that holds exactly these files. It is not committed yet."""
    parent, metadata = table.current_snapshot(), table.metadata
    number, sequence = metadata.new_snapshot_id(), metadata.next_sequence_number()
    before = parent.manifests(table.io) if parent else []
    reused = {name: one for one in before if (name := _page_of(one)) != REST and name in pages}
    others = (one for one in before if reused.get(_page_of(one)) is not one)
    entries = {e.data_file.file_path: e for one in others for e in one.fetch_manifest_entry(table.io)}
    manifests = list(reused.values())
    for name in (name for name in pages if name not in reused):
        if files := pages[name]():
            output = table.io.new_output(_location(table, f"{name}-{number}"))
            with write_manifest(2, table.spec(), table.schema(), output, number, "deflate") as writer:
                for path, file in files.items():
                    if entry := entries.pop(path, None):
                        writer.existing(entry)
                    else:
                        writer.add(_entry(table, path, file))
            manifests.append(writer.to_manifest_file())
    listing, parent_id = _location(table, f"snap-{number}"), parent.snapshot_id if parent else None
    with write_manifest_list(2, table.io.new_output(listing), number, parent_id, sequence, "deflate") as lister:
        lister.add_manifests(manifests)
    totals = {
        "total-records": sum((one.added_rows_count or 0) + (one.existing_rows_count or 0) for one in manifests),
        "total-data-files": sum((one.added_files_count or 0) + (one.existing_files_count or 0) for one in manifests),
    } | dict.fromkeys(("total-delete-files", "total-position-deletes", "total-equality-deletes"), 0)
    return Snapshot(
        snapshot_id=number,
        parent_snapshot_id=parent_id,
        sequence_number=sequence,
        timestamp_ms=max(time.time_ns() // 1_000_000, metadata.last_updated_ms + 1),
        manifest_list=listing,
        summary=Summary(Operation.OVERWRITE if entries else Operation.APPEND, **{k: str(v) for k, v in totals.items()}),
        schema_id=metadata.current_schema_id,
    )


def own_files(table: Table, snapshot: Snapshot) -> list[str]:
    """Those that `write_snapshot` made for it and gives to no other."""
    return [_location(table, f"{name}-{snapshot.snapshot_id}") for name in ("snap", REST)]


def _location(table: Table, name: str) -> str:
    return f"{table.location()}/metadata/{name}.avro"


def _page_of(manifest: ManifestFile) -> str:
    return manifest.manifest_path.rpartition("/")[2].partition("-")[0]


def _entry(table: Table, path: str, file: File) -> ManifestEntry:
    # No column statistics: they would copy text to where erasure cannot reach.
    data_file = DataFile.from_args(
        content=DataFileContent.DATA,
        file_path=path,
        file_format=FileFormat.PARQUET,
        partition=Record(*file.partition),
        record_count=file.rows,
        file_size_in_bytes=file.bytes,
    )
    data_file.spec_id = table.spec().spec_id
    return ManifestEntry.from_args(status=ManifestEntryStatus.ADDED, data_file=data_file)
