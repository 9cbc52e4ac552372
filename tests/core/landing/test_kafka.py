import io
import json
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import dagster as dg
import pytest

from lake_core.base.listing import read_listing
from lake_core.base.tasks import InlineEngine
from lake_core.catalog.drops import drops_of
from lake_core.landing import kafka
from lake_core.pipeline.build import Build
from lake_format.errors import LakeError, SettingsError
from lake_sensors.streams import topic_messages
from tests.support import need_module
from tests.support.lakes import articles
from tests.support.sensors import own_runs
from tests.support.traces import files_holding

pytestmark = pytest.mark.slow

AVRO = {"type": "record", "name": "Page", "fields": [{"name": "text", "type": "string"}]}
GUID = uuid.UUID(int=7)
# Lands the topic, and kills itself just before or just after the nth write to storage or to the catalog.
KILLED_CONSUMER = """
import os, sys
from lake_core.history import index
from lake_core.landing import kafka
from lake_core.lake import Lake
from lake_format.storage import LocalStore

left = int(sys.argv[2])

def fatal(function):
    def wrapped(*arguments):
        global left
        for step in (lambda: None, lambda: function(*arguments)):
            step()
            if (left := left - 1) == 0:
                os.kill(os.getpid(), 9)
    return wrapped

LocalStore.write, index.take_in = fatal(LocalStore.write), fatal(index.take_in)
kafka.land_topic(Lake(sys.argv[1]), "feed")
"""


@pytest.fixture
def cluster(box):
    need_module("confluent_kafka")
    from confluent_kafka import Producer

    class Cluster:
        producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        servers = ",".join(f"127.0.0.1:{broker.port}" for broker in producer.list_topics(timeout=20).brokers.values())

        def configure(self, **settings):
            box.configure(
                {"feed": {"quality": "none", "kafka": {"topic": "pages", "servers": self.servers} | settings}}
            )

        def send(self, values, **more):
            for number, value in enumerate(values):
                self.producer.produce("pages", value, partition=number % 2, **more)
            assert self.producer.flush(20) == 0

    made = Cluster()
    made.configure()
    return made


def landed_lines(box):
    lake = box.lake
    files = [file for drop in drops_of(lake.catalog, "feed") for file in read_listing(lake.zones.curated, drop.folder)]
    return sorted(line for file in files for line in lake.zones.raw.read(file.key).splitlines())


def test_every_message_becomes_one_record_whatever_it_holds(box, cluster):
    texts = articles(30)
    odd = [
        json.dumps({"text": "spread over lines"}, indent=2),
        "plain text,\nin two lines",
        '{"cut',
        b"\xff\n\xfe",
        None,
    ]
    cluster.send([*(json.dumps({"text": text}) for text in texts), *odd])
    assert len(kafka.land_topic(box.lake, "feed")) == 1
    assert kafka.land_topic(box.lake, "feed") == []
    box.build()
    assert box.texts() == sorted([*texts, "spread over lines", "plain text,\nin two lines"])
    assert len(box.ledger()) == 35


def test_messages_are_due_by_size_or_by_age_and_land_in_drops_that_sort_in_time(box, cluster):
    cluster.send(json.dumps({"text": text}) for text in articles(10))
    assert not kafka.is_due(box.lake, "feed")
    cluster.configure(drop_seconds=0)
    assert kafka.is_due(box.lake, "feed")
    cluster.configure(drop_size="3kB")
    assert kafka.is_due(box.lake, "feed")
    landed = kafka.land_topic(box.lake, "feed")
    assert len(landed) >= 3
    assert drops_of(box.lake.catalog, "feed") == landed
    assert not kafka.is_due(box.lake, "feed")


def test_the_sensor_asks_for_a_run_when_messages_are_due_and_the_run_lands_them(box, cluster):
    cluster.send(json.dumps({"text": text}) for text in articles(3))
    with dg.DagsterInstance.ephemeral() as instance, dg.build_sensor_context(instance=instance) as context:
        assert "No topic has enough" in topic_messages(own_runs(box), context, box.lake)
        cluster.configure(drop_seconds=0)
        [request] = topic_messages(own_runs(box), context, box.lake)
    assert (request.job_name, request.partition_key) == ("curate", "feed")
    with Build(box.lake, InlineEngine()) as build:
        build.land("feed")
    assert len(landed_lines(box)) == 3


def test_a_consumer_killed_at_any_point_lands_every_message_exactly_once(box, cluster):
    cluster.configure(drop_size=60)
    box.lake.prepare()
    sent = []
    for point in range(1, 18):  # a drop takes up to seven writes
        batch = [json.dumps({"text": f"message {point}.{n}"}).encode() for n in range(6)]
        cluster.send(batch)
        sent += batch
        assert subprocess.run([sys.executable, "-c", KILLED_CONSUMER, box.folder, str(point)]).returncode == -9
    assert 0 < len(landed_lines(box)) < len(sent)
    kafka.land_topic(box.lake, "feed")
    assert landed_lines(box) == sorted(sent)


def test_credentials_stay_out_of_errors_and_of_what_a_build_records(box, cluster):
    cluster.configure(options={"security.protocol": "hunter2"})
    with pytest.raises(SettingsError, match=r"kafka\.options") as raised:
        kafka.land_topic(box.lake, "feed")
    assert "hunter2" not in str(raised.value)
    box.land("feed", articles(1))
    box.build()
    assert [f.name for f in box.folder.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()] == ["lake.yaml"]


@pytest.fixture
def registry():
    """Schema 1 is Avro, and 2 is Protobuf."""
    paths = ("/schemas/ids/1", f"/schemas/guids/{GUID}")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            found = {"schema": json.dumps(AVRO)} if self.path in paths else {"schemaType": "PROTOBUF"}
            self.send_response(200 if self.headers["Authorization"] == "Basic bWU6cHc=" else 401)
            self.end_headers()
            self.wfile.write(json.dumps(found).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:pw@127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("header", [b"\1" + GUID.bytes, b"\0\0\0\0\1"])
def test_a_schema_that_a_header_names(box, cluster, registry, header):
    import fastavro

    fastavro.schemaless_writer(body := io.BytesIO(), AVRO, {"text": "Avro with no frame"})
    cluster.send([body.getvalue()], headers={"__value_schema_id": header})
    with pytest.raises(LakeError, match="Set `schema_registry`"):
        kafka.land_topic(box.lake, "feed")
    cluster.configure(schema_registry=registry)
    kafka.land_topic(box.lake, "feed")
    assert landed_lines(box) == [b'{"text":"Avro with no frame"}']


def test_schema_registry_framing(box, cluster, registry):
    import fastavro

    cluster.send([b"\0\0\0\0\x0a" + b'{"text": "framed JSON"}'])
    kafka.land_topic(box.lake, "feed")
    fastavro.schemaless_writer(body := io.BytesIO(), AVRO, {"text": "Avro, caf\xe9"})
    cluster.send([b"\0\0\0\0\1" + body.getvalue()])
    with pytest.raises(LakeError, match="Set `schema_registry`"):
        kafka.land_topic(box.lake, "feed")
    cluster.configure(schema_registry=registry)
    kafka.land_topic(box.lake, "feed")
    assert "me:pw" not in box.build().to_json().decode() and not files_holding(box.folder / "curated", "me:pw")
    assert box.texts() == ["Avro, caf\xe9", "framed JSON"]
    cluster.send([b"\0\0\0\0\2\0"])
    with pytest.raises(LakeError, match="PROTOBUF"):
        kafka.land_topic(box.lake, "feed")


def test_a_topic_that_was_made_anew_and_has_grown_is_refused(box, cluster):
    from confluent_kafka import Producer

    cluster.send(["one", "two"])
    kafka.land_topic(box.lake, "feed")
    cluster.producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    cluster.servers = f"127.0.0.1:{cluster.producer.list_topics(timeout=20).brokers[1].port}"
    cluster.configure()
    cluster.send(["a", "b", "c", "d"])
    with pytest.raises(LakeError, match="made anew"):
        kafka.land_topic(box.lake, "feed")


def test_a_gap_in_the_offsets_does_not_hide_the_messages_after_it(box, cluster, monkeypatch):
    real = kafka._Topic.messages
    monkeypatch.setattr(kafka._Topic, "messages", lambda *given: (one for one in real(*given) if one.offset() >= 250))
    cluster.configure(drop_seconds=0)
    cluster.send(map(str, range(600)))
    assert kafka.is_due(box.lake, "feed")
