"""The manual's examples work, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from lake_app.cli import cli as commands
from lake_core.settings.load import load_settings
from lake_core.settings.model import DatasetSettings, LakeSettings, SourceSettings
from tests.support import ROOT
from tests.support.lakes import articles, jsonl
from tests.support.manual import blocks

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readme_works_from_top_to_bottom(tmp_path):
    (tmp_path / "crawl").mkdir()
    first, *rest = articles(80)
    (tmp_path / "crawl/pages.jsonl").write_bytes(jsonl([f"{first} Write to ann@example.org.", *rest]))
    steps = [
        text if kind == "sh" else f"python -c {shlex.quote(text)}" for kind, text in blocks(PAGES[0], "sh", "python")
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        ["bash", "-ec", "\n".join(steps)], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "succeeded by main@2" in done.stdout
    assert "Models trained on it:\n  tiny" in done.stdout


def test_the_python_of_the_training_and_lineage_pages_runs(box, monkeypatch):
    box.configure({"news": {"quality": "none"}}, {"web": {"sources": ["news"], "splits": {"validation": 0.2}}})
    for number in range(3):
        box.land("news", articles(30, seed=number, paragraphs=50), f"d{number}")
        box.build()
    monkeypatch.chdir(box.folder)
    names = {}
    for page in ("training", "lineage"):
        for _, text in blocks(ROOT / "docs" / f"{page}.md", "python"):
            exec(re.sub('"s3://bucket/prefix"|"my-lake"', '"."', text).replace("1200", "0"), names)
    assert names["source"] == "news"
    assert names["trace"](names["lake"], source="news")["models"] == ["tiny"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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


def test_every_setting_and_command_is_in_the_manual():
    settings, listed = ((ROOT / "docs" / f"{page}.md").read_text() for page in ("settings", "commands"))
    for section in (LakeSettings, SourceSettings, DatasetSettings):
        for name, field in section.model_fields.items():
            assert re.search(rf"`{field.alias or name}`|^{name}:", settings, re.MULTILINE), name
    for name in commands.list_commands(click.Context(commands)):
        assert re.search(rf"`(lake )?{name}\b", listed), name
