"""The `heuristics` stage of a source of images."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from lake_core.runtime.document_stage import DocumentStage, Measure, Verdicts
from lake_core.settings.images import ImageSettings
from lake_core.stages.images.likeness import picture_hash

if TYPE_CHECKING:
    from lake_core.stages.images.pictures import Picture

# The setting behind each rule, for the warning that a rule removed most of a source.
_RULE_SETTINGS = {
    "too_many_pixels": "images.max_pixels",
    "too_small": "images.min_side",
    "aspect_ratio": "images.max_aspect_ratio",
    "blank": "images.min_contrast",
}

_COLUMNS = {"image": pa.binary(), "width": pa.int32(), "height": pa.int32(), "picture_hash": pa.binary()}


@dataclass(frozen=True)
class ImageChecks(DocumentStage):
    name = "heuristics"
    version = 1
    reads = ("image",)
    libraries = ("pillow",)
    writes = tuple(_COLUMNS)

    settings: ImageSettings

    def setting_behind(self, rule: str) -> str:
        return _RULE_SETTINGS.get(rule, "images")

    def identity(self) -> Mapping[str, Any]:
        return {"images": self.settings.model_dump(mode="json", exclude_none=True, exclude={"faces", "text"})}

    def warm_up(self) -> None:
        import lake_core.stages.images.pictures  # noqa: F401

    def judge(self, batch: pa.RecordBatch) -> Verdicts:
        from lake_core.stages.images.pictures import resized

        rules: list[str | None] = []
        rows: list[tuple[Any, ...]] = []
        counts, side = Counter(metadata_stripped=0), self.settings.resize
        for data in batch["image"].to_pylist():
            picture, measures = self._examine(data)
            rules.append(next((measure.rule for measure in measures if not measure.passed), None))
            if picture is None or rules[-1]:
                rows.append((None, None, None, None))
                continue
            counts["metadata_stripped"] += picture.stripped != data
            if side and min(picture.width, picture.height) > side:
                picture = resized(picture, side)
                counts["resized"] += 1
            changed = picture.stripped if picture.stripped != data else None
            likeness = picture_hash(np.asarray(picture.thumbnail.convert("L")))
            rows.append((changed, picture.width, picture.height, likeness))
        columns = {name: pa.array([row[n] for row in rows], kind) for n, (name, kind) in enumerate(_COLUMNS.items())}
        return Verdicts(pa.array(rules, pa.string()), columns, dict(counts))

    def measure(self, document: pa.RecordBatch) -> list[Measure]:
        return self._examine(document["image"][0].as_py())[1]

    def _examine(self, data: bytes | None) -> tuple["Picture | None", list[Measure]]:
        from lake_core.stages.images import pictures

        limits = self.settings
        try:
            picture = pictures.decode(data or b"", limits.max_pixels)
        except pictures.TooManyPixels:
            return None, [Measure("too_many_pixels", "more", f"at most {limits.max_pixels:,}", False)]
        except pictures.Undecodable:
            return None, [Measure("undecodable", "does not decode", "a whole image in a known format", False)]
        short, long = sorted((picture.width, picture.height))
        aspect, contrast = long / short, picture.contrast
        return picture, [
            Measure("too_many_pixels", short * long, f"at most {limits.max_pixels:,}", True),
            Measure("too_small", short, f"at least {limits.min_side}", short >= limits.min_side),
            Measure("aspect_ratio", aspect, f"at most {limits.max_aspect_ratio:g}", aspect <= limits.max_aspect_ratio),
            Measure("blank", contrast, f"at least {limits.min_contrast}", contrast >= limits.min_contrast),
        ]
