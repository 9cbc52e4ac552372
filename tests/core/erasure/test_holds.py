"""Suspicions, lifted tombstones, and what the receipt owns up to."""

import pytest

from lake_core.audit.repair.scrub import scrub_lake
from lake_core.base.tasks import InlineEngine
from lake_core.erasure.selectors import Choices, Selector
from lake_core.erasure.text.redaction import redact
from lake_reader import training_run
from tests.support.erasing import MARKER, SHAPE, erase, problems, reproduced, train
from tests.support.lakes import articles
from tests.support.traces import files_holding

TEXTS = articles(6)
PAGE = {"url": "https://example.org/page", "text": f"{TEXTS[0]} So said {MARKER}."}


@pytest.fixture
def holding(box):
    box.land("a", [PAGE, TEXTS[1]])
    erase(box, url=PAGE["url"])
    box.land("a", [TEXTS[2], f"Update: {PAGE['text']}", f"{PAGE['text']} More soon."], "d2")
    box.build()
    return box


def test_a_record_that_only_a_sketch_likens_is_held_and_listed(holding):
    assert holding.texts() == sorted(TEXTS[1:3])
    assert files_holding(holding.folder / "raw", MARKER) and not files_holding(holding.folder / "curated", MARKER)
    listed = holding.cli("held", "--json", "--workers", 1).json["held"]
    assert [(one["name"], one["text"][:7]) for one in listed] == [("a/d2/0/1", "Update:"), ("a/d2/0/2", TEXTS[0][:7])]
    assert "Held on suspicion: 2 records" in holding.cli("status").out
    assert problems(holding, "web") == [] and reproduced(holding, "web")["same_bytes"]
    (holding.folder / "catalog.db").unlink()
    scrub_lake(holding.lake, InlineEngine(), mend=True)
    assert len(holding.cli("status", "--json").json["held"]) == 2


def test_a_person_releases_one_and_erases_the_other(holding):
    assert holding.cli("held", "a/d1", "--release").status == 2
    assert holding.cli("held", "a/d2/0/2", "--release", "--json").json == {"released": ["a/d2/0/2"]}
    assert holding.cli("held", "--erase", "--json", "--workers", 1).json["causes"] == {"held": 1}
    holding.build()
    assert holding.texts() == sorted([*TEXTS[1:3], f"{PAGE['text']} More soon."])
    assert not files_holding(holding.folder, "Update:") and holding.cli("held").out == "Nothing is held.\n"
    assert {"hold", "release"} < set(holding.cli("log").out.split())


def test_a_value_is_suppressed_though_nothing_holds_it_yet_and_is_not_kept(box):
    box.land("a", TEXTS[:2])
    assert erase(box, Choices(suppress=True), containing=f"Ann {MARKER}")["suppressed"]
    assert not files_holding(box.folder, MARKER) and not files_holding(box.folder, MARKER.lower().encode().hex())
    box.land("a", [f"{TEXTS[2]} By {MARKER}, Ann.", other := f"{TEXTS[3]} By Joann {MARKER}."], "d2")
    box.build()
    assert box.texts() == sorted([*TEXTS[:2], other])
    assert "ticket number" in box.cli("erase", "--lift", 1, "--reason", f"Not Ann {MARKER}").err


@pytest.mark.parametrize("selector", [{"domain": "example.org"}, {"source": "a"}])
def test_lifted_tombstones_block_nothing(box, selector):
    box.land("a", [PAGE])
    erase(box, **selector)
    assert box.cli("erase", "--lift", 1).status == 2
    assert box.cli("erase", "--lift", 1, "--reason", "A mistake", "--json").json["lifted"]["reason"] == "A mistake"
    assert box.cli("erase", "--lift", 1, "--reason", "Again").status == 2
    box.land("a", [PAGE, TEXTS[1]], "d2")
    assert box.build().documents == 2 and "lift" in box.cli("log").out


def test_the_receipt_has_runs_without_a_model_and_models_behind_a_classifier(box):
    box.land("good", [f"{text} {MARKER}." if n == 0 else text for n, text in enumerate(articles(12, seed=1))])
    box.land("plain", articles(12, seed=2))
    assert (
        box.cli(
            "train-filter", "--good", "good", "--ordinary", "plain", "--out", box.folder / "q.bin", "--workers", 1
        ).status
        == 0
    )
    sources = {"scored": {"from": "plain", "classifier": {"model": "q.bin", "min": 0}}}
    box.configure(sources, {"web": {"sources": ["good"]}, "best": {"sources": ["scored"]}})
    train(box, box.build("best").name, "filtered")
    with training_run("early", lake=box.folder) as run:
        next(iter(run.open(box.build().name).tokens(**SHAPE)))
    receipt = erase(box, containing=MARKER)
    assert (receipt["models"], len(receipt["runs_without_model"])) == ([], 1)
    assert (receipt["through_classifiers"]["versions"], receipt["through_classifiers"]["models"]) == (
        ["best@1"],
        ["filtered"],
    )
    said, letter = (" ".join(box.cli("erase", "--receipt", 1, *more).out.split()) for more in ([], ["--letter"]))
    assert "model filtered" in said and "have no model yet" in said
    assert "1 training run with no model yet" in letter and "asked for" not in letter and "good" not in letter
    assert scrub_lake(box.lake, InlineEngine()).faults == []


def test_a_reason_loses_each_part_of_a_name():
    reason = redact("Ms Vaisanen rang, ticket 7", [Selector.of("containing", "Zoë Väisänen")])
    assert reason == "Ms [withheld] rang, ticket 7"

    assert redact("From 02079460321.", [Selector.of("containing", "+44 20 7946 0321")]) == "From [withheld]."
