"""The steps of the demo."""

import json
import shlex
import shutil
import sys
import textwrap
from pathlib import Path

from lake_app.bars import Bars
from lake_app.builder import build_lake
from lake_app.demo.erasing import erase_on_request
from lake_app.demo.samples import PAGE_URL, write_samples
from lake_app.demo.training import train_and_trace
from lake_app.output.versions import headline, print_funnel
from lake_app.terminal import say
from lake_core.base.words import plural
from lake_core.deployment.creation import create_lake
from lake_core.engine.choice import make_engine
from lake_core.lake import Lake, impatient
from lake_core.settings.load import SETTINGS_FILE
from lake_format.errors import UsageError
from lake_format.manifest import Manifest
from lake_format.storage import open_store
from lake_reader import open_version

_SETTINGS = """\
# The demo's settings. `lake init` writes a file that explains more of them.
sources:
  news: {license: CC0-1.0, owner: newsroom, languages: [en]}
  blogs: {license: CC0-1.0, owner: community, languages: [en]}
  summarised: {from_dataset: web, stages: [summaries.py:summarise]}
datasets:
  summaries:
    sources: [summarised]
    tokenizer: bytes
  web:
    sources: ["*"]
    tokenizer: bytes                # needs no download; the default is openai-community/gpt2
    splits: {validation: 0.05}
"""
_STAGE_FILE = "summaries.py"
_STAGE = """\
from lake_core.plugins import stage


@stage
def summarise(document):
    openings = [paragraph.split(". ")[0].rstrip(".") for paragraph in document.text.split("\\n\\n")]
    return {"text": f"In brief: {'. '.join(openings)}."}
"""


def run_demo(folder: Path, storage: str | None = None) -> Lake:
    settings = _SETTINGS + (f"storage: {json.dumps(_unused(storage))}\n" if storage else "")
    _clear(folder)
    lake = create_lake(folder, settings)
    (lake.folder / _STAGE_FILE).write_text(_STAGE)
    _heading(f"Two sample drops go into {lake.zones.inbox.url()}, with duplicates, junk and invented personal data")
    write_samples(lake.zones.inbox)
    manifest = _build(lake)
    _show_redactions(lake, manifest)
    _heading(f"The stage in {_STAGE_FILE} has rewritten each page")
    _show_page(lake)
    _heading("A tiny model is trained, and its output is traced")
    train_and_trace(lake, manifest)
    erase_on_request(lake)
    _heading("The page is gone, and so is its summary")
    _show_page(lake)
    _say_next(lake, manifest)
    return lake


def _unused(storage: str) -> str:
    """Its URL. The demo deletes nothing outside its own folder."""
    store = open_store(storage)
    if next(impatient(store).list(), None):
        raise UsageError(f"{store.url()} is not empty, so it was left alone. Give --storage a prefix that is unused.")
    return store.url()


def _clear(folder: Path) -> None:
    """Remove an earlier demo, unless someone has made the lake their own."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    settings = folder / SETTINGS_FILE
    if settings.is_file() and settings.read_bytes() == _SETTINGS.encode():
        lake = Lake(folder)
        drops = {drop.name for drops in lake.history.drops().values() for drop in drops if not drop.made_from}
        own = {
            SETTINGS_FILE,
            _STAGE_FILE,
            "catalog.db",
            "inbox",
            "raw",
            "curated",
            "published",
            "runs",
            "lineage",
            "models",
            "reports",
        }
        strangers = [
            path
            for path in folder.iterdir()
            if path.name not in own and not path.name.startswith((".dagster", ".catalog", ".checkout", ".keys"))
        ]
        stage = folder / _STAGE_FILE
        is_edited = stage.exists() and stage.read_bytes() != _STAGE.encode()
        if drops <= {"first-crawl"} and not (strangers or is_edited) and not any(lake.zones.inbox.list()):
            shutil.rmtree(folder)
            return
    raise UsageError(
        f"{folder} holds more than an earlier demo, so it was left alone. Name a new folder: lake demo DIR"
    )


def _heading(text: str) -> None:
    say(f"\n== {text}")


def _build(lake: Lake) -> Manifest:
    _heading("lake build (the first one on a machine also compiles the kernels)")
    with make_engine(lake.settings, progress=Bars()) as engine:
        outcome = build_lake(lake, engine)
    if outcome.failures:
        raise outcome.failures[0]
    [(manifest, _), (summaries, _)] = outcome.versions
    say(f"Published {manifest.name}: {headline(manifest)}.")
    print_funnel(manifest)
    say(f"Published {summaries.name}: {headline(summaries)}.")
    return manifest


def _show_redactions(lake: Lake, manifest: Manifest) -> None:
    _heading("What a training job reads")
    texts = [
        text for batch in open_version(manifest.name, lake.folder).documents(["text"]) for text in batch[0].to_pylist()
    ]
    for sentence in sorted({text.rpartition(". ")[2] for text in texts if "<" in text.rpartition(". ")[2]}):
        say(f"  ... {sentence}")


def _show_page(lake: Lake) -> None:
    for dataset in ("web", "summaries"):
        version = open_version(dataset, lake.folder)
        rows = (row for batch in version.documents(["url", "text"], split=None) for row in batch.to_pylist())
        texts = [row["text"] for row in rows if row["url"] == PAGE_URL]
        say(f"{version.name} has {plural(len(texts), 'document')} from {PAGE_URL}")
        for text in texts:
            say(textwrap.indent(textwrap.fill(" ".join(text.split()), 100), "  "))


def _say_next(lake: Lake, manifest: Manifest) -> None:
    program = "lake" if shutil.which("lake") else str(Path(sys.executable).with_name("lake"))
    command = shlex.join([program, "--lake", str(lake.folder)])
    _heading("Next")
    say(f"  {command} show {manifest.dataset}")
    say(f"  {command} ui      # then open the link that it prints")
