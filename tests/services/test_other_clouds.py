"""A lake on Google Cloud Storage and on Azure."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lake_core.lake import Lake
from lake_core.landing.inbox import complete_arrivals
from lake_core.landing.ingest import ingest
from lake_core.publishing.inventory import all_manifests
from lake_format.errors import UsageError
from lake_format.published import shard_key
from lake_format.storage import open_store
from lake_format.storage.azure import AzureStore
from lake_reader import open_version
from tests.services.test_erasure import DOOMED, KEPT, MARKER, holds_marker
from tests.support.clouds import CLOUDS
from tests.support.erasing import SHAPE, erase, problems
from tests.support.lakes import Sandbox, articles, cli, cli_process, jsonl

both = pytest.mark.parametrize("scheme", ["gs", "az"])
AZURE = "abfss://data@mine.dfs.core.windows.net"


def test_the_demo_gives_the_same_fingerprints_everywhere(place, tmp_path):
    storages = {"disk": []} | {scheme: ["--storage", f"{place(scheme)}/demo"] for scheme in CLOUDS}
    with ThreadPoolExecutor(len(storages)) as threads:  # much of each is waiting for drops to settle
        results = list(threads.map(lambda name: cli_process("demo", tmp_path / name, *storages[name]), storages))
    stories = []
    for name, result in zip(storages, results, strict=True):
        assert result.status == 0 and "Receipt of erasure" in result.out, result.err
        lake = Lake(tmp_path / name)
        assert (lake.zones.raw.local_path() is None) == (name != "disk")
        assert lake.published.withdrawn_numbers("web") == [1]
        versions = [(m.name, m.fingerprint, [s.sha256 for s in m.shards]) for m in all_manifests(lake.published)]
        batches = np.stack(list(open_version("web@2", lake.zones.published.url()).tokens(256, 4)))
        stories.append((versions, batches.tobytes(), (lake.folder / "models/tiny.npy").read_bytes()))
    assert len(stories[0][0]) == 4 and all(story == stories[0] for story in stories)

    again = cli("demo", tmp_path / "again", *storages["gs"])
    assert again.status == 2 and "is not empty" in again.err and not (tmp_path / "again").exists()


@both
def test_files_are_ingested_queried_verified_and_erased(box, place, scheme):
    theirs, root = place(scheme), place(scheme)
    for name, texts in {"a/1.jsonl": KEPT[:2], "b/2.jsonl": KEPT[2:4], "c/3.jsonl": [*KEPT[4:], DOOMED]}.items():
        open_store(theirs).write(name, jsonl(texts))
    box.configure(top={"storage": root})
    ingest(box.lake, "news", [f"{theirs}/a"], "folder")
    ingest(box.lake, "news", [f"{theirs}/b/2.jsonl"], "file")
    ingest(box.lake, "news", [f"{theirs}/c"], "registered", in_place=True)
    box.build()
    assert box.texts() == sorted([*KEPT, DOOMED])
    assert "holds the lake itself" in box.cli("ingest", "news", root).err
    assert "one of the lake's zones" in box.cli("ingest", "news", f"{root}/curated/drops", "--in-place").err
    assert box.lake.event_names.source("news")["namespace"] == open_store(root).url()

    receipt = erase(box, containing=MARKER)
    assert box.texts() == sorted(KEPT) and problems(box, "web") == []
    assert len(receipt["not_owned"]) == 1 and not any("soft delete" in line for line in receipt["out_of_reach"])
    found = cli_process("--lake", box.folder, "sql", "--json", "SELECT text FROM web ORDER BY text LIMIT 2")
    assert found.json == [{"text": text} for text in sorted(KEPT)[:2]]

    box.lake.zones.published.delete(shard_key("web", box.lake.published.latest("web").shards[0].sha256))
    lost = box.cli("sql", "SELECT max(text) FROM web")
    assert lost.status == 1 and "it does not exist" in lost.err and "Traceback" not in lost.err


def test_each_zone_can_be_on_another_cloud(box, place):
    zones = {"raw": place("gs"), "curated": place("s3"), "published": place("az")}
    box.configure(top={"zones": zones}).land("news", KEPT)
    box.build()
    assert box.texts() == sorted(KEPT) and len(list(open_version("web", zones["published"]).tokens(**SHAPE))) > 0
    assert "azure and gcs and s3" in box.cli("policy", "pipeline").err
    assert [one["resource"] for one in box.cli("policy", "pipeline", "--cloud", "gcs").json["bindings"]] == [
        zones["raw"]
    ] * 2
    assert "are on azure" in box.cli("policy", "trainer", "--cloud", "s3").err


def test_on_google_an_erasure_reaches_old_versions_and_owns_up_to_soft_delete(box, place, gcs):
    root = place("gs", versioned=True, soft_delete_days=7)
    bucket = gcs.client().bucket(root.removeprefix("gs://"))

    def zones_that_hold_it():
        names = ((blob.name, blob.generation) for blob in bucket.list_blobs(versions=True))
        bodies = ((name, bucket.blob(name, generation=number).download_as_bytes()) for name, number in names)
        return {name.split("/")[0] for name, body in bodies if holds_marker(body)}

    box.configure(top={"storage": root}).land("news", [*KEPT, DOOMED])
    box.build()
    zones = box.lake.zones
    for store in (zones.raw, zones.curated):  # as tasks that run twice do
        for entry in list(store.list()):
            store.write(entry.key, store.read(entry.key))
    for key in ("replaced", "deleted"):
        zones.inbox.write(f"news/d2/{key}.jsonl", jsonl([DOOMED]))
    zones.inbox.write("news/d2/replaced.jsonl", jsonl(articles(1, seed=7)))
    bucket.delete_blob("inbox/news/d2/deleted.jsonl")
    assert zones_that_hold_it() == {"inbox", "raw", "curated", "published"}

    receipt = erase(box, containing=MARKER)
    assert zones_that_hold_it() == set() and box.texts() == sorted(KEPT)
    warning = receipt["out_of_reach"][-1]
    assert warning.startswith(f"{root} has soft delete") and "7 days" in warning and "--clear-soft-delete" in warning
    checks = box.cli("doctor", "--json").json["checks"]
    assert [one["detail"] for one in checks if one["name"] == "soft delete"] == [f"Warning: {warning}"]


@both
def test_doctor_finds_that_the_pipelines_identity_is_no_trainers(box, place, scheme):
    root = place(scheme)
    box.configure(top={"storage": root}).lake.prepare()
    result = cli("doctor", "--role", "trainer", "--lake", root, "--json")
    checks = {one["name"]: one for one in json.loads(result.out)["checks"]}
    assert result.status == 1 and "must not be able to list, read, write, delete" in checks["raw"]["detail"]


def test_settings_of_s3_are_refused_where_they_would_do_nothing(box):
    box.configure(top={"storage": "gs://data/lake", "s3": {"kms_key": "alias/lake"}})
    assert "no zone is on S3" in box.cli("policy", "trainer").err
    box.configure(top={"storage": AZURE, "s3": {"retry_seconds": 3}})
    assert Lake(box.folder, contact=False).zones.raw.patience == 3


def arguments_of(commands):
    """As a shell passes them to the cloud's program, which is a function here."""
    start = 'PROJECT=p MEMBER=m SUBSCRIPTION=s GROUP=g ASSIGNEE=a; show() { printf "%s\\t" "$@"; echo; }\n'
    script = start + "\n".join(f"show {command}" for command in commands)
    lines = subprocess.run(["sh", "-uec", script], capture_output=True, text=True, check=True).stdout.splitlines()
    return [line.rstrip("\t").split("\t") for line in lines]


def test_googles_policies_keep_each_role_to_its_folders(tmp_path):
    box = Sandbox(tmp_path).configure(top={"storage": "gs://data/my lake"})

    def granted(*arguments):
        policy = box.cli("policy", *arguments).json
        return [
            (one["resource"], [name.rpartition(".")[2] for name in policy["roles"][one["role"]]], one["condition"])
            for one in policy["bindings"]
        ]

    name = '"projects/_/buckets/data/objects/my lake/published/'
    hiding = f'resource.name.startsWith({name}") && !resource.name.startsWith({name}.lake/")'
    runs = ("gs://data/my lake/runs/", ["create"], None)
    assert granted("trainer") == [
        ("gs://data/my lake/published/", ["list"], None),
        ("gs://data", ["get"], hiding),
        runs,
    ]
    assert granted("trainer", "--dataset", "web") == [
        ("gs://data/my lake/published/web/", ["list", "get"], None),
        (
            "gs://data",
            ["get"],
            " || ".join(f'resource.name == {name}{file}.json"' for file in ("lake", "zones", "keys")),
        ),
        runs,
    ]
    assert granted("producer", "--source", "news") == [("gs://data/my lake/inbox/news/", ["list", "create"], None)]
    assert ("gs://data/my lake/runs/", ["list", "get", "delete"], None) in granted("pipeline")
    commands = arguments_of(box.cli("policy", "trainer").json["commands"])
    assert ["gcloud", "storage", "managed-folders", "create", "gs://data/my lake/runs/"] in commands
    assert ["--member=m", "--role=projects/p/roles/lakeRead", f"--condition=title=lake,expression={hiding}"] in [
        command[-3:] for command in commands
    ]


def test_azures_policies_keep_each_role_to_its_paths(tmp_path):
    box = Sandbox(tmp_path).configure(top={"storage": f"{AZURE}/lake"})
    blobs = "Microsoft.Storage/storageAccounts/blobServices/containers/blobs"

    def conditions(*arguments):
        found = box.cli("policy", *arguments).json["assignments"]
        assert len({(one["scope"], one["role"]) for one in found}) == len(found)
        return {one["role"]: (one["condition"] or "").replace(blobs, "") for one in found}

    assert conditions("trainer") == {
        "Lake list read": "((!(ActionMatches{'/read'} AND SubOperationMatches{'Blob.List'})) OR "
        "(@Request[:prefix] StringStartsWith 'lake/published/')) AND "
        "((!(ActionMatches{'/read'} AND NOT SubOperationMatches{'Blob.List'})) OR "
        "((@Resource[:path] StringStartsWith 'lake/published/') AND "
        "@Resource[:path] StringNotStartsWith 'lake/published/.lake/'))",
        "Lake write": "((!(ActionMatches{'/write'})) OR (@Resource[:path] StringStartsWith 'lake/runs/'))",
    }
    producer = conditions("producer", "--source", "news")["Lake list write"]
    assert "'Blob.List'})) OR (@Resource[:path] StringEquals '/')" in producer and "'lake/inbox/news/'" in producer
    pipeline = conditions("pipeline")["Lake list read delete write"]
    assert "deleteBlobVersion" in pipeline and "'lake/raw/'" in pipeline and "runs" not in pipeline

    policy = box.cli("policy", "trainer").json
    define, _, assign, _ = arguments_of(policy["commands"])
    expected = {"Name": "Lake list read", "Actions": [], "DataActions": [f"{blobs}/read"]}
    assert json.loads(define[-1]) == expected | {"AssignableScopes": ["/subscriptions/s"]}
    assert assign[-3] == policy["assignments"][0]["condition"]
    assert assign[-5].endswith(
        "/g/providers/Microsoft.Storage/storageAccounts/mine/blobServices/default/containers/data"
    )


def test_a_copy_that_azure_has_not_finished_does_not_land(box, place, monkeypatch):
    """azurite finishes a copy at once, so its listing is edited to read as Azure's does meanwhile."""
    listing, status = AzureStore._listing, ["pending"]

    def while_copying(store, place, prefix, *include, **options):
        for blob in listing(store, place, prefix, *include, **options):
            if "copy" in include:
                blob.copy.status = status[0]
            yield blob

    monkeypatch.setattr(AzureStore, "_listing", while_copying)
    theirs = open_store(place("az"))
    theirs.write("news/d1/a.jsonl", b"")
    assert complete_arrivals(theirs, box.lake.settings.model_copy(update={"settle_seconds": 0})) == []
    with pytest.raises(UsageError, match="has not finished"):
        ingest(box.lake, "news", [theirs.url("news/d1")], "d1")
    status[0] = "success"
    assert len(complete_arrivals(theirs, box.lake.settings.model_copy(update={"settle_seconds": 0}))) == 1
