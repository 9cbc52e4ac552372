"""The recipes in examples/derived and the examples of docs/derived.md. A stand-in answers for the model."""

import json
import os
import random
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml

from lake_core.questions import trace
from tests.core.stages.filters.samples import public_records
from tests.support import ROOT, need_module, public_data
from tests.support.deriving import pages, rewritten
from tests.support.erasing import erase, problems, reproduced
from tests.support.manual import blocks, run_commands
from tests.support.model_server import serving

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MIT = """MIT License

Permission is hereby granted, free of charge, to any person obtaining a copy of this software and associated
documentation files (the "Software"), to deal in the Software without restriction.
"""


@pytest.fixture
def server(monkeypatch):
    with serving(rewritten) as server:
        monkeypatch.setenv("MODEL_SERVER", server.url)
        yield server


def recipe(box, name, replaced=("", "")):
    shutil.copytree(ROOT / "examples/derived" / name, box.folder, dirs_exist_ok=True)
    (settings := box.folder / "lake.yaml").write_text(settings.read_text().replace(*replaced))
    return box


def built(box):
    result = box.cli("build", "--workers", 1)
    assert result.status == 0, result.err


def test_rephrasing(box, server):
    server.answer = lambda prompt: " ".join(random.Random(prompt).choices(prompt.split(), k=60))
    recipe(box, "rephrase").land("crawl", public_records("web-text/scrapinghub.jsonl.gz")[:12])
    built(box)

    published = box.lake.published
    count = published.manifest("web").documents
    assert published.manifest("rephrased").counts["source"].keys() == {"faq", "problem", "table", "tutorial"}
    assert len(server.requests) == published.manifest("rephrased").documents == 4 * count > 30
    assert len(box.rows("pretraining")) == 5 * count


def test_a_judged_set(box, server):
    server.answer = lambda prompt: json.dumps({"score": 1 + len(prompt) % 5, "faults": ["terse"]})
    recipe(box, "judged-sft").land(
        "chats", files={"chats.json.gz": public_data("chat/dpo_en_demo.json.gz").read_bytes()}
    )
    built(box)

    candidates, rows = {row["id"]: row for row in box.rows("candidates")}, box.rows("sft")
    assert len(rows) == sum(len(prompt) % 5 >= 3 for prompt in server.prompts) > 20
    for row in rows:
        parent = candidates[row["parents"][0]]
        assert (row["messages"], row["rejected"], row["faults"]) == (parent["messages"], parent["rejected"], ["terse"])
        assert any(row["loss_mask"])


def test_repositories(box):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(MODEL)  # it has StarCoder 2's tokens for repositories
    tokenizer.add_special_tokens(["<fim_prefix>", "<fim_suffix>", "<fim_middle>"])
    tokenizer.save(str(box.folder / "tokenizer.json"))
    modules = sorted((ROOT / "lake_format").glob("[a-z]*.py"))[:12]
    files = {f"repo{number % 6}/src/{path.name}": path.read_bytes() for number, path in enumerate(modules)}
    files |= {f"repo{number}/LICENSE": MIT.encode() for number in range(5)}
    recipe(box, "repositories", ("bigcode/starcoder2-3b", "{name: tokenizer.json, eos: <|endoftext|>}"))
    box.land("code", files=files)
    built(box)

    rows = box.rows("repositories")
    assert {row["source_id"]: (row["license"], len(row["paths"])) for row in rows} == {
        f"repo{n}": ("MIT", 2) for n in range(5)
    }
    assert "join_files:no_known_license" in [row["reason"] for row in box.ledger("repositories")]
    for token in ("<file_sep>", "<repo_name>", "<fim_middle>"):
        ids = sum((np.frombuffer(row["tokens"], "<u2") == tokenizer.token_to_id(token)).sum() for row in rows)
        assert ids == sum(row["text"].count(token) for row in rows) > 0


def test_rl_prompts_train_a_model_under_grpo(box, server):
    need_module("trl")
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    def questions(prompt):
        words = prompt.split()[-40:]
        asked = [f"What follows the words {' '.join(words[at : at + 8])}?" for at in (0, 20)]
        return json.dumps({"questions": asked, "answers": [words[8], words[28]]})

    server.answer = questions
    recipe(box, "rl-prompts").land("crawl", pages(4))
    built(box)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    LlamaForCausalLM(LlamaConfig(vocab_size=49152, **sizes)).save_pretrained(box.folder / "tiny")
    AutoTokenizer.from_pretrained(MODEL).save_pretrained(box.folder / "tiny")
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "train.py", "tiny"], cwd=box.folder, env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0 and "has_the_answer" in done.stdout, done.stderr[-4000:]
    traced = trace(box.lake, model="reasoner")
    assert len(box.rows("prompts")) == 8 and traced["made_from"] == ["web@1"] and "crawl" in traced["sources"]


def test_the_manual(box, server):
    page = ROOT / "docs/derived.md"
    (box.folder / "mine.py").write_text("\n\n".join(text for _, text in blocks(page, "python")))
    (box.folder / "faq.jinja").write_text(blocks(page, "jinja")[0][1])
    (box.folder / "judge.jinja").write_text(blocks(page, "jinja")[1][1])
    server.answer = lambda prompt: '{"score": 4}' if "JSON" in prompt else rewritten(prompt)
    settings = {"sources": {}, "datasets": {}}
    for _, text in blocks(page, "yaml"):
        for key, values in yaml.safe_load(re.sub(r"http://127\S+/v1", server.url, text)).items():
            settings[key] |= values
    box.configure(settings["sources"], settings["datasets"]).land("crawl", records := pages(6))
    for _, text in blocks(page, "sh"):
        run_commands(box, text)

    counts = {name: len(box.rows(name)) for name in settings["datasets"]}
    assert counts == {"web": 6, "pieces": 18, "faqs": 6, "best": 6, "sites": 6}
    erase(box, url=records[0]["url"])
    assert {name: len(box.rows(name)) for name in counts} == {"web": 5, "pieces": 15, "faqs": 5, "best": 5, "sites": 5}
    assert not problems(box, "faqs") and reproduced(box, "best")["same"]
