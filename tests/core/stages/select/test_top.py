from itertools import accumulate

import pytest

from tests.core.stages.filters.samples import GERMAN
from tests.support.erasing import erase, problems, reproduced
from tests.support.lakes import articles
from tests.support.scaling import scale_down

pytestmark = pytest.mark.slow

BY = "try_cast(source_id AS double)"


def valued(values, seed=0):
    return [{"id": str(value), "text": text} for value, text in zip(values, articles(len(values), seed), strict=True)]


def kept(box, ref="web"):
    return sorted(float(row["source_id"]) for row in box.rows(ref, ["source_id"]))


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ({"fraction": 0.1}, [17, 18, 19]),
        ({"fraction": 0.1, "per": "source"}, [-0.5, 18, 19]),
        ({"fraction": 0.8}, [-2, -1.5, -1, -0.5, *range(20)]),
        ({"by": f"-{BY}", "fraction": 0.01}, [-5]),
    ],
)
def test_the_best_fraction_over_many_chunks(box, monkeypatch, top, expected):
    scale_down(monkeypatch.setattr, documents=4)
    box.configure(datasets={"web": {"top": {"by": BY} | top}})
    box.land("a", valued([*range(20), "none"]))
    box.land("b", valued([-n / 2 for n in range(1, 11)], 1))
    box.build()
    assert kept(box) == expected
    assert [row["reason"] for row in box.ledger() if row["source_id"] == "none"] == ["top:no_value"]


def test_ties_are_cut_exactly_and_each_language_is_ranked_apart(box):
    box.configure(
        {"a": {"quality": "none", "near_dedup": False}},
        {"web": {"top": {"by": "1", "fraction": 0.5, "per": "language"}}},
    )
    box.land("a", [*articles(40), *(f"{GERMAN} {n}" for n in range(6))])
    assert box.build().counts["language"] == {"en": 20, "de": 3}


def test_a_budget_of_tokens_is_filled_from_the_best_and_not_passed(box):
    records = valued(range(30))
    box.configure(datasets={"web": {"top": {"by": BY, "tokens": "9k"}}}).land("a", records)
    sums = [total for total in accumulate(len(one["text"]) + 1 for one in reversed(records)) if total <= 9000]
    assert box.build().tokens == sums[-1]
    assert kept(box) == list(range(30 - len(sums), 30))


def test_after_an_erasure_the_successor_keeps_its_cut_and_the_next_build_moves_it(box):
    box.configure(datasets={"web": {"top": {"by": BY, "fraction": 0.25}}}).land("a", valued(range(12)))
    box.build()
    erase(box, id=next(row["id"] for row in box.rows() if row["source_id"] == "11"))
    assert (kept(box), problems(box, "web@2"), reproduced(box, "web@2")["same_bytes"]) == ([9, 10], [], True)
    box.build()
    assert kept(box) == [8, 9, 10]


def test_where_can_use_labels(box):
    sources = {"a": {}, "stars": {"modality": "table"}}
    box.configure(sources, over=["a"], labels=[{"source": "stars"}], where="rating >= 4").land("a", valued(range(4)))
    box.land("stars", files={"s.csv": b"id,rating\n0,5\n1,2\n2,4\n"})
    box.build()
    assert kept(box) == [0, 2]
    box.land("stars", files={"s.csv": b"id,rating\n0,1\n3,5\n"}, drop="d2")
    box.build()
    assert (kept(box), reproduced(box, "web@1")["same_bytes"]) == ([2, 3], True)
    assert box.cli("preview", "web", "--json").json["sources"][0]["kept"] == 2
    box.configure(sources, over=["a"], labels=[{"source": "stars"}], where="ratnig >= 4")
    failed = box.cli("preview", "web")
    assert (failed.status, "rating" in failed.err) == (2, True)


@pytest.mark.parametrize("selection", [{"top": {"by": BY, "fraction": 0.5}}, {"where": f"{BY} > 0"}])
def test_a_source_without_the_value_is_not_left_out_in_silence(box, selection, caplog):
    box.configure(datasets={"web": selection}).land("a", valued([1, 2]))
    box.land("b", articles(2, 1))
    result = box.cli("build")
    assert "`web` has no document of `b`: 2 went as" in result.err + caplog.text
    assert "no document of `a`" not in result.err + caplog.text


@pytest.mark.parametrize(
    ("selection", "advice"),
    [
        ({"where": 'language = "en"'}, "single quotes"),
        ({"where": "stars > 2"}, "metadata->>'stars'"),
        ({"where": "copies > 1"}, "`copies` is not known yet"),
        ({"top": {"by": "url", "fraction": 0.5}}, "expected a number"),
        ({"top": {"by": "quality_score", "fraction": 0.5}}, "See `datasets.web.top.by`"),
    ],
)
def test_usual_mistakes_get_their_fix(box, selection, advice):
    box.configure(datasets={"web": selection}).land("a", articles(2))
    assert advice in " ".join(box.cli("build").err.split())
