"""The runner as it is set for a GPU, on the CPU. The model has random weights, and reads 16 tokens."""

import random
import threading

import pytest

from lake_core.runtime.tokenizers import Encoder
from tests.support import ROOT, need_module

pytestmark = pytest.mark.slow

ENCODERS = ROOT / "tests/core/stages/filters/encoders"
DICE = random.Random(0)
TEXTS = [" ".join(DICE.choices(["the", "river", "buy", "now", "sea"], k=DICE.randrange(20))) for _ in range(200)]


@pytest.fixture
def model():
    """`shapes` has the shape of each batch that it was given."""
    need_module("torch")
    need_module("transformers")
    from lake_core.runtime.transformers import load_model

    def note(model, _, inputs):
        model.shapes.append(tuple(inputs["input_ids"].shape))

    model = load_model("AutoModelForSequenceClassification", ENCODERS / "bert")
    model.shapes = []
    model.register_forward_pre_hook(note, with_kwargs=True)
    return model


@pytest.fixture
def encoder():
    return Encoder((ENCODERS / "tokenizer.json").read_text())


@pytest.fixture
def runner(model, encoder):
    from lake_core.runtime.model_runner import ModelRunner

    return lambda *options: ModelRunner(model, encoder, *options)


def values(logits):
    return logits.flatten().tolist()


def with_memory_for(model, tokens):
    import torch

    def allocate(model, _, inputs):
        if inputs["input_ids"].numel() > tokens:
            raise torch.OutOfMemoryError

    model.register_forward_pre_hook(allocate, with_kwargs=True)


def test_on_a_cpu_each_text_runs_alone_in_float32(model, encoder, monkeypatch):
    import torch

    from lake_core.runtime.model_runner import ModelRunner

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    found = ModelRunner.on_best_device(model, encoder).logits(["buy now", "the river runs"])
    assert model.shapes == [(1, 5), (1, 4)] and model.dtype == torch.float32
    ids = torch.tensor([encoder.encode("the river runs", framed=True)])
    assert values(found[1]) == values(model(input_ids=ids).logits)


def test_batches_are_of_like_lengths_and_fill_the_budget(runner, model):
    alone = values(runner().logits(TEXTS))
    model.shapes.clear()
    assert values(runner(64, 3).logits(TEXTS)) == pytest.approx(alone, abs=2e-5)
    assert set(model.shapes[:-1]) == {(8, 8), (4, 16)}
    assert all(rows * width <= 64 for rows, width in model.shapes)
    assert sum(rows for rows, _ in model.shapes) == len(TEXTS)


def test_a_text_is_read_further_if_its_start_has_few_tokens(runner):
    texts = [" " * 5000 + "buy the river", "the sea " * 5000, ""]
    assert values(runner(64).logits(texts)) == pytest.approx(values(runner().logits(texts)), abs=2e-5)


def test_later_texts_are_tokenized_while_the_model_runs(runner, model, encoder, monkeypatch):
    """Each side waits for the other, so this ends only if both run at once."""
    encode, model_has_begun, tokenized = encoder.encode_framed, threading.Event(), threading.Event()

    def encode_the_last_late(texts):
        if "sea " * 50 in texts:
            assert model_has_begun.wait(30)
            tokenized.set()
        return encode(texts)

    def wait_for_the_last(*_):
        model_has_begun.set()
        assert tokenized.wait(30)

    monkeypatch.setattr(encoder, "encode_framed", encode_the_last_late)
    model.register_forward_pre_hook(wait_for_the_last)
    assert len(runner(64).logits([*TEXTS, *TEXTS, "sea " * 50])) == 2 * len(TEXTS) + 1


def test_after_running_out_of_memory_it_goes_on_with_smaller_batches(runner, model):
    expected, small = values(runner().logits(TEXTS)), runner(512)
    with_memory_for(model, 100)
    assert values(small.logits(TEXTS)) == pytest.approx(expected, abs=2e-5)
    assert small.token_budget == 64
    model.shapes.clear()
    small.logits(TEXTS)
    assert max(rows * width for rows, width in model.shapes) == 64


def test_one_text_that_does_not_fit_is_an_error_and_leaves_no_thread(runner, model):
    import torch

    with_memory_for(model, 8)
    threads = threading.active_count()
    with pytest.raises(torch.OutOfMemoryError):
        runner(512, 2).logits(TEXTS)
    assert threading.active_count() == threads
