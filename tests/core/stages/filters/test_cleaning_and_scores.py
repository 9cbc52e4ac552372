"""Line cleaning, rules by language and named scores."""

import pytest

from lake_format.errors import SettingsError
from tests.core.stages.filters.samples import ARTICLE, GERMAN
from tests.support.engines import Counting
from tests.support.models import fasttext_model


def test_lines_are_cleaned_as_in_c4_and_counted(box):
    junk = [
        "Home | About",
        "Yes, sure.",
        "Please enable JavaScript to go on.",
        "It goes on and on...",
        "x" * 1001 + " a b.",
    ]
    box.configure({"a": {"clean_lines": True}})
    box.land("a", ["\n".join([*junk, ARTICLE.replace("sea,", "sea,[12]"), ""]), "Menu\nLog in"])
    counts = next(stage.counts for stage in box.build().stages if stage.name == "cleaned")
    assert box.texts() == [ARTICLE]
    assert [row["reason"] for row in box.ledger()] == [None, "cleaned:no_lines_left"]
    lines = {name.partition(":")[2]: count for name, count in counts.items() if name.startswith("lines_removed")}
    assert lines == {"no_end_punctuation": 4, "few_words": 1, "phrase": 1, "long_word": 1}
    assert (counts["citations_removed"], counts["bytes_removed:few_words"]) == (1, len(junk[1]))


@pytest.mark.parametrize(
    ("own", "reason"),
    [
        ({"rules": {"too_short": 500}}, "heuristics:too_short"),
        ({"rules": {"long_words": 4}}, "heuristics:long_words"),
        ({"stop_words": ["der", "zwar"]}, "heuristics:few_stop_words"),
        ({"stop_words": ["der", "FRÜHER"]}, None),
        ({"min_language_score": 1}, "language:low_score"),
        ({"clean_lines": {"min_words": 99}}, "cleaned:no_lines_left"),
    ],
)
def test_a_language_has_its_own_rules(filters, own, reason):
    assert filters.reasons([ARTICLE, GERMAN, ARTICLE], by_language={"de": own}) == [None, reason, None]


def test_a_language_takes_the_sources_other_rules(filters):
    settings = {"rules": {"too_short": 500}, "by_language": {"de": {"rules": {"hashes": 1}}, "en": {"quality": "none"}}}
    assert filters.reasons([ARTICLE, GERMAN], **settings) == [None, "heuristics:too_short"]


def test_a_doubtful_language_is_undetermined(filters):
    texts = ["1234 5678 -- 90", ARTICLE]
    assert [row["language"] for row in filters.run(texts, quality="none")] == ["und", "en"]
    assert "und" not in [row["language"] for row in filters.run(texts, quality="none", undetermined_below=0)]


def test_named_scores_are_columns_and_a_new_one_runs_no_other_again(box):
    (box.folder / "m.bin").write_bytes(fasttext_model({"river": 2}))
    scores = {"good": {"model": "m.bin", "label": "hq", "languages": "en"}}
    box.configure({"a": {"scores": scores}}).land("a", [ARTICLE, GERMAN])
    box.build()
    box.configure({"a": {"scores": scores | {"bad": {"model": "m.bin", "label": "lq"}}}})
    box.build(engine=(engine := Counting()))
    rows = {row["language"]: row for row in box.rows()}
    assert rows["en"]["good"] == pytest.approx(1 - rows["en"]["bad"], abs=1e-3) == pytest.approx(0.881, abs=1e-3)
    assert (rows["de"]["good"], rows["de"]["bad"]) == (None, pytest.approx(0.5, abs=1e-3))
    assert len(list((box.folder / "curated").rglob("classifier-*.parquet"))) == 2
    assert "heuristics" not in engine.tasks


@pytest.mark.parametrize(
    ("source", "dataset", "message"),
    [
        ({"by_language": {"de": {"rules": {"too_shrt": 1}}}}, {}, "de.rules.*too_short"),
        ({"by_language": {"de": {"block": "a.example"}}}, {}, "cannot differ by language"),
        ({"scores": {"q": {"model": "m", "min": 1}}}, {}, "no cut of its own"),
        ({"scores": {"text": "m"}}, {}, "own column `text`"),
        ({"kind": "chat", "paragraph_dedup": True}, {}, "not for conversations"),
        ({}, {"prefer": ["b"], "sources": ["a"]}, "no source `b`"),
        ({}, {"top": {"by": "1"}}, "either `tokens`"),
        ({}, {"top": {"by": "qality", "fraction": 0.5}}, "line \\d+: datasets.web.top.*qality"),
    ],
)
def test_mistakes_are_named(box, source, dataset, message):
    box.land("a", [ARTICLE])
    with pytest.raises(SettingsError, match=message):
        box.configure({"a": source}, {"web": dataset}).build()
