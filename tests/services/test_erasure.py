"""Erasure where it is hardest: among other writers, and on storage that keeps old versions."""

import contextlib
import io
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq

from lake_core.audit.verify import verify
from lake_core.base.tasks import InlineEngine
from lake_core.erasure.selectors import Selector
from lake_core.erasure.steps import carry_out, submit
from tests.support import ROOT
from tests.support.lakes import articles, jsonl

MARKER = "Quillfeather-Zanzibar"
KEPT = articles(6)
DOOMED = f"{articles(1, seed=99)[0]} It was signed by {MARKER} himself."

# It does its imports, says so, and starts when its input ends.
_WRITER = """
import sys
import lake_core.publishing.iceberg.tables
from lake_core.lake import Lake
from lake_core.landing.ingest import ingest
from lake_core.base.tasks import InlineEngine
from lake_core.pipeline.build import Build
from lake_core.pipeline.publication import publish_version
from tests.services.test_erasure import erase
lake = Lake(sys.argv[1])
print(flush=True)
sys.stdin.read()
if sys.argv[2] == "erase":
    erase(lake)
else:
    ingest(lake, "news", [sys.argv[3]], sys.argv[2])
    with Build(lake, InlineEngine()) as build:
        publish_version(build, "web")
"""


def erase(lake):
    submit(lake, InlineEngine(), [Selector.of("containing", MARKER)], "a request")
    carry_out(lake, InlineEngine())


def holds_marker(data):
    """As it is, as tokens, or within Parquet or a compressed stream."""
    forms = [data]
    if data.startswith(b"PAR1"):
        rows = pq.read_table(io.BytesIO(data)).to_pylist()
        forms += [value if isinstance(value, bytes) else str(value).encode() for row in rows for value in row.values()]
    for codec in ("zstd", "gzip"):
        with contextlib.suppress(OSError, pa.ArrowException):
            forms.append(pa.CompressedInputStream(pa.BufferReader(data), codec).read())
    return any(MARKER.encode(encoding) in form for form in forms for encoding in ("ascii", "utf-16-le"))


def test_four_builds_and_an_erasure_at_once_leave_gapless_versions_that_verify(box, database, tmp_path):
    box.configure(top={"catalog": database}).land("news", [*KEPT, DOOMED], "d0")
    box.build()
    jobs, new = [["erase"]], {f"d{n}": articles(3, seed=n) for n in range(1, 5)}
    for drop, texts in new.items():
        (tmp_path / f"{drop}.jsonl").write_bytes(jsonl(texts))
        jobs.append([drop, tmp_path / f"{drop}.jsonl"])
    with contextlib.ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": ROOT}
        writers = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", _WRITER, box.folder, *job], **pipes))
            for job in jobs
        ]
        assert [writer.stdout.readline() for writer in writers] == [b"\n"] * 5
        for writer in writers:
            writer.stdin.close()
        assert [writer.wait(300) for writer in writers] == [0] * 5

    lake = box.lake
    numbers, withdrawn = lake.published.numbers("web"), lake.published.withdrawn_numbers("web")
    assert numbers == list(range(1, len(numbers) + 1)) and 1 in withdrawn
    for number in set(numbers) - set(withdrawn):
        assert verify(lake, InlineEngine(), f"web@{number}")[1] == []
        assert DOOMED not in box.texts(f"web@{number}")
    assert box.texts() == sorted(KEPT + [text for texts in new.values() for text in texts])


def test_after_an_erasure_no_version_of_any_object_holds_the_content(box, bucket, minio):
    root, client = minio.new_bucket(versioned=True), minio.client()
    name = root.removeprefix("s3://")

    def zones_that_hold_it():
        versions = [
            v for page in client.get_paginator("list_object_versions").paginate(Bucket=name) for v in page["Versions"]
        ]
        bodies = [
            client.get_object(Bucket=name, Key=v["Key"], VersionId=v["VersionId"])["Body"].read() for v in versions
        ]
        return {v["Key"].split("/")[0] for v, body in zip(versions, bodies, strict=True) if holds_marker(body)}

    box.configure(top={"storage": root}).land("news", [*KEPT, DOOMED])
    box.build()
    box.configure({"news": {"quality": "none"}}, top={"storage": root}, shard_size="10KB").build()
    # Tasks that run twice write their outputs twice, and producers replace and delete what they have uploaded.
    lake = box.lake
    for store in (lake.zones.raw, lake.zones.curated):
        for entry in list(store.list()):
            store.write(entry.key, store.read(entry.key))
    for key in ("replaced", "deleted"):
        lake.zones.inbox.write(f"news/d2/{key}.jsonl", jsonl([DOOMED]))
    lake.zones.inbox.write("news/d2/replaced.jsonl", jsonl(articles(1, seed=7)))
    client.delete_object(Bucket=name, Key="inbox/news/d2/deleted.jsonl")
    assert zones_that_hold_it() == {"inbox", "raw", "curated", "published"}

    erase(lake)
    assert zones_that_hold_it() == set()
    assert box.texts() == sorted(KEPT) and verify(lake, InlineEngine(), "web")[1] == []


def test_a_folder_object_that_is_named_after_the_person_is_deleted(box, bucket, minio):
    root, client = minio.new_bucket(versioned=True), minio.client()
    name = root.removeprefix("s3://")
    box.configure(top={"storage": root}).land("news", KEPT)
    box.build()
    for key, data in {f"{MARKER}/": b"", f"{MARKER}/letter.txt": DOOMED.encode()}.items():
        client.put_object(Bucket=name, Key=f"inbox/news/d2/{key}", Body=data)
    assert box.cli("erase", "--containing", MARKER, "--reason", "asked", "--yes", "--workers", 1).status == 0
    listed = client.list_object_versions(Bucket=name, Prefix="inbox/")
    assert MARKER not in str(listed.get("Versions", [])) + str(listed.get("DeleteMarkers", []))
