"""The output of Dagster's runs, for a lake on S3."""

import os
import subprocess
import sys

import pytest

from lake_format.errors import AccessDeniedError
from lake_resources.instance import dagster_home, terminal_overrides
from tests.support.lakes import articles, jsonl
from tests.support.minio import KMS_KEY

FAILING_STAGE = """
from lake_core.plugins import stage


@stage(columns={"words": int})
def fussy(document):
    raise KeyError(document.text)
"""


def test_a_runs_output_goes_where_only_the_pipeline_can_read_it(box, bucket, minio, identity):
    top = {"storage": f"{bucket}/lake"}
    # MinIO takes no policy that names a key of AWS, so these are made without one.
    policies = {role: box.configure(top=top).cli("policy", role).json for role in ("pipeline", "trainer")}
    top["s3"] = {"kms_key": KMS_KEY}
    box.configure(top=top).land("news", articles(2))
    logs, home = box.lake.zones.curated.child(".lake/logs"), box.folder / ".dagster"
    assert box.cli("build", "--workers", 1).status == 0 and not list(logs.list())

    texts = articles(2) + articles(2, seed=1)
    box.land("news", drop="d2", files={"private-name.jsonl": jsonl(texts[2:])})
    (box.folder / "mine.py").write_text(FAILING_STAGE)
    box.configure(top=top, sources={"news": {"stages": ["mine.py:fussy"]}})
    job = ["-m", "lake_app.definitions", "-j", "curate", "--tags", '{"dagster/partition": "news"}']
    with identity(policies["pipeline"]):
        environment = os.environ | {"DAGSTER_HOME": str(home), "LAKE_HOME": str(box.folder)}
        run = subprocess.run([sys.executable, "-m", "dagster", "job", "execute", *job], env=environment, timeout=300)
    assert run.returncode == 1

    stored = {entry.key: logs.read(entry.key).decode() for entry in logs.list()}
    output = "".join(stored.values())
    assert (
        sorted(key.rpartition(".")[2] for key in stored) == ["err", "out"]
        and "STEP_FAILURE" in output
        and "KeyError" in output
    )
    assert not any(private in output for private in ("private-name", *(text[:30] for text in texts)))
    on_disk = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    for secret in (environment["AWS_SECRET_ACCESS_KEY"], minio.secret_key):
        assert secret not in output and secret.encode() not in on_disk
    for key in stored:
        found = minio.client().head_object(Bucket=logs.bucket, Key=f"{logs.prefix}/{key}")
        assert found["ServerSideEncryption"] == "aws:kms"
        with identity(policies["trainer"]), pytest.raises(AccessDeniedError):
            logs.read(key)

    box.configure(top=top)
    for command in (["gc", "--yes"], ["repair", "--yes"], ["verify", "--all", "--workers", 1]):
        result = box.cli(*command)
        assert result.status == 0 and ".lake/logs" not in result.out + result.err, result.err
    assert {entry.key for entry in logs.list()} == stored.keys()


def test_a_local_lake_does_without_dagster_aws(box):
    script = """
import sys
import dagster as dg
from lake_app.wiring import lake_definitions

lake_definitions(sys.argv[1])
dg.DagsterInstance.from_config(sys.argv[2]).compute_log_manager
assert not {"dagster_aws", "boto3"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script, box.folder, dagster_home(box.lake)], check=True, timeout=300)


def test_the_command_line_respects_a_dagster_yaml_of_the_users_own(box):
    home = dagster_home(box.lake)
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    assert terminal_overrides(home) == {}
