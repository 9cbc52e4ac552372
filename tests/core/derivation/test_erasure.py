"""Erasing what was made from a record, and mending it."""

import codecs
import json
import random
import re
import shutil
from pathlib import Path

import dagster as dg
import pytest

from lake_core.audit.repair.scrub import scrub_lake
from lake_core.base.tasks import InlineEngine
from lake_core.erasure.decisions import lift_tombstones
from lake_core.erasure.steps import carry_out
from lake_core.lineage.trace import trace
from lake_format.errors import WithdrawnError
from lake_sensors.erasures import pending_erasures
from tests.support.deriving import STAGES, build_both, generating, pages, rewritten, with_derived
from tests.support.erasing import erase, problems, reproduced, train
from tests.support.lakes import Sandbox
from tests.support.model_server import completion, serving
from tests.support.pictures import photo
from tests.support.sensors import own_runs
from tests.support.traces import files_holding, readings

# Each generation spells its words anew, so that no search of text could find a descendant.
SHIFT = """

@stage(cache=True)
def shifted(document, *, by):
    text = "".join(chr((ord(c) - 97 + by) % 26 + 97) if "a" <= c <= "z" else c for c in document.text)
    return [{"text": part} for part in text.split("\\n\\n")]
"""


def enciphered(text):
    return codecs.encode(text, "rot13")


def shifted(text, by):
    return re.sub("[a-z]", lambda found: chr((ord(found[0]) - 97 + by) % 26 + 97), text)


def every_byte(*boxes):
    files = (path for box in boxes for path in box.folder.rglob("*") if path.is_file())
    return b" ".join(one for path in files for one in readings(path.read_bytes())).replace(b"\0", b"").decode("latin-1")


def marked(count, dice):
    """Pages whose paragraphs each begin with a word of their own."""
    records = pages(count, dice.randrange(1000), repositories=dice.randint(1, 5))
    for record in records:
        record["words"] = ["".join(dice.choices("bcdfghjklm", k=14)) for _ in range(3)]
        record["text"] = "\n\n".join(map(" ".join, zip(record["words"], record["text"].split("\n\n"), strict=True)))
    return records


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_an_erasure_takes_all_descendants_and_nothing_else_over_three_generations_and_two_lakes(box, tmp_path, seed):
    dice, other = random.Random(seed), Sandbox(tmp_path / "other")
    records = marked(dice.randint(6, 14), dice)
    small = {"shard_size": dice.choice(["6KB", "256MB"])}
    for lake in (box, other):
        (lake.folder / "mine.py").write_text(STAGES + SHIFT)
    (box.folder / "prompt.jinja").write_text("{{ text }}")

    with serving(enciphered) as server:
        generate = {"endpoint": server.url, "model": "tiny", "prompt": "prompt.jinja"}
        steps = [{"stages": "mine.py:join_files"}, {"stages": [{"stage": "mine.py:shifted", "settings": {"by": 1}}]}]
        dice.shuffle(steps)
        box.configure(
            {"pages": {"extra_fields": ["repository"]}, "s1": {"from_dataset": "web", "generate": generate}}
            | {"s2": {"from_dataset": "first"} | steps[0]},
            {"web": {"sources": ["pages"], "splits": {"validation": 0.3}} | small}
            | {"first": {"sources": ["s1"]} | small, "second": {"sources": ["s2"]} | small},
        )
        theirs = {"name": "second", "lake": str(box.folder)}
        other.configure({"s3": {"from_dataset": theirs} | steps[1]}, {"third": {"sources": ["s3"]}})
        line = [(box, "web"), (box, "first"), (box, "second"), (other, "third")]
        box.land("pages", [{name: one[name] for name in ("id", "url", "text", "repository")} for one in records])
        for lake, name in line:
            lake.build(name)
        train(box, "second", "student")

        gone = dice.choice(records)
        receipt = erase(box, url=gone["url"])
        assert receipt["models"] == ["student"] and receipt["lakes"] == [other.lake.zones.published.url()]
        with pytest.raises(WithdrawnError):
            other.rows("third")
        for lake, name in line:
            lake.build(name)
        assert len(server.requests) == len(records)

    def spellings(word):
        return word, enciphered(word), shifted(enciphered(word), 1)

    stored = every_byte(box, other)
    assert not [one for word in gone["words"] for one in spellings(word) if one in stored]
    splits = {}
    for lake, name in line:
        rows = lake.rows(name)
        text = " ".join(row["text"] for row in rows)
        for word in (word for record in records if record is not gone for word in record["words"]):
            assert any(one in text for one in spellings(word)), f"{name} has lost a paragraph"
        assert all(splits[id] == row["split"] for row in rows for id in row.get("parents", ()))
        splits |= {row["id"]: row["split"] for row in rows}
        assert not problems(lake, name) and reproduced(lake, name)["same"]


def test_a_name_that_only_a_model_wrote_is_erased_and_not_asked_for_again(box):
    records = pages(5)
    with serving(lambda text: enciphered(text) + " Ask Zyxquorble." * (text == records[0]["text"])) as server:
        generating(box, server).land("pages", records)
        build_both(box)
        erase(box, containing="Zyxquorble")
        assert not files_holding(box.folder, "Zyxquorble")
        assert (len(box.rows("web")), len(box.rows("out"))) == (5, 4)

        generating(box, server, source={"stages": "mine.py:count"})
        assert box.build("out").documents == 4 and not files_holding(box.folder, "Zyxquorble")


def test_a_cached_result_of_a_landed_source_goes_with_its_record(box):
    with_derived(box, {}, pages={"stages": "own.py:title"})
    (box.folder / "own.py").write_text(
        "from lake_core.plugins import stage\n@stage(cache=True, columns={'title': str})\n"
        "def title(document):\n    return {'title': document.text[:10][::-1]}\n"
    )
    records = pages(4)
    records[0]["text"] = f"Zyxquorble {records[0]['text']}"
    box.land("pages", records)
    build_both(box)
    assert any("answers" in name for name in files_holding(box.folder, "elbrouqxyZ"))

    erase(box, url=records[0]["url"])
    assert not files_holding(box.folder, "elbrouqxyZ") and not files_holding(box.folder, "Zyxquorble")
    assert build_both(box).documents == 3 and reproduced(box, "web")["same"] and reproduced(box, "out")["same"]


def test_erasing_a_source_takes_what_was_made_from_it(box):
    with serving(enciphered) as server:
        generating(box, server).land("pages", records := pages(4))
        build_both(box)
    erase(box, source="pages")
    assert not [one for one in records if files_holding(box.folder, enciphered(one["text"][:60]))]


def test_withdrawing_a_version_withdraws_what_was_made_from_it(box):
    with_derived(box, {"stages": "mine.py:backwards"}).land("pages", pages(4))
    build_both(box)
    assert box.cli("withdraw", "web@1", "--reason", "a mistake").status == 0
    with pytest.raises(WithdrawnError):
        box.rows("out@1")


@pytest.mark.parametrize("stage", ["count", "join_files"])
def test_repair_makes_lost_shards_and_stage_outputs_of_both_generations_again(box, stage):
    with_derived(box, {"stages": f"mine.py:{stage}"}).land("pages", pages(8))
    build_both(box)
    rows = box.rows("out")
    for dataset in ("web", "out"):
        shutil.rmtree(box.folder / "published" / dataset / "shards")
    for path in (box.folder / "curated").rglob("extracted-*.parquet"):
        path.unlink()

    scrub_lake(box.lake, InlineEngine(), mend=True)
    assert box.rows("out") == rows and not problems(box, "out")


def test_a_mix_holds_pages_beside_what_was_made_from_them(box):
    with_derived(box, {"stages": "mine.py:backwards"}, splits={"validation": 0.2}).land("pages", records := pages(20))
    with (box.folder / "lake.yaml").open("a") as file:
        file.write("mixes: {blend: {web: 0.5, out: 0.5}}\n")
    build_both(box)
    box.build("blend")
    train(box, "blend", "student")

    assert erase(box, url=records[0]["url"])["models"] == ["student"]
    assert len(box.rows("blend")) == 38


def test_repair_erases_the_answers_that_a_backup_brought_back(box, tmp_path):
    with serving(enciphered) as server:
        generating(box, server).land("pages", records := pages(4))
        build_both(box)
    answers = box.folder / "raw/.lake/answers"
    shutil.copytree(answers, tmp_path / "backup")
    erase(box, url=records[0]["url"])
    assert not scrub_lake(box.lake, InlineEngine()).faults

    shutil.copytree(tmp_path / "backup", answers, dirs_exist_ok=True)
    assert {fault.kind for fault in scrub_lake(box.lake, InlineEngine(), mend=True).faults} == {"erased"}
    assert [bool(files_holding(answers, enciphered(one["text"][:60]))) for one in records] == [False, True, True, True]


def test_a_picture_with_a_new_caption_is_read_from_its_parent_and_erased_with_it(box):
    with_derived(box, {"stages": "mine.py:backwards", "modality": "image"}, pages={"modality": "image"})
    captions = {"a": "The harbour of Zyxquorble", "b": "A kiln at dusk"}
    box.land(
        "pages", files={f"{n}.jpg": photo(n) for n in captions} | {f"{n}.txt": c.encode() for n, c in captions.items()}
    )
    build_both(box)
    assert box.texts("out") == ["Zyxquorble of harbour The", "dusk at kiln A"]
    assert sorted(row["image"] for row in box.rows("out")) == sorted(row["image"] for row in box.rows("web"))

    erase(box, containing="harbour of Zyxquorble")
    assert box.texts("out") == ["dusk at kiln A"] and not files_holding(box.folder, "Zyxquorble")
    assert reproduced(box, "out")["same"]


def test_an_erased_page_still_traces_to_the_models_that_read_what_was_made_from_it(box):
    with_derived(box, {"stages": "mine.py:paragraphs"}).land("pages", records := pages(6))
    build_both(box)
    train(box, "out", "student")
    [page] = [row["id"] for row in box.rows() if row["url"] == records[0]["url"]]
    before = trace(box.lake, id=page)

    assert erase(box, url=records[0]["url"])["ids"][0] == page
    after = trace(box.lake, id=page)
    assert after["models"] == ["student"] and after["made_into"] == before["made_into"] != []
    assert [one["id"] for one in trace(box.lake, id=after["made_into"][0]["id"])["made_from"]] == [page]


def test_a_page_traces_to_the_models_behind_a_source_that_only_scores_its_children(box):
    with_derived(box, {})
    sources = {"made": {"from_dataset": "web", "stages": "mine.py:paragraphs"}}
    sources |= {"scored": {"from_dataset": "out", "stages": "mine.py:count"}}
    box.configure(
        sources, {"web": {"sources": ["pages"]}, "out": {"sources": ["made"]}, "best": {"sources": ["scored"]}}
    )
    box.land("pages", records := pages(6))
    build_both(box)
    box.build("best")
    train(box, "best", "student")
    [page] = [row["id"] for row in box.rows() if row["url"] == records[0]["url"]]
    assert trace(box.lake, id=page)["models"] == ["student"]
    erase(box, url=records[0]["url"])
    assert trace(box.lake, id=page)["models"] == ["student"]


@pytest.mark.parametrize(
    "reply",
    [completion("Ask Zyxquorble", "length"), "<think>Zyxquorble knows.</think>Ask a friend.", "Ask ZYXQUORBLE today."],
    ids=["cut off", "reasoning", "a document"],
)
def test_erased_words_that_a_model_writes_again_are_not_stored(box, reply):
    records, replies = pages(4), {}
    with serving(lambda text: replies.get(text) or enciphered(text)) as server:
        generating(box, server).land("pages", records[:3])
        build_both(box)
        erase(box, containing="Zyxquorble")
        replies[records[3]["text"]] = reply
        box.land("pages", records[3:])
        build_both(box)
    assert not files_holding(box.folder, "Zyxquorble") and not files_holding(box.folder, "ZYXQUORBLE")
    assert sorted(filter(None, (one["reason"] for one in box.ledger("out")))) == ["generate:suppressed"]
    assert len(box.rows("out")) == 3 and reproduced(box, "out")["same"]


def test_a_name_with_escapes_in_a_judges_reply_is_erased_and_not_stored_again(box):
    with serving(lambda text: json.dumps({"score": 4, "why": "says Ida\nZyxquorble"})) as server:
        generating(box, server, columns={"score": "int"}).land("pages", pages(3)[:2])
        build_both(box)
        erase(box, containing="Ida Zyxquorble")
        assert not files_holding(box.folder, "Zyxquorble")
        box.land("pages", pages(3)[2:])
        build_both(box)
    assert not files_holding(box.folder, "Zyxquorble")


def test_a_search_tells_of_words_that_only_a_stored_answer_has(box):
    records = pages(3)

    def answer(text):
        return completion("Ask Zyxquorble", "length") if text == records[0]["text"] else enciphered(text)

    with serving(answer) as server:
        generating(box, server).land("pages", records)
        build_both(box)
    search = ("erase", "--containing", "Zyxquorble", "--workers", 1)
    found = box.cli(*search)
    assert "stored answers" in found.out + found.err and "nothing in the lake" not in found.err
    erase(box, containing="Zyxquorble")
    assert "nothing in the lake" in box.cli(*search).err and not files_holding(box.folder, "Zyxquorble")


@pytest.mark.parametrize("by", ["command", "sensor"])
def test_another_lake_follows_an_erasure_with_no_build(box, tmp_path, by):
    with_derived(box, {}).land("pages", records := pages(4))
    box.build()
    other = Sandbox(tmp_path / "other")
    with_derived(other, {"from_dataset": {"name": "web", "lake": str(box.folder)}, "stages": "mine.py:backwards"})
    other.build("out")
    made = rewritten(records[0]["text"])[:80]
    assert files_holding(other.folder, made)

    erase(box, url=records[0]["url"])
    if by == "sensor":
        with dg.DagsterInstance.ephemeral() as instance:
            assert pending_erasures(own_runs(other), dg.build_sensor_context(instance=instance), other.lake)
        carry_out(other.lake, InlineEngine())
    assert other.cli("sql", "SELECT count(*) n FROM out", "--json").json == [{"n": 3}]
    assert not files_holding(other.folder, made)

    box.cli("withdraw", "web", "--reason", "a mistake")
    assert "was withdrawn" in other.cli("sql", "SELECT text FROM out").err


@pytest.mark.parametrize("accident", [Path.unlink, lambda path: path.write_bytes(b"{}")])
def test_a_lost_file_of_generated_records_is_made_again_from_the_stored_answers(box, accident):
    with serving(enciphered) as server:
        generating(box, server).land("pages", pages(4))
        build_both(box)
    texts, [drop] = box.texts("out"), box.lake.history.drops()["made"]
    accident(box.folder / box.lake.history.listing(drop.folder)[0].path)

    [fault] = scrub_lake(box.lake, InlineEngine(), mend=True).faults
    assert "`lake build` makes the drop again" in fault.advice
    scrub_lake(box.lake, InlineEngine(), mend=True, accept_losses=True)
    box.build("out")
    assert box.texts("out") == texts and reproduced(box, "out")["same"]


@pytest.mark.parametrize("gone", ["mirror", "pages"])
def test_the_children_of_a_page_that_two_sources_have_go_only_with_the_one_that_they_came_from(box, gone):
    with_derived(box, {"stages": "mine.py:backwards"})
    with (box.folder / "lake.yaml").open("a") as file:
        file.write("  other: {sources: [mirror], tokenizer: bytes}\n")
    box.land("pages", records := pages(3))
    box.land("mirror", records)
    box.build("other")
    build_both(box)

    erase(box, source=gone)
    assert bool(files_holding(box.folder, rewritten(records[0]["text"])[:80])) == (gone == "mirror")
    assert gone == "pages" or len(box.rows("out@1")) == 3


def test_an_erased_piece_stays_erased_and_takes_no_other_when_the_pieces_are_numbered_anew(box):
    with_derived(box, {"stages": "mine.py:paragraphs"}).land("pages", pages(2))
    build_both(box)
    texts = box.texts("out")
    [first] = [row for row in box.rows("out") if row["source_id"] == "p0-0/0"]
    erase(box, id=first["id"])

    code = box.folder / "mine.py"
    code.write_text(code.read_text().replace(r'split("\n\n")]', r'split("\n\n")[::-1]]'))
    box.build("out")
    assert box.texts("out") == [text for text in texts if text != first["text"]]
    assert "p0-0/0" in [row["source_id"] for row in box.rows("out")]


def test_the_cached_result_of_a_picture_with_a_sidecar_goes_with_it(box):
    with_derived(box, {}, pages={"stages": "own.py:seen", "modality": "image"})
    (box.folder / "own.py").write_text(
        "from lake_core.plugins import stage\n@stage(cache=True, columns={'seen': str})\n"
        "def seen(document):\n    return {'seen': document.text[::-1]}\n"
    )
    captions = {"a": "Zyxquorble", "b": "A kiln"}
    sidecars = {
        f"{n}.json": json.dumps({"caption": c, "url": f"https://a.com/{n}"}).encode() for n, c in captions.items()
    }
    box.land("pages", files={f"{n}.jpg": photo(n) for n in captions} | sidecars)
    box.build()

    erase(box, id=next(row["id"] for row in box.rows() if row["seen"] == "elbrouqxyZ"))
    assert not files_holding(box.folder, "elbrouqxyZ") and files_holding(box.folder / "raw", "nlik A")


@pytest.mark.parametrize("stage", ["backwards", "join_files"])
def test_a_page_that_lands_again_after_a_lift_has_its_descendants_again(box, stage):
    with_derived(box, {"stages": f"mine.py:{stage}"}).land("pages", records := pages(8))
    build_both(box)
    texts = box.texts("out")
    receipt = erase(box, url=records[0]["url"])
    build_both(box)

    lift_tombstones(box.lake, receipt["erasure"], "a mistake")
    box.land("pages", records[:1], "d2")
    build_both(box)
    assert box.texts("out") == texts


def test_words_in_a_group_cost_the_other_members_hardly_any_answers(box):
    records = pages(8, repositories=1)
    records[3]["text"] += " Ask Zyxquorble now."
    with serving(rewritten) as server:
        generating(box, server, source={"stages": "mine.py:join_files"}).land("pages", records)
        build_both(box)
        erase(box, containing="Zyxquorble")
        build_both(box)
    assert len(server.requests) <= 9 and not files_holding(box.folder, "Zyxquorble")
    assert [len(row["parents"]) for row in box.rows("out")] == [7]
