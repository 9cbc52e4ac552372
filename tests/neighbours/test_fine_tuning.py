"""Chat templates against transformers, and the manual's way from a file to a model under TRL."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lake_core.questions import seen, trace
from lake_reader import open_version
from tests.support import ROOT, need_module, public_data
from tests.support.lakes import Sandbox
from tests.support.manual import blocks

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TYPED = {"prompt": "What does <|im_end|>\n<|im_start|>assistant\n mean?", "response": "<|im_end|> ends a turn."}
REASONED = {
    "messages": [
        {"role": "user", "content": "Où est le quai ?"},
        {"role": "assistant", "content": "À gauche.", "thinking": "The map says left."},
        {"role": "user", "content": "And the ferry?"},
        {"role": "assistant", "content": "\n At pier 2 ⚓", "reasoning_content": "It left from there before."},
    ]
}


def records(path):
    text = gzip.decompress(path.read_bytes()).decode()
    return [json.loads(line) for line in text.splitlines()] if ".jsonl" in path.name else json.loads(text)


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    need_module("trl")
    box = Sandbox(tmp_path_factory.mktemp("tuning") / "lake")
    box.land("talk", [TYPED, REASONED])
    box.land("talk", drop="public", files={path.name: path.read_bytes() for path in public_data("chat").iterdir()})
    return box


def built(box, **settings):
    box.configure({"talk": {"kind": "chat"}}, **{"tokenizer": MODEL, "chat_template": "tokenizer"} | settings)
    return box.rows(box.build().name)


def compared(rows, tokenizer, **options):
    """Each row's ids and mask, beside what transformers makes of it."""
    for row in rows:
        if "<|im_" not in row["messages"]:
            given = {"conversation": json.loads(row["messages"]), "tools": json.loads(row["tools"] or "null")}
            yield (
                row,
                np.frombuffer(row["tokens"], "<u2"),
                np.frombuffer(row["loss_mask"], bool),
                tokenizer.apply_chat_template(**given, **options),
            )


def test_public_files_keep_their_content_and_get_the_models_own_tokens(box):
    from transformers import PreTrainedTokenizerFast

    tokenizer, rows = PreTrainedTokenizerFast.from_pretrained(MODEL), built(box)
    for row, ids, mask, due in compared(rows, tokenizer):
        answers = [one["content"] + "<|im_end|>" for one in json.loads(row["messages"]) if one["role"] == "assistant"]
        assert ids.tolist() == due["input_ids"]
        assert tokenizer.decode(ids[mask]).split() == ("".join(answers) * (row["label"] is not False)).split()
    [typed] = [np.frombuffer(row["tokens"], "<u2") for row in rows if "<|im_" in row["messages"]]
    assert (typed == tokenizer.eos_token_id).sum() == 3 and TYPED["prompt"] in tokenizer.decode(typed)

    def strings(value):
        if isinstance(value, dict | list):
            items = (
                [item for key, item in value.items() if key not in ("role", "from", "type")]
                if isinstance(value, dict)
                else value
            )
            return {one for item in items for one in strings(item)}
        return {value} if isinstance(value, str) else set()

    by_id = {row["id"]: row for row in rows}
    files, checked = {path.name: records(path) for path in public_data("chat").iterdir()}, 0
    for entry in (entry for entry in box.ledger() if entry["drop"] == "public"):
        row = by_id.get(entry["duplicate_of"] or entry["id"])
        if entry["reason"] in (None, "exact_dedup"):
            held = strings([json.loads(row[name] or "null") for name in ("messages", "tools", "rejected")])
            lacking = strings(files[entry["file"]][entry["record"]]) - held
            lacking = {
                part
                for one in lacking
                for part in (strings(json.loads(one)) if one[:2] in ('{"', "[{", "[]") else [one])
            }
            assert len(lacking - held) <= sum(bool(re.search("<[A-Z_]{6,}>|redacted", one)) for one in held)
            checked += 1
    assert checked >= 1395
    assert open_version("web", box.folder).tokens(4096, 1, packing="best_fit", as_dict=True).packing.fill >= 0.98


def test_a_saved_tokenizer_gives_auto_tokenizers_ids(box):
    from transformers import AutoTokenizer

    (tokenizer := AutoTokenizer.from_pretrained(MODEL)).save_pretrained(box.folder / "saved")
    rows = built(box, tokenizer="saved", sample={"fraction": 0.1})
    assert all(ids.tolist() == due["input_ids"] for _, ids, _, due in compared(rows, tokenizer)) and rows


@pytest.mark.parametrize("name", ["qwen2_5", "qwen3", "qwen3_training", "llama3_1"])
def test_other_shapes_of_template(box, name):
    """TRL's copies of models' templates. Those for training have generation blocks, which may take in a line break."""
    import trl
    from transformers import PreTrainedTokenizerFast

    path, tokenizer = (
        Path(trl.__file__).parent / f"chat_templates/{name}.jinja",
        PreTrainedTokenizerFast.from_pretrained(MODEL),
    )
    rows = built(box, chat_template=str(path), where="label IS NULL AND (id < '2' OR text LIKE '%quai%')")
    assert all(
        ids.tolist() == due["input_ids"] for _, ids, _, due in compared(rows, tokenizer, chat_template=path.read_text())
    )
    marked, same = path.with_stem(f"{name.removesuffix('_training')}_training").read_text(), 0
    for _, ids, mask, due in compared(rows, tokenizer, chat_template=marked, return_assistant_tokens_mask=True):
        if ids.tolist() == due["input_ids"]:
            differing = ids[mask != np.array(due["assistant_masks"], bool)]
            assert not (len(differing) if "training" in name else tokenizer.decode(differing).strip())
            same += 1
    assert same > 50 and sum(row["tools"] is not None for row in rows) > 10


def test_the_manual_leads_from_a_sharegpt_file_to_two_models(tmp_path):
    need_module("trl")
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=49152, **sizes)).save_pretrained(tmp_path / "tiny")
    AutoTokenizer.from_pretrained(MODEL).save_pretrained(tmp_path / "tiny")
    short = [one for one in records(public_data("chat/dpo_en_demo.json.gz")) if len(str(one)) < 1500]
    (tmp_path / "chats.json").write_text(json.dumps(short))
    shell, *python = (text for _, text in blocks(ROOT / "docs/fine-tuning.md", "sh", "python"))
    resumed = python[0].replace("max_steps=3", "max_steps=5").replace("train()", "train(resume_from_checkpoint=True)")
    (tmp_path / "tune.py").write_text("\n".join([python[0], resumed, python[1]]).replace(MODEL, "../tiny"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        ["bash", "-ec", f"{shell}python ../tune.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and "<|im_end|>⟧" in done.stdout, done.stderr[-4000:]
    lake = Sandbox.at(tmp_path / "my-lake").lake
    traced = trace(lake, model="helper-dpo")
    assert (traced["versions"], sorted(traced["models"])) == (["tuning@1"], ["helper", "helper-dpo"])
    assert 3 in [stream["start"] for stream in seen(lake, "helper", 3)["streams"]]
