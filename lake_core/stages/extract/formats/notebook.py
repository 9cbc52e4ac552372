"""Jupyter notebooks: the cells' text, in order. Outputs are left out."""

import re
from collections.abc import Iterator
from typing import Any

from lake_core.stages.extract.encodings import decode, unix_lines
from lake_core.stages.extract.records import RawRecord, document, unreadable
from lake_core.stages.extract.streams import LandedFile, Stream
from lake_core.stages.extract.values import parse_exactly

_PICTURE = re.compile(r"data:image/[\w+.-]+;base64,[A-Za-z0-9+/=]+")


def read(stream: Stream, landed: LandedFile) -> Iterator[RawRecord]:
    data = stream.whole("the notebook")
    try:
        notebook = parse_exactly(decode(data).strip("\x1a\0 \r\n"))
        cells = [cell for sheet in notebook.get("worksheets", [notebook]) for cell in sheet["cells"]]
        texts = [_joined(cell.get("source", cell.get("input", ""))) for cell in cells]
    except (ValueError, AttributeError, LookupError, TypeError):
        yield unreadable("the notebook is not valid JSON with a list of cells; save it again from Jupyter", data)
    else:
        yield document("\n\n".join(filter(None, texts)), {"notebook": notebook}, len(data))


def _joined(source: Any) -> str:
    return _PICTURE.sub("", unix_lines("".join(source))).strip("\n")
