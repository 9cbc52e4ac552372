"""In each recipe of the manual, a packed document does not change what the model says about the next."""

from itertools import pairwise
from textwrap import indent

import pytest

from lake_reader import open_version
from tests.support import ROOT, need_module
from tests.support.lakes import Sandbox
from tests.support.manual import blocks

KINDS = ["eager", "sdpa", "flash_attention_2"]


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    for name in ("accelerate", "torchdata", "trl"):
        need_module(name)
    box = Sandbox(tmp_path_factory.mktemp("attention") / "lake")
    box.configure({"chats": {"kind": "chat"}}, {"web": {}, "tuning": {}})
    box.land("chats", [{"prompt": f"What is {n} doubled?", "response": f"It is {2 * n}."} for n in range(120)])
    box.build("web"), box.build("tuning")
    return box


@pytest.fixture(autouse=True)
def flash_kernels_on_the_cpu(monkeypatch):
    """Only the kernels are replaced. Which of them is called, and with what bounds, is up to transformers."""
    import torch
    from transformers import modeling_flash_attention_utils as flash

    def whole(q, k, v, **_):
        heads_first = (one.transpose(-2, -3) for one in (q, k, v))
        return torch.nn.functional.scaled_dot_product_attention(*heads_first, is_causal=True).transpose(-2, -3)

    def by_bounds(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, **_):
        assert cu_seqlens_q.dtype == torch.int32 and cu_seqlens_q.diff().max() == max_seqlen_q
        return torch.cat([whole(q[a:b], k[a:b], v[a:b]) for a, b in pairwise(cu_seqlens_q.tolist())])

    kernels = (whole, by_bounds, None, None, None), (dict, dict)
    monkeypatch.setattr(flash, "lazy_import_flash_attention", lambda *_, **__: kernels)
    monkeypatch.setattr("transformers.integrations.flash_attention.get_target_dtype", lambda *_: None)


def watched_model(kind):
    """Also returns a list, which gets for each call how far a change to each row's first document moved the rest."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    model, moved, busy = LlamaForCausalLM(LlamaConfig(vocab_size=512, initializer_range=0.5, **sizes)), [], []
    model.config._attn_implementation_internal = kind

    def compare(backbone, args, kwargs):
        if busy:
            return
        busy.append(True)
        is_first = (kwargs["position_ids"] == 0).cumsum(1) == 1
        changed = torch.where(is_first, (kwargs["input_ids"] + 1) % 256, kwargs["input_ids"])
        with torch.no_grad():
            one, other = (
                model.lm_head(backbone(**kwargs | {"input_ids": ids})[0]) for ids in (kwargs["input_ids"], changed)
            )
        assert len(is_first) > 1 and not is_first.all() and not torch.allclose(one[is_first], other[is_first])
        moved.append(float((one - other)[~is_first].abs().max()))
        busy.clear()

    model.model.register_forward_pre_hook(compare, with_kwargs=True)
    return model, moved


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("recipe", ["StatefulDataLoader(", "Accelerator()", "Trainer("])
def test_a_recipe_for_pretraining(box, monkeypatch, recipe, kind):
    monkeypatch.chdir(box.folder)
    opening, *recipes = (text for _, text in blocks(ROOT / "docs/frameworks.md", "python"))
    [code] = [text for text in recipes if recipe in text]
    model, moved = watched_model(kind)
    code = f"from lake_reader.torch import TokenDataset\n{code}"
    exec(opening.replace("s3://bucket/prefix", ".") + indent(code, "    "), {"model": model})
    assert moved and max(moved) < 1e-4


@pytest.mark.parametrize("kind", KINDS)
def test_the_recipe_for_fine_tuning(box, monkeypatch, kind):
    from transformers import AutoModelForCausalLM

    monkeypatch.chdir(box.folder)
    model, moved = watched_model(kind)
    model.config.eos_token_id = 2
    monkeypatch.setattr(AutoModelForCausalLM, "from_pretrained", lambda _: model)
    [(_, code), _] = blocks(ROOT / "docs/fine-tuning.md", "python")
    exec(code, {})
    assert moved and max(moved) < 1e-4


@pytest.mark.parametrize("kind", KINDS)
def test_batches_of_the_plain_stream_need_a_prepared_model_which_still_generates(box, kind):
    import torch

    from lake_reader.torch import keep_documents_apart

    batch = next(iter(open_version("web@1", box.folder).tokens(128, 4, as_dict=True)))
    batch = {name: torch.from_numpy(values) for name, values in batch.items()}
    model, moved = watched_model(kind)
    model(**batch)
    keep_documents_apart(model)
    model(**batch)
    assert moved[0] > 0.1 and moved[1] < 1e-4

    model.config._attn_implementation_internal = "sdpa"  # or a new model would look for a kernel to download
    plain = type(model)(model.config)
    before = plain.generate(batch["input_ids"][:1, :9], max_new_tokens=5)
    keep_documents_apart(plain)
    assert torch.equal(plain.generate(batch["input_ids"][:1, :9], max_new_tokens=5), before)


def test_a_batch_can_be_moved_value_by_value(box):
    from lake_reader.torch import TokenDataset

    batch = next(iter(TokenDataset(open_version("web@1", box.folder), 128, 4, as_dict=True)))
    model, moved = watched_model("sdpa")
    model(**{name: value.to("cpu") for name, value in batch.items()})
    assert moved[0] < 1e-4
