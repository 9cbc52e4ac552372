"""Finding the pictures that `--image` gives, and their copies."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.erasure.find.files import Place
from lake_core.erasure.find.hits import SUSPECTED, Cause, Hit, ScanResult
from lake_core.erasure.find.reading import FileGroup
from lake_core.erasure.selectors import Selector, Selectors
from lake_core.erasure.tombstones import Tombstones
from lake_core.stages.decontaminate.pictures import pictures_of
from lake_core.stages.images import likeness
from lake_core.stages.images.crops import CopyFinder, Likeness
from lake_core.stages.images.pictures import grey_thumbnail
from lake_format.errors import DamagedError, MissingObjectError

Grey = npt.NDArray[np.uint8]


def picture_hits(image: bytes, selectors: Selectors) -> list[Hit] | None:
    """None if it cannot be decoded. One that is only alike is left for a person to judge."""
    if (grey := grey_thumbnail(image)) is None:
        return None
    hits = []
    for selector, finder in _finders(selectors):
        found = Likeness.SAME if grey.tobytes() == selector.thumbnail else finder.likeness(grey)
        if found:
            hits.append(Hit("image" if found == Likeness.SAME else Cause.NEAR, selectors=frozenset([selector])))
    return hits


def note_picture(found: ScanResult, place: Place, record: int, image: bytes, selectors: Selectors) -> None:
    for hit in picture_hits(image, selectors) or ():
        found.note(place, record, hit)
        found.matched.update(() if hit.cause in SUSPECTED else hit.selectors)


def pictures_in_files(group: FileGroup, selectors: Selectors) -> dict[Place, Selectors]:
    """For eval sets: the selectors that a picture of each file matches."""
    found: dict[Place, Selectors] = {}
    for place in group.files:
        with suppress(MissingObjectError, DamagedError):  # an erasure does not wait for its repair
            images = (image for batch in group.batches(place) for one in batch for image in pictures_of(one.record))
            hits = (hit for image in images for hit in picture_hits(image, selectors) or ())
            found[place] = frozenset(one for hit in hits if hit.cause != Cause.NEAR for one in hit.selectors)
    return found


def picture_tombstones(blank: Tombstones, selectors: Iterable[Selector]) -> Tombstones:
    """By these, a given picture is held if it lands later, mirrored or not."""
    return sketched(blank, (grey for one in selectors for grey in (_grey(one), _grey(one)[:, ::-1])))


def sketched(blank: Tombstones, greys: Iterable[Grey]) -> Tombstones:
    hashes = pa.array(map(likeness.picture_hash, greys), pa.binary())
    sketches = frozenset(sketch.tobytes() for sketch in blank.sketch(*likeness.features(hashes)))
    return Tombstones(blank.salt, sketches={"picture": sketches})


@lru_cache(maxsize=1)
def _finders(selectors: Selectors) -> list[tuple[Selector, CopyFinder]]:
    return [(one, CopyFinder(_grey(one))) for one in sorted(selectors)]


def _grey(selector: Selector) -> Grey:
    return np.frombuffer(selector.thumbnail, np.uint8).reshape(likeness.SIDE, likeness.SIDE)
