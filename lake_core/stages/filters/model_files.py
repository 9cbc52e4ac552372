"""Finds a Hugging Face model's files, in a folder or on the hub, and pins them by hash."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from lake_core.runtime.artifacts import Artifact, Artifacts
from lake_core.runtime.hub import HUB_NAME, HubError, hub_file
from lake_core.settings.filters import ClassifierSettings
from lake_format.errors import SettingsError

ENCODER_FILES = ("config.json", "tokenizer.json", "model.safetensors")
PICTURE_MODEL_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
TOKENIZER_FILE = ENCODER_FILES[1]
_FILE_ENDINGS = (".bin", ".ftz", ".model", ".filter", ".safetensors", ".json")


def names_an_encoder(settings: ClassifierSettings, artifacts: Artifacts) -> bool:
    """Whether `model` is a folder or a name on the hub. A mistyped path must not be sent to the hub as a name."""
    if artifacts.recorded(settings.model) or artifacts.is_file_of_record(settings.model):
        return False
    path = artifacts.locate(settings.model)
    if artifacts.recorded(_name(settings, ENCODER_FILES[0])) or path.is_dir():
        return True
    return bool(HUB_NAME.fullmatch(settings.model)) and path.suffix not in _FILE_ENDINGS and not path.parent.exists()


def pin_encoder(
    settings: ClassifierSettings, artifacts: Artifacts, files: Sequence[str] = ENCODER_FILES
) -> dict[str, Artifact]:
    return {
        file: artifacts.pin(_name(settings, file), "classifier's file", partial(_fetch, settings, artifacts, file))
        for file in files
    }


def _name(settings: ClassifierSettings, file: str) -> str:
    return f"{settings.model}{'@' + settings.revision if settings.revision else ''}/{file}"


def _fetch(settings: ClassifierSettings, artifacts: Artifacts, file: str) -> Path:
    if (folder := artifacts.locate(settings.model)).is_dir():
        return folder / file
    try:
        return hub_file(settings.model, file, settings.revision)
    except HubError as error:
        raise SettingsError(
            f"The classifier {settings.model} is not a path here, and its {file} cannot be fetched from the Hugging "
            f"Face hub ({error}). Check the name, or name a folder that has the model's files."
        ) from None
