"""Pictures as screening has changed them. Whoever asks for an erasure, or lands them again, may have only those."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from lake_core.erasure.find.hits import ScanResult
from lake_core.erasure.find.outputs import OutputGroup
from lake_core.erasure.find.pictures import note_picture, sketched
from lake_core.erasure.selectors import Selectors
from lake_core.erasure.tombstones import Tombstones
from lake_core.runtime.chunks import Records, read_output, rows_among
from lake_core.stages.images.pictures import grey_thumbnail
from lake_format.errors import DamagedError
from lake_format.schema import IMAGES


def search_covered(group: OutputGroup, at: int, selectors: Selectors) -> ScanResult:
    found = ScanResult()
    for file, record, image in _covered(group):
        note_picture(found, (at, file), record, image, selectors)
    return found


def covered_tombstones(group: OutputGroup, records: Records, blank: Tombstones) -> Tombstones:
    thumbnails = (grey_thumbnail(image) for _, _, image in _covered(group, records))
    greys = [grey for grey in thumbnails if grey is not None]
    return sketched(blank, greys) if greys else blank


def _covered(group: OutputGroup, records: Records | None = None) -> Iterator[tuple[int, int, bytes]]:
    """Each with its file and record. A source of images has one column, and a source of conversations the other."""
    for path, column in product(group.paths, ("image", IMAGES)):
        with suppress(DamagedError):  # as is one without the column
            table = read_output(group.store, path, ["file", "record", column]).drop_null()
            table = table if records is None else table.filter(rows_among(table, records))
            for file, record, value in zip(*table.to_pydict().values(), strict=True):
                yield from ((file, record, image) for image in (value if column == IMAGES else [value]))
