"""The figures of the browser and the report, where they could disagree with a build."""

import re
from itertools import pairwise

import pytest

from lake_core.base.tasks import InlineEngine
from lake_core.reports import svg
from lake_core.reports.page import _stages, report_page
from lake_core.review.browser.marks import redactions_in, with_differences
from lake_core.review.browser.site import Site
from lake_core.review.reasons import reason_in_words
from lake_core.settings.rules import RULES
from lake_core.stages.registry import DATASET_STAGES
from tests.core.stages.filters.samples import GERMAN
from tests.support.erasing import MARKER, erase
from tests.support.lakes import articles
from tests.support.pictures import photo


def page(box, path, **query):
    html = Site(box.lake, InlineEngine(), "web").page(path, query)
    return " ".join(re.sub(r"<style>.*?</style>|<[^>]*>", "", html, flags=re.DOTALL).split())


@pytest.mark.parametrize(
    ("source", "key", "setting"),
    [
        ({"block": ["bad.example"]}, "heuristics:too_short", {"rules": {"too_short": 150}}),
        ({"languages": "en"}, "language:low_score", None),
    ],
)
def test_a_trial_promises_what_a_build_removes(box, source, key, setting):
    texts = [*(" ".join(text.split()[: 60 + 20 * at]) for at, text in enumerate(articles(8, paragraphs=6))), GERMAN]
    box.land(
        "web",
        [{"text": text, "url": f"https://{'bad' if at % 2 else 'good'}.example/{at}"} for at, text in enumerate(texts)],
    )
    box.configure({"web": source}).build()
    if setting is None:
        scores = sorted(row["language_score"] for row in box.rows())
        setting = {"min_language_score": round((scores[3] + scores[4]) / 2, 6)}
    promised = page(box, "measure", source="web", key=key, limit=str(setting.get("min_language_score", 150)))
    box.configure({"web": source | setting}).build()
    removed = sum(row["reason"] == key for row in box.ledger())
    assert removed and f"would remove {removed} in place" in promised


def test_erased_documents_do_not_count_as_kept(box):
    box.land("web", [*articles(3), f"{articles(1, 5)[0]} {MARKER}"])
    box.build()
    erase(box, containing=MARKER)
    assert "75.0% of its 4 documents are kept" in page(box, "source", source="web")
    assert "75.0% kept" in report_page(box.lake, box.lake.published.manifest("web"))


def test_a_funnel_has_only_what_ran_and_a_mix_of_unlike_parts_only_falls(box):
    box.configure({"a": {"paragraph_dedup": True}}, {"one": {"sources": ["a"]}, "two": {"sources": ["b"]}})
    box.land("a", articles(3))
    box.land("b", articles(9, 1))
    stages = _stages([box.build("two"), box.build("one")])
    assert {"decontaminated", "classifier"}.isdisjoint(stage.name for stage in stages)
    assert "paragraph_dedup" in [stage.name for stage in stages]
    assert all(one.records_out == later.records_in for one, later in pairwise(stages))


def test_captions_do_not_count_as_removed(box):
    box.configure({"web": {"modality": "image", "images": {"faces": "keep", "text": "keep"}}}, over=["web"])
    files = {f"{n}.jpg": photo(n) for n in range(3)} | {"cut.jpg": photo(9)[:500]}
    box.land("web", files=files | {f"{n}.txt": b"A caption" for n in range(3)})
    assert "<b>75.0%</b>" in report_page(box.lake, box.build())
    assert (
        "75.0% of its 4 documents" in page(box, "source", source="web")
        and "75.0% kept" in box.cli("preview", "web").out
    )


def test_ticks_are_round_and_long_names_stay_distinct():
    def labels(plot):
        return re.findall(r">([^<]+)</text>", plot)

    assert labels(svg.histogram("t", [0.0137 * n for n in range(31)], [37] * 30, "u")) == [
        "u",
        "0",
        "20",
        "40",
        "0",
        "0.1",
        "0.2",
        "0.3",
        "0.4",
    ]
    assert labels(svg.histogram("t", [3 * 1.3**n for n in range(31)], [1] * 30, "u"))[4:] == ["10", "100", "1k", "5k"]
    names = labels(svg.counts("t", {f"common-crawl-main-2026-filtered-english-only-part-{end}": 1 for end in "ab"}))
    assert names[0] != names[2]


def test_every_rule_has_plain_words():
    assert all(reason_in_words(f"heuristics:{name}") for name in RULES)
    assert {one.name for one in DATASET_STAGES if not reason_in_words(one.name)} == {"embedded", "shards", "labels"}


def test_redactions_and_differences_are_marked_exactly():
    original = "Call +1 415 682 4417, a@b.org or c@d.org.\nSame.\nip = '8.8.4.4'"
    screened = "Call <PHONE_NUMBER>, <EMAIL_ADDRESS> or <EMAIL_ADDRESS>.\nSame.\nip = '192.0.2.1'"
    found = [(one.kind, one.pieces[1].original) for one in redactions_in(original, screened)]
    assert found == [
        ("PHONE_NUMBER", "+1 415 682 4417"),
        ("EMAIL_ADDRESS", "a@b.org"),
        ("EMAIL_ADDRESS", "c@d.org"),
        (None, "8.8.4.4"),
    ]
    sides = with_differences("It left on Monday at noon.", "It left on Friday at noon. Bye")
    assert [[piece.text for piece in side if piece.mark] for side in sides] == [["Monday"], ["Friday", " Bye"]]
