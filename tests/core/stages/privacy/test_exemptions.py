"""Kinds and fields that the settings exempt, and answers and tests that hold personal data."""

import json

import pyarrow as pa
import pytest

from lake_core.publishing.card import card_key
from lake_core.stages.privacy.stage import rescan
from tests.core.stages.privacy.test_stage import TABLE, batch_of, make_stage, one, screen
from tests.support.erasing import erase_by_command
from tests.support.lakes import articles

HOST, CARD = "93.184.216.34", 4532015112830366


def fields(**values):
    return {"metadata": json.dumps(values)}


def test_a_kept_kind_stays_in_every_column_and_the_others_go():
    row = one(
        make_stage(action="drop", actions={"ip": "keep", "email": "redact"}),
        text=f"jo@example.org wrote from {HOST}",
        url=f"http://{HOST}/",
        **fields(host=HOST),
    )
    assert (row["text"], row["url"]) == (f"<EMAIL_ADDRESS> wrote from {HOST}", f"http://{HOST}/")
    assert (json.loads(row["metadata"]), row["redactions"]) == ({"host": HOST}, '{"EMAIL_ADDRESS":1}')
    assert row["rule"] is None


def test_a_kept_kind_shelters_no_other():
    assert one(make_stage(actions={"email": "keep"}), text=f"{CARD}@example.org")["text"] == "<CREDIT_CARD>@example.org"


def test_a_kept_field_stays_at_any_depth_and_its_namesakes_do_not():
    address = "jo@example.org"
    given = {"to": [{address: address}], "meta": {"cc": address, "to": address}, "today": address}
    row = one(make_stage(keep_fields=["to", "meta.cc"]), text=json.dumps({"to": address}), **fields(**given))
    expected = given | {"meta": {"cc": address, "to": "<EMAIL_ADDRESS>"}, "today": "<EMAIL_ADDRESS>"}
    assert (json.loads(row["metadata"]), row["text"]) == (expected, '{"to": "<EMAIL_ADDRESS>"}')


def test_the_second_scan_passes_only_what_is_exempt():
    stage = make_stage(actions={"ip": "keep"}, keep_fields="contact")
    kept = screen(stage, {"text": f"from {HOST}", **fields(contact="jo@example.org")})
    assert rescan(stage, kept) == []
    assert rescan(make_stage(), kept) == [(0, "metadata", "EMAIL_ADDRESS"), (0, "text", "IP_ADDRESS")]
    leaking = pa.RecordBatch.from_pylist([kept.to_pylist()[0] | fields(other="jo@example.org")], kept.schema)
    assert rescan(stage, leaking) == [(0, "metadata", "EMAIL_ADDRESS")]


def test_exemptions_are_recorded_and_shown_and_end_when_they_are_taken_back(box):
    text = f"{articles(1)[0]} It came from {HOST} and jo@example.org."
    source = {"extra_fields": ["contact"]}
    box.configure({"logs": source | {"pii": {"actions": {"IP_ADDRESS": "keep"}, "keep_fields": ["contact"]}}})
    box.land("logs", [{"text": text, "contact": "bo@example.org"}])
    manifest = box.build()
    [row] = box.rows()
    assert row["text"].endswith(f"{HOST} and <EMAIL_ADDRESS>.") and "bo@example.org" in row["metadata"]
    recorded = manifest.provenance["settings"]["sources"]["logs"]["pii"]
    assert (recorded["actions"], recorded["keep_fields"]) == ({"IP_ADDRESS": "keep"}, ["contact"])
    assert box.cli("show", "web", "--json").json["exemptions"] == [
        {"version": "web@1", "source": "logs", "kinds": ["IP_ADDRESS"], "fields": ["contact"]}
    ]
    card = box.lake.zones.published.read(card_key("web", 1)).decode()
    forms = [box.cli("disclose", "web", "--format", form, "--workers", 1).out for form in ("eu", "ab2013", "croissant")]
    for page in (card, box.cli("show", "web").out, *forms):
        assert "IP_ADDRESS, the field contact in logs" in page.replace("\\", "")

    box.configure({"logs": source}).build()
    [row] = box.rows()
    assert HOST not in row["text"] and "bo@example.org" not in row["metadata"]
    assert box.cli("show", "web", "--json").json["exemptions"] == []
    for command in ("verify", "reproduce"):
        assert box.cli(command, "web@1", "--workers", 1).status == 0


def test_what_was_exempt_can_be_erased(box):
    box.configure({"logs": {"extra_fields": ["contact"], "pii": {"keep_fields": ["contact"]}}})
    first, second = articles(2)
    box.land("logs", [{"text": first, "contact": "bo@example.org"}, {"text": second}])
    box.build()
    erase_by_command(box, "--containing", "bo@example.org")
    assert box.texts() == [second]


def test_a_kept_field_that_the_source_lacks_is_reported(box):
    box.configure({"logs": {"extra_fields": ["contact"], "pii": {"keep_fields": ["text"]}}})
    box.land("logs", [f"{articles(1)[0]} Ask jo@example.org."])
    assert "`text`, which is not among its `extra_fields`" in box.cli("build", "--workers", 1).err
    assert box.texts()[0].endswith("Ask <EMAIL_ADDRESS>.")


@pytest.mark.parametrize(
    "given",
    [
        {"answer_gt": CARD},
        {"groundTruth": str(CARD)},
        {"reward_model": {"ground_truth": [CARD]}},
        {"tests": ['assert to_int("8.8.4.4") == 134743044']},
    ],
)
def test_an_answer_or_a_test_that_is_not_personal_stays(given):
    row = one(make_stage(), text="Work it out.", **fields(**given))
    assert (row["rule"], json.loads(row["metadata"])) == (None, given)


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("Whom do I write to?", {"answer": "jo@example.org"}),
        ("Write is_public.", {"test_cases": [{"input": HOST, "output": True}]}),
        ("Write mask.", {"tests": ['assert mask("+1 415 555 2671") == "***"']}),
        ("Call me on 415-555-2671. Give its digits.", {"answer": 4155552671}),
    ],
)
def test_a_record_goes_if_its_answer_or_test_is_personal(text, given):
    stage, row = make_stage(), {"text": text, **fields(**given)}
    assert one(stage, **row)["rule"] == "personal_answer"
    assert [found.rule for found in stage.measure(batch_of(stage, row)) if not found.passed] == ["personal_answer"]
    exempt = one(make_stage(keep_fields=list(given)), **row)
    assert (exempt["rule"], json.loads(exempt["metadata"])) == (None, given)


def test_a_field_gets_a_placeholder_and_never_a_plausible_value():
    given = fields(phone=4155552671, note=f"```\nping {HOST}\n```", answer="jo@example.org")
    row = one(make_stage(TABLE), **given)
    expected = {"phone": "<PHONE_NUMBER>", "note": "```\nping <IP_ADDRESS>\n```", "answer": "<EMAIL_ADDRESS>"}
    assert (row["rule"], json.loads(row["metadata"])) == (None, expected)


def test_a_column_of_numbers_with_a_placeholder_is_still_published_as_labels(box):
    box.configure({"ratings": {"modality": "table"}}, labels=[{"source": "ratings", "of": "news", "key": "id"}])
    box.land("news", [{"id": id, "text": text} for id, text in zip("ab", articles(2), strict=True)])
    box.land("ratings", [{"id": "a", "phone": 4155552671}, {"id": "b", "phone": 0}])
    box.build()
    assert sorted(row["phone"] for row in box.rows("web", ["phone"])) == ["0", "<PHONE_NUMBER>"]


def test_prompts_keep_their_answers_or_go_with_a_reason(box):
    prompts = {
        f"What is {CARD - 1} plus one?": {"answer_gt": CARD},
        "Turn a dotted quad into an integer.": {"tests": ['assert to_int("8.8.4.4") == 134743044']},
        "Who keeps the list?": {"answer_gt": "jo@example.org"},
    }
    box.configure({"rl": {"kind": "chat", "quality": "none", "extra_fields": ["answer_gt", "tests"]}})
    box.land("rl", [{"messages": [{"role": "user", "content": text}], **own} for text, own in prompts.items()])
    box.build()
    published = {row["text"].removeprefix("user: "): json.loads(row["metadata"]) for row in box.rows()}
    assert published == dict(list(prompts.items())[:2])
    assert [row["reason"] for row in box.ledger() if row["reason"]] == ["screened:personal_answer"]


def test_a_conversation_whose_answer_reads_as_personal_data_goes_and_the_build_says_so(box):
    asked = {"What is its last address?": "172.32.5.255", "Whom do I call?": "Ask the desk, on +1 415 555 2671."}
    box.configure({"a": {"kind": "chat", "pii": {"keep_fields": ["answer"]}}})
    box.land("a", [{"question": question, "answer": answer} for question, answer in asked.items()])
    said = " ".join(box.cli("build", "--workers", 1).err.split())
    assert [row["reason"] for row in box.ledger()] == ["screened:personal_answer", None]
    assert "In 1 record of `a`, an answer or a test reads as personal data" in said and "exempts nothing" not in said
