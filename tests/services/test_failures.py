"""A service that cannot be reached, or that refuses, is named, and the lake stays as it was."""

import pytest

from lake_core.base.tasks import InlineEngine
from lake_format.errors import StorageError
from tests.support import need_module
from tests.support.lakes import articles
from tests.support.minio import free_port
from tests.support.proxy import FaultyProxy


def contents(box):
    return {(name, entry.key, entry.modified) for name, store in box.lake.zones for entry in store.list()}


@pytest.mark.parametrize("command", ["build", "doctor"])
def test_s3_that_does_not_answer(box, bucket, monkeypatch, command):
    host = f"127.0.0.1:{free_port()}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{host}")
    result = box.configure(top={"storage": bucket, "s3": {"retry_seconds": 0.2}}).cli(command)
    assert result.status == 1 and f"S3 at {host}" in result.err + result.out


@pytest.mark.parametrize("command", ["build", "doctor"])
def test_keys_that_s3_does_not_accept(box, bucket, monkeypatch, command):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistaken-secret")
    result = box.configure(top={"storage": bucket}).cli(command)
    said = result.err + result.out
    assert result.status == 1 and "does not accept the credentials" in said and "mistaken-secret" not in said


def test_s3_that_fails_in_the_middle_of_a_build(box, bucket, minio, monkeypatch):
    class Outage(InlineEngine):
        def _run(self, label, tasks, *needs):
            if label == "shards":
                proxy.script.extend(["503"] * 999)
            return super()._run(label, tasks, *needs)

    with FaultyProxy(minio.port) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        box.configure(top={"storage": bucket, "s3": {"retry_seconds": 0.2}}).land("news", articles(3))
        with pytest.raises(StorageError, match=f"S3 at 127.0.0.1:{proxy.server_port} kept failing"):
            box.build(engine=Outage())
        proxy.script.clear()
        assert box.lake.published.datasets() == []
        assert box.build().name == "web@1"


def test_a_bucket_that_does_not_exist(box, bucket):
    result = box.configure(top={"storage": f"{bucket}-absent"}).cli("status")
    assert result.status == 1 and f"{bucket}-absent" in result.err and "bucket does not exist" in result.err


@pytest.mark.parametrize("fault", ["port", "password", "unescaped"])
def test_a_catalog_that_cannot_be_used(box, postgres, database, fault):
    url, status, expected = {
        "port": (database.replace(f":{postgres.port}/", f":{free_port()}/"), 1, "Connection refused"),
        "password": (database.replace("secret", "secret-mistaken"), 1, "password authentication failed"),
        "unescaped": (database.replace("-secret", "@secret"), 2, "%40"),
    }[fault]
    box.land("news", articles(2))
    before = contents(box)
    result = box.configure(top={"catalog": url}).cli("build")
    assert result.status == status and "catalog" in result.err and expected in result.err
    assert "secret" not in result.err and contents(box) == before


def test_a_ray_cluster_that_does_not_answer(box):
    need_module("ray")
    address = f"127.0.0.1:{free_port()}"
    box.configure(top={"engine": "ray", "ray": {"address": address}}).land("news", articles(2))
    assert box.cli("settings", "apply").status == 0  # or the build would record them first
    before = contents(box)
    result = box.cli("build")
    assert result.status == 1 and f"Ray cluster at {address} does not answer" in result.err
    assert contents(box) == before
    assert f"Ray cluster at {address} does not answer" in box.cli("doctor").out


def test_doctor_finds_a_catalog_that_is_another_lakes(box):
    box.land("news", articles(2))
    result = box.configure(top={"storage": "elsewhere"}).cli("doctor")
    assert result.status == 1 and "different lakes" in result.out


def test_doctor_finds_a_model_that_cannot_be_used(box):
    (box.folder / "tokenizer.json").write_text("{}")
    result = box.configure(tokenizer="tokenizer.json").cli("doctor")
    assert result.status == 1 and "FAILED  dataset web" in result.out and "tokenizer" in result.out
