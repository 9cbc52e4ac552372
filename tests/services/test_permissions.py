"""Storage itself keeps each role to its part of the lake."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from lake_core.lineage.run_reports import take_reports
from lake_format.errors import AccessDeniedError, WithdrawnError
from lake_format.published import manifest_key, shard_key
from lake_format.storage import open_store
from lake_reader import open_version, training_run, watch
from tests.support import ROOT
from tests.support.erasing import MARKER, erase
from tests.support.lakes import Sandbox, articles, cli, jsonl
from tests.support.manual import blocks
from tests.support.minio import everything
from tests.support.traces import holds

DATASETS = {"web": {}, "web2": {}, "code": {}}


@pytest.fixture(scope="module")
def box(minio, identity, tmp_path_factory):
    """A lake that was built with the pipeline's policy alone, and whose raw zone is a bucket of its own."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in minio.environment.items():
            patch.setenv(name, value)
        top = {"storage": f"{minio.new_bucket(versioned=True)}/lake", "zones": {"raw": minio.new_bucket()}}
        box = Sandbox(tmp_path_factory.mktemp("permissions") / "lake")
        box.configure(datasets=DATASETS, top=top | {"mixes": {"blend": {"web@1": 1, "code@1": 1}}})
        with identity(box.cli("policy", "pipeline").json):
            box.land("news", articles(12))
            for name in (*DATASETS, "blend"):
                box.build(name)
            box.lake.zones.inbox.write("news/waiting/a.jsonl", jsonl(articles(1)))
        yield box


def findings(result):
    report = json.loads(result.out)
    assert result.status == (0 if report["ok"] else 1)
    return report["role"], {check["name"]: check["detail"] for check in report["checks"] if not check["ok"]}


def test_a_trainer_reads_a_version_and_reports_its_run_without_the_catalog(box, identity):
    with identity(box.cli("policy", "trainer").json), training_run("baseline", box.lake.settings.storage) as run:
        assert sum(1 for _ in run.open("web").tokens(128, 2)) > 5
        run.log_model("tiny", step=5)
    with identity(box.cli("policy", "pipeline").json):
        assert take_reports(box.lake) > 0
    assert box.cli("trace", "--model", "tiny", "--json").json["versions"] == ["web@1"]


def test_a_trainer_is_denied_everything_else(box, identity, minio):
    from botocore.exceptions import ClientError

    lake, before = box.lake, everything(minio, box)
    private = [
        (store, max(e.key for e in store.list())) for store in (lake.zones.inbox, lake.zones.raw, lake.zones.curated)
    ]
    published, shard = lake.zones.published, shard_key("web", lake.published.manifest("web").shards[0].sha256)
    with identity(box.cli("policy", "trainer").json):
        attempts = [lambda s=store, k=key: s.read(k) for store, key in private]
        attempts += [lambda s=store: list(s.list()) for store, _ in private]
        attempts += [lambda: published.write(shard, b"x"), lambda: published.create(manifest_key("web", 2), b"x")]
        attempts += [lambda: published.delete(shard), lambda: list(lake.zones.runs.list())]
        for attempt in attempts:
            with pytest.raises(AccessDeniedError, match=r"s3://.*access is denied"):
                attempt()
        keys = (os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"])
        with pytest.raises(ClientError, match="AccessDenied"):
            type(minio)(minio.port, *keys).client().delete_object(
                Bucket=published.bucket, Key=f"lake/published/{shard}"
            )
        built = box.cli("build")
    assert built.status == 1 and "access is denied" in built.err
    assert everything(minio, box) == before


def test_a_trainer_can_be_limited_to_a_mix_and_its_parts(box, identity):
    root = box.lake.settings.storage
    with identity(box.cli("policy", "trainer", "--dataset", "blend").json):
        with training_run("limited", root) as run:
            assert next(iter(run.open("blend").tokens(128, 2))).shape == (2, 128)
        with pytest.raises(AccessDeniedError):
            open_version("web2@1", root)
        assert findings(cli("doctor", "--lake", root, "--json", "--dataset", "blend")) == ("trainer", {})
        assert list(findings(cli("doctor", "--lake", root, "--json", "--dataset", "web2"))[1]) == ["dataset web2"]


def test_a_producer_only_adds_to_its_source(box, identity):
    zones = box.lake.zones
    with identity(box.cli("policy", "producer", "--source", "blogs").json):
        zones.inbox.write("blogs/d1/a.jsonl", b"{}")
        for attempt in (
            lambda: zones.inbox.write("news/d1/a.jsonl", b"{}"),
            lambda: zones.inbox.read("blogs/d1/a.jsonl"),
            lambda: zones.raw.write("a", b"{}"),
        ):
            with pytest.raises(AccessDeniedError):
                attempt()
        assert findings(box.cli("doctor", "--json", "--source", "blogs")) == ("producer", {})


def test_doctor_knows_each_role_and_passes_it(box, identity):
    for role in ("trainer", "producer", "pipeline"):
        with identity(box.cli("policy", role).json):
            assert findings(box.cli("doctor", "--json")) == (role, {})


@pytest.mark.parametrize(
    ("action", "place", "check", "verb"),
    [
        ("s3:GetObject", "raw:*", "raw", "read"),
        ("s3:PutObject", "published:web/*", "dataset web", "write"),
        ("s3:DeleteObject", "published:*", "published", "delete"),
    ],
)
def test_doctor_finds_one_permission_too_many(box, identity, action, place, check, verb):
    policy, (zone, key) = box.cli("policy", "trainer").json, place.split(":")
    resource = getattr(box.lake.zones, zone).url(key).replace("s3://", "arn:aws:s3:::")
    policy["Statement"].append({"Effect": "Allow", "Action": [action], "Resource": [resource]})
    with identity(policy):
        _, failed = findings(cli("doctor", "--lake", box.lake.settings.storage, "--json"))
    assert f"must not be able to {verb}" in failed[check]


def test_doctor_changes_nothing_even_with_every_permission(box, minio):
    before = everything(minio, box)
    role, failed = findings(cli("doctor", "--lake", box.lake.settings.storage, "--json"))
    assert role == "trainer" and {"inbox", "raw", "curated", "published", "runs"} <= set(failed)
    assert everything(minio, box) == before


def test_a_policy_needs_no_credentials_and_a_known_dataset(box, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistaken")
    assert box.cli("policy", "trainer", "--dataset", "web").json["Version"] == "2012-10-17"
    assert box.cli("policy", "trainer", "--dataset", "*").status == 2
    assert box.cli("policy", "producer", "--source", "*").status == 2
    assert "file modes" in Sandbox(tmp_path).cli("policy", "trainer").err


# The interpreter may lie where another user cannot read, so everything is used once before privileges are dropped.
_AS_NOBODY = """
import json, os, pwd, sys
from lake_reader import training_run
from tests.support.lakes import cli

def train(model):
    with training_run(model, sys.argv[1]) as run:
        run.log_model(model, step=sum(1 for _ in run.open("web@1").tokens(128, 2)))
    return json.loads(cli("doctor", "--lake", sys.argv[1], "--json", *sys.argv[3:]).out)

def denied(call, *arguments):
    try:
        call(*arguments)
    except PermissionError:
        return True
    return False

sys.argv += ["--role", "trainer"]
train("rehearsal")
del sys.argv[3:]
nobody = pwd.getpwnam("nobody")
os.setgroups([]); os.setgid(nobody.pw_gid); os.setuid(nobody.pw_uid)
paths = json.loads(sys.argv[2])
shard = paths["shard"]
refusals = [denied(open, path) for path in paths["private"]] + [denied(os.listdir, path) for path in paths["zones"]]
refusals += [denied(open, shard, "ab"), denied(open, shard + "2", "x"), denied(os.unlink, shard)]
print(json.dumps({"refusals": refusals, "doctor": train("tiny")}))
"""


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_the_same_holds_for_another_user_of_a_local_lake():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        box = Sandbox(Path(folder, "lake"))
        box.land("news", articles(12))
        lake, shard = box.lake, shard_key("web", box.build().shards[0].sha256)
        lake.zones.inbox.write("news/waiting/a.jsonl", b"{}")
        zones = [lake.zones.inbox, lake.zones.raw, lake.zones.curated]
        paths = {
            "private": [zone.url(next(zone.list()).key) for zone in zones] + [str(lake.catalog.file)],
            "zones": [zone.url() for zone in (*zones, lake.zones.runs)],
            "shard": lake.zones.published.url(shard),
        }
        command = [sys.executable, "-c", _AS_NOBODY, box.folder, json.dumps(paths)]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        seen = json.loads(done.stdout)
        assert seen["refusals"] == [True] * 11
        assert seen["doctor"]["role"] == "trainer" and seen["doctor"]["ok"], seen["doctor"]
        assert box.cli("trace", "--model", "tiny", "--json").json["versions"] == ["web@1"]

        (box.folder / "raw").chmod(0o755)
        assert "raw zone is open to every user" in findings(box.cli("doctor", "--json"))[1]["storage"]


def test_a_missing_object_is_told_from_a_forbidden_one_where_s3_denies_both(box, identity):
    published = box.lake.zones.published
    policy = box.cli("policy", "trainer").json
    with identity(policy | {"Statement": [one for one in policy["Statement"] if one["Sid"] == "ListPublished"]}):
        assert not published.exists("web/withdrawn/000001.json")
        with pytest.raises(AccessDeniedError):
            published.exists(manifest_key("web", 1))


def test_a_researcher_works_in_a_sandbox_which_an_erasure_in_production_reaches(
    minio, identity, bucket, tmp_path, monkeypatch
):
    production, texts = Sandbox(tmp_path / "production"), articles(12)
    production.configure(datasets=DATASETS, top={"storage": f"{bucket}/lake"})
    production.land("news", [f"{texts[0]} {MARKER}", *texts[1:]])
    for name in ("web", "code"):
        production.build(name)
    page = blocks(ROOT / "docs/sandboxes.md", "sh")
    [policy], [init, build] = (
        [line.split()[1:] for line in text.replace("s3://bucket", bucket).splitlines()] for _, text in page
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(watch, "TRUST_SECONDS", 0)
    policy = production.cli(*policy).json

    def with_the_marker():
        store = open_store(f"{bucket}/sandboxes/mine")
        return [entry.key for entry in store.list() if holds(store.read(entry.key), MARKER)]

    with identity(policy):
        assert "denied" in cli("init", "other", "--from", f"{bucket}/lake", "--dataset", "code").err
        assert cli(*init).status == 0 and (built := cli(*build, "--workers", 1)).status == 0, built.err
        sandbox = Sandbox.at(tmp_path / "my-sandbox")
        assert len(sandbox.rows()) == 12 and with_the_marker()
        for store in (production.lake.zones.raw, production.lake.zones.curated, production.lake.zones.published):
            with pytest.raises(AccessDeniedError):
                store.write("web/x", b"")
        with pytest.raises(AccessDeniedError):
            list(production.lake.zones.raw.list())
        job = iter(open_version("web", sandbox.folder).tokens(16, 1))
        next(job)

    assert erase(production, containing=MARKER)["lakes"] == [f"{bucket}/sandboxes/mine/published"]
    with identity(policy):
        with pytest.raises(WithdrawnError):
            list(job)
        assert sandbox.cli("status").status == 0
        assert len(sandbox.rows()) == 11 and not with_the_marker()


@pytest.mark.parametrize("place", ["", "/lake", "/lake/curated/mine"])
def test_a_sandbox_that_overlaps_a_zone_gets_no_policy(box, place):
    bucket = box.lake.settings.storage.removesuffix("/lake")
    assert "overlaps this lake's" in box.cli("policy", "researcher", "--sandbox", bucket + place).err
