"""An erased example takes its copies along, and no problem of its template with other numbers or targets."""

import pytest

from lake_core.erasure.find.content import RecordContent
from lake_core.erasure.held import all_held
from tests.support.erasing import erase
from tests.support.problems import RULES, as_conversation, as_text, greeted, problems

pytestmark = pytest.mark.slow

FORMS = pytest.mark.parametrize(("kind", "form"), [({}, as_text), ({"kind": "chat"}, as_conversation)])
LONG = problems(50)[10:]


def id_of(box, record):
    return next(row["id"] for row in box.ledger() if (row["source"], row["record"]) == ("a", record))


def held(box):
    return [one.name for one in all_held(box.lake.history)]


@FORMS
@pytest.mark.parametrize("erased", [0, 20, 30])
def test_the_other_problems_stay_now_and_later(box, kind, form, erased):
    source, copies = kind | {"quality": "none"}, [form(*one) for one in (LONG[erased], *greeted([LONG[erased]]))]
    box.configure({"a": source, "b": source}, over=["a"]).land("a", [form(*pair) for pair in LONG[:35]])
    box.land("b", copies)
    box.build()
    assert erase(box, id=id_of(box, erased))["causes"] == {"id": 1, "copy": 2}
    box.land("a", [*copies, *(form(*pair) for pair in problems(100)[20:])], "d2")
    assert box.build().documents == 79
    assert len(held(box)) <= 1


@FORMS
def test_the_same_words_with_another_picture_stay_and_with_none_go(box, kind, form):
    source = kind | {"quality": "none", "extra_fields": ["image"]}
    record = form(f"Describe the picture. {RULES}", "A boat.")
    box.configure({"a": source, "b": source}, over=["a"]).land("a", [record | {"image": name} for name in "xy"])
    box.land("b", [record, record | {"image": "x", "id": 1}])
    box.build()
    assert erase(box, id=id_of(box, 0))["causes"] == {"id": 1, "copy": 2}
    box.land("a", [record | {"image": "z"}, record | {"image": "x", "id": 2}], "d2")
    box.build()
    assert sorted(row["metadata"] for row in box.rows()) == ['{"image":"y"}', '{"image":"z"}'] and not held(box)


@FORMS
def test_a_copy_with_another_word_goes_and_one_with_another_short_answer_stays(box, kind, form):
    asked = f"Decide whether this note is friendly. {RULES}"
    edited = asked.replace("busy", "tired")
    box.configure({"a": kind | {"quality": "none"}}).land(
        "a", [form(asked, "Yes."), form(edited, "Yes."), form(asked, "No.")]
    )
    assert box.build().documents == 3
    assert erase(box, id=id_of(box, 0))["causes"] == {"id": 1, "copy": 1}
    assert box.build().documents == 1


def test_a_short_page_takes_along_its_copy_with_other_numbers(box):
    pages = [f"{RULES} We met at house {number} of the lane, on floor 3. {RULES[::-1]}" for number in (17, 18)]
    box.configure({"a": {"quality": "none"}}).land("a", [*pages, "Something else."])
    box.build()
    assert erase(box, id=id_of(box, 0))["causes"] == {"id": 1, "copy": 1}


def test_other_numbers_at_the_erased_examples_address_are_held(box):
    page = as_text(*LONG[0]) | {"url": "https://example.org/ask/1"}
    box.configure({"a": {"quality": "none"}}).land("a", [page, as_text(*LONG[1])])
    box.build()
    erase(box, id=id_of(box, 0))
    box.land("a", [page | {"text": page["text"].replace("busy", "12")}], "d2")
    assert box.build().documents == 1 and held(box) == ["a/d2/0/0"]


@FORMS
def test_tombstones_that_know_nothing_of_examples_still_match(box, monkeypatch, kind, form):
    box.configure({"a": kind | {"quality": "none", "extra_fields": ["target"]}})
    box.land("a", [form(*LONG[0]) | {"target": 1}, form("Who is there?", "Nobody.")])
    box.build()
    with monkeypatch.context() as released:
        released.setattr(RecordContent, "examples", {})
        erase(box, id=id_of(box, 0))
    box.land("a", [form(*pair) | {"target": 1, "id": 5} for pair in (LONG[0], *greeted(LONG[:1]))], "d2")
    assert box.build().documents == 1 and held(box) == ["a/d2/0/1"]
