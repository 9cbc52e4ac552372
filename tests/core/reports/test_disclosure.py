import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

from lake_core.reports.disclosure import croissant
from lake_core.reports.disclosure.wording import OPEN
from lake_reader import training_run
from tests.support import missing
from tests.support.erasing import SHAPE
from tests.support.lakes import Sandbox, articles

# In a process of its own, since its logging closes pytest's streams. It raises if the file is invalid.
LOAD = """
import json, sys, mlcroissant
dataset = mlcroissant.Dataset(sys.argv[1])
names = [one.id for one in dataset.metadata.record_sets]
print(json.dumps([names, [row[f"{name}/text"].decode() for name in names for row in dataset.records(name)]]))
"""


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """`tuned` was trained on `chat`, from `base`, which was trained on a mix, from a model of elsewhere."""
    box = Sandbox(tmp_path_factory.mktemp("disclosure") / "lake")
    sources = {
        "crawl": {"about": {"obtained": "own_crawl", "crawler": "Our|Bot <b>", "collected_until": "2024-06"}},
        "papers": {"license": "CC-BY-4.0", "about": {"obtained": "public_dataset", "copyrighted": True}},
    }
    datasets = {"web": {"sources": ["crawl", "papers"], "shard_size": "20kB"}, "chat": {"sources": ["replies"]}}
    box.configure(sources, datasets, {"mixes": {"prod": {"web": 1}}})
    sites = ["www.big.co.uk", "news.big.co.uk", *(f"site{n}.org" for n in range(9))]
    box.land(
        "crawl", [{"url": f"https://{site}/", "text": text} for site, text in zip(sites, articles(11), strict=True)]
    )
    box.land("papers", articles(3, seed=1))
    box.land("replies", articles(2, seed=2))
    for name in ("web", "prod", "chat"):
        box.build(name)
    for model, ref, parent in (("base", "prod@1", "elsewhere"), ("tuned", "chat@1", "base")):
        with training_run(model, lake=box.folder) as run:
            next(iter(run.open(ref).tokens(**SHAPE)))
            run.log_model(model, step=1, parent=parent)
    return box


def test_the_eu_summary_follows_mixes_and_parents_and_guesses_nothing(box):
    text = box.cli("disclose", "tuned", "--format", "eu", "--workers", 1).out
    assert "It covers chat@1, web@1," in text and f"no record of the data behind elsewhere: {OPEN}" in text
    assert "| text | 16 |" in text and "| papers | 100.0% | yes |" in text and r"Our\|Bot \<b\>" in text
    assert "top 10% of 10 domains" in text and "| big.co.uk |" in text and "site1.org" not in text
    assert f"Latest date of collection: {OPEN}" in text and "set `about.obtained` on replies" in text


def test_californias_has_its_twelve_items(box):
    text = box.cli("disclose", "prod", "--format", "ab2013").out
    assert text.count("\n## ") == 12 and "replies" not in text
    assert "| papers | yes | CC-BY-4.0 |" in text and f"| crawl | {OPEN} | {OPEN} |" in text
    assert "No model named `bsae`" in box.cli("disclose", "bsae", "--format", "ab2013").err


@pytest.mark.parametrize(("subject", "refs", "many"), [("web", ["web@1"], True), ("tuned", ["chat@1", "web@1"], False)])
def test_mlcroissant_validates_the_metadata_and_loads_the_records(box, tmp_path, monkeypatch, subject, refs, many):
    monkeypatch.setattr(croissant, "MOST_SHARDS", 1 if many else 256)
    if not find_spec("mlcroissant"):
        missing("mlcroissant is not installed")

    file = (box.folder / "published" if many else tmp_path) / "metadata.json"
    assert box.cli("disclose", subject, "--format", "croissant", "-o", file).status == 0
    environment = os.environ | {"CROISSANT_CACHE": str(tmp_path / "cache")}
    names, texts = json.loads(subprocess.check_output([sys.executable, "-c", LOAD, file], env=environment))
    assert sorted(texts) == sorted(text for ref in refs for text in box.texts(ref)) and (len(names) == 1) == many
