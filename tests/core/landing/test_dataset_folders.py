"""Hugging Face dataset folders: cards, licences and splits."""

import re

import pytest
from pyiceberg.catalog.sql import SqlCatalog

from lake_core.erasure.selectors import Choices
from lake_core.landing import inbox
from lake_core.landing.cards import CardError
from lake_core.landing.ingest import find, ingest
from lake_reader import open_version
from tests.support import need_module
from tests.support.erasing import MARKER, erase, problems, reproduced
from tests.support.lakes import articles, jsonl

pytestmark = pytest.mark.slow

TEXTS = articles(24)
TRAIN, VALID, TEST = TEXTS[:16], TEXTS[16:20], TEXTS[20:]
CARD = """---
license: cc-by-4.0
configs:
- config_name: default
  data_files:
  - split: train
    path: data/a-*
  - split: validation
    path: [data/b.jsonl]
  - split: test
    path: data/c.jsonl
---
"""
REPOSITORY = {
    "README.md": CARD + articles(1, seed=5)[0],
    "data/a-0.jsonl": jsonl(TRAIN),
    "data/b.jsonl": jsonl(VALID),
    "data/c.jsonl": jsonl(TEST),
}
PAPER = "describes"


@pytest.fixture
def datasets():
    need_module("datasets")
    import datasets

    return datasets


def by_split(box, ref="web"):
    version = open_version(ref, box.folder)
    return {s: sorted(t for b in version.documents(["text"], s) for t in b["text"].to_pylist()) for s in version.splits}


def expected(**splits):
    return {name: sorted(texts) for name, texts in splits.items()}


def places(box, *paths, **options):
    """Of all but the files for training."""
    files = find(box.lake, "a", [*map(str, paths)], **options).files
    return {file.name: PAPER if file.describes else file.split for file in files if file.describes or file.split}


def test_a_card_gives_the_splits_and_the_licence_and_is_no_document(box, folder):
    said = box.cli("ingest", "a", folder(REPOSITORY)).err
    assert "test 1, train 1, validation 1" in said and "cc-by-4.0" in said and "--split" in said
    manifest = box.build()
    assert by_split(box) == expected(train=TRAIN, validation=VALID, test=TEST)
    assert manifest.counts["split"] == {"train": 16, "validation": 4, "test": 4}
    assert manifest.counts["license"] == {"cc-by-4.0": 24}
    assert [row["reason"] for row in box.ledger() if row["reason"]] == ["extracted:skipped"]
    table = SqlCatalog("lake", uri=f"sqlite:///{box.folder / 'catalog.db'}").load_table("datasets.web")
    assert sorted(table.scan("split = 'test'").to_arrow()["text"].to_pylist()) == sorted(TEST)
    assert re.search(r"\b4\b", box.cli("sql", "SELECT count(*) FROM \"web@1\" WHERE split = 'test'").out)


def test_drawn_splits_take_only_from_the_training_files(box, folder):
    box.configure(splits={"a": 0.3, "test": 0.3}, shard_size="2KB")
    box.land("a", articles(4, seed=9), "d0")
    box.cli("ingest", "a", folder(REPOSITORY), "--drop", "d1")
    box.build()
    found = by_split(box)
    assert found["validation"] == sorted(VALID) and set(TEST) < set(found["test"])
    assert found["a"] and sum(map(len, found.values())) == 28
    assert reproduced(box, "web")["same_bytes"]


def test_units_with_other_splits_share_a_segment(box, folder, monkeypatch):
    monkeypatch.setattr("lake_core.stages.extract.extraction.TASK_FILES", 1)
    box.cli("ingest", "a", folder(REPOSITORY))
    assert [shard.split for shard in box.build().shards] == ["train", "test", "validation"]
    assert by_split(box) == expected(train=TRAIN, validation=VALID, test=TEST)


def test_settings_in_sql_see_the_given_split(box, folder):
    box.configure(where="split != 'validation'", upsample="2").cli("ingest", "a", folder(REPOSITORY))
    assert {(shard.split, shard.repeats) for shard in box.build().shards} == {("train", 2), ("test", 1)}


@pytest.mark.parametrize("name", ["test.jsonl", f"{MARKER}-test.jsonl"])
def test_splits_and_licences_outlast_an_erasure_and_a_repair(box, folder, name):
    card = f"---\nlicense: mit\n---\nBy {MARKER}."
    files = {"README.md": card, "train.jsonl": jsonl(TRAIN), name: jsonl([f"{MARKER} said: {TEST[0]}", *TEST[1:]])}
    box.cli("ingest", "a", folder(files))
    box.build()
    erase(box, containing=MARKER)
    assert by_split(box, "web@2") == expected(train=TRAIN, test=TEST[1:])
    for lost in [*box.folder.glob("published/web/shards/*"), *box.folder.glob("curated/drops/a/*/*")]:
        lost.unlink()
    assert box.cli("repair", "--yes", "--workers", 1).status == 0
    assert problems(box, "web") == [] and reproduced(box, "web")["same"]
    box.configure({"a": {"extra_fields": ["id"]}}).build()
    assert by_split(box) == expected(train=TRAIN, test=TEST[1:])
    assert {row["license"] for row in box.rows()} == {"mit"}


@pytest.mark.parametrize(
    ("settings", "licences"),
    [
        ({}, {"mit"}),
        ({"license": "CC0-1.0"}, {"CC0-1.0"}),
        ({"license_field": "terms"}, {"GPL-3.0", "mit"}),
        ({"license_field": "terms", "license": "CC0-1.0"}, {"GPL-3.0", "CC0-1.0"}),
    ],
)
def test_a_licence_is_the_records_then_the_sources_then_the_cards(box, folder, settings, licences):
    records = jsonl([{"text": TEXTS[0], "terms": "GPL-3.0"}, TEXTS[1]])
    box.configure({"a": settings}).cli(
        "ingest", "a", folder({"README.md": "---\nlicense: mit\n---", "x.jsonl": records})
    )
    assert box.build().counts["license"].keys() == licences


def test_a_licence_that_is_set_after_landing_replaces_the_cards(box, folder):
    box.cli("ingest", "a", folder(REPOSITORY))
    box.build()
    assert box.configure({"a": {"license": "CC0-1.0"}}).build().counts["license"] == {"CC0-1.0": 24}


@pytest.mark.parametrize(
    ("card", "licence"),
    [
        ("---\nlicense: [mit, apache-2.0]\n---\n", "mit AND apache-2.0"),
        ("---\nlicense: other\nlicense_name: own-terms\n---\n", "own-terms"),
        ("---\nlicense: unknown\nconfigs: [en, de]\n---\n", None),
        ("\ufeff---\r\nlicense: mit\r\n---\r\n", "mit"),
        ("---\r\nlicense: mit\r\n---\r\n".encode("utf-16"), "mit"),
    ],
)
def test_cards_as_people_write_them(box, folder, card, licence):
    paper, data = find(box.lake, "a", [str(folder({"README.md": card, "x.jsonl": "{}"}))]).files
    assert (paper.describes, data.license) == (True, licence)


@pytest.mark.parametrize(
    ("files", "held"),
    [
        ("{train: a.csv, test_sft: [b.csv]}", {"b.csv": "test_sft"}),
        ("[{split: train_sft, path: a.csv}, {split: blind, path: ./b*}]", {"b.csv": "blind"}),
        ("[{split: en, path: a.csv}, {split: no, path: b.csv}]", {}),
        ("[{split: train, path: '**.csv'}, {split: dev, path: b.csv}]", {"b.csv": "dev"}),
        ("'*.csv'", {}),
    ],
)
def test_the_forms_of_data_files(box, folder, files, held):
    card = f"---\nconfigs:\n- config_name: x\n  data_files: {files}\n---\n"
    others = {"README.md": card, "LICENSE": "", "load.py": "", ".cache/huggingface/download/a.csv.metadata": ""}
    assert places(box, folder({"a.csv": "", "b.csv": ""} | others)) == held | dict.fromkeys(others, PAPER)


def test_a_card_comes_before_a_name_and_speaks_where_it_is_left_out(box, folder, listed):
    card = "---\nlicense: mit\nconfigs:\n- data_dir: en\n  data_files: [{split: train, path: test.jsonl}]\n---\n"
    data = folder({"README.md": card, "en/test.jsonl": "{}", "de/test.jsonl": "{}"})
    assert "warning" not in box.cli("ingest", "a", data, "--include", "*.jsonl").err
    assert {name: file.given for name, file in listed().items()} == {
        "en/test.jsonl": {"license": "mit"},
        "de/test.jsonl": {"license": "mit", "split": "test"},
    }


@pytest.mark.parametrize(
    ("front", "problem"), [("license: mit\nconfigs: [a", "not valid YAML"), ("configs: [{data_files: [{}]}]", "`path`")]
)
def test_a_broken_card_lands_nothing_unless_the_split_is_named(box, folder, listed, front, problem):
    data = folder({"README.md": f"---\n{front}\n---\n", "x.jsonl": "{}"})
    refused = box.cli("ingest", "a", data)
    assert refused.status and problem in refused.err and "--split" in refused.err and not box.lake.history.drops()
    assert "gives no licence" in box.cli("ingest", "a", data, "--split", "test").err
    assert listed()["x.jsonl"].split == "test"


@pytest.mark.parametrize(
    "names",
    [
        "train.jsonl test.jsonl valid.jsonl",
        "my_train_file.csv my_test_file.csv my_dev_file.csv",
        "data/train-00000-of-00002.parquet data/train-00001-of-00002.parquet data/test-00000-of-00001.parquet",
        "data/training/a.jsonl.gz data/testing/a.jsonl.gz data/val/a.jsonl.gz",
        "train/cat/1.jpg train/dog/1.jpg test/cat/1.jpg",
        "ptb.train.txt ptb.valid.txt ptb.test.txt",
        "test-00000-of-00001.parquet",
        "test.jsonl",
    ],
)
def test_names_give_the_splits_that_datasets_infers(box, folder, datasets, names):
    data = folder(dict.fromkeys(names.split(), "x"))
    patterns = datasets.data_files.get_data_patterns(str(data))
    theirs = datasets.data_files.DataFilesDict.from_patterns(patterns, str(data))
    held = {path.removeprefix(f"{data}/"): str(split) for split in theirs if split != "train" for path in theirs[split]}
    assert held and places(box, data) == held


@pytest.mark.parametrize(
    "names",
    [
        "pyproject.toml a.py train.py test_a.py tests/test_b.py test/data.json docs/dev.md README.md",
        "index.html train.html dev/a.html test/b.html about.html c.html d.html",
        "dev.to.jsonl example.org.jsonl",
        "train-times.jsonl blood-test.jsonl a.jsonl b.jsonl c.jsonl",
        "notes.txt test.txt",
        "contest.jsonl trainers.jsonl",
    ],
)
def test_a_folder_that_is_no_dataset_has_no_splits(box, folder, names):
    assert places(box, folder(dict.fromkeys(names.split(), "x"))) == {}


def test_a_projects_data_keeps_its_splits_unless_the_source_is_code(box, folder):
    names = ["a.py", "b.py", "c.py", "tests/test_a.py", "data/train.jsonl", "data/test.jsonl"]
    data = folder(dict.fromkeys(names, "x") | {"README.md": "---\nlicense: mit\nsdk: gradio\n---\n"})
    assert places(box, data) == {"data/test.jsonl": "test"}
    said = box.configure({"a": {"kind": "code"}}).cli("ingest", "a", data, "--json")
    assert said.json["splits"] == {"train": 7}
    assert "taken as training data: 1 file, such as data/test.jsonl" in said.err


def test_paths_that_are_named_one_by_one_and_datasets_within_a_folder(box, folder):
    data = folder({"x_train.csv": "", "x_test.csv": "", "train/a.txt": "", "test/a.txt": ""})
    assert places(box, data / "x_train.csv", data / "x_test.csv") == {"x_test.csv": "test"}
    assert places(box, data / "train", data / "test") == {"test/a.txt": "test"}
    folder(REPOSITORY, "all/one")
    assert places(box, folder({"other.jsonl": ""}, "all")) == {
        "one/README.md": PAPER,
        "one/data/b.jsonl": "validation",
        "one/data/c.jsonl": "test",
    }


def test_split_overrides_and_is_part_of_the_digest(box, folder):
    data = folder({"train.jsonl": jsonl(TRAIN), "test.jsonl": jsonl(TEST)})
    for drop, options in {"d1": (), "d2": ("--split", "train"), "d3": ("--split", "dev")}.items():
        splits = box.cli("ingest", "a", data, "--drop", drop, "--json", *options).json["splits"]
        assert splits == ({options[1]: 2} if options else {"test": 1, "train": 1})
    assert len({drop.digest for drop in box.lake.history.drops()["a"]}) == 3
    assert "lake set-aside a d1" in box.cli("ingest", "a", data, "--drop", "d1", "--split", "train").err
    assert "cannot name a split" in box.cli("ingest", "a", data, "--split", "../x").err


def test_a_text_in_both_splits_of_a_drop_is_not_trained_on(box, folder):
    copies = [*TEST[:2], *(f"{text} Edited." for text in TEST[2:])]
    box.cli("ingest", "a", folder({"train.jsonl": jsonl([*TRAIN, *copies]), "valid.jsonl": jsonl(TEST)}))
    box.build()
    assert by_split(box) == expected(train=TRAIN, validation=TEST)
    assert "held-out" not in box.cli("status").out


@pytest.mark.parametrize("source", ["crawl", "other"])
def test_a_test_split_that_lands_later_takes_its_copies_out_of_training(box, folder, source):
    box.land("crawl", [*TRAIN, TEST[0], f"{TEST[1]} Edited."], "d1")
    box.build()
    box.cli("ingest", source, folder({"test.jsonl": jsonl(TEST)}), "--drop", "d2")
    assert "would be published" in box.cli("build", "--plan").out
    assert box.cli("build").status == 0
    assert by_split(box) == expected(train=TRAIN, test=TEST)
    ids = {row["text"]: row["id"] for row in box.rows()}
    assert [row["duplicate_of"] for row in box.ledger() if row["reason"]] == [ids[TEST[0]], ids[TEST[1]]]
    assert reproduced(box, "web")["same_bytes"] and problems(box, "web") == []

    for path in [
        *box.folder.glob("curated/drops/*/*/held_out_copies-*.parquet"),
        *box.folder.glob("published/web/shards/*"),
    ]:
        path.unlink()
    assert box.cli("repair", "--yes", "--workers", 1).status == 0 and box.cli("gc", "--yes").status == 0
    assert by_split(box) == expected(train=TRAIN, test=TEST)
    erase(box, Choices(copies=False), id=ids[TEST[1]])
    assert reproduced(box, "web")["same"]


@pytest.fixture
def saved(datasets, tmp_path):
    whole = datasets.Dataset.from_dict({"text": TEXTS}, info=datasets.DatasetInfo(license="mit"), split="train")
    whole.train_test_split(4, shuffle=False).save_to_disk(tmp_path / "saved", num_shards={"train": 2, "test": 1})
    datasets.load_from_disk(tmp_path / "saved")["test"].map(lambda row: {"text": row["text"].upper()})
    return tmp_path / "saved"


def test_the_files_of_a_saved_dataset_and_of_one_of_its_splits(box, saved):
    held = {name for name, place in places(box, saved).items() if place != PAPER}
    assert held == {"test/data-00000-of-00001.arrow"}
    assert sorted(places(box, saved / "test").values()) == [PAPER, PAPER, PAPER, "test"]


def test_the_inbox_keeps_splits_and_holds_back_only_a_drop_with_a_broken_card(box, folder):
    folder({"README.md": "---\nlicense: [\n---\n", "x.jsonl": "{}"}, "lake/inbox/a/d1")
    folder(REPOSITORY, "lake/inbox/a/d2")
    with pytest.raises(CardError, match="Drop d1 of a stays in the inbox"):
        inbox.land_inbox(box.lake, "a")
    assert [path.name for path in (box.folder / "inbox/a").iterdir()] == ["d1"]
    box.build()
    assert by_split(box) == expected(train=TRAIN, validation=VALID, test=TEST)


def test_a_part_of_a_clone_comes_with_its_card(box, tmp_path, caplog):
    splits = "[{split: train, path: data/a.*}, {split: test, path: data/b.*}]"
    (tmp_path / "clone/data").mkdir(parents=True)
    (tmp_path / "clone/README.md").write_text(f"---\nlicense: mit\nconfigs: [{{data_files: {splits}}}]\n---\n")
    for name, text in zip(("a", "b", "holdout"), articles(3), strict=True):
        (tmp_path / f"clone/data/{name}.jsonl").write_bytes(jsonl([text]))
    ingest(box.lake, "whole", [str(tmp_path / "clone/data")], "d")
    assert "the card does not list" in caplog.text and "Named like a held-out split" in caplog.text
    box.build()
    assert sorted((row["split"], row["license"]) for row in box.rows()) == [("test", "mit"), *[("train", "mit")] * 2]
