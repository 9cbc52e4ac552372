import polars as pl
import pytest
from pyiceberg.table import StaticTable

from lake_core.settings.model import DatasetSettings
from lake_format.errors import SettingsError
from tests.support.erasing import MARKER, erase
from tests.support.lakes import articles
from tests.support.traces import files_holding

pytestmark = pytest.mark.slow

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


def numbered(box, table, ids=(1, 2, 3), where="true", **settings):
    box.configure(
        {"ratings": {"modality": "table"}}, labels=[{"source": "ratings", "of": "news", **settings}], where=where
    )
    texts = articles(len(ids))
    box.land(
        "news", [{"id": id, "text": text + f" {MARKER}." * (id == 1)} for id, text in zip(ids, texts, strict=True)]
    )
    box.land("ratings", files={"r.csv": table})
    return box


def column(box, name):
    return [values[0] for _, values in sorted(labels(box, name).items())]


@pytest.mark.parametrize(
    ("ids", "keys", "stars", "unmatched"),
    [
        ((1, 2, 30), ("1.0", "2.00", "30.000000"), [5, 6, 7], 0),
        ((1.0, 2.0, 3.0), ("1", "2", "3.0"), [5, 6, 7], 0),
        (("1", "1.0", "1.10"), ("1", "1.0", "1.1"), [5, 6, None], 1),
        (("007", "1", "4"), ("7.0", "1.000", "4.5"), [None, None, None], 3),
    ],
)
def test_a_whole_number_is_one_key_however_it_is_written(box, ids, keys, stars, unmatched):
    table = "id,stars\n" + "".join(f"{key},{at}\n" for at, key in enumerate(keys, 5))
    assert numbered(box, table.encode(), ids).build().labels[0].unmatched == unmatched
    assert column(box, "stars") == stars


def test_such_keys_select_are_replaced_and_are_erased_like_any_other(box):
    numbered(box, b"id,stars,note\n1.0,5,Quaxxle\n2.0,n/a,b\n3.0,4,c\n", where="stars > 3").build()
    assert column(box, "stars") == [5, 4]
    box.land("ratings", [{"id": 3, "stars": 9}], "d2")
    box.build()
    assert column(box, "stars") == [5, 9]
    erase(box, containing=MARKER)
    assert column(box, "stars") == [9] and not files_holding(box.folder, "Quaxxle")


TYPED = (
    "id;mean;count;seen;share;land;code\r\n1;4,5;n/a;TRUE;45%;NA;007\r\n2;1.203,25; 2;#N/A;50%;DE;008\r\n"
    "3;5;3;false;-;FR;NA\r\n;1;1;true;1%;IT;009\r\n"
).encode("utf-8-sig")


def test_missing_values_are_null_and_the_build_says_which_columns_stayed_text(box):
    said = numbered(box, TYPED).cli("build", "--workers", 1)
    assert [column(box, name) for name in ("mean", "count", "seen", "land", "code")] == [
        ["4,5", "1.203,25", "5"],
        [None, 2, 3],
        [True, None, False],
        ["NA", "DE", "FR"],
        ["007", "008", "NA"],
    ]
    text = " ".join((said.out + said.err).split())
    assert "`mean` of `ratings` stayed text, because its numbers have a comma" in text and "decimal_comma: true" in text
    assert "`share` of `ratings` stayed text, because 2 of its 2 different values" in text
    assert text.count("stayed text") == 2 and "with no `id`, which label nothing: 1." in text


def test_decimal_commas_are_read_when_asked_for(box):
    numbered(box, TYPED, decimal_comma=True).build()
    assert column(box, "mean") == [4.5, 1203.25, 5.0]


def test_a_version_whose_labels_were_matched_as_spelled_is_no_damage(box, monkeypatch):
    numbered(box, b"id,stars\n1.0,5\n2,n/a\n3,4\n")
    dump = DatasetSettings.model_dump

    def as_format_2_had_it(self, **options):
        values = dump(self, **options)
        return values | {"labels": [table | {"as_given": True} for table in values["labels"]]}

    with monkeypatch.context() as patched:
        patched.setattr(DatasetSettings, "model_dump", as_format_2_had_it)
        patched.setattr("lake_core.stages.shards.labels_table.spellings", lambda key: ())
        box.build()
    assert column(box, "stars") == [None, None, 4]
    said = box.cli("reproduce", "web@1", "--workers", 1)
    assert said.status == 0 and "labels were matched by older rules" in said.out


def test_the_switch_for_the_old_matching_is_refused_with_its_fix(box):
    box.configure({"ratings": {"modality": "table"}}, labels=[{"source": "ratings", "of": "news", "as_given": True}])
    said = box.cli("build")
    assert said.status and "delete `as_given`" in said.err
