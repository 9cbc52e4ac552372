"""Services as they really behave, where that differs from the simplest reading of their interfaces."""

import io
import json
import os
import time

import numpy as np
import pytest
from botocore.stub import Stubber

from lake_core.audit import arrow_files
from lake_core.landing.inbox import look
from lake_format.errors import StorageError
from lake_format.storage import BucketStore, clients, open_store
from lake_format.storage.pieces import parts_of
from lake_reader import open_version, watch
from tests.support.accidents import Accident, Scene
from tests.support.erasing import SHAPE, train
from tests.support.lakes import articles
from tests.support.minio import KMS_KEY
from tests.support.postgres import running_pgbouncer
from tests.support.proxy import FaultyProxy


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("lake_format.storage.bucket.PART_BYTES", 5 << 20)


def test_accidents_on_s3_with_postgresql(tmp_path, bucket, database):
    scene = Scene(tmp_path, {"storage": bucket, "catalog": database})
    assert scene.survive(Accident("roll back", "curated+catalog", seed=1)) == "refused with advice"


def test_the_lake_works_behind_pgbouncer(box, postgres):
    name = postgres.new_database()
    with running_pgbouncer(postgres) as pooler:
        box.configure(top={"catalog": pooler.url(name)}).land("news", articles(3))
        result = box.cli("build", "--workers", 1)
        assert result.status == box.cli("verify", "--all", "--workers", 1).status == 0, result.err
    assert postgres.execute("SELECT count(*) FROM lake_dagster.runs", name) == [(2,)]
    assert postgres.execute("SELECT count(*) FROM public.runs", name) == [(0,)]


def test_every_object_is_encrypted_with_the_kms_key(box, bucket, minio):
    box.configure(top={"storage": bucket, "s3": {"kms_key": KMS_KEY}}).land("news", articles(3))
    box.build()
    train(box, "web", "tiny")
    client, name = minio.client(), box.lake.zones.raw.bucket
    keys = [item["Key"] for item in client.list_objects_v2(Bucket=name)["Contents"]]
    assert {key.partition("/")[0] for key in keys} >= {"raw", "curated", "published", "runs"}
    assert {client.head_object(Bucket=name, Key=key).get("ServerSideEncryption") for key in keys} == {"aws:kms"}
    assert f"key/{KMS_KEY}" in box.cli("policy", "trainer").out


def test_credentials_that_an_agent_has_renewed_are_read_again(bucket, minio, monkeypatch, tmp_path):
    def issue(secret):
        (tmp_path / "keys").write_text(
            f"[default]\naws_access_key_id={minio.access_key}\naws_secret_access_key={secret}\n"
        )

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    monkeypatch.setattr(clients, "_YOUNG_SECONDS", 0)
    monkeypatch.setattr(clients, "_clients", {})
    issue("no longer valid")
    with pytest.raises(StorageError, match="credentials"):
        open_store(bucket).write("key", b"x")
    issue(minio.secret_key)
    assert not open_store(bucket).exists("key")


def test_a_stream_waits_out_an_outage_that_outlasts_one_requests_patience(box, bucket, minio, monkeypatch):
    box.configure(top={"storage": bucket}).land("news", articles(6))
    box.build()
    whole = np.stack(list(open_version("web", box.folder).tokens(**SHAPE)))
    with FaultyProxy(minio.port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        stream = open_version("web", box.folder).tokens(**SHAPE)
        real = BucketStore.request
        monkeypatch.setattr(BucketStore, "request", lambda store, *given, **_: real(store.impatient(0), *given))
        monkeypatch.setattr(watch, "TRUST_SECONDS", -1)
        proxy.script.extend(["503"] * 5)
        first = next(stream)
        proxy.script.extend(["503"] * 5)
        assert np.array_equal(np.stack([first, *stream]), whole) and proxy.injected["503"] == 10


def test_an_upload_in_parts_settles_from_when_it_appears(box, bucket, minio):
    lake = box.configure(top={"storage": bucket, "settle_seconds": 2}).lake
    client, place = minio.client(), {"Bucket": lake.zones.inbox.bucket, "Key": "inbox/news/d1/a.jsonl"}
    place["UploadId"] = client.create_multipart_upload(**place)["UploadId"]
    part = client.upload_part(**place, PartNumber=1, Body=b"{}")
    client.complete_multipart_upload(**place, MultipartUpload={"Parts": [{"PartNumber": 1, "ETag": part["ETag"]}]})
    time.sleep(3)  # MinIO dates it by its end, so this stands for the upload's length
    assert look(lake.zones.inbox, lake.settings).complete(2) == []
    time.sleep(3)
    assert len(look(lake.zones.inbox, lake.settings).complete(2)) == 1


def test_an_upload_begins_again_after_a_conflict(bucket, small_parts, monkeypatch):
    monkeypatch.setattr(clients, "_clients", {})
    store, calls = open_store(bucket), []

    def conflict_once(model, **_):
        calls.append(model.name)
        if model.name == "CompleteMultipartUpload" and calls.count(model.name) == 1:
            answer = {"Error": {"Code": "ConditionalRequestConflict"}, "ResponseMetadata": {"HTTPStatusCode": 409}}
            raise store.client().exceptions.ClientError(answer, model.name)

    store.client().meta.events.register("before-call.s3", conflict_once)
    assert store.create("key", data := os.urandom(6 << 20)) and store.read("key") == data
    assert calls.count("CreateMultipartUpload") == 2


def test_parts_are_of_one_size_however_large_the_object():
    sizes = [len(part) for part in parts_of(io.BytesIO(bytes(69_999)), 2)]
    assert (len(sizes), set(sizes[:-1]), sum(sizes)) == (10_000, {7}, 69_999)


def test_a_bucket_with_object_lock_can_be_written(bucket, minio, small_parts):
    name, rule = f"{bucket[5:]}-locked", {"DefaultRetention": {"Mode": "GOVERNANCE", "Days": 1}}
    minio.client().create_bucket(Bucket=name, ObjectLockEnabledForBucket=True)
    minio.client().put_object_lock_configuration(
        Bucket=name, ObjectLockConfiguration={"ObjectLockEnabled": "Enabled", "Rule": rule}
    )
    store = open_store(f"s3://{name}")
    client, sent = store.client(), []

    def as_aws_does(params, **_):
        """MinIO asks for no checksum."""
        if params["Bucket"] == name and not sent.append(params) and "ContentMD5" not in params:
            raise client.exceptions.ClientError({"Error": {"Code": "InvalidRequest"}}, "PutObject")

    for operation in ("PutObject", "UploadPart"):
        client.meta.events.register(f"provide-client-params.s3.{operation}", as_aws_does)
    for size in (10, 6 << 20):
        assert store.create(str(size), bytes(size)) and len(store.read(str(size))) == size
    assert len(sent) == 4


def test_a_long_policy_comes_in_pieces_that_iam_takes(box, bucket):
    names = [f"a-dataset-with-a-long-name-{number}" for number in range(120)]
    box.configure(datasets={name: {} for name in names}, top={"storage": bucket})
    command = ["policy", "trainer", *(word for name in names for word in ("--dataset", name))]
    assert "--part 1 to --part 3" in box.cli(*command).err
    pieces = [json.dumps(box.cli(*command, "--part", part).json, separators=(",", ":")) for part in (1, 2, 3)]
    assert max(map(len, pieces)) <= 6144 and all(f"/{name}/*" in "".join(pieces) for name in names)


def test_sql_asks_for_the_buckets_region(minio):
    client, headers = minio.client(), {"HTTPHeaders": {"x-amz-bucket-region": "eu-west-3"}}
    with Stubber(client) as stub:
        stub.add_client_error("head_bucket", "403", http_status_code=403, response_meta=headers)
        assert arrow_files._region_of("elsewhere", client) == "eu-west-3"
