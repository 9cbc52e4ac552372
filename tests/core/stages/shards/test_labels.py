import polars as pl
import pytest
from pyiceberg.table import StaticTable

from lake_format.errors import SettingsError
from tests.support.lakes import articles

IDS = ["007", "7", "ann@example.com", "copy"]


@pytest.fixture
def labelled(box):
    texts = articles(3)
    box.configure({"ratings": {"modality": "table"}}, labels=[{"source": "ratings", "of": "news", "key": "id"}])
    box.land("news", [{"id": id, "text": text} for id, text in zip(IDS, [*texts, texts[1]], strict=True)])
    box.land("blogs", [{"id": "007", "text": articles(1, seed=1)[0]}])
    return box


def labels(box, *columns):
    rows = box.rows("web", ["source", "source_id", *columns])
    return {(row["source"], row["source_id"]): tuple(row[column] for column in columns) for row in rows}


def test_labels_follow_the_records_own_ids_are_screened_and_rewrite_no_shard(labelled):
    before = labelled.build()
    table = b"ID,stars,text\n007,5,write to bob@example.com\nann@example.com,3,\ncopy,1,ok\nnobody,2,x\n"
    labelled.land("ratings", files={"r.csv": table})
    manifest = labelled.build()
    assert (manifest.number, manifest.shards, manifest.labels[0].unmatched) == (2, before.shards, 1)
    assert labels(labelled, "stars", "ratings_text") == {
        ("news", "007"): (5, "write to <EMAIL_ADDRESS>"),
        ("news", "7"): (1, "ok"),  # by its exact copy's id
        ("news", "<EMAIL_ADDRESS>"): (3, None),
        ("blogs", "007"): (None, None),
    }
    assert labelled.cli("sql", "SELECT sum(stars) AS total, count(*) AS n FROM web", "--json").json == [
        {"total": 9, "n": 4}
    ]


def test_the_newest_drop_wins_and_each_version_keeps_its_iceberg_tag(labelled):
    labelled.land("ratings", [{"id": "007", "stars": 1}, {"id": 7, "stars": 2}])
    labelled.build()
    labelled.land("ratings", [{"id": "007", "stars": 4.5}], "d2")
    labelled.build()
    assert labels(labelled, "stars")["news", "007"] == (4.5,)
    for version, stars in (("web@1", [1, 2]), ("web@2", [2, 4.5])):
        iceberg = labelled.cli("show", version, "--json").json["labels"][0]["iceberg"]
        table = StaticTable.from_metadata(iceberg["metadata_location"])
        snapshot = table.snapshot_by_name(iceberg["tag"]).snapshot_id
        assert sorted(pl.scan_iceberg(table, snapshot_id=snapshot).collect()["stars"]) == stars


def test_a_table_without_its_key_column_is_refused_with_the_columns_it_has(labelled):
    labelled.land("ratings", files={"r.csv": b"doc,stars\n007,5\n7,4\n"})
    with pytest.raises(SettingsError, match=r"no column `id`.*doc, stars"):
        labelled.build()
