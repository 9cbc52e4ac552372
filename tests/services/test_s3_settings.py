import os

import pytest
from botocore.stub import Stubber

from lake_core.base.listing import read_listing
from lake_core.catalog.drops import drops_of
from lake_core.deployment.lifecycle import apply_rules
from lake_format.errors import SettingsError
from lake_format.storage import open_store
from tests.support.lakes import articles, jsonl
from tests.support.minio import free_port

THEIRS = {"ID": "logs", "Status": "Enabled", "Filter": {"Prefix": "logs/"}, "Expiration": {"Days": 7}}


def test_ingest_takes_an_object_or_a_prefix_and_leaves_the_originals(box, bucket):
    outside = open_store(f"{bucket}/crawl")
    for key in ("may/a.jsonl", "may/deep/b c.jsonl", "may-not/c.jsonl"):
        outside.write(key, jsonl(articles(1, seed=key)))
    box.configure(top={"storage": f"{bucket}/lake"})
    for drop, path, names in (("d1", "may", ["a.jsonl", "deep/b c.jsonl"]), ("d2", "may-not/c.jsonl", ["c.jsonl"])):
        assert box.cli("ingest", "news", outside.url(path), "--drop", drop).status == 0
        folder = drops_of(box.lake.catalog, "news")[-1].folder
        assert [file.name for file in read_listing(box.lake.zones.curated, folder)] == names
    assert len(list(outside.list())) == 3
    assert "no data files" in box.cli("ingest", "news", outside.url("june")).err
    assert "holds the lake itself" in box.cli("ingest", "news", bucket).err


def test_a_storage_class_is_for_raw_and_published_files(box, bucket, minio):
    box.configure(top={"storage": bucket, "s3": {"storage_class": "reduced_redundancy"}}).land("news", articles(3))
    box.build()
    objects = minio.client().list_objects_v2(Bucket=box.lake.zones.raw.bucket)["Contents"]
    data = [item for item in objects if "/iceberg/" not in item["Key"] and not item["Key"].startswith("inbox")]
    classes = {(item["Key"].split("/")[0], item["StorageClass"]) for item in data}
    assert classes == {("raw", "REDUCED_REDUNDANCY"), ("curated", "STANDARD"), ("published", "REDUCED_REDUNDANCY")}


@pytest.mark.parametrize(
    ("s3", "message"),
    [
        ({"storage_class": "GLACIER"}, "hours to restore"),
        ({"cold_raw": {"storage_class": "deep_archive"}}, "hours to restore"),
        ({"cold_raw": {"storage_class": "STANDARD_IA", "after_days": 5}}, "30 days"),
    ],
)
def test_a_class_that_cannot_work_is_refused(box, s3, message):
    with pytest.raises(SettingsError, match=f"line .*{message}"):
        assert box.configure(top={"s3": s3}).lake


def test_the_lifecycle_rule_joins_the_buckets_others_and_leaves_them_again(box, bucket):
    """MinIO takes a transition only to a remote tier of its own, so botocore's stub stands in for the bucket."""
    name, top = bucket.removeprefix("s3://"), {"storage": f"{bucket}/lake"}
    box.configure(top=top | {"s3": {"cold_raw": {"after_days": 60}}})
    [rule] = box.cli("lifecycle", "--json").json["rules"]
    assert rule["Filter"] == {"Prefix": "lake/raw/"}
    assert rule["Transitions"] == [{"Days": 60, "StorageClass": "GLACIER_IR"}]
    for settings, before, after in (
        (top | {"s3": {"cold_raw": {"after_days": 60}}}, [THEIRS], [THEIRS, rule]),
        (top | {"s3": {"cold_raw": {"after_days": 60}}}, [rule, THEIRS], None),
        (top, [THEIRS, rule], [THEIRS]),
    ):
        lake = box.configure(top=settings).lake
        with Stubber(lake.zones.raw.client()) as stub:
            stub.add_response("get_bucket_lifecycle_configuration", {"Rules": before}, {"Bucket": name})
            if after:
                sent = {"Bucket": name, "LifecycleConfiguration": {"Rules": after}}
                stub.add_response("put_bucket_lifecycle_configuration", {}, sent)
            assert apply_rules(lake.zones.raw, lake.settings) == bool(after)
            stub.assert_no_pending_responses()


def test_a_server_without_the_class_says_so_and_keeps_its_rules(box, bucket, minio):
    name, client = bucket.removeprefix("s3://"), minio.client()
    client.put_bucket_lifecycle_configuration(Bucket=name, LifecycleConfiguration={"Rules": [THEIRS]})
    result = box.configure(top={"storage": bucket, "s3": {"cold_raw": {}}}).cli("lifecycle", "--yes")
    assert result.status == 1 and "InvalidStorageClass" in result.err and "s3.cold_raw" in result.err
    assert [rule["ID"] for rule in client.get_bucket_lifecycle_configuration(Bucket=name)["Rules"]] == ["logs"]


def test_dagsters_s3_resource_says_how_the_lake_is_reached(box, bucket, minio, monkeypatch):
    import dagster as dg
    from dagster_aws.s3 import S3Resource

    from lake_resources.s3 import S3LakeResource

    box.configure(top={"storage": bucket}).lake.zones.inbox.write("news/a.txt", b"text")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistaken")
    monkeypatch.setenv("OWN_SECRET", minio.secret_key)
    s3 = S3Resource(endpoint_url=minio.endpoint, aws_secret_access_key=dg.EnvVar("OWN_SECRET"))
    with dg.build_resources({"lake": S3LakeResource(folder=str(box.folder), s3=s3)}) as resources:
        before = dict(os.environ)
        assert resources.lake.open().zones.inbox.read("news/a.txt") == b"text"
        assert dict(os.environ) == before


def test_the_sensor_asks_for_a_run_when_a_drop_reaches_the_inbox(box, bucket):
    import dagster as dg

    from lake_app.wiring import lake_definitions

    box.configure(top={"storage": bucket}).lake.prepare()
    definitions = lake_definitions(box.folder)
    assert "s3" in definitions.resources

    def requested():
        lake = {"lake": definitions.resources["lake"]}
        with (
            dg.instance_for_test({"telemetry": {"enabled": False}}) as instance,
            dg.build_sensor_context(
                instance_ref=instance.get_ref(), definitions=definitions, resources=lake
            ) as context,
        ):
            return definitions.resolve_sensor_def("new_drops").evaluate_tick(context).run_requests

    assert requested() == []
    box.lake.zones.inbox.write("news/d1/a.jsonl", jsonl(articles(1)))
    assert [request.tags["dagster/partition"] for request in requested()] == ["news"]
