"""The `lake` command on all three services at once."""

import json
import os
import subprocess
from pathlib import Path

import sqlalchemy as sa

from tests.support.lakes import articles, cli_process, jsonl
from tests.support.postgres import find_postgres


def dump(database):
    return subprocess.run([find_postgres() / "pg_dump", database], capture_output=True, check=True).stdout


def files_in(*folders):
    return [path.read_bytes() for folder in folders for path in Path(folder).rglob("*") if path.is_file()]


def test_three_lines_move_a_lake_and_no_secret_is_kept_anywhere(box, bucket, database, cluster, minio, postgres):
    box.configure(top={"storage": bucket, "catalog": "${CATALOG}", "engine": "ray"})
    environment = os.environ | {"CATALOG": database}
    minio.client().put_object(Bucket=bucket[5:], Key="inbox/news/d1/a.jsonl", Body=jsonl(articles(8)))
    built = cli_process("--lake", box.folder, "build", "--json", env=environment)
    assert [(version["version"], version["documents"]) for version in built.json] == [("web@1", 8)]
    checked = cli_process("--lake", box.folder, "doctor", "--json", env=environment)
    assert {"name": "engine", "ok": True, "detail": "Ray: 2 nodes with 2 cores reach the storage."} in checked.json[
        "checks"
    ]

    name = sa.make_url(database).database
    assert postgres.execute("SELECT DISTINCT status FROM lake_dagster.runs", name) == [("SUCCESS",)]
    assert postgres.execute("SELECT count(*) FROM public.runs", name) == [(0,)]
    assert not list(box.folder.rglob("*.db"))

    client = minio.client()
    keys = [item["Key"] for item in client.list_objects_v2(Bucket=bucket[5:])["Contents"]]
    kept = [client.get_object(Bucket=bucket[5:], Key=key)["Body"].read() for key in keys]
    kept += [dump(database), *files_in(box.folder, cluster.environment["RAY_TMPDIR"])]
    kept += [json.dumps([built.out, built.err, checked.out, checked.err]).encode()]
    for secret in (minio.secret_key, postgres.password.partition("@")[0]):
        assert not any(secret.encode() in data for data in kept)
