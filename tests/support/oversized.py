"""Small files that unpack to far more than their size, or that make a parser take far longer."""

import io
import zipfile
import zlib

import numpy as np
import pyarrow as pa

from tests.core.stages.extract.papers import pdf, wiki, workbook
from tests.core.stages.extract.samples import parquet


def pdf_of_336_megabytes():
    line, packer = b"BT /F 10 Tf 20 700 Td (Kiln) Tj ET\n", zlib.compressobj(9)
    packed = b"".join(packer.compress(line * 100_000) for _ in range(96)) + packer.flush()
    plain = pdf("Kiln")
    start, stop = plain.index(b"<</Length"), plain.index(b"\nendstream")
    return plain[:start] + b"<</Filter/FlateDecode/Length %d>>stream\n" % len(packed) + packed + plain[stop:]


def workbook_of_94_million_cells():
    """No cell gives its place, so the last is as far out as the longest row and the number of rows take it."""
    cell = b"<c><v>1</v></c>"
    rows = b"<row>" + cell * 16_000 + b"</row>" + (b"<row>" + cell + b"</row>") * 5_900
    sheet = b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>%b</sheetData></worksheet>'
    with zipfile.ZipFile(io.BytesIO(workbook())) as plain, zipfile.ZipFile(out := io.BytesIO(), "w") as changed:
        for name in plain.namelist():
            changed.writestr(
                name, sheet % rows if name.endswith("sheet1.xml") else plain.read(name), zipfile.ZIP_DEFLATED
            )
    return out.getvalue()


def parquet_of_100_million_booleans():
    flags = pa.ListArray.from_arrays([0, 100_000_000], pa.array(np.zeros(100_000_000, bool)))
    return parquet(pa.table({"text": ["Kiln"], "flags": flags}), compression="zstd")


def wiki_page_of_unclosed_tags():
    return wiki({"Kiln": "A kiln <b " * 40_000})


FILES = {
    "a.pdf": pdf_of_336_megabytes,
    "a.xlsx": workbook_of_94_million_cells,
    "a.parquet": parquet_of_100_million_booleans,
    "a.xml": wiki_page_of_unclosed_tags,
}
