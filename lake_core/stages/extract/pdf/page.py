"""The steps from a page's text layer to its text."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby

from lake_core.stages.extract.encodings import repair
from lake_core.stages.extract.pdf.accents import attach_accents, with_vowels_in_order
from lake_core.stages.extract.pdf.characters import LOST, Characters
from lake_core.stages.extract.pdf.fonts import Fonts
from lake_core.stages.extract.pdf.lines import spans_of, with_scripts
from lake_core.stages.extract.pdf.order import ReadingOrder, is_out_of_order, lines_of, take_marks

_LIGATURES = re.compile("[\ufb00-\ufb06]")
# But for `BREAK_HYPHEN`. The pieces of TeX's tall brackets have private codes from U+F8E5 on.
_NO_CHARACTER = re.compile("[\0\1\3-\x08\x0b-\x1f\x7f-\x9f\ue000-\uf8e4\ufffe\uffff]")
_BRACKET_PIECES = dict(zip(range(0xF8E5, 0xF8FF), "‾⏐⎯®©™⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪⎮⎞⎟⎠⎤⎥⎦⎫⎬⎭", strict=True))


def page_text(page: Characters, fonts: Fonts) -> str:
    """A character that cannot be decoded is `LOST`, and a hyphen at a line's end is `BREAK_HYPHEN`."""
    fonts.decode(page)
    attach_accents(page)
    text = "\n".join(_lines(page))
    text = _LIGATURES.sub(lambda found: unicodedata.normalize("NFKC", found[0]), repair(text))
    text = re.sub(r"◯c|c ?◯", "©", text) if "◯" in text else text  # as TeX draws it
    text = re.sub("[\uf8e5-\uf8fe]", lambda found: found[0].translate(_BRACKET_PIECES), text)
    return with_vowels_in_order(_NO_CHARACTER.sub(LOST, text.replace("\r", " ")), page)


def _lines(page: Characters) -> Iterator[str]:
    order = ReadingOrder(page, take_marks(page))
    for is_shuffled, lines in groupby(lines_of(spans_of(page)), partial(is_out_of_order, page=page)):
        if is_shuffled:
            yield from map(order.read, lines)
        else:
            yield with_scripts(list(chain(*lines)), page)
