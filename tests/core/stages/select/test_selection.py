import numpy as np
import pytest

from lake_core.stages.select.placement import split_names, split_numbers
from lake_format.errors import SettingsError
from tests.support.lakes import articles


def pages(count, seed=0):
    return [{"id": n, "url": f"https://example.com/{seed}/{n}", "text": t} for n, t in enumerate(articles(count, seed))]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("url LIKE '%/1' -- a comment", ["1"]),
        ("drop = 'd1' AND source = 'a' AND license = 'MIT' AND split = 'train' AND source_id > '1'", ["2"]),
        ("token_count = length(text) + 1 AND language = 'en' AND language_score > 0.5", ["0", "1", "2"]),
        ("coalesce(perplexity, 0) < 1 AND try_cast(SOURCE_ID AS int) = 0", ["0"]),
    ],
)
def test_where_sees_the_drop_and_the_published_columns(box, where, kept):
    box.configure({"a": {"license": "MIT"}}, where=where).land("a", pages(3))
    box.build()
    assert sorted(row["source_id"] for row in box.rows()) == kept


@pytest.mark.parametrize(
    "where",
    [
        "lang = 'en'",
        "tokens IS NULL",
        "true; DROP TABLE documents",
        "true) OR (true",
        "random() < 0.5",
        "current_date > '2020-01-01'",
        "length(text) > (SELECT avg(length(text)) FROM documents)",
        "EXISTS (FROM read_text('lake.yaml'))",
    ],
)
def test_a_condition_that_is_not_a_pure_test_of_one_document_is_refused_with_its_line(box, where):
    box.configure(where=where).land("a", pages(2))
    with pytest.raises(SettingsError, match=r"line \d+: datasets.web.where"):
        box.build()


def test_a_condition_that_fails_on_a_value_does_not_quote_it(box):
    box.configure(where="url::int > 0").land("a", pages(2))
    with pytest.raises(SettingsError, match="TRY_CAST") as raised:
        box.build()
    assert "example.com" not in str(raised.value)


def test_samples_nest_follow_the_seed_and_keep_copies_with_their_twins(box):
    records = pages(300)
    box.land("a", [*records, *({"text": record["text"]} for record in records[:50])])
    taken = {}
    for fraction, seed in ((0.2, 0), (0.5, 0), (0.5, 1)):
        box.configure(sample={"fraction": fraction, "seed": seed}).build()
        taken[fraction, seed] = {row["id"] for row in box.rows()}
        assert len(taken[fraction, seed]) == pytest.approx(300 * fraction, abs=25)
        assert {row["duplicate_of"] for row in box.ledger()} - {None} <= taken[fraction, seed]
    assert taken[0.2, 0] < taken[0.5, 0] != taken[0.5, 1]


def test_a_sample_by_tokens_comes_near_its_size(box):
    box.configure(sample={"tokens": "200k"}).land("a", pages(600))
    assert box.build().tokens == pytest.approx(200_000, rel=0.15)


def test_a_page_keeps_its_split_when_its_text_and_the_settings_change(box):
    records = pages(100)
    box.configure(splits={"validation": 0.3}).land("a", records)
    box.build()
    held_out = {row["url"] for row in box.rows() if row["split"] == "validation"}
    box.land("b", [record | {"text": text} for record, text in zip(records, articles(100, seed=1), strict=True)])
    box.configure({"b": {"quality": "none"}}, splits={"validation": 0.3}, over=["b"]).build()
    assert 15 < len(held_out) < 45
    assert {row["url"] for row in box.rows() if row["split"] == "validation"} == held_out


def test_splits_get_their_shares_and_adding_one_returns_nothing_to_training():
    keys = np.arange(200_000, dtype=np.uint64)
    splits = {"validation": 0.3, "test": 0.4}
    before, after = split_numbers(keys, {"validation": 0.3}), split_numbers(keys, splits)
    assert dict(zip(split_names(splits), np.bincount(after) / len(keys), strict=True)) == pytest.approx(
        splits | {"train": 0.3}, abs=0.005
    )
    assert (after[before > 0] > 0).all()
