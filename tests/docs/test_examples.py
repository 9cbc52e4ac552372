"""The manual's examples work, and its links lead somewhere."""

import importlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from PIL import Image, ImageOps

from lake_app.cli import cli as commands
from lake_core.base.tasks import InlineEngine
from lake_core.settings.load import load_settings
from lake_core.settings.model import LakeSettings
from lake_format.storage import LocalStore
from lake_reader import open_version, training_run
from scripts.reference import GENERATED
from tests.support import ROOT, need_module
from tests.support.lakes import Sandbox, articles, jsonl
from tests.support.manual import blocks, run_commands
from tests.support.pictures import photo

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
STORIES = {
    "../README.md": ["succeeded by main@2", "Models trained on it:\n  tiny"],
    "tutorials/researcher.md": ["Published long@1", "my-model"],
    "tutorials/data-engineer.md": ["heuristics:", "exact_dedup", "Published main@2", "Published main@3"],
    "tutorials/auditor.md": ["succeeded by web@3", "CC0-1.0"],
}
HOW_TO = ("drops", "erasure", "exports", "filters", "history", "images", "lineage", "opt-outs", "privacy", "proof")
HOW_TO += ("checkouts", "monitoring", "review", "training", "tuning")
# Pages whose examples need a neighbour or a lake of their own, with the test that takes them from the page.
ELSEWHERE = {
    "backup": "core/history/test_record.py",
    "clouds": "services/test_iceberg_catalogs.py",
    "dagster": "app/test_component.py",
    "derived": "docs/test_derived.py",
    "fine-tuning": "neighbours/test_fine_tuning.py",
    "frameworks": "neighbours/test_frameworks.py",
    "sandboxes": "services/test_permissions.py",
    "stages": "support/stages.py",
    "team": "services/test_team.py",
    "training-on-images": "neighbours/test_vision.py",
    "upgrade": "compatibility/test_released_lakes.py",
}
# These need an account, or this repository's URL. Other tests do the same on emulators and with a local URL.
NOT_RUN = ("gcloud ", "export PROJECT", "lake doctor --role", "pip install")
# What stands for the reader's own values.
STAND_INS = {'"s3://bucket/prefix"': '"."', '"my-lake"': '"."', "s3://exports/": "", "1200-1210": "0-1", "1200": "0"}


def test_every_example_is_run_by_a_test():
    run = {(DOCS / name).resolve() for name in (*STORIES, *(f"{name}.md" for name in (*HOW_TO, *ELSEWHERE)))}
    for page in PAGES:
        assert not blocks(page, ""), f"a block of {page.name} names no language"
        examples = [text for _, text in blocks(page, "sh", "console", "python") if not any(map(text.count, NOT_RUN))]
        assert page in run or not examples, page.name
    for name, test in ELSEWHERE.items():
        assert f"docs/{name}.md" in (ROOT / "tests" / test).read_text()


@pytest.mark.parametrize("page", STORIES)
def test_it_works_from_top_to_bottom(page, tmp_path):
    (tmp_path / "crawl").mkdir()
    first, *rest = articles(80)
    (tmp_path / "crawl/pages.jsonl").write_bytes(jsonl([f"{first} Write to ann@example.org.", *rest]))
    steps = [
        text if kind == "sh" else f"python -c {shlex.quote(text)}" for kind, text in blocks(DOCS / page, "sh", "python")
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        ["bash", "-ec", "\n".join(steps)], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert [words for words in STORIES[page] if words not in done.stdout] == []


@pytest.fixture(scope="module")
def example_lake(tmp_path_factory):
    """It has all that the examples name."""
    box = Sandbox(tmp_path_factory.mktemp("manual") / "lake")
    dataset = {"sources": ["news"], "splits": {"validation": 0.2}}
    box.configure({"news": {"quality": "none"}, "tickets": {}}, {"web": dataset, "main": {"sources": ["tickets"]}})
    for number in range(3):
        texts = articles(30, seed=number, paragraphs=50)
        box.land("news", [f"{texts[0]} Write to ann@example.org.", *texts[1:]], f"d{number}")
        box.land("tickets", articles(5, seed=10 + number), f"d{number}")
        box.build()
        box.build("main")
    with training_run("baseline", box.folder, run_id="baseline") as run:
        list(run.open("web@3").tokens(128, 8))
        for model in ("tiny", "my-model"):
            run.log_model(model, uri="checkpoints/tiny", step=2)
    spans = [{"start": 5, "end": 13, "kind": "PHONE_NUMBER"}]
    files = {"labelled.jsonl": jsonl([{"text": "Call 555 0100", "spans": spans}]), "crawl/a.jsonl": jsonl(texts)}
    for name, data in (files | {"repo/a.py": b"print(1)\n", "checkpoints/tiny/weights": b"1"}).items():
        LocalStore(box.folder).write(name, data)
    (box.folder / "lake.pem").write_text(box.cli("attest", "--public-key-only").out)
    return box.folder


def hold_some_records(box):
    """As the second example of the erasure page needs: 12 and 13 of drop d7 are held, and there are three erasures."""
    box.land(
        "news", [f"{text} Ask ann@example.org." if n > 11 else text for n, text in enumerate(articles(14, 7))], "d7"
    )
    for name in ("Zephyrine", "Quillon"):
        box.land("news", [f"{articles(1, len(name))[0]} Signed by {name}."], f"d8-{name}")
        assert box.cli("erase", "--containing", name, "--reason", "asked", "--yes").status == 0
    box.build()


@pytest.mark.parametrize("name", HOW_TO)
def test_the_examples_of_a_how_to_page_run(name, example_lake, tmp_path, monkeypatch):
    box = Sandbox.at(shutil.copytree(example_lake, tmp_path / "lake"))
    monkeypatch.chdir(box.folder)
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path))
    monkeypatch.setattr("lake_core.engine.choice.ProcessPool", lambda *_: InlineEngine())
    names = {"open_version": open_version, "io": io, "Image": Image, "ImageOps": ImageOps, "row": {"image": photo(0)}}
    if name in ("checkouts", "review"):
        box.configure(datasets={"web": {"sources": ["news"], "review": "required"}}).cli("settings", "apply")
    for language, text in blocks(DOCS / f"{name}.md", "sh", "console", "python"):
        for given, own in STAND_INS.items():
            text = text.replace(given, own)
        if "lake held" in text:
            hold_some_records(box)
        if language == "python":
            if "from datasets" in text:
                need_module("datasets")
            exec(text, names)
        elif not any(map(text.count, NOT_RUN)):
            # `browse` serves until it is stopped.
            run_commands(box, re.sub("lake browse .*", "", text), language)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_its_settings_load_its_commands_exist_and_its_links_lead_somewhere(page, tmp_path, monkeypatch):
    text = page.read_text()
    for name in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(name, "value")
    for _, example in blocks(page, "yaml"):
        (tmp_path / "lake.yaml").write_text(example)
        assert load_settings(tmp_path / "lake.yaml")[0] != LakeSettings()
    context = click.Context(commands)
    for name, rest in re.findall(r"(?:`|^(?:\$ )?)lake ([a-z][a-z-]+)([^`\n#]*)", text, re.MULTILINE):
        options = {option for parameter in commands.get_command(context, name).params for option in parameter.opts}
        assert set(re.findall(r"--[a-z-]+", rest)) <= options | {"--help"}, f"lake {name}{rest}"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            assert anchor in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in re.findall("# (.*)", linked.read_text())
            ]


@pytest.mark.parametrize("name", GENERATED)
def test_the_reference_is_that_of_the_code(name):
    assert (DOCS / name).read_text() == GENERATED[name](), "run `make docs`"


def test_the_supported_names_exist_and_the_manual_imports_no_others():
    rows = re.findall(r"^\| `([\w.]+)` \| (.*?) \|", (DOCS / "python.md").read_text(), re.MULTILINE)
    supported = {(module, name) for module, names in rows for name in re.findall(r"\w+", names)}
    assert len(supported) > 25 and all(hasattr(imported(module), name) for module, name in supported)
    for page in [*PAGES, *(ROOT / "examples").rglob("*.py")]:
        for module, names in re.findall(r"^from (lake_[\w.]+) import (.*)", page.read_text(), re.MULTILINE):
            assert {(module, name) for name in names.split(", ")} <= supported, page.name


def imported(module):
    if module.endswith(("torch", "transformers")):
        need_module(module.rpartition(".")[2])
    return importlib.import_module(module)
