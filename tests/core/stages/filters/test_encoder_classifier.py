"""The models in encoders/ have random weights. They were saved by transformers 5.27, which gave the scores here."""

import json
import random
import shutil
from pathlib import Path

import huggingface_hub
import pytest

from lake_core.stages.filters.classifier import EncoderClassifier
from lake_core.stages.privacy.identifiers import content_ids
from lake_format.errors import SettingsError
from tests.support import need_module
from tests.support.erasing import erase, reproduced
from tests.support.lakes import articles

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
    model.runner.token_budget = 64
    assert list(model.score(TEXTS)[:, -1]) == pytest.approx(SCORES[family], abs=2e-5)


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


@pytest.mark.parametrize(
    ("stage", "settings"),
    [
        ("classifier", {"classifier": {"model": "bert", "min": 0.5}}),
        ("classifier", {"by_language": {"en": {"classifier": {"model": "bert", "min": 0.5}}}}),
        ("scores", {"scores": {"edu": "bert"}}),
    ],
)
def test_reproduce_takes_the_stored_scores_and_says_so(box, tmp_path, monkeypatch, stage, settings):
    dice = random.Random(0)
    monkeypatch.setattr(EncoderClassifier, "score", lambda _, texts: [dice.random() for _ in texts])
    shutil.copytree(tmp_path / "bert", box.folder / "bert")
    box.configure({"news": settings}).land("news", articles(12))
    box.build()
    assert len(box.rows()) < 12 if stage == "classifier" else len({row["edu"] for row in box.rows()}) == 12
    result = reproduced(box, "web@1")
    assert (result["same_bytes"], result["stored_scores"], result["started_after"]) == (True, [stage], None)
    said = box.cli("reproduce", "web@1", "--workers", 1)
    assert said.status == 0 and f"`{stage}` has a Hugging Face model, so its stored scores were used" in said.out

    erase(box, id=box.rows()[0]["id"])
    assert reproduced(box, "web@2")["same"]
    monkeypatch.setattr("lake_core.stages.privacy.stage.content_ids", lambda columns: content_ids(columns * 2))
    assert reproduced(box, "web@2")["first_difference"] == "screened"
