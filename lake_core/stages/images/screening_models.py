"""The models that screen pictures: from their makers' repositories on the Hugging Face Hub, or from a folder."""

import os
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lake_core.runtime.artifacts import local_sha256
from lake_core.runtime.hub import HubError, hub_file
from lake_core.runtime.loaded import loaded
from lake_format.errors import MissingExtraError, SettingsError

if TYPE_CHECKING:
    from lake_core.stages.images.ocr import TextReader

FOLDER_VARIABLE = "LAKE_IMAGE_MODELS"


@dataclass(frozen=True)
class ModelFile:
    repository: str
    revision: str
    name: str
    sha256: str

    def pinned(self) -> Self:
        """With the hash of the folder's file, if there is one. It needs no network."""
        own = self._in_folder()
        return replace(self, sha256=local_sha256(own.resolve()) or self.sha256) if own else self

    def path(self) -> Path:
        if not (find_spec("cv2") and find_spec("onnxruntime")):
            raise MissingExtraError.of("images", "Looking for faces and text in pictures")
        path = self._in_folder() or self._downloaded()
        if not path.is_file():
            raise SettingsError(f"{FOLDER_VARIABLE} is set, and {path} is missing. Fetch it with: {self._command}")
        if local_sha256(path.resolve()) != self.sha256:
            raise SettingsError(
                f"{path} does not have the SHA-256 {self.sha256}. Delete it and fetch it again. "
                f"If {FOLDER_VARIABLE} is set, it must give the same files on every machine of a build."
            )
        return path

    @property
    def _command(self) -> str:
        folder = f'"${FOLDER_VARIABLE}/{self.repository}"'
        return f"hf download {self.repository} {self.name} --revision {self.revision} --local-dir {folder}"

    def _in_folder(self) -> Path | None:
        folder = os.environ.get(FOLDER_VARIABLE)
        return Path(folder, self.repository, self.name).expanduser() if folder else None

    def _downloaded(self) -> Path:
        try:
            return hub_file(self.repository, self.name, self.revision)
        except HubError as error:
            raise SettingsError(
                f"Pictures cannot be screened: the model {self.repository} cannot be fetched from the Hugging Face "
                f"Hub ({error}). Check the connection, or set {FOLDER_VARIABLE} to a folder with the "
                "models, as docs/images.md describes. `images: {faces: keep, text: keep}` publishes them unscreened."
            ) from None


FACES = ModelFile(
    "opencv/face_detection_yunet",
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
TEXT_DETECTION = ModelFile(
    "PaddlePaddle/PP-OCRv6_small_det_onnx",
    "28fe5895c24fd108c19eb3e8479f4ab385fbfc62",
    "inference.onnx",
    "d73e0058b7a8086bbd57f3d10b8bcd4ff95363f67e06e2762b5e814fe9c9410e",
)
TEXT_RECOGNITION = ModelFile(
    "PaddlePaddle/PP-OCRv6_small_rec_onnx",
    "b8f84f0b80c529de40b4fbb3544b84fa7233a513",
    "inference.onnx",
    "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634",
)
ALPHABET = replace(
    TEXT_RECOGNITION, name="inference.yml", sha256="ab078671bb49f06228eadccd34f1bb501e157f7a047095ffb943ba81512c77d1"
)


@dataclass(frozen=True)
class TextModels:
    detection: ModelFile
    recognition: ModelFile
    alphabet: ModelFile

    @classmethod
    def pinned(cls) -> Self:
        return cls(TEXT_DETECTION.pinned(), TEXT_RECOGNITION.pinned(), ALPHABET.pinned())

    @property
    def hashes(self) -> list[str]:
        return [self.detection.sha256, self.recognition.sha256, self.alphabet.sha256]

    def reader(self) -> "TextReader":
        return loaded(self, self._load)

    def _load(self) -> "TextReader":
        paths = self.detection.path(), self.recognition.path(), self.alphabet.path()  # first: they name a missing extra
        from lake_core.stages.images.ocr import TextReader

        return TextReader(*paths)
