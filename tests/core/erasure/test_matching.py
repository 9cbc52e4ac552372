"""Exactly the right records go."""

import tempfile
import threading
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lake_core.base.tasks import InlineEngine
from lake_core.erasure.selectors import Choices, Selector
from lake_core.erasure.steps import carry_out, submit
from lake_core.erasure.text.patterns import TextMatcher
from lake_core.stages.extract.search_text import readings_of
from lake_format.storage import LocalStore
from tests.support.erasing import MARKER, erase, problems, reproduced, train
from tests.support.lakes import Sandbox, articles, jsonl
from tests.support.people import ADDRESS, LOOK_ALIKES, NAME, PHONE, PLACES, SPELLINGS
from tests.support.traces import files_holding

UNFILTERED = {"a": {"quality": "none"}}
PERSON = [Selector.of("containing", value) for value in (NAME, ADDRESS, PHONE)]


def holds(text, *selectors):
    return bool(TextMatcher(selectors).within("\n|\n".join(readings_of(text))))


@pytest.mark.parametrize("written", SPELLINGS + LOOK_ALIKES)
def test_a_person_is_told_from_look_alikes(written):
    page = "Some other line of the page, with 5% & more.\n" * 5 + "A plain line.\n" * 200
    for text in (f"from {written} today", f"{page}from {written} today\n{page}"):
        assert holds(text, *PERSON) == (written in SPELLINGS)


@pytest.mark.parametrize(
    ("asked", "found", "not_found"),
    [
        ("王小明", "我是王小明。", "王小红"),
        ("김민준", "김민준입니다", "김민수"),
        ("Иван Петров", "ПЕТРОВ, иван", "Иван Петровский"),
        ("Seán O'Brien", "sean-obrien", "Sean O'Briens"),
        ("Lee, Ann", "Ann Lee", "Joann Lee"),
        ("Jo Ann", "Jo-Ann", "Joann"),
        ("(415) 555-0132", "+1 415.555.0132", "415-555-01329"),
        ("nq@example.org", "nq+shop@example.org", "shop+nq@example.org"),
        ("Maeve O'Dwyer", "Maeve O’Dwyer said", "Maeve O'Dwyer-Smith said"),
        ("C++", "in c++ too", "plan C"),
        ("Straße 12", "STRASSE 12,", "Strasse 120"),
        ("ID-4711", "id 4711", "ID-47110"),
    ],
)
def test_words_match_whole_in_any_script(asked, found, not_found):
    assert [holds(text, Selector.of("containing", asked)) for text in (found, not_found)] == [True, False]


_PLANTED = st.lists(st.tuples(st.sampled_from(SPELLINGS + LOOK_ALIKES), st.sampled_from(list(PLACES))), max_size=40)
_EVERY = [(written, place) for written in SPELLINGS + LOOK_ALIKES for place in PLACES]


@settings(max_examples=3)
@given(_PLANTED, _PLANTED)
@example(_EVERY, _EVERY[::-1])
def test_every_planted_record_goes_and_no_other_at_once_or_later(first, later):
    def land(planted, drop):
        records = [PLACES[place](written, n) | {"id": f"{drop}-{n}"} for n, (written, place) in enumerate(planted)]
        box.land("a", [*records, {"text": f"Drop {drop} has this."}], drop)
        return {(drop, n) for n, (written, _) in enumerate(planted) if written in SPELLINGS}

    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(Path(folder, "lake")).configure(UNFILTERED)
        now = land(first, "d1")
        box.build()
        assert submit(box.lake, InlineEngine(), PERSON, "asked", Choices(suppress=True)).request.documents == len(now)
        carry_out(box.lake, InlineEngine())
        then = land(later, "d2")
        box.build()
        gone = {
            why: {(r["drop"], r["record"]) for r in box.ledger() if r["reason"] == why}
            for why in ("erased", "extracted:held")
        }
        # A later one whose whole text was erased before is erased at once, and the others are held.
        assert now <= gone["erased"] and gone["erased"] | gone["extracted:held"] == now | then
        assert problems(box, "web") == []


@pytest.mark.parametrize("theirs_is_published", [True, False])
def test_a_short_reply_that_others_wrote_too_stays_theirs(box, theirs_is_published):
    replies = [{"text": "Me too.", "id": name} for name in (MARKER, "bob")][:: 1 if theirs_is_published else -1]
    box.configure(UNFILTERED).land("a", [*replies, "Something else."])
    box.build()
    box.land("a", articles(3), "d2")
    train(box, box.build().name, "tiny")
    receipt = erase(box, containing=MARKER)
    assert (receipt["documents"], bool(receipt["withdrawn"])) == (1, theirs_is_published)
    reached = [receipt["models"], receipt["through_twins"]["models"]]
    assert reached == ([["tiny"], []] if theirs_is_published else [[], ["tiny"]])
    assert not files_holding(box.folder, MARKER) and problems(box, "web") == []
    assert reproduced(box, "web")["same"]
    box.build()
    assert [row["source_id"] for row in box.rows() if row["text"] == "Me too."] == ["bob"]


def test_a_short_text_asked_for_by_id_leaves_no_tombstone_on_its_words(box):
    box.configure(UNFILTERED).land("a", ["Me too.", "me too", "Other."])
    box.build()
    assert erase(box, id=next(row["id"] for row in box.rows() if row["text"] == "Me too."))["documents"] == 1
    box.land("a", ["Me too."], "d2")
    box.build()
    assert box.texts() == ["Me too.", "Other.", "me too"]


@pytest.mark.parametrize(
    ("selector", "flags", "copies"),
    [("--url", (), 2), ("--url", ["--no-copies"], 0), ("--containing", (), 0), ("--containing", ["--with-copies"], 2)],
)
def test_the_preview_shows_matches_and_copies_apart(box, selector, flags, copies):
    [text] = articles(1)
    box.land("a", [{"url": "https://example.org/ann", "text": text}, text, f"{text} Updated.", *articles(2, seed=1)])
    shown = box.cli("erase", selector, "example.org/ann", *flags, "--json", "--workers", 1).json
    assert [(one["record"], one["cause"]) for one in shown["matches"]] == [(0, selector[2:])]
    assert (len(shown["copies"]), shown["documents"]) == (copies, 1 + copies)
    said = box.cli("erase", selector, "example.org/ann", *flags, "--workers", 1).out
    assert "example.org/ann" in said and ("Copies" in said) == bool(copies)


def test_field_names_and_parts_of_words_match_only_as_substrings(box):
    box.configure(UNFILTERED).land("a", ["One.", "Out of context.", "A text."])
    counts = [
        box.cli("erase", "--containing", "text", *more, "--json", "--workers", 1).json["documents"]
        for more in ([], ["--substring"])
    ]
    assert counts == [1, 3]


def test_a_name_is_found_in_a_file_name_in_separate_fields_and_under_a_repeated_key(box):
    files = {
        "zoe_vaisanen.txt": b"A page.",
        "people.csv": "text,first,Last Name,boss_last_name\nOne,Zoë,Väisänen,\nTwo,Zoë,Virtanen,Väisänen\n".encode(),
        "twice.jsonl": b'{"by": "Zoe Vaisanen", "by": "", "text": "Three"}\n'
        b'{"a": "Zoe", "b": "Vaisanen", "text": "Four"}\n',
    }
    box.configure(UNFILTERED).land("a", files=files)
    assert erase(box, containing=NAME)["documents"] == 3
    box.build()
    assert box.texts() == ["Four", "Two"]


def test_a_large_erasure_needs_its_true_count(box):
    box.configure(UNFILTERED, top={"erasure": {"max_share": 0.25}}).land(
        "a", [f"Note {n % 2} of {n}." for n in range(8)]
    )
    command = ("erase", "--containing", "note 1", "--reason", "asked", "--workers", 1)
    assert "--expect 4" in box.cli(*command).out
    refusals = [box.cli(*command, "--yes", *more) for more in ([], ["--expect", 3])]
    assert [one.status for one in refusals] == [2, 2] and "50.0%" in refusals[0].err
    assert box.cli("status", "--json").json["erasures"] == []
    assert erase(box, Choices(expect=4), containing="note 1")["documents"] == 4
    assert erase(box, containing="of 2")["documents"] == 1


def test_the_label_rows_of_an_erased_document_go_from_raw(box):
    box.configure({"ratings": {"modality": "table"}}, labels=[{"source": "ratings", "of": "a"}])
    box.land("a", [{"id": n, "text": text + f" {MARKER}." * (n == 0)} for n, text in enumerate(articles(2))])
    box.land("ratings", [{"id": 0, "note": "Quaxxle"}, {"id": 1, "note": "good"}])
    box.build()
    assert erase(box, containing=MARKER)["causes"] == {"containing": 1, "label": 1}
    assert not files_holding(box.folder, "Quaxxle") and [row["note"] for row in box.rows("web", ["note"])] == ["good"]


def test_the_search_reads_each_raw_file_once(box, monkeypatch):
    box.land("a", files={f"{n}.jsonl": jsonl([*articles(3, seed=n), MARKER * (n == 1)]) for n in range(3)})
    opened, raw, original = [], box.lake.zones.raw, LocalStore.open
    monkeypatch.setattr(LocalStore, "open", lambda store, key: opened.append((store, key)) or original(store, key))
    assert submit(box.lake, InlineEngine(), [Selector.of("containing", MARKER)], "asked").request.documents == 1
    keys = [key for store, key in opened if store == raw]
    assert len(keys) == len(set(keys)) == 3


def test_a_build_publishes_during_the_search_and_what_it_brought_is_erased_too(box):
    class Interrupted(InlineEngine):
        def map(self, label, *arguments, **needs):
            if label == "searching" and not box.lake.published.numbers("web"):
                build = threading.Thread(target=lambda: (box.land("a", [f"{texts[1]} {MARKER}"], "d0"), box.build()))
                build.start()
                build.join(200)
                assert box.lake.published.numbers("web") == [1]
            return super().map(label, *arguments, **needs)

    texts = articles(4)
    box.land("a", [f"{texts[0]} {MARKER}", *texts[2:]])
    assert submit(box.lake, Interrupted(), [Selector.of("containing", MARKER)], "asked").request.documents == 2
    carry_out(box.lake, InlineEngine())
    assert box.texts() == sorted(texts[2:]) and not files_holding(box.folder, MARKER)
