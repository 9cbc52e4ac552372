"""The Iceberg tables in a REST catalog and in Glue, as pyiceberg reads them with none of the lake's code."""

import json
import shutil
from dataclasses import dataclass

import pytest
from pyiceberg.catalog import load_catalog

from lake_core.publishing.commit import finish_publishing
from lake_core.publishing.iceberg import registration
from lake_core.publishing.iceberg.tables import rebuild_tables
from tests.support import ROOT, need_module
from tests.support.erasing import MARKER, erase
from tests.support.lakes import Sandbox, articles
from tests.support.manual import blocks
from tests.support.rest_catalog import TOKEN, RestServer

KEPT, LATER = articles(4), articles(2, seed=1)
DOOMED = f"{articles(1, seed=99)[0]} It was signed by {MARKER} himself."


@dataclass
class Other:
    settings: dict
    client: object
    server: RestServer | None = None

    @property
    def top(self):
        return {"iceberg_catalogs": {"shared": self.settings}}

    def tags(self, table="lake.web"):
        return sorted(set(self.client.load_table(table).refs()) - {"main"})

    def texts(self, ref, table="lake.web"):
        found = self.client.load_table(table)
        return sorted(found.scan(selected_fields=("text",)).use_ref(ref).to_arrow()["text"].to_pylist())


@pytest.fixture
def rest(tmp_path):
    with RestServer(tmp_path) as server:
        client = load_catalog("user", type="rest", uri=server.uri, token=TOKEN)
        yield Other({"type": "rest", "uri": server.uri, "properties": {"token": TOKEN}}, client, server)


@pytest.fixture
def older_rest(rest):
    rest.server.overwrites = False
    return rest


@pytest.fixture
def glue():
    need_module("moto")
    from moto import mock_aws

    with mock_aws():  # it answers within this process, and sets keys of its own
        yield Other({"type": "glue"}, load_catalog("user", type="glue", **{"glue.region": "us-east-1"}))


@pytest.fixture(params=["rest", "older_rest", "glue"])
def other(request):
    return request.getfixturevalue(request.param)


def test_the_example_of_the_manual_reads_a_version(box, rest, monkeypatch):
    box.configure(top=rest.top).land("news", KEPT)
    box.build()
    monkeypatch.setattr("pyiceberg.catalog.load_catalog", lambda name: rest.client)
    [(_, example)] = blocks(ROOT / "docs/clouds.md", "python")
    exec(example.replace("v3", "v1"), names := {})
    assert sorted(names["rows"]["text"].to_pylist()) == sorted(KEPT)


def test_a_version_is_read_by_its_tag_until_it_is_erased_or_withdrawn(box, other):
    box.configure(top=other.top).land("news", [*KEPT, DOOMED])
    box.build()
    assert other.texts("v1") == sorted([*KEPT, DOOMED])
    before = other.client.load_table("lake.web").scan().use_ref("v1")

    receipt = erase(box, containing=MARKER)
    assert other.tags() == ["v2"] and other.texts("v2") == other.texts("main") == sorted(KEPT)
    assert not any("Iceberg" in line for line in receipt["out_of_reach"])
    with pytest.raises(ValueError, match="unknown ref"):
        other.texts("v1")
    with pytest.raises(FileNotFoundError):
        before.to_arrow()

    box.land("news", LATER, "d2")
    box.build()
    assert (other.texts("v2"), other.texts("v3")) == (sorted(KEPT), sorted(KEPT + LATER))
    assert box.cli("withdraw", "web@3", "--reason", "a mistake", "--roll-back").status == 0
    assert other.tags() == ["v2"] and other.texts("main") == sorted(KEPT)

    rebuild_tables(box.lake, "web")  # as a repair does, which deletes the file that the catalog points to
    assert other.texts("v2") == sorted(KEPT)


def test_a_catalog_that_is_added_later_gets_every_table_by_a_name_that_it_takes(box, glue):
    sources, labels = {"ratings": {"modality": "table"}}, [{"source": "ratings", "of": "news"}]
    datasets = {"Web-Text": {"labels": labels}}
    box.configure(sources, datasets).land("news", [{"id": str(n), "text": text} for n, text in enumerate(KEPT)])
    box.land("ratings", [{"id": "1", "stars": 5}])
    box.build("Web-Text")
    finish_publishing(box.configure(sources, datasets, glue.top).lake, "Web-Text")
    [table] = glue.client.list_tables("lake_labels")
    assert table[1].startswith("web_text__ratings__") and glue.texts("v1", "lake.web_text") == sorted(KEPT)
    assert glue.client.load_table(table).scan().use_ref("v1").to_arrow()["stars"].to_pylist() == [5]


def test_a_catalog_that_is_down_stops_nothing_and_catches_up(box, rest, monkeypatch, caplog):
    box.configure(top=rest.top).land("news", [*KEPT, DOOMED])
    box.build()
    rest.server.is_down = True
    receipt = erase(box, containing=MARKER)
    assert box.texts() == sorted(KEPT) and "`shared`, which is behind on web" in receipt["out_of_reach"][-1]
    assert "Cannot use the Iceberg catalog `shared`" in caplog.text and TOKEN not in caplog.text

    def requests_of_a_tick():
        rest.server.requests.clear()
        finish_publishing(box.lake, "web")
        return len(rest.server.requests)

    rest.server.is_down = False
    assert requests_of_a_tick() == 0
    monkeypatch.setattr(registration, "_PAUSE_SECONDS", 0)
    assert requests_of_a_tick() > 0 and rest.tags() == ["v2"]
    assert requests_of_a_tick() == 0


@pytest.mark.parametrize("other", ["rest", "glue"], indirect=True)
def test_a_copy_of_the_lake_does_not_take_over_its_table(box, other, tmp_path, caplog):
    box.configure(top=other.top).land("news", KEPT)
    box.build()
    copy = Sandbox.at(shutil.copytree(box.folder, tmp_path / "copy"))
    copy.land("news", LATER, "d2")
    assert copy.build().number == 2
    assert "another table named lake.web" in caplog.text and other.tags() == ["v1"]


def test_doctor_registers_a_table_that_was_dropped_and_fails_on_a_wrong_token(box, rest):
    def diagnosis():
        checks = json.loads(box.cli("doctor", "--json").out)["checks"]
        return next(one for one in checks if one["name"] == "iceberg shared")

    box.configure(top=rest.top).land("news", KEPT)
    box.build()
    rest.client.drop_table("lake.web")
    assert diagnosis()["ok"] and rest.tags() == ["v1"]
    rest.settings["properties"]["token"] = "hunter3"
    box.configure(top=rest.top)
    assert not (found := diagnosis())["ok"] and "credentials" in found["detail"] and "hunter3" not in found["detail"]


def test_a_table_in_a_bucket_is_read_through_the_catalog(box, bucket, minio, tmp_path):
    access = {"s3.endpoint": minio.endpoint, "s3.region": "us-east-1"}
    access |= {"s3.access-key-id": minio.access_key, "s3.secret-access-key": minio.secret_key}
    with RestServer(tmp_path, **access) as server:
        client = load_catalog("user", type="rest", uri=server.uri, token=TOKEN, **access)
        rest = Other({"type": "rest", "uri": server.uri, "namespace": "ml", "properties": {"token": TOKEN}}, client)
        box.configure(top={"storage": bucket, **rest.top}).land("news", KEPT)
        box.build()
        assert rest.texts("v1", "ml.web") == sorted(KEPT)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"type": "rest"}, "needs a `uri`"),
        ({"type": "hive"}, "rest"),
        ({"type": "rest", "uri": "catalog:8181"}, "expected a URL"),
        ({"type": "glue", "namespace": "My.Lake"}, "lower-case"),
    ],
)
def test_bad_settings_are_explained(box, settings, words):
    result = box.configure(top={"iceberg_catalogs": {"shared": settings}}).cli("status")
    assert result.status == 2 and words in result.err and "iceberg_catalogs.shared" in result.err
