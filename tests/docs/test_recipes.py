"""The example recipes build on public data. The two scoring models are stand-ins, as docs/recipes.md says."""

import shutil
from math import ceil

from tests.core.stages.filters.samples import public_records
from tests.support import ROOT, need_module, public_data
from tests.support.erasing import problems
from tests.support.models import fasttext_model

ENCODERS = ROOT / "tests/core/stages/filters/encoders"


def crawled(box, recipe, replaced=("", "")):
    need_module("trafilatura")
    (box.folder / "lake.yaml").write_text((ROOT / f"examples/recipes/{recipe}.yaml").read_text().replace(*replaced))
    pages = [*sorted(public_data("web-html/html").iterdir())[::2], public_data("warc/whirlwind.warc.gz")]
    box.land("crawl", files={page.name: page.read_bytes() for page in pages})
    return box


def reasons(box, ref):
    return [row["reason"] for row in box.ledger(ref)]


def test_fineweb(box):
    version = crawled(box, "fineweb").build("fineweb")
    assert version.documents > 30
    assert set(version.counts["language"]) == {"en"}
    assert "language:other_language" in reasons(box, "fineweb")
    assert problems(box, "fineweb") == []


def test_fineweb_edu(box):
    need_module("transformers")
    from safetensors.numpy import load_file, save_file

    model = shutil.copytree(ENCODERS / "bert", box.folder / "regressor")
    shutil.copy(ENCODERS / "tokenizer.json", model)
    weights = load_file(model / "model.safetensors")
    weights["classifier.bias"] += 2.84  # so that its scores lie on both sides of the cut
    save_file(weights, model / "model.safetensors", {"format": "pt"})
    crawled(box, "fineweb-edu", ("HuggingFaceFW/fineweb-edu-classifier", "regressor")).build("fineweb_edu")
    query = 'SELECT reason, min(edu) low, max(edu) high FROM "fineweb_edu/ledger" WHERE edu NOT NULL GROUP BY 1'
    found = {row["reason"]: row for row in box.cli("sql", query, "--json").json}
    assert found["selected:where"]["high"] < 2.5 <= found[None]["low"]
    assert min(row["edu"] for row in box.rows("fineweb_edu")) == found[None]["low"]


def test_fineweb_2(box):
    declarations = {record["id"]: record["text"] for record in public_records("languages/udhr.jsonl.gz")}
    german, french = ("\n".join(declarations[name].splitlines()[:24]) for name in ("deu_1996", "fra"))
    crawled(box, "fineweb-2").land("crawl", [german] * 6 + [french] * 2, "d2")
    assert set(box.build("fineweb_2").counts["language"]) == {"de", "fr"}
    rows = box.rows("fineweb_2", ["language", "copies", "repeats"])
    assert {("de", 6, 5), ("fr", 2, 2)} <= {tuple(row.values()) for row in rows}
    assert problems(box, "fineweb_2") == []


def test_dclm(box):
    (box.folder / "models").mkdir()
    (box.folder / "models/oh-eli5.bin").write_bytes(fasttext_model({"because": 3, "the": 0.1, "you": -1}))
    crawled(box, "dclm").land("crawl", public_records("web-text/scrapinghub.jsonl.gz"), "d2")
    version, found = box.build("dclm"), reasons(box, "dclm")
    assert version.documents == ceil((version.documents + found.count("top:below_cut")) / 10) > 5
    counts = {stage.name: stage.counts for stage in version.stages}
    assert counts["paragraph_dedup"]["lines_removed"] > 0 < counts["cleaned"]["lines_removed:few_words"]
    assert problems(box, "dclm") == []
