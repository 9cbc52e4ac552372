import hashlib
import json
import re
import subprocess
import sys

import pytest

from lake_core.settings.rules import LINE_LIMITS, RULES
from tests.core.stages.filters.samples import ARTICLE, GERMAN, awkward_texts
from tests.support import ROOT, need_module

# Stored outputs are found by version, so a change to a digest must come with a higher version of its stage.
GOLDEN = {"language": (2, "82ef21460e8b9f27"), "heuristics": (4, "024439e0eb4c3c6a")}


def test_outputs_are_those_of_the_stages_versions(filters):
    texts = [ARTICLE * 20 + GERMAN * 15, *awkward_texts(40)]
    texts += [f"{prose}\n{text[:size]}" for text in texts[1:] for prose, size in ((ARTICLE, 150), (GERMAN, 60))]
    labelled = filters.run(texts, quality="none", undetermined_below=0)
    documents = [
        row | {"messages": json.dumps([{"role": "user", "content": w} for w in row["text"].split(" ")[:4]])}
        for row in labelled
    ]
    outputs = {
        "language": [(row["language"], row["genre"], round(row["language_score"], 3)) for row in labelled],
        "heuristics": [],
    }
    for settings in ({}, {"quality": "gopher"}, {"quality": "fineweb"}, {"kind": "code"}, {"kind": "chat"}):
        stages = filters.stages(**settings)
        stage = stages["heuristics"]
        batch = filters.batch(stage, documents)
        verdicts = stage.judge(batch)
        outputs["heuristics"] += [array.to_pylist() for array in (verdicts.rules, *verdicts.columns.values())]
        outputs["heuristics"] += [
            [(m.rule, m.value) for m in stage.measure(batch.slice(row, 1))] for row in range(len(batch))
        ]
    digests = {name: hashlib.sha256(json.dumps(output).encode()).hexdigest()[:16] for name, output in outputs.items()}
    assert {name: (stages[name].version, digest) for name, digest in digests.items()} == GOLDEN


@pytest.mark.parametrize(
    ("settings", "active"),
    [
        ({}, ["language", "heuristics"]),
        ({"quality": "none"}, ["language"]),
        ({"quality": "none", "block": ["a.example"]}, ["language", "heuristics"]),
        ({"modality": "image"}, ["heuristics"]),
        ({"modality": "table"}, []),
    ],
)
def test_a_stage_with_nothing_to_do_is_none(filters, settings, active):
    stages = filters.stages(**settings)
    assert list(stages) == ["language", "cleaned", "heuristics", "perplexity", "classifier", "scores"]
    assert [name for name, stage in stages.items() if stage] == active


@pytest.mark.parametrize("settings", [{"quality": "fineweb", "block": "a.example"}, {"kind": "code"}, {"kind": "chat"}])
def test_an_empty_batch_gets_the_same_columns(filters, settings):
    for stage in filter(None, filters.stages(**settings).values()):
        none, one = (stage.judge(filters.batch(stage, rows)) for rows in ([], [{"text": ""}]))
        assert (len(none.rules), none.rules.type) == (0, one.rules.type)
        assert {n: c.type for n, c in none.columns.items()} == {n: c.type for n, c in one.columns.items()}


def test_each_setting_changes_the_identity_of_its_own_stage_only(filters):
    def changed(**settings):
        before, after = filters.stages(quality="fineweb"), filters.stages(quality="fineweb", **settings)
        return [
            n
            for n, stage in before.items()
            if stage and json.dumps(stage.identity()) != json.dumps(after[n].identity())
        ]

    assert changed(languages=["en"]) == changed(min_language_score=0.5) == ["language"]
    assert changed(rules={"too_short": 5}) == changed(rules={"line_min_words": 1}) == ["heuristics"]
    assert changed(block=["a.example"]) == ["heuristics"]
    assert changed(rules={"too_short": 50}, min_language_score=0.65) == []


def test_making_stages_loads_nothing_heavy(tmp_path):
    (tmp_path / "model").write_text("anything")
    script = """
import sys, pathlib
from lake_core.stages.registry import Artifacts, SourceSettings, source_stages
from lake_format.storage import LocalStore
folder = pathlib.Path(sys.argv[1])
settings = SourceSettings(classifier="model", block_lists="model")
for stage in source_stages("news", settings, Artifacts(LocalStore(folder / "kept"), folder)).stages:
    stage.identity()
print(sorted({"numba", "fasttext", "torch", "scipy", "regex", "huggingface_hub"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], cwd=ROOT, text=True) == "[]\n"


@pytest.mark.parametrize(
    ("reason", "setting"),
    [
        ("language:other_language", "languages"),
        ("language:low_score", "min_language_score"),
        ("heuristics:too_short", "rules.too_short"),
        ("heuristics:blocked_url", "block"),
        ("perplexity:too_high", "perplexity.max"),
        ("classifier:too_low", "classifier.min"),
    ],
)
def test_a_reason_leads_to_its_setting(filters, tmp_path, reason, setting):
    need_module("kenlm")
    (tmp_path / "model").write_text("anything")
    stage, _, rule = reason.partition(":")
    assert filters.stages(perplexity="model", classifier="model")[stage].setting_behind(rule) == setting


def test_the_manual_gives_every_rule_with_its_limit():
    documented = {}
    for names, limits in re.findall(
        r"^\| (`.*?) \| (?:under |over )?([0-9][^|]*) \|", (ROOT / "docs/filters.md").read_text(), re.M
    ):
        documented |= zip(re.findall(r"`(\w+)`", names), map(float, limits.split(", ")), strict=True)
    assert documented == {name: rule.limit for name, rule in RULES.items()} | LINE_LIMITS
