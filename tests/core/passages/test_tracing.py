"""`lake trace --text` and `lake find`, and the index beside erasure, `verify`, `repair` and `gc`."""

import shutil
import textwrap

import pytest

from lake_core.questions import seen, trace_text
from lake_reader import training_run
from tests.support.erasing import MARKER, erase, problems
from tests.support.lakes import articles, jsonl

TEXTS = [f"{text} {' '.join(f'w{n}x{at}' for at in range(24))}." for n, text in enumerate(articles(30))]
TEXTS[3] += f" {MARKER}"


def own_words(number):
    return " ".join(f"w{number}x{at}" for at in range(2, 22))


def indexes(box):
    return sorted(box.folder.glob("published/*/passages/*"))


@pytest.fixture
def built(box):
    box.configure({"web": {"quality": "none", "license": "MIT"}}, shard_size="20KB")
    box.land("web", [{"text": text, "url": f"https://site.example/{n}"} for n, text in enumerate(TEXTS)])
    box.build()
    return box


def urls(answer):
    return sorted(int(document["url"].rpartition("/")[2]) for document in answer["documents"])


def test_a_text_leads_to_its_documents_models_and_steps(built):
    with training_run("run", lake=built.folder, run_id="run-1") as run:
        stream = run.open("web@1").tokens(256, 4)
        steps = sum(1 for _ in stream)
        run.log_model("parrot", step=steps)
    output = f"Nothing of this is there. {textwrap.fill(own_words(7).upper(), 30)} Nor is this. {own_words(12)}!"
    (file := built.folder / "output.txt").write_bytes(output.encode("utf-16"))
    assert not indexes(built)

    answer = built.cli("trace", "--text", file, "--json").json
    assert [" ".join(one["text"].lower().split()) for one in answer["passages"]] == [own_words(7), f"{own_words(12)}!"]
    assert (urls(answer), answer["models_that_read"], answer["sure_from_words"]) == ([7, 12], ["parrot"], 14)
    first = answer["documents"][0]
    due = [step for step in range(steps) if first["id"] in seen(built.lake, "parrot", step, previews=0)["ids"]]
    assert (first["license"], first["reads"]) == ("MIT", [{"run": "run-1", "read": True, "steps": due}])
    said = built.cli("trace", "--text", file)
    assert f"read it at steps {due[0]}, {due[1]}" in said.out and "14 words or more" in said.err
    assert len(indexes(built)) == len(built.lake.published.manifest("web").shards) > 1
    assert not any(b"w7x" in path.read_bytes() for path in indexes(built))


def test_a_short_text_is_looked_for_whole_and_a_common_one_is_cut_off(box):
    box.configure({"web": {"quality": "none", "near_dedup": False}})
    box.land(
        "web", [{"text": f"{text} {own_words(99)}", "url": f"https://site.example/{n}"} for n, text in enumerate(TEXTS)]
    )
    box.build()
    assert urls(trace_text(box.lake, " ".join(own_words(5).split()[:8]))) == [5]
    assert not trace_text(box.lake, " ".join(own_words(5).split()[:8]) + " other")["passages"]
    common = trace_text(box.lake, own_words(99), most=4)
    assert (len(common["documents"]), common["complete"]) == (4, False)
    assert urls(trace_text(box.lake, f"w8x22 w8x23. {own_words(99)}", most=40)) == [8]
    (file := box.folder / "few.txt").write_text("Too few words")
    assert "`lake find` takes fewer" in box.cli("trace", "--text", file).err


def test_an_erasure_takes_the_index_of_its_shard_and_leaves_the_others(built):
    assert urls(trace_text(built.lake, own_words(3))) == [3]
    before = {path: path.read_bytes() for path in indexes(built)}
    erase(built, containing=MARKER)
    [gone] = before.keys() - set(indexes(built))
    assert not trace_text(built.lake, own_words(3))["documents"] and not gone.exists()
    assert urls(trace_text(built.lake, " . ".join(map(own_words, range(30))))) == [n for n in range(30) if n != 3]

    gone.write_bytes(before[gone])  # as from a backup
    assert "is back" in built.cli("repair", "--yes", "--workers", 1).out and not gone.exists()
    kept = indexes(built)
    assert built.cli("gc", "--yes").status == 0 and indexes(built) == kept
    assert built.cli("withdraw", "web@2", "--reason", "bad").status == 0 and not indexes(built)


def test_damage_is_found_by_verify_and_mended_by_repair_or_by_a_search(built):
    trace_text(built.lake, own_words(1))
    whole = {path: path.read_bytes() for path in indexes(built)}
    for mend in (lambda: built.cli("repair", "--yes", "--workers", 1), lambda: trace_text(built.lake, " ".join(TEXTS))):
        for path, data in whole.items():
            path.write_bytes(data[:-3] + b"bad")
        assert len(problems(built, "web")) == len(whole)
        mend()
        assert {path: path.read_bytes() for path in whole} == whole and not problems(built, "web")


def test_a_setting_makes_it_at_publishing_and_a_reader_who_cannot_write_does_without(built):
    built.configure({"web": {"quality": "none", "license": "MIT"}}, shard_size="20KB", passage_index="publish")
    assert built.build().number == 1 and indexes(built)
    shutil.rmtree(built.folder / "published/web/passages")
    lake = built.lake
    lake.read_only = True
    assert urls(trace_text(lake, own_words(4))) == [4] and not indexes(built)


def test_find_takes_a_phrase_over_lines_a_url_and_an_id(box):
    wrapped = textwrap.fill(TEXTS[0], 40)
    box.land(
        "web", [{"text": wrapped, "url": "https://site.example/a"}, {"text": own_words(0), "id": "brief-1"}, TEXTS[1]]
    )
    box.configure({"web": {"rules": {"fragments": 1}}})
    box.build()

    def found(*arguments):
        done = box.cli("find", *arguments, "--json")
        assert done.status == 0, done.err
        return [(one["outcome"], one["url"] or one["source_id"]) for one in done.json]

    kept, both = ("kept", "https://site.example/a"), [("kept", "https://site.example/a"), ("dropped", "brief-1")]
    assert found(" ".join(own_words(0).split()[:12])) == both and not indexes(box)
    assert found(own_words(0).upper()) == both and indexes(box)
    assert found(own_words(0).replace(" ", ", "), "--kept") == [kept]
    [id] = [row["id"] for row in box.rows() if row["url"]]
    assert found("https://site.example/a") == found(id) == [kept] and found("brief-1") == both[1:]


def test_an_output_that_was_logged_as_json_is_traced(built):
    (file := built.folder / "outputs.jsonl").write_bytes(
        jsonl({"said": [textwrap.fill(own_words(n), 20)]} for n in (2, 9))
    )
    assert urls(built.cli("trace", "--text", file, "--json").json) == [2, 9]


def test_find_takes_either_kind_of_apostrophe(box):
    box.land("web", [f"{TEXTS[0]} It doesn't return."])
    box.build()
    assert len(box.cli("find", "it doesn’t return", "--json").json) == 1
