"""A page's characters, in PDFium's order, and where each is drawn."""

import ctypes
import math
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import numpy.typing as npt
import pypdfium2 as pdfium

BREAK_HYPHEN = "\x02"  # PDFium's mark for a hyphen at a line's end. It gives no line break after it
LOST = "\ufffd"

Indices = npt.NDArray[np.intp]

_raw = pdfium.raw


def _unchecked(function: Any, result: Any) -> Callable[..., Any]:
    """The same function with pointers as plain integers. It is called for every character, and this halves its cost."""
    arguments = [ctypes.c_int if one is ctypes.c_int else ctypes.c_void_p for one in function.argtypes]
    return ctypes.cast(function, ctypes.PYFUNCTYPE(result, *arguments))


_code = _unchecked(_raw.FPDFText_GetUnicode, ctypes.c_uint)
_origin = _unchecked(_raw.FPDFText_GetCharOrigin, ctypes.c_int)
_is_unmapped = _unchecked(_raw.FPDFText_HasUnicodeMapError, ctypes.c_int)
_text_object = _unchecked(_raw.FPDFText_GetTextObject, ctypes.c_void_p)


class Characters:
    """Places are in points, turned so that most of the text runs from left to right, with `y` upwards."""

    def __init__(self, page: pdfium.PdfPage, layer: pdfium.PdfTextPage) -> None:
        self._page, self._layer = page, layer.raw
        self._address = address = ctypes.cast(layer.raw, ctypes.c_void_p).value
        self._matrix, self._rectangle = _raw.FS_MATRIX(), _raw.FS_RECTF()
        count = layer.count_chars()
        every = range(count)
        codes = np.fromiter(map(_code, repeat(address), every), np.uint32, count)
        self.codes = np.where(codes > 0x10FFFF, ord(LOST), codes)
        self.text = list(map(chr, self.codes.tolist()))  # each step mends its entries, and empties those that it moves
        self.unmapped = np.flatnonzero(np.fromiter(map(_is_unmapped, repeat(address), every), np.int8, count) > 0)

        origins = np.zeros((2, count))
        x_at, y_at = (range(row.ctypes.data, row.ctypes.data + row.nbytes, row.itemsize) for row in origins)
        sum(map(_origin, repeat(address), every, x_at, y_at))
        printed = np.flatnonzero(self.codes > 32)
        turns = Counter(map(self._quarter_turns, printed[:: len(printed) // 9 + 1].tolist()))
        self._cos, self._sin = ((1, 0), (0, 1), (-1, 0), (0, -1))[turns.most_common(1)[0][0] if turns else 0]
        self.x, self.y = self._turned(*origins)

    def between(self, first: int, last: int) -> Indices:
        """The characters that PDFium gave a code in this range."""
        return np.flatnonzero((self.codes >= first) & (self.codes <= last))

    def size(self, index: int) -> float:
        """Of its font as it is drawn, or 0 if it does not run the way of the page."""
        matrix = self._matrix
        _raw.FPDFText_GetMatrix(self._layer, index, matrix)
        along, across = self._turned(matrix.a, matrix.b)
        if abs(across) > abs(along) / 10:
            return 0
        return abs(_raw.FPDFText_GetFontSize(self._layer, index) * self._turned(matrix.c, matrix.d)[1])

    def extent(self, index: int) -> tuple[float, float]:
        """The left and right of the room that it takes."""
        box = self._rectangle
        _raw.FPDFText_GetLooseCharBox(self._layer, index, box)
        one, other = self._turned(box.left, box.bottom)[0], self._turned(box.right, box.top)[0]
        return (one, other) if one <= other else (other, one)

    def middle(self, index: int) -> tuple[float, float]:
        """Of its ink."""
        left, right, bottom, top = (ctypes.c_double() for _ in range(4))
        _raw.FPDFText_GetCharBox(self._layer, index, left, right, bottom, top)
        return self._turned((left.value + right.value) / 2, (bottom.value + top.value) / 2)

    def font(self, index: int) -> str:
        """A bitmap font has no name."""
        name = ctypes.create_string_buffer(128)
        _raw.FPDFText_GetFontInfo(self._layer, index, name, len(name), None)
        return name.value.decode("latin-1")

    def are_drawn_together(self, index: int, other: int) -> bool:
        return _text_object(self._address, index) == _text_object(self._address, other)

    def is_generated(self, index: int) -> bool:
        """Whether it is a space or a line break that PDFium inferred."""
        return _raw.FPDFText_IsGenerated(self._layer, index) == 1

    def has_rule(self, left: float, right: float, bottom: float, top: float) -> bool:
        """Whether a thin line of about this width is drawn between these heights."""
        lefts, rights, heights = self._rules
        slack = (top - bottom) / 2
        is_as_wide = (abs(lefts - left) < slack) & (abs(rights - right) < slack)
        return bool(np.any(is_as_wide & (bottom < heights) & (heights < top)))

    @cached_property
    def _rules(self) -> npt.NDArray[np.float64]:
        rules = []
        for drawing in self._page.get_objects([_raw.FPDF_PAGEOBJ_PATH, _raw.FPDF_PAGEOBJ_IMAGE], max_depth=1):
            left, bottom, right, top = drawing.get_bounds()
            (x0, y0), (x1, y1) = self._turned(left, bottom), self._turned(right, top)
            if abs(y1 - y0) < 2:
                rules.append((min(x0, x1), max(x0, x1), (y0 + y1) / 2))
        return np.array(rules).reshape(-1, 3).T

    def _quarter_turns(self, index: int) -> int:
        _raw.FPDFText_GetMatrix(self._layer, index, self._matrix)
        angle = math.atan2(self._matrix.b, self._matrix.a)
        return 0 if math.isnan(angle) else round(angle / (math.pi / 2)) % 4

    def _turned(self, x: Any, y: Any) -> tuple[Any, Any]:
        return x * self._cos + y * self._sin, y * self._cos - x * self._sin
