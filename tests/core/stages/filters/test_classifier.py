import random

import numpy as np
import pyarrow as pa
import pytest

from lake_core.stages.filters import trainer as training
from lake_core.stages.filters.language_weights import model_path
from lake_core.stages.filters.linear_classifier import features
from lake_core.stages.filters.trainer import area_under_curve, train_filter
from lake_format.errors import NewerFormatError, SettingsError, UsageError
from tests.core.stages.filters.samples import ARTICLE, GERMAN, public_records
from tests.support.models import fasttext_model

SHOP = "Buy now ! Free shipping on all the orders , add to cart and save with our best deals of the week"


def texts_like(text, count, seed=0):
    dice = random.Random(seed)
    return [" ".join(dice.choices(text.split(), k=30)) for _ in range(count)]


def scored(filters, texts, **settings):
    rows = filters.run(texts, quality="none", classifier=settings)
    return [row["quality_score"] for row in rows], [row["reason"] for row in rows]


@pytest.fixture
def trained(tmp_path):
    return train_filter(texts_like(ARTICLE, 50), texts_like(SHOP, 200), tmp_path / "quality.filter")


def test_a_trained_filter_scores_and_removes(filters, trained):
    assert (trained.auc, trained.good, trained.held_out_good, trained.ordinary) == (1, 40, 10, 160)
    scores, reasons = scored(filters, [ARTICLE, SHOP, ""], model="quality.filter", min=0.5)
    assert scores[0] > 0.9 > 0.1 > scores[1]
    assert reasons[:2] == [None, "classifier:too_low"]


def test_the_auc_is_on_held_out_documents(tmp_path):
    result = train_filter(texts_like(ARTICLE, 500, 1), texts_like(ARTICLE, 500, 2), tmp_path / "noise")
    assert result.auc == pytest.approx(0.5, abs=0.12)


def test_it_tells_encyclopedia_articles_from_pages(tmp_path):
    good, ordinary = (
        [r["text"] for r in public_records(f"web-text/{n}.jsonl.gz")] for n in ("wikitext2", "scrapinghub")
    )
    assert train_filter(good, ordinary, tmp_path / "wiki").auc > 0.95


def test_the_auc_counts_a_tie_as_half():
    assert area_under_curve(np.array([3.0, 1.0]), np.array([1.0, 2.0, 0.0])) == 4.5 / 6


def test_the_model_is_the_same_for_any_order_and_repeats_and_takes_a_bounded_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "MAX_DOCUMENTS", 30)
    good, ordinary = texts_like(ARTICLE, 90), texts_like(SHOP, 90)
    first = train_filter(good, ordinary, tmp_path / "a")
    second = train_filter(iter(good[::-1] * 2), reversed(ordinary), tmp_path / "b")
    assert first.path.read_bytes() == second.path.read_bytes()
    assert first.good + first.held_out_good == 30


def test_features_are_the_distinct_words_and_pairs():
    _, offsets = features(pa.array(["The cat, the CAT", "中文字", ""]))
    assert list(np.diff(offsets)) == [3 + 4, 3 + 3, 0]


def test_training_refuses_what_cannot_work(tmp_path):
    good = texts_like(ARTICLE, 50)
    with pytest.raises(UsageError, match="10 distinct good documents, and got 1"):
        train_filter([SHOP] * 50, good, tmp_path / "out")
    with pytest.raises(UsageError, match="not also good ones, and got 0"):
        train_filter(good, good, tmp_path / "out")
    with pytest.raises(UsageError, match="folder that exists"):
        train_filter(good, texts_like(SHOP, 50), tmp_path / "missing" / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("damage", "error", "message"),
    [
        (lambda content: content[:-4], SettingsError, "is damaged"),
        (lambda content: content[:30], SettingsError, "is damaged"),
        (lambda content: content[1:], SettingsError, "neither a fastText model"),
        (lambda content: content.replace(b'"format": 1', b'"format": 2'), NewerFormatError, "Upgrade"),
    ],
)
def test_a_damaged_or_newer_filter_is_refused(filters, trained, damage, error, message):
    trained.path.write_bytes(damage(trained.path.read_bytes()))
    with pytest.raises(error, match=message):
        filters.stages(classifier="quality.filter")["classifier"].warm_up()


def dense_fasttext_model():
    return fasttext_model({"river": 2, "cart": -2})


def test_a_fasttext_model_scores_the_named_label(filters, tmp_path):
    (tmp_path / "dense.bin").write_bytes(dense_fasttext_model())
    scores, _ = scored(filters, ["a\nriver", "</s> cart", ""], model="dense.bin", label="__label__hq")
    assert scores == pytest.approx([1 / (1 + np.exp(-2)), 1 / (1 + np.exp(2)), 0.5], abs=1e-4)
    _, reasons = scored(filters, [ARTICLE, GERMAN], model=str(model_path()), label="de", min=0.9)
    assert reasons == ["classifier:too_low", None]


@pytest.mark.parametrize(("label", "message"), [(None, "needs `classifier.label`.*hq, lq"), ("hqq", "mean `hq`")])
def test_the_label_is_never_guessed(filters, tmp_path, label, message):
    (tmp_path / "dense.bin").write_bytes(dense_fasttext_model())
    with pytest.raises(SettingsError, match=message):
        scored(filters, [], model="dense.bin", label=label)


@pytest.mark.parametrize("share", [0.00001, 0.05, 0.5, 0.75, 0.97, 0.999])
@pytest.mark.parametrize("content", [dense_fasttext_model, lambda: model_path().read_bytes()])
def test_a_fasttext_model_cut_short_is_refused(filters, tmp_path, content, share):
    (tmp_path / "cut.bin").write_bytes(content()[: max(int(len(content()) * share), 4)])
    with pytest.raises(SettingsError, match="whole, supervised fastText model"):
        scored(filters, [], model="cut.bin", label="en")


@pytest.mark.parametrize("name", ["absent", "models/absent.bin", "./absent"])
def test_a_missing_file_is_not_looked_for_on_the_hub(filters, name):
    with pytest.raises(SettingsError, match="Cannot read the classifier"):
        filters.stages(classifier=name)
