"""One suite over both kinds of storage, both catalogs and both engines."""

import hashlib
import threading
import time

import polars as pl
import pytest

from lake_core.engine.pool import ProcessPool
from lake_core.engine.ray_engine import RayEngine
from lake_core.landing.inbox import land_inbox
from lake_core.lineage.run_reports import take_reports
from lake_format.published import index_key, shard_key
from lake_reader import training_run
from tests.support.lakes import Sandbox, articles, jsonl
from tests.support.proxy import FaultyProxy
from tests.support.ray_tasks import Held

TEXTS = articles(90)
DROPS = {
    ("news", "d1"): [*TEXTS[:40], TEXTS[3], TEXTS[4] + " The end.", "Too short."],
    ("news", "d2"): [*TEXTS[38:60], TEXTS[60] + " Write to ann@example.org."],
    ("blogs", "d1"): TEXTS[55:60] + TEXTS[61:80],
}
WEB = {"shard_size": "60KB", "splits": {"validation": 0.1}}


def filled(box, **top):
    box.configure(top=top, **WEB)
    for (source, drop), texts in DROPS.items():
        box.land(source, texts, drop)
    return box


def stored_bytes(box):
    """Hashes of what lies in storage, whatever the manifest says of it."""
    store, shards = box.lake.zones.published, box.lake.published.manifest("web@1").shards
    keys = [key for shard in shards for key in (shard_key("web", shard.sha256), index_key("web", shard.index))]
    assert len(shards) > 3
    return [hashlib.sha256(store.read(key)).hexdigest() for key in keys]


@pytest.fixture(scope="module")
def engines(minio, ray_nodes):
    with pytest.MonkeyPatch.context() as patch, ProcessPool(2) as pool, RayEngine(None) as ray:
        for name, value in (minio.environment | ray_nodes.environment).items():
            patch.setenv(name, value)
        yield {"pool": pool, "ray": ray}


@pytest.fixture(scope="module")
def reference(engines, tmp_path_factory):
    box = filled(Sandbox(tmp_path_factory.mktemp("reference") / "lake"))
    box.build(engine=engines["pool"])
    return box


@pytest.fixture(
    scope="module", params=["folder sqlite pool", "s3 sqlite pool", "folder postgres ray", "s3 postgres ray"]
)
def built(request, engines, minio, postgres, tmp_path_factory):
    """A lake with web@1, and its engine."""
    storage, catalog, engine = request.param.split()
    top = {"storage": f"{minio.new_bucket()}/a lake"} if storage == "s3" else {}
    top |= {"catalog": postgres.url(postgres.new_database())} if catalog == "postgres" else {}
    box = filled(Sandbox(tmp_path_factory.mktemp("built") / "lake"), **top)
    box.build(engine=engines[engine])
    return box, engines[engine]


def test_the_shards_and_the_ledger_are_the_same_everywhere(built, reference):
    box, _ = built
    assert stored_bytes(box) == stored_bytes(reference)
    assert box.ledger("web@1") == reference.ledger()
    assert {"exact_dedup", "near_dedup", "cross_source_dedup:exact"} <= {row["reason"] for row in box.ledger("web@1")}


def test_sql_reads_a_version(built, reference):
    rows = built[0].cli("sql", 'SELECT text FROM "web@1" ORDER BY text', "--json").json
    assert [row["text"] for row in rows] == reference.texts()


def test_a_training_run_reads_and_is_recorded(built):
    box, _ = built
    with training_run("baseline", box.folder) as run:
        steps = sum(1 for _ in run.open("web@1").tokens(256, 4))
        run.log_model("tiny", step=steps)
    assert steps > 10 and take_reports(box.lake) > 0
    assert box.cli("trace", "--model", "tiny", "--json").json["versions"] == ["web@1"]


def test_a_drop_in_the_inbox_makes_a_version_and_polars_reads_both_tags(built, reference, minio):
    from lake_core.publishing.iceberg.tables import open_catalog

    box, engine = built
    lake = box.lake
    assert not box.publish(engine=engine).new
    lake.zones.inbox.write("news/d3/more.jsonl", jsonl(TEXTS[80:]))
    assert [drop.name for drop in land_inbox(lake, "news")] == ["d3"] and not list(lake.zones.inbox.list("news"))
    assert box.build(engine=engine).name == "web@2"
    with open_catalog(lake) as catalog:
        tags = catalog.load_table("datasets.web").refs()
    location = box.cli("show", "web@2", "--json").json["iceberg"]["metadata_location"]
    keys = {"s3.access-key-id": minio.access_key, "s3.secret-access-key": minio.secret_key}
    options = keys | {"s3.endpoint": minio.endpoint, "s3.region": "us-east-1"}
    for tag, texts in (("v1", reference.texts()), ("v2", sorted(reference.texts() + TEXTS[80:]))):
        table = pl.scan_iceberg(location, snapshot_id=tags[tag].snapshot_id, storage_options=options)
        assert sorted(table.select("text").collect()["text"]) == texts


def test_a_node_killed_in_the_middle_of_a_build_changes_no_byte(
    box, bucket, database, engines, ray_nodes, reference, tmp_path, monkeypatch
):
    ray, held = engines["ray"], tmp_path / "held"
    held.mkdir()

    def kill_when_both_nodes_work():
        while len(list(held.iterdir())) < 2 and not (held / "go").exists():
            time.sleep(0.05)
        try:
            ray_nodes.kill_node()
        finally:
            (held / "go").touch()

    def run(label, tasks, *needs):
        # Any task may run twice, and so both nodes have one.
        every = [Held(held, task) for task in 2 * list(tasks)] if label == "tokens" else tasks
        return RayEngine._run(ray, label, every, *needs)[: len(tasks)]

    monkeypatch.setattr(ray, "_run", run)
    killer = threading.Thread(target=kill_when_both_nodes_work)
    killer.start()
    try:
        filled(box, storage=bucket, catalog=database).build(engine=ray)
        assert not killer.is_alive()
    finally:
        (held / "go").touch()
        killer.join()
        ray_nodes.add_node()
    assert stored_bytes(box) == stored_bytes(reference)


def test_a_build_and_its_readers_get_the_right_bytes_when_requests_fail(box, bucket, minio, reference, monkeypatch):
    def batches(lake):
        with training_run("faults", lake) as run:
            return [batch.tobytes() for batch in run.open("web@1").tokens(256, 4)]

    with FaultyProxy(minio.port, rate=0.05) as proxy:
        monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.endpoint)
        filled(box, storage=bucket).build()
        assert stored_bytes(box) == stored_bytes(reference)
        assert batches(bucket) == batches(reference.folder)
        proxy.rate = 0.2  # a query makes few requests
        assert [row["text"] for row in box.cli("sql", 'FROM "web@1" ORDER BY text', "--json").json] == reference.texts()
    assert set(proxy.injected) == {"503", "reset", "lost", "cut"}
