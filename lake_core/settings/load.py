"""Loading lake.yaml, with every problem tied to its line."""

import os
import re
import typing
from collections.abc import Iterator
from graphlib import CycleError
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from lake_core.settings.document import Document, Place
from lake_core.settings.model import LabelSettings, LakeSettings
from lake_format.errors import SettingsError
from lake_format.names import Ref, did_you_mean, is_name

SETTINGS_FILE = "lake.yaml"
_ENDPOINT, _JUDGE_ENDPOINT = ("generate", "endpoint"), ("judge", "endpoint")
VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_EXPECTED = {
    "dict_type": "a mapping of keys to values",
    "model_type": "a mapping of keys to values",
    "tuple_type": "a list such as [a, b]",
    "list_type": "a list such as [a, b]",
    "string_type": "text",
    "too_short": "at least one entry",
}


def load_settings(path: Path) -> tuple[LakeSettings, Document]:
    try:
        document = Document.read(path)
    except FileNotFoundError:
        raise SettingsError(
            f"There is no lake in {path.parent}: it has no {path.name}. "
            "Make one with `lake init DIR`, or name one with --lake or LAKE_HOME."
        ) from None
    except OSError as error:
        raise SettingsError(f"Cannot read {path}: {error.strerror}.") from None
    return settings_of(document), document


def expanded_values(document: Document) -> Any:
    return _expand(document, {} if document.values is None else document.values, ())


def settings_of(document: Document) -> LakeSettings:
    values = expanded_values(document)
    if isinstance(values, dict) and isinstance(sources := values.get("sources"), dict):
        values["sources"] = {name: _inherit(document, sources, name, ()) for name in sources}
    try:
        settings = LakeSettings.model_validate(values)
    except ValidationError as error:
        problems = [document.describe(problem["loc"], _explain(problem)) for problem in error.errors()]
        raise SettingsError("\n".join(list(dict.fromkeys(problems))[:10])) from None
    _check_references(document, settings)
    _check_parents(document, settings)
    return settings


def _expand(document: Document, value: Any, place: Place) -> Any:
    """Fill in ${VARIABLES} where addresses and credentials go: not in what shapes the data, which manifests record."""
    if isinstance(value, dict):
        return {key: _expand(document, item, (*place, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(document, item, (*place, number)) for number, item in enumerate(value)]
    if not isinstance(value, str) or not _is_address(place):
        return value
    if unset := [name for name in VARIABLE.findall(value) if name not in os.environ]:
        if place[-2:] in (_ENDPOINT, _JUDGE_ENDPOINT):  # only a build that has something to ask needs it
            return value
        raise document.error(place, f"the environment variable {unset[0]} is not set. Set it, or write the value here.")
    return VARIABLE.sub(lambda found: os.environ[found[1]], value)


def _is_address(place: Place) -> bool:
    if place[:1] == ("sources",):
        return place[2:3] == ("kafka",) or place[2:] in (_ENDPOINT, ("from_dataset", "lake"))
    if place[:1] == ("datasets",):
        return place[2:3] == ("decontaminate",) and place[-2:] == _JUDGE_ENDPOINT
    return bool(place) and place[0] not in ("mixes", "policy")


def _inherit(document: Document, sources: dict[str, Any], name: str, children: tuple[str, ...]) -> Any:
    """A source's values on top of those of the source that it is derived from."""
    own = {} if sources.get(name) is None else sources[name]
    if not isinstance(own, dict) or not isinstance(own.get("from"), str | int):
        return own
    if name in children:
        raise document.error(("sources", name, "from"), "this leads back to the source itself.")
    parent = _inherit(document, sources, str(own["from"]), (*children, name))
    return _merge(parent | {"kafka": None}, own) if isinstance(parent, dict) else own


def _merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _merge(base.get(key), value) for key, value in over.items()}
    return over


def _explain(problem: ErrorDetails) -> str:
    kind, place, given = problem["type"], problem["loc"], problem["input"]
    if kind == "extra_forbidden":
        return f"unknown key.{did_you_mean(str(place[-1]), _keys_at(place[:-1]))}"
    if kind == "missing":
        return f"`{place[-1]}` is required."
    if kind in ("value_error", "assertion_error"):
        message = str(problem["ctx"]["error"])
        return message if message.endswith((".", "?")) else f"{message}."
    expected = _EXPECTED.get(kind) or re.sub(r"^\w+ should (be |have )?|, unable to .*", "", problem["msg"])
    hint = (
        did_you_mean(given, re.findall("'([^']*)'", expected))
        if kind == "literal_error" and isinstance(given, str)
        else ""
    )
    # A connection string with a mistake in it still holds a password.
    shown = "something else" if _is_address(place) and kind.endswith("_type") else repr(given)[:60]
    return f"expected {expected}, got {'nothing' if given is None else shown}.{hint if '?' in hint else ''}"


def _keys_at(place: Place) -> list[str]:
    section: type[BaseModel] = LakeSettings
    for step in place:
        if isinstance(step, str) and step in section.model_fields:
            section = next(_sections(section.model_fields[step].annotation), section)
    return [field.alias or name for name, field in section.model_fields.items()]


def _sections(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and not typing.get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _sections(argument)


def _check_references(document: Document, settings: LakeSettings) -> None:
    for name, dataset in settings.datasets.items():
        kinds = {settings.source(entry).modality if is_name(entry) else "text" for entry in dataset.sources}
        place = ("datasets", name, "sources")
        if "table" in kinds:
            raise document.error(place, "a table is no source of documents. Attach it with `labels`.")
        if len(kinds) > 1:
            raise document.error(place, "a dataset holds text or images, not both. Make one of each.")
        for key, share in (("sample", dataset.sample), ("top", dataset.top)):
            if share and share.tokens and dataset.tokenizer.name == "none":
                raise document.error(("datasets", name, key), "`tokens` needs a tokenizer. Use `fraction`.")
        for key, named in (("prefer", dataset.prefer), ("control_tokens", dataset.control_tokens.keys() - {"*"})):
            for source in named:
                if source not in settings.sources_of(name, [source]):
                    problem = f"the dataset has no source `{source}`.{did_you_mean(source, dataset.sources)}"
                    raise document.error(("datasets", name, key), problem)
        if dataset.split_by and not dataset.splits:
            raise document.error(("datasets", name, "split_by"), "it needs `splits`, such as {validation: 0.01}.")
        if dataset.control_tokens and dataset.tokenizer.name in ("none", "bytes"):
            raise document.error(("datasets", name, "control_tokens"), "it needs a tokenizer that has such tokens.")
        if dataset.chat_template and dataset.tokenizer.name == "none":
            raise document.error(("datasets", name, "chat_template"), "it shapes tokens, so it needs a tokenizer.")
        if dataset.upsample and dataset.tokenizer.name == "none":
            raise document.error(
                ("datasets", name, "upsample"), "it applies to token streams, so it needs a tokenizer."
            )
        for number, labels in enumerate(dataset.labels):
            _check_labels(document, settings, name, number, labels)
    for name, mix in settings.mixes.items():
        if name in settings.datasets:
            raise document.error(("mixes", name), "a dataset has this name too. Rename one.")
        for part in mix.parts:
            if Ref.parse(part).dataset in settings.mixes:
                raise document.error(("mixes", name, part), "a mix cannot hold a mix. List that one's parts instead.")


def _check_parents(document: Document, settings: LakeSettings) -> None:
    for name, dataset in settings.datasets.items():
        if dataset.splits and all(settings.source(source).from_dataset for source in dataset.sources):
            problem = "what is made from a version stays in its parents' split. Set `splits` on the parent."
            raise document.error(("datasets", name, "splits"), problem)
    for name, source in settings.sources.items():
        if source.generate and not source.generate.endpoint:
            raise document.error(("sources", name, "generate"), "`endpoint` is required.")
        if source.derived_from and bool(source.from_dataset) != bool(settings.source(source.derived_from).from_dataset):
            raise document.error(("sources", name, "from"), "a source has `from` or `from_dataset`. Leave one out.")
    try:
        settings.generations()
    except CycleError as error:
        raise document.error(
            ("datasets", error.args[1][0], "sources"),
            f"through `from_dataset`, it is made from itself: {' -> '.join(error.args[1])}. Read a numbered version, "
            f"such as {error.args[1][0]}@1, or give the new source a dataset of its own.",
        ) from None


def _check_labels(document: Document, settings: LakeSettings, name: str, number: int, labels: LabelSettings) -> None:
    place, dataset = ("datasets", name, "labels", number), settings.datasets[name]
    if settings.source(labels.source).modality != "table":
        raise document.error((*place, "source"), f"declare `{labels.source}` under `sources` with `modality: table`.")
    if labels.source in [other.source for other in dataset.labels[:number]]:
        raise document.error(
            (*place, "source"), "this table is attached already. Derive a source with `from` for more."
        )
    if labels.of is None and (len(dataset.sources) > 1 or not is_name(dataset.sources[0])):
        raise document.error(place, "say with `of` which source's record ids the keys are.")
    if labels.of and labels.of not in settings.sources_of(name, [labels.of]):
        raise document.error(
            (*place, "of"), f"the dataset has no such source.{did_you_mean(labels.of, dataset.sources)}"
        )
