import dagster as dg

from lake_app.wiring import lake_definitions
from lake_core.audit.garbage import collect_garbage
from lake_core.erasure import journal
from lake_sensors.erasures import pending_erasures
from tests.support.erasing import MARKER, erase, problems, record, reproduced
from tests.support.lakes import articles, jsonl
from tests.support.minio import bucket, minio  # noqa: F401
from tests.support.sensors import own_runs
from tests.support.traces import files_holding, holds

TEXTS = [f"{articles(1, seed=9)[0]} {MARKER}", *articles(4)]


def test_the_sensor_finishes_a_request_with_a_job_that_gets_only_its_id(box):
    box.land("news", TEXTS)
    box.build()
    with dg.DagsterInstance.ephemeral() as instance:
        context = dg.build_sensor_context(instance=instance)
        assert pending_erasures(own_runs(box), context, box.lake) == []
        record(box, containing=MARKER)
        [run] = pending_erasures(own_runs(box), context, box.lake)
        assert run.run_config == {"ops": {"carry_out": {"config": {"request": 1}}}}
        job = lake_definitions(box.folder).resolve_job_def(run.job_name)
        job.execute_in_process(run.run_config | {"resources": {"engine": {"config": {"workers": 1}}}}, instance)
    assert (journal.pending(box.lake.history), files_holding(box.folder, MARKER)) == ([], [])
    assert "web@1: withdrawn, and succeeded by web@2" in box.cli("erase", "--receipt", "1").out


def test_no_object_version_of_a_versioned_bucket_holds_a_trace(box, minio, bucket):  # noqa: F811
    url, client = minio.new_bucket(versioned=True), minio.client()
    name = url.removeprefix("s3://")

    def holders():
        return {
            version["Key"].split("/")[0]
            for version in client.list_object_versions(Bucket=name)["Versions"]
            for found in [client.get_object(Bucket=name, Key=version["Key"], VersionId=version["VersionId"])]
            if holds(found["Body"].read(), MARKER)
        }

    box.configure(top={"storage": url}).land("news", files={"a.jsonl": jsonl(TEXTS), MARKER: TEXTS[1].encode()[:99]})
    box.build()
    box.lake.zones.inbox.write("news/d2/late.jsonl", jsonl(TEXTS))
    assert holders() == {"inbox", "raw", "curated", "published"}
    erase(box, containing=MARKER)
    assert holders() == set()
    collect_garbage(box.lake, delete=True)
    assert (box.texts(), problems(box, "web"), reproduced(box, "web")["same"]) == (sorted(TEXTS[1:]), [], True)
