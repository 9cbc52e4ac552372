"""Embeddings with the default model: search, semantic dedup and paraphrases."""

import json

import pytest

from lake_core.engine.pool import ProcessPool
from tests.support import need_module
from tests.support.erasing import erase, problems, reproduced
from tests.support.lakes import articles, jsonl
from tests.support.model_server import serving

PLAIN = {"quality": "none", "near_dedup": False, "min_language_score": 0}
TEXTS = {
    "ferry": "The ferry to the island leaves the harbour every morning at seven.",
    "boat": "Every morning at seven, the ferry leaves the harbour for the island.",
    "bread": "Knead the dough for ten minutes, and let it rise overnight before baking.",
    "stars": "Astronomers have measured the distance to a faint galaxy with a new telescope.",
    "thai": "ฉันชอบกินข้าวผัดกับไข่ดาวทุกเช้า",
    "more thai": "รถไฟออกจากสถานีตอนเจ็ดโมง",
}


@pytest.fixture(autouse=True)
def extra():
    need_module("usearch")


def land(box, source, names, drop="d1"):
    box.land(source, [{"id": name, "text": TEXTS[name]} for name in names], drop)


def kept(box):
    return {row["source_id"] for row in box.rows()}


def test_documents_are_found_by_their_meaning(box):
    box.configure({"web": PLAIN})
    land(box, "web", TEXTS)
    box.build()
    assert "Set `embeddings: true`" in box.cli("find", "--like", "cooking").err
    box.configure({"web": PLAIN}, embeddings=True)
    assert "2 documents of `web` got no embedding" in box.cli("build", "--workers", 1).err
    for asked, due in (("a recipe for a loaf", "bread"), ("outer space", "stars")):
        [found] = box.cli("find", "--like", asked, "web", "--limit", 1, "--json").json
        assert found["source_id"] == due and 0.2 < found["similarity"] < 0.9


def test_a_rewording_goes_for_its_kept_twin_and_comes_back_once_that_is_erased(box):
    box.configure({"a": PLAIN, "b": PLAIN}, semantic_dedup=True, prefer="b")
    land(box, "a", ["ferry", "bread", "thai", "more thai"])
    box.build()
    land(box, "b", ["boat", "stars"])
    box.build()
    rows = {row["source_id"]: row for row in box.ledger()}
    assert kept(box) == TEXTS.keys() - {"ferry"} and reproduced(box, "web")["same"]
    assert (rows["ferry"]["reason"], rows["ferry"]["duplicate_of"]) == ("semantic_dedup:copy", rows["boat"]["id"])
    assert box.cli("gc", "--yes").status == 0

    assert box.cli("erase", "--id", rows["boat"]["id"], "--with-copies", "--reason", "T-1", "--yes").status == 0
    assert not problems(box, "web") and reproduced(box, "web")["same"]
    box.build()
    assert kept(box) == TEXTS.keys() - {"boat"}
    for output in box.folder.glob("curated/**/embedded-*.parquet"):
        output.unlink()
    assert box.cli("repair", "--yes", "--workers", 1).status == 0 and box.cli("find", "--like", "ships").status == 0


def test_any_number_of_workers_gives_the_same_bytes_and_other_targets_are_no_copies(box, tmp_path):
    shards = []
    for own, workers in ((box, 1), (type(box)(tmp_path / "other"), 2)):
        own.configure({"web": PLAIN | {"extra_fields": ["label"]}}, semantic_dedup={"threshold": 0.9})
        for drop, names in enumerate((["ferry", "bread"], ["boat"], ["stars"])):
            land(own, "web", names, f"d{drop}")
        own.land("web", [{"id": "judged", "text": TEXTS["boat"], "label": "odd"}], "d9")
        with ProcessPool(workers) as engine:
            shards.append([shard.sha256 for shard in own.build(engine=engine).shards])
    assert shards[0] == shards[1] and kept(box) == {"ferry", "bread", "stars", "judged"}


ITEMS = [
    (
        "Janet's ducks lay 16 eggs per day. She eats three and bakes muffins with four, "
        "and sells the rest for $2 each. How much does she earn?"
    ),
    "A train covers 240 miles in four hours, and then waits for 30 minutes at a junction. What is its average speed?",
    (
        "Oskar paints 12 fence boards each hour, and the garden fence has 150 boards. "
        "How many hours does he need for two coats?"
    ),
]
REWORDED = (
    "Each day, Janet gets 16 eggs from her ducks. After eating 3 and using 4 for "
    "muffins, she sells what remains at $2 apiece. What does she earn?"
)
OTHER = "A farmer's hens lay 30 eggs a week, and he packs them in boxes of six. How many boxes does he fill in a month?"


def planted(box):
    (box.folder / "sums.jsonl").write_bytes(jsonl({"question": item} for item in ITEMS))
    pages = zip(("reworded", "other", "clean"), articles(3), (REWORDED, OTHER, ""), strict=True)
    box.land("web", [{"id": name, "text": f"{page}\n{more}\nThat is all."} for name, page, more in pages])


def test_an_item_in_other_words_is_found_by_overlap_and_removed_by_a_build(box):
    planted(box)
    box.configure(decontaminate="sums.jsonl").build()
    asked = ("overlap", "web", box.folder / "sums.jsonl", "--json", "--workers", 1)
    assert [json.loads(box.cli(*asked, *more).out)["documents"] for more in ([], ["--paraphrases"])] == [0, 1]

    box.configure(decontaminate={"path": "sums.jsonl", "paraphrases": True}).build()
    [removed] = [row for row in box.ledger() if row["reason"]]
    assert (removed["source_id"], removed["detail"]) == ("reworded", "item 1, in other words")
    assert "in other words" in box.cli("explain", "web", "--text", "Janet").out
    erase(box, containing="farmer's hens")
    assert reproduced(box, "web")["same"]


@pytest.mark.parametrize(("verdict", "count"), [("No.", 3), ("Yes", 2)])
def test_a_judge_has_the_last_word_and_is_not_asked_again(box, verdict, count):
    planted(box)
    with serving(lambda prompt: verdict) as server:
        judge = {"endpoint": server.url, "model": "judge"}
        box.configure(decontaminate={"path": "sums.jsonl", "paraphrases": True, "judge": judge})
        manifest = box.build()
        [prompt] = server.prompts
    assert manifest.documents == count and ITEMS[0] in prompt and "apiece" in prompt
    assert server.url not in json.dumps(manifest.provenance) and reproduced(box, "web")["same"]
