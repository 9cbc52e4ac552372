"""Writes docs/settings.md and docs/commands.md from the code: `make docs`."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from lake_app.cli import cli
from lake_core.settings.model import LakeSettings

DOCS = Path(__file__).parents[1] / "docs"
_NOTICE = "<!-- Written by `make docs`. Edit the code, or scripts/reference.py. -->"
_SETTINGS = """\
# Settings

This page lists every key of `lake.yaml`, the settings file in a lake's folder. Most of the file describes three things:

- A **source** is a named stream of raw files. Its settings say how the files are read, filtered and screened. Files
  that are added to a source together are called a drop.
- A **dataset** selects documents from sources and tokenizes them. It is published as numbered versions, like `web@3`.
- A **mix** combines versions, and gives each a share of the tokens.

The [glossary](glossary.md) has the lake's other words. To get a version, you need only a dataset with its `sources`.
This example sets a little more:

```yaml
sources:
  news: {license: CC-BY-4.0, owner: newsroom, languages: [en]}
  news_strict: {from: news, quality: fineweb}
datasets:
  web:
    sources: [news]
    splits: {validation: 0.001}
  trial:
    sources: [news_strict]
    where: token_count > 100
    sample: {tokens: 1B}
mixes:
  prod: {web@3: 0.7, trial: 0.3}
```

Each table below covers one mapping of the file, and its heading is the path to that mapping. `NAME` stands for a name
that you choose. A linked key has a table of its own. A key marked "required" is needed only if you write its mapping.

These rules hold throughout the file:

- Paths are relative to `lake.yaml`.
- Unquoted values stay as you typed them: `no` is the code for Norwegian, and `007` keeps its zeros.
- Names of sources, datasets and splits have up to 100 letters, digits, `_` and `-`.
- Sizes can have a unit, as in `256MB` or `1GiB`. Counts of tokens can end in `K`, `M`, `B` or `T`, as in `10B`.
- Environment variables, written as `${VARIABLE}`, are expanded everywhere outside `sources`, `datasets`, `mixes` and
  `policy`. In a source they are expanded only in `kafka`, `generate.endpoint` and `from_dataset.lake`, and in a
  dataset only in a judge's `endpoint`. They are not expanded in the settings that shape the data, because each
  version's manifest records those settings.
- A mistake is reported with its line number and the nearest valid name.
- If a source's settings remove a fifth of its records or more, the build warns, and names the rule that removed most
  and its setting. If they remove every record, the build fails.
"""
_COMMANDS = """\
# Commands

This page lists every `lake` command with its options. `lake COMMAND --help` prints the same help. The everyday
commands are [`init`](#lake-init), [`ingest`](#lake-ingest), [`build`](#lake-build) and [`status`](#lake-status). The
[glossary](glossary.md) explains the lake's own words, such as drop, ledger and zone.

- **Choosing the lake.** A command works on the folder that `--lake DIR` names. Without that option it uses the
  environment variable `LAKE_HOME`, or else the current folder.
- **Naming a version.** `REF` is a version such as `web@3`, or a dataset's name such as `web` for its latest live
  version. A live version is one that is published and has not been withdrawn.
- **Output.** Results go to standard output. Progress and warnings go to standard error. With `--json`, standard output
  holds only JSON. Later releases may add keys to that JSON, but will keep the existing keys.
- **Stopping.** A command that you stop keeps its finished work. Run it again to go on.

| exit status | meaning |
|---|---|
| 0 | The command succeeded |
| 1 | The command failed |
| 2 | The command line or the settings are wrong |
| 130 | The command was stopped with Ctrl-C |
"""
# The page that explains each command.
_PAGES = {
    "tutorials/data-engineer.md": "init build status",
    "tutorials/researcher.md": "demo show",
    "drops.md": "ingest set-aside",
    "tuning.md": "preview browse find ledger explain sql",
    "filters.md": "train-filter",
    "privacy.md": "screen",
    "decontamination.md": "overlap",
    "dagster.md": "ui",
    "exports.md": "export",
    "lineage.md": "search trace seen report",
    "erasure.md": "erase held",
    "opt-outs.md": "disclose",
    "proof.md": "verify reproduce diff withdraw gc",
    "history.md": "log attest key",
    "checkouts.md": "settings",
    "review.md": "review approve reject",
    "backup.md": "repair",
    "deployment.md": "doctor policy lifecycle",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def settings_page() -> str:
    return "\n".join([_NOTICE, "", _SETTINGS, *_sections(LakeSettings, "")])


def _sections(model: type[BaseModel], path: str) -> Iterator[str]:
    meanings, below = _meanings(model), []
    yield from (f"## {path or 'The lake'}", "", "| key | default | meaning |", "|---|---|---|")
    for name, field in model.model_fields.items():
        key = field.alias or name
        shown = f"`{key}`"
        if section := next((one for one in _types(field.annotation) if _is_section(one)), None):
            own = f"{path}.{key}".lstrip(".") + ".NAME" * (get_origin(field.annotation) is dict)
            shown = f"[{shown}](#{own.replace('.', '').lower()})"
            below.append((section, own))
        yield _row(shown, _default(field), f"{meanings[name]}{_values(field)}")
    yield ""
    for section, own in below:
        yield from _sections(section, own)


def _meanings(model: type[BaseModel]) -> dict[str, str]:
    """The docstring after each field."""
    found = {}
    for base in filter(_is_section, reversed(model.__mro__)):
        [source] = ast.parse(inspect.getsource(base)).body
        assert isinstance(source, ast.ClassDef)
        for field, after in pairwise(source.body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                found[ast.unparse(field.target)] = ast.literal_eval(after.value)
    return found


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel) and kind is not BaseModel


def _types(kind: Any) -> Iterator[Any]:
    yield kind
    for inner in get_args(kind):
        yield from _types(inner)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, BaseModel) or value in (None, "", (), {}):
        return ""
    if isinstance(value, tuple):
        return ", ".join(f"`{one}`" for one in value)
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _values(field: FieldInfo) -> str:
    kinds = list(_types(field.annotation))
    choices = [f"`{one}`" for kind in kinds if get_origin(kind) is Literal for one in get_args(kind)]
    rules = [*field.metadata, *(rule for kind in kinds if isinstance(kind, FieldInfo) for rule in kind.metadata)]
    bounds = [(words, getattr(rule, name, None)) for rule in rules for name, words in _BOUNDS.items()]
    limits = " and ".join(f"{words} {value:,}" for words, value in bounds if value is not None and value < 1 << 40)
    return f" Choices: {', '.join(choices)}." if len(choices) > 1 else f" Range: {limits}." if limits else ""


def commands_page() -> str:
    context, lines = click.Context(cli), [_NOTICE, "", _COMMANDS]
    pages = {name: page for page, names in _PAGES.items() for name in names.split()}
    for name in cli.list_commands(context):
        command = cli.get_command(context, name)
        assert command and command.help
        own = click.Context(command)
        usage, title = " ".join(["lake", name, *command.collect_usage_pieces(own)]), _title(pages[name])
        lines += [
            f"## lake {name}",
            "",
            f"`{usage}`",
            "",
            f"{' '.join(command.help.split())} See [{title}]({pages[name]}).",
            "",
        ]
        options = [one for one in command.params if isinstance(one, click.Option) and "--lake" not in one.opts]
        if records := [record for option in options if (record := option.get_help_record(own))]:
            lines += ["| option | meaning |", "|---|---|", *(_row(f"`{flag}`", text) for flag, text in records), ""]
    return "\n".join(lines)


def _title(page: str) -> str:
    return (DOCS / page).read_text().partition("\n")[0].removeprefix("# ")


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


GENERATED = {"settings.md": settings_page, "commands.md": commands_page}

if __name__ == "__main__":
    for file, make in GENERATED.items():
        (DOCS / file).write_text(make())
