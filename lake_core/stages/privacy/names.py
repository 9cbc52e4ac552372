"""Names and places, found by a spaCy model through Presidio, or by a Hugging Face model."""

import hashlib
import importlib.util
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lake_core.base.pii import NAMES, Finding, in_bytes
from lake_core.runtime.artifacts import Artifact, Artifacts, laid_out
from lake_core.runtime.loaded import loaded
from lake_core.settings.privacy import NameSettings
from lake_format.errors import LakeError, MissingExtraError, SettingsError

Analyze = Callable[[str], list[Finding]]

# A model's memory grows with the text, and spaCy refuses a million characters.
_CHUNK = 20_000
_OVERLAP = 80
_WORTH_READING = re.compile(r"[^\W\d_]{2}")


@dataclass(frozen=True)
class NameModel:
    settings: NameSettings
    files: tuple[tuple[str, Artifact], ...]  # by path within the model's folder

    @property
    def libraries(self) -> tuple[str, ...]:
        return ("spacy",) if self.settings.engine == "spacy" else ("tokenizers", "torch", "transformers")

    def identity(self) -> dict[str, Any]:
        hashes = json.dumps([(path, file.sha256) for path, file in self.files])
        model = hashlib.sha256(hashes.encode()).hexdigest()
        return {"engine": self.settings.engine, "kinds": sorted(self.settings.kinds), "model": model}

    def find(self, texts: Sequence[str]) -> list[list[Finding]]:
        """The findings in each text, in bytes. Texts are read one by one, so that none depends on its neighbours."""
        analyze = loaded(("names", json.dumps(self.identity())), self._load)
        return [in_bytes(text, list(self._find(text, analyze))) for text in texts]

    def _find(self, text: str, analyze: Analyze) -> Iterator[Finding]:
        for start in range(0, max(1, len(text) - _OVERLAP), _CHUNK - _OVERLAP):
            chunk = text[start : start + _CHUNK]
            for result in analyze(chunk) if _WORTH_READING.search(chunk) else ():
                if result.kind in self.settings.kinds:
                    yield Finding(start + result.start, start + result.end, result.kind)

    def _load(self) -> Analyze:
        load = _load_spacy if self.settings.engine == "spacy" else _load_transformers
        try:
            return load(laid_out(self.files))
        except LakeError:
            raise
        except Exception as error:
            raise SettingsError(
                f"`pii.names`: {self.settings.model} is not a {self.settings.engine} model that finds names "
                f"({type(error).__name__}: {error}). Check `engine` and `model`."
            ) from error


def pin_name_model(settings: NameSettings, artifacts: Artifacts) -> NameModel:
    if settings.engine == "transformers" and not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise MissingExtraError.of("transformers", "`pii.names` with `engine: transformers`")
    files = artifacts.pin_folder(settings.model, "model for names", lambda: _model_folder(settings, artifacts))
    return NameModel(settings, files)


def _model_folder(settings: NameSettings, artifacts: Artifacts) -> Path:
    if (folder := artifacts.locate(settings.model)).is_dir():
        return folder if settings.engine == "transformers" else _spacy_data(folder)
    if settings.engine == "transformers":
        return _download(settings.model)
    package = importlib.util.find_spec(settings.model) if settings.model.isidentifier() else None
    if package is None or package.origin is None:
        raise SettingsError(
            f"`pii.names`: the spaCy model {settings.model} is neither installed nor a folder. "
            f"Install it with: python -m spacy download {settings.model}"
        )
    return _spacy_data(Path(package.origin).parent)


def _spacy_data(folder: Path) -> Path:
    for config in (folder / "config.cfg", *sorted(folder.glob("*/config.cfg"))):
        if config.is_file():
            return config.parent
    raise SettingsError(f"`pii.names`: {folder} has no config.cfg, so it is not a spaCy model. Check `model`.")


def _download(name: str) -> Path:
    from huggingface_hub import snapshot_download

    wanted = ["*.json", "*.txt", "*.model", "model.safetensors"]
    for offline in (True, False):  # A copy at hand keeps its meaning, whatever the hub has since.
        try:
            folder = Path(
                snapshot_download(name, allow_patterns=wanted, ignore_patterns="*/*", local_files_only=offline)
            )
        except Exception:  # The hub's errors have no common base.
            continue
        if any(folder.glob("*.safetensors")):
            return folder
    raise SettingsError(
        f"`pii.names`: {name} is not a folder, and no model with safetensors weights could be downloaded under that "
        "name from the Hugging Face hub. Check the name and the connection."
    )


def _load_spacy(folder: Path) -> Analyze:
    import spacy
    from presidio_analyzer.nlp_engine import NerModelConfiguration, SpacyNlpEngine
    from presidio_analyzer.predefined_recognizers import SpacyRecognizer

    pipeline = spacy.load(folder, exclude=["tagger", "parser", "lemmatizer", "attribute_ruler", "morphologizer"])
    labels = {
        label for name, found in pipeline.pipe_labels.items() if name in ("ner", "entity_ruler") for label in found
    }
    mapping = {"PERSON": "PERSON", "PER": "PERSON", "GPE": "LOCATION", "LOC": "LOCATION", "LOCATION": "LOCATION"}
    if labels.isdisjoint(mapping):
        raise ValueError("it has no label for people or places")
    configuration = NerModelConfiguration(
        model_to_presidio_entity_mapping=mapping, labels_to_ignore=sorted(labels - set(mapping))
    )
    engine = SpacyNlpEngine(ner_model_configuration=configuration)
    engine.nlp = {"en": pipeline}  # Its own loader would download a model, and use a GPU whose results differ.
    recognizer = SpacyRecognizer()

    def analyze(text: str) -> list[Finding]:
        results = recognizer.analyze(text, list(NAMES), engine.process_text(text, "en"))
        return [Finding(result.start, result.end, result.entity_type) for result in results]

    return analyze


def _load_transformers(folder: Path) -> Analyze:
    from lake_core.stages.privacy.token_classifier import TokenClassifier

    return TokenClassifier(folder)
