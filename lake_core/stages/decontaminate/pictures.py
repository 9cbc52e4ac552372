"""The pictures of an eval file, hashed once in each process, and compared as near dedup compares them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np
import numpy.typing as npt

from lake_core.runtime.artifacts import Artifact
from lake_core.settings.images import MOST_PIXELS
from lake_core.stages.extract.files import read_records
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.images.likeness import HASH_BYTES, picture_hash
from lake_core.stages.images.pictures import grey_thumbnail
from lake_format.errors import SettingsError

_loaded: dict[tuple[str, str], "EvalPictures"] = {}


@dataclass(frozen=True)
class EvalPictures:
    hashes: npt.NDArray[np.uint64]  # a row for each picture

    def closest(self, own: bytes) -> tuple[str, float]:
        """The label of the picture that is most like this hash, and their Jaccard similarity."""
        words = np.frombuffer(own, np.uint64)
        both, either = (np.bitwise_count(bits).sum(axis=1) for bits in (self.hashes & words, self.hashes | words))
        best = int(np.argmax(both / either))
        return f"picture {best + 1}", float(both[best] / either[best])


def hash_of(file: bytes) -> bytes | None:
    grey = grey_thumbnail(file)
    return None if grey is None else picture_hash(grey)


def load_pictures(file: Artifact) -> EvalPictures:
    key = file.sha256, file.name
    if key not in _loaded:
        hashes = np.frombuffer(b"".join(_hashes_in(file)), np.uint64)
        _loaded[key] = EvalPictures(hashes.reshape(-1, HASH_BYTES // 8))
    return _loaded[key]


def _hashes_in(file: Artifact) -> Iterator[bytes]:
    with file.path().open("rb") as content:
        records = read_records(content, PurePath(file.name).name)
        for number, data in enumerate((data for record in records for data in pictures_of(record)), 1):
            if (found := hash_of(data)) is None:
                raise SettingsError(
                    f"Picture {number} of the eval set {file.name} cannot be decoded, or has over "
                    f"{MOST_PIXELS:,} pixels, so its copies would stay. Mend it, or take it out."
                )
            yield found


def pictures_of(record: RawRecord) -> list[bytes]:
    return [record.body] if record.form == "image" else list(_binary(record.fields))


def _binary(value: Any) -> Iterator[bytes]:
    """At any depth, since Hugging Face keeps a picture as a struct, and several as a list."""
    if isinstance(value, bytes) and value:
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _binary(inner)
