"""The files that settings name. They are part of the record: a block list decides as much as a line of lake.yaml."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from lake_core.runtime.artifacts import Artifacts, files_at, files_in
from lake_core.settings.filters import FilterSettings
from lake_core.settings.model import DatasetSettings, LakeSettings, SourceSettings
from lake_core.settings.opt_outs import OptOutSettings
from lake_core.settings.privacy import PiiSettings
from lake_core.settings.stages import StageEntry
from lake_core.stages.filters.model_files import ENCODER_FILES, PICTURE_MODEL_FILES, TOKENIZER_FILE
from lake_core.stages.functions.users import Declared
from lake_core.stages.shards.tokenizer_files import local_names
from lake_format.errors import SettingsError


def named_files(settings: LakeSettings, own: Artifacts, spare: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """By what names them, each one's hash by its path. For what the folder lacks altogether, `spare` has the hashes.

    A name that is no path here, such as that of a model on the Hub or of an installed module, has no entry.
    """
    artifacts = own.with_files({path: sha256 for path, sha256 in spare.items() if not own.locate(path).exists()})
    names = {"policy": _of_screening(settings.policy.pii, settings.policy.opt_outs)}
    names |= {f"sources.{name}": _of_source(source, artifacts) for name, source in settings.sources.items()}
    names |= {f"datasets.{name}": _of_dataset(dataset, artifacts) for name, dataset in settings.datasets.items()}
    found = {key: dict(pair for name in some for pair in _hashes(name, own, spare)) for key, some in names.items()}
    return {key: files for key, files in found.items() if files}


def _hashes(name: str, own: Artifacts, spare: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    place = own.locate(name)
    if not os.path.exists(place):
        yield from files_at(name, spare).items()
        return
    for below in files_in(place) if place.is_dir() else [""]:
        with suppress(OSError):  # the stage that reads it says what is wrong
            yield os.path.normpath(f"{name}/{below}"), own.sha256_of_file(place / below)


def _of_source(source: SourceSettings, artifacts: Artifacts) -> Iterator[str]:
    yield from _of_screening(source.pii, source.opt_outs)
    if source.generate and source.generate.prompt:
        yield source.generate.prompt
    for filters in (source, *map(source.in_language, source.by_language)):
        yield from _of_filters(filters, artifacts)
    for entry in source.stages:
        yield from _of_stage(entry, artifacts)


def _of_filters(filters: FilterSettings, artifacts: Artifacts) -> Iterator[str]:
    yield from filters.block_lists
    for name in filters.filters:
        yield from _of_stage(StageEntry(stage=name), artifacts)
    for scorer in filter(None, (filters.perplexity, filters.classifier, *filters.scores.values())):
        is_folder = not artifacts.is_file_of_record(scorer.model) and artifacts.locate(scorer.model).is_dir()
        files: Sequence[str] = ENCODER_FILES
        if is_folder and filters.modality == "image":
            has_tokenizer = (artifacts.locate(scorer.model) / TOKENIZER_FILE).exists()
            files = [*PICTURE_MODEL_FILES, *([TOKENIZER_FILE] if has_tokenizer else [])]
        yield from [f"{scorer.model}/{file}" for file in files] if is_folder else [scorer.model]


def _of_stage(entry: StageEntry, artifacts: Artifacts) -> Iterator[str]:
    if entry.code.endswith(".py"):
        yield entry.code
    with suppress(SettingsError):  # the build says what is wrong with the code
        yield from Declared.of(entry, artifacts).declaration.files


def _of_screening(pii: PiiSettings | None, opt_outs: OptOutSettings | None) -> Iterator[str]:
    if pii:
        codes = (StageEntry(stage=entry).code for entry in pii.recognizers.values())
        yield from (code for code in codes if code.endswith(".py"))
        yield from [pii.names.model] if pii.names else []
    if opt_outs:
        yield from filter(None, (*opt_outs.domains, opt_outs.robots))


def _of_dataset(dataset: DatasetSettings, artifacts: Artifacts) -> Iterator[str]:
    yield from (one.path for one in dataset.decontaminate)
    yield from local_names(dataset.tokenizer, artifacts)
    if dataset.chat_template and dataset.chat_template.file != "tokenizer":
        yield dataset.chat_template.file
