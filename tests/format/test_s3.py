import traceback
from dataclasses import replace

import pytest

from lake_format.errors import AccessDeniedError, StorageError, UsageError
from lake_format.storage import clients
from lake_format.storage.s3 import S3Store
from tests.support.proxy import FAULTS, FaultyProxy


@pytest.fixture
def proxy(minio):
    with FaultyProxy(minio.port) as proxy:
        yield proxy


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_request_is_made_again(bucket, proxy, fault):
    store, data = S3Store.from_url(bucket, endpoint=proxy.endpoint), bytes(range(256)) * 99
    proxy.script.extend([fault, fault, None] * 4)
    store.write("key", data)
    assert store.read("key") == data and store.read_range("key", 5, 900) == data[5:905]
    assert [entry.key for entry in store.list()] == ["key"]
    assert proxy.injected[fault] == 8


@pytest.mark.parametrize(("size", "requests_before"), [(10, 0), (6 << 20, 3)])
def test_a_creator_whose_answer_was_lost_knows_whether_it_won(bucket, proxy, monkeypatch, size, requests_before):
    monkeypatch.setattr("lake_format.storage.bucket.PART_BYTES", 5 << 20)
    store = S3Store.from_url(bucket, endpoint=proxy.endpoint)
    proxy.script.extend([None] * requests_before + ["lost"])
    assert store.create("key", bytes(size))
    proxy.script.append("lost")
    assert not store.create("key", bytes(size))


def test_old_versions_go_too(bucket, minio):
    store = S3Store.from_url(minio.new_bucket(versioned=True))
    for key in ("deleted", "kept", "folder/hidden") * 2:
        store.write(key, b"secret")
    store.write("kept", b"new")
    minio.client().delete_object(Bucket=store.bucket, Key="folder/hidden")
    store.delete("deleted")
    store.forget_history("kept")
    store.delete_folder("folder")
    left = minio.client().list_object_versions(Bucket=store.bucket)
    assert [(v["Key"], v["Size"]) for v in left["Versions"]] == [("kept", 3)] and "DeleteMarkers" not in left


def test_a_killed_writers_upload_is_discarded_in_this_store_only(bucket, minio):
    store, client = S3Store.from_url(f"{bucket}/zone"), minio.client()
    for key in ("zone/a/b", "zone2/c"):
        client.create_multipart_upload(Bucket=store.bucket, Key=key)
    store.discard_partial_writes()
    left = {upload["Key"] for upload in client.list_multipart_uploads(Bucket=store.bucket)["Uploads"]}
    assert "zone2/c" in left and "zone/a/b" not in left


def test_the_storage_class_reaches_children(bucket, minio):
    store = S3Store.from_url(bucket, storage_class="REDUCED_REDUNDANCY").child("raw")
    store.write("key", b"x")
    assert minio.client().head_object(Bucket=store.bucket, Key="raw/key")["StorageClass"] == "REDUCED_REDUNDANCY"


def test_an_object_replaced_while_open_is_not_mixed_up(bucket):
    store = S3Store.from_url(bucket)
    store.write("key", b"old")
    with store.open("key") as file, pytest.raises(StorageError):
        store.write("key", b"new")
        file.read()


def test_a_server_without_versions_deletes_all_the_same(bucket, monkeypatch):
    def refuse(**_):
        answer = {"Error": {"Code": "NotImplemented"}, "ResponseMetadata": {"HTTPStatusCode": 501}}
        raise store.client().exceptions.ClientError(answer, "ListObjectVersions")

    monkeypatch.setattr(clients, "_clients", {})
    store = S3Store.from_url(bucket)
    store.client().meta.events.register("before-call.s3.ListObjectVersions", refuse)
    for key in ("key", "key2", "folder/a"):
        store.write(key, b"x")
    store.delete("key")
    store.delete_folder("folder")
    store.forget_history("")
    assert [entry.key for entry in store.list()] == ["key2"]


def test_the_server_copies_an_object_that_is_as_it_was_seen(bucket):
    store = S3Store.from_url(bucket)
    store.write("a", b"first")
    seen = store.stat("a")
    assert store.copy("b", store, seen) and store.read("b") == b"first"
    store.write("a", b"second")
    assert not store.copy("c", store, seen) and not store.exists("c")


def test_failures_name_the_place_and_no_secret(bucket, proxy, monkeypatch):
    with pytest.raises(StorageError, match="bucket does not exist"):
        S3Store.from_url("s3://absent").read("key")
    proxy.script.extend(["503"] * 99)
    with pytest.raises(StorageError, match=f"127.0.0.1:{proxy.server_port} kept failing"):
        replace(S3Store.from_url(bucket, endpoint=proxy.endpoint), patience=0.2).read("key")
    secret = "hunter2-hunter2"
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    with pytest.raises(AccessDeniedError, match=f"{bucket}/key.*credentials") as denied:
        S3Store.from_url(bucket).read("key")
    with pytest.raises(UsageError) as refused:
        S3Store.from_url(f"s3://me:{secret}@bucket")
    assert secret not in "".join(traceback.format_exception(denied.value) + traceback.format_exception(refused.value))
