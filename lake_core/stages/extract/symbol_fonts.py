"""Fonts such as Symbol and Wingdings, in which the code of `m` draws something else."""

import re
from functools import cache

from mammoth.docx.dingbats import dingbats

_NAME = re.compile(r"(?:[A-Z]{6}\+)?(symbol|webdings|wingdings)[ -]?([23]?)(?:mt|ps|regular)?(?:[,-].*)?", re.I)
_PRIVATE = 0xF000  # Windows puts a symbol font's 256 codes here too


def is_symbol_font(font: str) -> bool:
    return bool(_table(font))


def from_symbol_font(text: str, font: str) -> str:
    """The text of any other font stays as it is."""
    return text.translate(_table(font)) if is_symbol_font(font) else text


def _table(font: str) -> dict[int, int]:
    found = _NAME.fullmatch(font)
    return _table_of(f"{found[1].title()} {found[2]}".strip()) if found else {}


@cache
def _table_of(family: str) -> dict[int, int]:
    codes = {code: character for (font, code), character in dingbats.items() if font == family}
    return codes | {_PRIVATE + code: character for code, character in codes.items()}
