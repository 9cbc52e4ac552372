import pytest

from lake_core.stages.filters import stages
from lake_format.errors import MissingExtraError, SettingsError
from tests.core.stages.filters.samples import ARTICLE, GERMAN
from tests.support import need_module

ARPA = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-3\t<unk>\t0
-99\t<s>\t0
-1\t</s>\t0
-1\tthe\t0
-1\tcat\t0

\\2-grams:
-0.5\t<s> the
-0.5\tthe cat
-0.5\tcat </s>

\\end\\
"""


@pytest.fixture(autouse=True)
def model(tmp_path):
    need_module("kenlm")
    (tmp_path / "model.arpa").write_text(ARPA)


def scored(filters, texts, **settings):
    rows = filters.run(texts, quality="none", perplexity={"model": "model.arpa"} | settings)
    return [row["perplexity"] for row in rows], [row["reason"] for row in rows]


def test_perplexity_is_per_word_with_each_line_a_sentence(filters, capfd):
    scores, reasons = scored(filters, ["the cat", "the\u00a0cat\n\nthe\0cat", "cat the", "dog", " "])
    assert scores == pytest.approx([10**0.5, 10**0.5, 10, 100, None])
    assert reasons == [None] * 5
    assert capfd.readouterr() == ("", "")


def test_limits_remove_from_both_ends(filters):
    _, reasons = scored(filters, ["the cat", "cat the", "dog", ""], min=5, max=50)
    assert reasons == ["perplexity:too_low", None, "perplexity:too_high", None]
    measure = filters.measures("perplexity", "dog", perplexity={"model": "model.arpa", "max": 50})["too_high"]
    assert (measure.value, measure.limit, measure.passed) == (100, "at most 50", False)


def test_text_is_lower_cased_for_a_model_that_needs_it(filters):
    assert scored(filters, ["The CAT"], lowercase=True)[0] == pytest.approx([10**0.5])


def test_text_in_a_language_that_the_model_lacks_is_kept_unscored(filters):
    scores, reasons = scored(filters, [GERMAN, ARTICLE], languages=["en"], max=50)
    assert (scores[0], reasons) == (None, [None, "perplexity:too_high"])


@pytest.mark.parametrize("content", [None, b"", b"\xff\xfe private", ARPA[:90].encode()], ids=range(4))
def test_an_unusable_model_is_refused_before_any_work(filters, tmp_path, content):
    if content is not None:
        (tmp_path / "bad").write_bytes(content)
    with pytest.raises(SettingsError, match=r"Cannot (read|load) the perplexity model"):
        filters.stages(perplexity="bad")["perplexity"].warm_up()


def test_the_missing_extra_is_named(filters, monkeypatch):
    monkeypatch.setattr(stages, "find_spec", lambda name: None)
    with pytest.raises(MissingExtraError, match="`kenlm` extra"):
        filters.stages(perplexity="model.arpa")
