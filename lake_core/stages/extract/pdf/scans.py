"""Reading the pages of a PDF that are only pictures."""

import statistics
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

import pypdfium2 as pdfium
from PIL import Image

from lake_core.stages.extract.confined import OverLimit, confined
from lake_core.stages.extract.formats.pdf import record_of
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.images.screening_models import TextModels

if TYPE_CHECKING:
    from lake_core.stages.images.layout import Line

_LONG_SIDE = 1760  # pixels: 150 to the inch on A4
_SECONDS_A_PAGE = 30
_COLUMN_CHARACTERS = 25  # in the usual line of a column of text. A table's cells have fewer


def with_scans_read(record: RawRecord, models: TextModels) -> RawRecord:
    assert record.scans
    reader, texts = models.reader(), {}
    for number in record.scans.pages:
        try:
            page = confined(_rendered, record.scans.pdf, number, seconds=_SECONDS_A_PAGE)
        except (OverLimit, pdfium.PdfiumError):
            continue  # it is still reported as a page without text
        texts[number] = "\n".join(_in_reading_order(reader.rows(page), page.width / 2))
    read = record_of(record.scans.pdf, texts)
    own = {name: getattr(read, name) for name in ("form", "body", "fields", "reason", "detail", "remarks", "scans")}
    return replace(record, **own)


def _rendered(data: bytes, number: int) -> Image.Image:
    with closing(pdfium.PdfDocument(data)) as pdf, closing(pdf[number]) as page:
        return page.render(scale=_LONG_SIDE / max(page.get_size())).to_pil().convert("RGB")


def _in_reading_order(rows: Sequence[Sequence["Line"]], middle: float) -> Iterator[str]:
    """Two columns are read one after the other, between the rows that cross the page's middle."""
    block: list[Sequence[Line]] = []
    for row in rows:
        if any(line.corners[0, 0] + line.height < middle < line.corners[1, 0] - line.height for line in row):
            yield from _of_block(block, middle)
            yield _joined(row)
            block = []
        else:
            block.append(row)
    yield from _of_block(block, middle)


def _of_block(rows: Sequence[Sequence["Line"]], middle: float) -> list[str]:
    sides = (
        [[line for line in row if (line.corners[:, 0].mean() > middle) == right] for row in rows] for right in (0, 1)
    )
    left, right = ([_joined(row) for row in side if row] for side in sides)
    are_columns = all(
        len(side) > 2 and statistics.median(map(len, side)) >= _COLUMN_CHARACTERS for side in (left, right)
    )
    return left + right if are_columns else [*map(_joined, rows)]


def _joined(row: Sequence["Line"]) -> str:
    return " ".join(line.text for line in row)
