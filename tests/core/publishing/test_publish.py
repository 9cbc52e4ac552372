import shutil
import signal

import orjson
import polars as pl
import pytest
from pyiceberg.table import StaticTable

from lake_core.catalog.versions import in_step
from lake_core.publishing.iceberg import tables as iceberg
from lake_core.publishing.withdrawal import withdraw
from lake_format.errors import NewerFormatError, SettingsError, WithdrawnError
from lake_reader import open_version
from tests.support.erasing import erase, stored
from tests.support.lakes import Sandbox, articles


def iceberg_table(box):
    return StaticTable.from_metadata(box.cli("show", "web@1", "--json").json["iceberg"]["metadata_location"])


def iceberg_rows(box, ref):
    table = iceberg_table(box)
    return pl.scan_iceberg(table, snapshot_id=table.snapshot_by_name(ref).snapshot_id).collect().sort("id").to_dicts()


def reader_rows(box, ref):
    return sorted(box.rows(ref), key=lambda row: row["id"])


@pytest.fixture
def two_versions(box):
    box.configure(splits={"test": 0.2}).land("a", articles(20))
    box.build()
    box.land("b", articles(10, seed=1))
    box.configure(splits={"test": 0.2}, where="id > '4'").build()
    return box


def test_polars_reads_each_tag_and_gets_the_readers_rows(two_versions):
    for ref, version in (("v1", "web@1"), ("v2", "web@2"), ("main", "web")):
        assert iceberg_rows(two_versions, ref) == reader_rows(two_versions, version)


def test_after_a_withdrawal_the_tag_is_gone_main_goes_back_and_the_rows_are_not_republished(two_versions):
    box = two_versions
    withdraw(box.lake, "web@2", "bad", roll_back=True)
    assert set(iceberg_table(box).refs()) == {"main", "v1"}
    assert iceberg_rows(box, "main") == reader_rows(box, "web") == reader_rows(box, "web@1")
    publication = box.publish()
    assert (publication.new, publication.withdrawn) == (False, True)


def test_an_erasure_that_leaves_nothing_of_the_latest_does_not_turn_the_name_back(box):
    for source in "ab":
        box.land(source, articles(3, seed=source))
        box.configure(over=[source]).build()
    erase(box, source="b")
    with pytest.raises(WithdrawnError, match=r"web@2 was withdrawn.*no successor"):
        box.rows("web")
    assert (len(box.rows("web@1")), iceberg_rows(box, "main")) == (3, [])
    assert box.configure(over=["a"]).build().name == "web@3"
    assert box.texts("web") == box.texts("web@1")


def test_a_copy_of_a_lake_gets_iceberg_tables_of_its_own_and_leaves_the_original_alone(two_versions, tmp_path):
    before = stored(two_versions, ".")
    copy = Sandbox.at(shutil.copytree(two_versions.folder, tmp_path / "copy"))
    copy.land("a", articles(5, seed=2), "d2")
    copy.build()
    assert stored(two_versions, ".") == before
    shutil.rmtree(two_versions.folder)
    for number in (1, 2, 3):
        assert iceberg_rows(copy, f"v{number}") == reader_rows(copy, f"web@{number}")


def test_a_crash_after_the_commit_is_repaired_by_the_next_build(box, monkeypatch):
    box.land("a", articles(3))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(iceberg._Mirror, "tag", lambda *_: signal.default_int_handler(signal.SIGINT, None))
        box.build()
    assert len(box.rows("web@1")) == 3
    assert not in_step(box.lake.catalog, box.lake.published, "web")
    assert box.build().number == 1
    assert iceberg_rows(box, "v1") == reader_rows(box, "web@1")


def test_a_lake_or_manifest_of_a_later_format_is_refused(box):
    box.land("a", articles(1))
    box.build()
    for path in ("web/manifests/000001.json", "lake.json"):
        file = box.folder / "published" / path
        file.write_bytes(orjson.dumps(orjson.loads(file.read_bytes()) | {"format": 99, "novelty": 1}))
        with pytest.raises(NewerFormatError, match=r"format 99.*Upgrade"):
            open_version("web@1", box.folder)
        assert "Upgrade" in box.cli("show", "web@1").err


def test_a_mix_copies_nothing_and_is_valid_wherever_a_version_is(box):
    datasets = {"web": {"sources": ["a"]}, "code": {"sources": ["b"]}}
    box.configure(datasets=datasets, top={"mixes": {"prod": {"web@1": 1, "code": 1}}})
    box.land("a", articles(30))
    box.land("b", articles(10, seed=1))
    web, code = box.build("web"), box.build("code")
    assert (box.publish("prod").new, box.publish("prod").new) == (True, False)
    shown = box.cli("show", "prod", "--json").json
    half = (web.tokens + code.tokens) / 2
    assert [(part["version"], part["epochs"]) for part in shown["parts"]] == [
        ("web@1", pytest.approx(half / web.tokens)),
        ("code@1", pytest.approx(half / code.tokens)),
    ]
    assert not list((box.folder / "published/prod").rglob("*.parquet"))
    assert box.cli("sql", 'SELECT count(*) AS n FROM "prod@1"', "--json").json == [{"n": 40}]
    assert len(box.ledger("prod@1")) == len(box.rows("prod@1")) == 40


def test_a_mix_of_different_tokenizers_is_refused(box):
    datasets = {"web": {}, "other": {"tokenizer": "openai-community/gpt2"}}
    box.configure(datasets=datasets, top={"mixes": {"prod": {"web": 1, "other": 1}}}).land("a", articles(2))
    box.build("web")
    box.build("other")
    with pytest.raises(SettingsError, match=r"mixes\.prod: .*different tokenizers"):
        box.build("prod")
