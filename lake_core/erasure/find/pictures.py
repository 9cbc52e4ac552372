"""Finding the pictures that `--image` gives, and their copies."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import product

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from lake_core.erasure.find.files import Place
from lake_core.erasure.find.hits import Cause, Hit, ScanResult
from lake_core.erasure.find.outputs import OutputGroup
from lake_core.erasure.find.reading import FileGroup
from lake_core.erasure.selectors import Selector, Selectors
from lake_core.erasure.tombstones import Tombstones
from lake_core.runtime.chunks import read_output
from lake_core.stages.decontaminate.pictures import pictures_of
from lake_core.stages.images import likeness
from lake_core.stages.images.crops import CopyFinder, Likeness
from lake_core.stages.images.pictures import grey_thumbnail
from lake_format.errors import DamagedError, MissingObjectError
from lake_format.schema import IMAGES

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


def search_covered(group: OutputGroup, at: int, selectors: Selectors) -> ScanResult:
    """Among the pictures as screening has changed them, since whoever asks may have only the published one."""
    found = ScanResult()
    for path, column in product(group.paths, ("image", IMAGES)):
        with suppress(DamagedError):  # as is one without the column
            table = read_output(group.store, path, ["file", "record", column])
            for file, record, value in zip(*table.drop_null().to_pydict().values(), strict=True):
                images = value if column == IMAGES else [value]
                for hit in (hit for image in images for hit in picture_hits(image, selectors) or ()):
                    found.note((at, file), record, hit)
                    found.matched.update(() if hit.cause == Cause.NEAR else hit.selectors)
    return found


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
    greys = (grey for one in selectors for grey in (_grey(one), _grey(one)[:, ::-1]))
    hashes = pa.array(map(likeness.picture_hash, greys), pa.binary())
    sketches = frozenset(sketch.tobytes() for sketch in blank.sketch(*likeness.features(hashes)))
    return Tombstones(blank.salt, sketches={"picture": sketches})


@lru_cache(maxsize=1)
def _finders(selectors: Selectors) -> list[tuple[Selector, CopyFinder]]:
    return [(one, CopyFinder(_grey(one))) for one in sorted(selectors)]


def _grey(selector: Selector) -> Grey:
    return np.frombuffer(selector.thumbnail, np.uint8).reshape(likeness.SIDE, likeness.SIDE)
