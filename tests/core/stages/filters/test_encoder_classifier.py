"""The models in encoders/ have random weights. They were saved by transformers 5.27, which gave the scores here."""

import json
import shutil
from pathlib import Path

import huggingface_hub
import pytest

from lake_format.errors import SettingsError
from tests.support import need_module

pytestmark = pytest.mark.slow

ENCODERS = Path(__file__).parent / "encoders"
TEXTS = ["the river runs to the sea", "buy now", "", "buy the river now " * 10]
SCORES = {
    "bert": [0.1036, -0.0438, 0.21859, -0.06973],
    "roberta": [0.59912, 0.67711, 0.67533, 0.67552],
    "distilbert": [0.05863, 0.04067, 0.16564, 0.04774],
}


@pytest.fixture(autouse=True)
def models(tmp_path):
    need_module("torch")
    need_module("transformers")
    for family in SCORES:
        shutil.copytree(ENCODERS / family, tmp_path / family)
        shutil.copy(ENCODERS / "tokenizer.json", tmp_path / family)


def scores(filters, texts, **settings):
    return [row["quality_score"] for row in filters.run(texts, quality="none", classifier=settings)]


@pytest.mark.parametrize(("family", "label"), [("bert", None), ("roberta", "good"), ("distilbert", "good")])
def test_scores_are_those_of_transformers_whatever_the_neighbours(filters, family, label):
    found = scores(filters, TEXTS, model=family, label=label)
    assert found == pytest.approx(SCORES[family], abs=2e-5)
    assert scores(filters, TEXTS[1:2], model=family, label=label) == found[1:2]
    assert scores(filters, [], model=family, label=label) == []


@pytest.mark.parametrize("family", SCORES)
def test_padded_batches_give_the_same_scores(tmp_path, family):
    from lake_core.stages.filters.encoder_classifier import load_encoder_classifier

    model = load_encoder_classifier(tmp_path / family, family)
    assert list(model.score(TEXTS, batch_size=3)[:, -1]) == pytest.approx(SCORES[family], abs=2e-5)


def test_a_model_on_the_hub_is_fetched_by_name(filters):
    texts = ["The river runs to the sea.", "Ünïcode wörds, and more. " * 300]
    found = scores(filters, texts, model="cross-encoder/ms-marco-MiniLM-L6-v2")
    assert found == pytest.approx([-6.9961, 5.4936], abs=1e-3)


def test_a_name_that_the_hub_lacks_is_refused(filters, monkeypatch):
    def absent(*names, **options):
        raise FileNotFoundError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", absent)
    with pytest.raises(SettingsError, match=r"not a path here, and its config\.json cannot be fetched"):
        filters.stages(classifier="team/absent")


def test_an_earlier_build_is_repeated_after_the_folder_has_gone(filters, tmp_path):
    first = filters.artifacts()
    before = filters.stages(first, classifier="bert")["classifier"]
    shutil.rmtree(tmp_path / "bert")
    assert (
        filters.stages(filters.artifacts(first.used), classifier="bert")["classifier"].identity() == before.identity()
    )


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("tokenizer.json", None, r"Cannot read .*tokenizer\.json"),
        ("tokenizer.json", "{}", "Cannot load the classifier"),
        ("model.safetensors", "cut short", "Cannot load the classifier"),
        ("config.json", "<html>", "Cannot load the classifier"),
        ("config.json", json.dumps({"model_type": "unheard-of"}), "Cannot load the classifier.*unheard-of"),
        ("config.json", (ENCODERS / "roberta/config.json").read_text(), "for sequence classification"),
    ],
    ids=range(6),
)
def test_an_unusable_model_is_refused_before_any_work(filters, tmp_path, file, content, message):
    (tmp_path / "bert" / file).unlink()
    if content:
        (tmp_path / "bert" / file).write_text(content)
    with pytest.raises(SettingsError, match=message):
        filters.stages(classifier="bert")["classifier"].warm_up()
