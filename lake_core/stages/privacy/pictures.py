"""How a source's pictures are screened, as a part of the `screened` stage."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from lake_core.base.pii import FACE, Finding
from lake_core.runtime.loaded import loaded
from lake_core.settings.images import ImageSettings
from lake_core.stages.images.screening_models import FACES, ModelFile, TextModels
from lake_format.schema import IMAGES, column_type

if TYPE_CHECKING:
    from lake_core.stages.images.faces import FaceDetector
    from lake_core.stages.images.ocr import TextReader

RECOGNISED = "recognised_text"  # a column of the stage's output that is never published; null if nothing was read


@dataclass
class ScreenedPictures:
    """One record's."""

    files: list[bytes]
    is_changed: bool
    found: Counter[str]
    text: str | None


@dataclass(frozen=True)
class PictureScreening:
    column: str  # `image`, or a conversation's `images`
    settings: ImageSettings
    faces: ModelFile | None
    text: TextModels | None

    @classmethod
    def of(cls, column: str, settings: ImageSettings) -> Self | None:
        faces = FACES.pinned() if settings.faces != "keep" else None
        text = TextModels.pinned() if settings.text != "keep" else None
        return cls(column, settings, faces, text) if faces or text or column == IMAGES else None

    def identity(self) -> dict[str, Any]:
        return {
            "faces": [self.settings.faces, self.faces and self.faces.sha256],
            "text": [self.settings.text, self.text and self.text.hashes],
            "sizes": [self.settings.max_pixels, self.settings.resize],
        }

    def drops(self, kind: str) -> bool:
        return (self.settings.faces if kind == FACE else self.settings.text) == "drop"

    def files(self, batch: pa.RecordBatch) -> Iterator[tuple[int, list[bytes]]]:
        """Of each row that has any."""
        for row, value in enumerate(batch[self.column].to_pylist()):
            if value:
                yield row, value if isinstance(value, list) else [value]

    def columns(self, batch: pa.RecordBatch, results: Mapping[int, ScreenedPictures]) -> dict[str, pa.Array]:
        """A picture is stored again only if it has changed."""
        rows, is_list = [results.get(row) for row in range(len(batch))], self.column == IMAGES
        changed = [(one.files if is_list else one.files[0]) if one and one.is_changed else None for one in rows]
        kind = column_type("list<binary>" if is_list else "binary")
        return {
            self.column: pa.array(changed, kind),
            RECOGNISED: pa.array([one and one.text for one in rows], pa.string()),
        }

    def screen(self, files: list[bytes], find: Callable[[str], list[Finding]]) -> ScreenedPictures:
        faces, reader = self.models()
        given, files = files, [*map(self._prepared, files)] if self.column == IMAGES else files
        if not (faces or reader):
            return ScreenedPictures(list(files), files != given, Counter(), None)
        from lake_core.stages.images.covering import covered

        results = [covered(file, faces, reader, find) for file in files]
        is_read_whole = reader and not self.settings.resize  # else an erasure reads the original
        return ScreenedPictures(
            [result.file or file for result, file in zip(results, files, strict=True)],
            files != given or any(result.file for result in results),
            sum((result.found for result in results), Counter()),
            "\n\n".join(result.text for result in results) if is_read_whole else None,
        )

    def _prepared(self, file: bytes) -> bytes:
        """A conversation's picture, as `heuristics` leaves one of a source of images."""
        from lake_core.stages.images.pictures import decode, resized

        picture, side = decode(file, self.settings.max_pixels), self.settings.resize
        return (resized(picture, side) if side and min(picture.width, picture.height) > side else picture).stripped

    def models(self) -> tuple["FaceDetector | None", "TextReader | None"]:
        faces = self.faces
        detector = loaded(faces, lambda: _face_detector(faces)) if faces else None
        return detector, self.text.reader() if self.text else None


def _face_detector(model: ModelFile) -> "FaceDetector":
    path = model.path()  # first, since it names a missing extra
    from lake_core.stages.images.faces import FaceDetector

    return FaceDetector(path)
