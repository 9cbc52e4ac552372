"""Exports to a bucket."""

import json

import pytest
import sqlalchemy as sa

from lake_core.catalog.tables import exports
from lake_core.exports import FORMATS, export_version
from lake_core.exports.jsonl import JsonLines
from lake_format.errors import DamagedError, StorageError, UsageError
from lake_format.storage import open_store
from lake_reader import open_version
from tests.support.lakes import articles


@pytest.fixture
def version(box):
    box.configure(splits={"validation": 0.3}).land("news", articles(12))
    box.build()
    return open_version("web", box.folder)


def contents(place):
    store = open_store(place)
    return {entry.key: store.read(entry.key) for entry in store.list()}


def recorded(box):
    with box.lake.catalog.read() as connection:
        return [row.location for row in connection.execute(sa.select(exports))]


def failing(*_):
    raise DamagedError("It broke.")


def test_a_bucket_gets_the_files_that_a_folder_does_and_is_on_record(box, version, bucket, tmp_path):
    for format in FORMATS:
        export_version(version, f"{bucket}/{format}", format, None)
        assert contents(f"{bucket}/{format}") == contents(
            export_version(version, tmp_path / format, format, None).folder
        )
    assert box.cli("export", "web", f"{bucket}/hub/", "--format", "parquet", "--json").json["folder"] == f"{bucket}/hub"
    assert contents(f"{bucket}/hub") == contents(tmp_path / "parquet")
    assert "overwrites nothing" in box.cli("export", "web", f"{bucket}/hub", "--format", "jsonl").err
    assert recorded(box) == [f"{bucket}/hub"]


def test_what_a_killed_export_left_is_replaced_and_nothing_else_is(version, bucket):
    store = open_store(bucket)
    left = {".lake-partial-export": json.dumps(["shard-00000.tar"]).encode(), "shard-00000.tar": b"x", "mine": b"x"}
    for key, data in left.items():
        store.write(key, data)
    with pytest.raises(UsageError, match="overwrites nothing"):
        export_version(version, bucket, "jsonl")
    assert contents(bucket) == left
    store.delete("mine")
    export_version(version, bucket, "jsonl")
    assert set(contents(bucket)) == {"README.md", "lake-export.json", "part-00000.jsonl"}


def test_a_failed_export_stays_on_record_only_if_its_files_could_not_be_removed(box, version, bucket, monkeypatch):
    def refusing(store, key):
        raise StorageError(f"Cannot delete {key}.")

    monkeypatch.setattr(JsonLines, "describe", failing)
    assert "It broke" in box.cli("export", "web", bucket, "--format", "jsonl").err
    assert (contents(bucket), recorded(box)) == ({}, [])
    monkeypatch.setattr(type(open_store(bucket)), "delete", refusing)
    assert "may still be in" in box.cli("export", "web", bucket, "--format", "jsonl").err
    assert "part-00000.jsonl" in contents(bucket) and recorded(box) == [bucket]
