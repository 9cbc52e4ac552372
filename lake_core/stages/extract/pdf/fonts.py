"""Characters whose font does not say what they are. PDFium gives their codes, which may or may not be text."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from string import ascii_letters, digits, printable

from lake_core.stages.extract.pdf.characters import LOST, Characters
from lake_core.stages.extract.symbol_fonts import from_symbol_font, is_symbol_font

_COMMONEST = "etaoinsrlu"  # 60 to 75% of the letters of any language in the Latin script, and 38% by chance
_LATIN = ascii_letters + "".join(map(chr, range(0x100, 0x180)))
# Each has a script's usual letters.
_NATIONAL = ("cp1251", "cp1253", "cp1255", "cp1256", "gb2312", "shift_jis", "euc_kr")
_TEX_EXTENSION = dict(
    enumerate(
        "()[]⌊⌋⌈⌉{}⟨⟩|‖/\\()()[]⌊⌋⌈⌉{}⟨⟩/\\()[]⌊⌋⌈⌉{}⟨⟩/\\/\\⎛⎞⎡⎤⎣⎦⎢⎥⎧⎫⎩⎭⎨⎬⎪⏐"
        "⎝⎠⎜⎟⟨⟩⨆⨆∮∮⨀⨀⨁⨁⨂⨂∑∏∫⋃⋂⨄⋀⋁∑∏∫⋃⋂⨄⋀⋁∐∐ˆˆˆ˜˜˜[]⌊⌋⌈⌉{}√√√√√"
    )
) | dict.fromkeys(range(0x75, 0x7E), "")  # the stems of roots and arrows, and the tips of braces
_TEX_SYMBOLS = {0x0D: "◯", 0x30: "′", 0x36: "\u0338", 0x37: "", 0x68: "⟨", 0x69: "⟩", 0x6B: "‖"}
_TEX_LETTERS = {0x0F: "ϵ", 0x22: "ε", 0x23: "ϑ", 0x24: "ϖ", 0x25: "ϱ", 0x27: "φ", 0x40: "∂", 0x60: "ℓ", 0x7E: "\u20d7"}
_TEX_LETTERS |= {0x2C: "", 0x2D: ""}  # the hooks of arrows
_TEX_MATHS = (
    (re.compile(r"cmex|mathextension|[pt]xex", re.IGNORECASE), _TEX_EXTENSION),
    (re.compile(r"cmb?sy|mathsymbols|[pt]xb?sy$", re.IGNORECASE), _TEX_SYMBOLS),
    (re.compile(r"cmmi|mathitalic", re.IGNORECASE), _TEX_LETTERS),
)
# Where TeX's two encodings of text differ from Latin-1. Its bitmap fonts are the commonest fonts that lack a map.
_LIGATURES = ("ff", "fi", "fl", "ffi", "ffl")
_OT1 = dict(enumerate([*_LIGATURES, *"ıȷ`´ˇ˘¯˚¸ßæœøÆŒØ"], 0x0B)) | {0x7F: "¨"}
_T1 = (
    dict(enumerate([*"“”„«»–—", "", "0", "ı", "ȷ", *_LIGATURES], 0x10))
    | dict(enumerate("ĂĄĆČĎĚĘĞĹĽŁŃŇŊŐŔŘŚŠŞŤŢŰŮŸŹŽŻĲİđ§ăąćčďěęğĺľłńňŋőŕřśšşťţűůÿźžżĳ¡¿£", 0x80))
    | {0x7F: "-", 0xD7: "Œ", 0xF7: "œ", 0xFF: "ß"}
)
_TEX_SIGNS = {"\x84": "†", "\x85": "‡", "\x88": "•", "\x97": "™"}
# Adobe's private codes for small capitals and old-style figures lie this far above the plain ones.
_VARIANTS = 0xF700


class Fonts:
    """Judges each font of a document by what it has drawn so far."""

    def __init__(self) -> None:
        self._drawn: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._pooled: Counter[str] = Counter()

    def decode(self, page: Characters) -> None:
        """What cannot be told becomes `LOST`."""
        for index in page.between(0, 0).tolist():
            page.text[index] = LOST
        for index in page.between(0xF000, 0xF7FF).tolist():
            page.text[index] = _private(page.text[index], page.font(index))
        by_font = defaultdict(list)
        for index in page.unmapped.tolist():
            by_font[page.font(index)].append(index)
        unknown = {}
        for font, indices in by_font.items():
            codes = page.codes[indices].tolist()
            if table := next((table for name, table in _TEX_MATHS if name.search(font)), None):
                _replace(page, indices, [table.get(code, LOST) for code in codes])
            elif is_symbol_font(font) and max(codes) > 0xF000:
                continue
            else:
                unknown[font] = indices
                self._drawn[font].update(map(chr, codes))
                self._pooled.update(map(chr, codes))
        for font, indices in unknown.items():
            _replace(page, indices, self._read(page, font, indices))

    def _read(self, page: Characters, font: str, indices: list[int]) -> list[str]:
        drawn, given = self._drawn[font], [page.text[index] for index in indices]
        if "".join(drawn).isspace():
            return given
        # A font of headings or figures draws too little to tell by, so there the others speak for it.
        is_doubtful = "".join(drawn).isprintable() and (
            _count(drawn, ascii_letters) < 40 or _common_share(drawn) > 0.45
        )
        if not (_is_text(drawn) or (is_doubtful and _is_text(self._pooled))):
            return [LOST] * len(indices)
        if font:
            return [one if one.isprintable() else LOST for one in given]
        is_t1 = sum(drawn[chr(code)] for code in range(0x1B, 0x20)) >= sum(drawn[chr(code)] for code in range(11, 16))
        return [_from_tex(page, index, _T1 if is_t1 else _OT1) for index in indices]


def _replace(page: Characters, indices: list[int], texts: list[str]) -> None:
    for index, text in zip(indices, texts, strict=True):
        page.text[index] = text


def _is_text(drawn: Counter[str]) -> bool:
    """The numbers of glyphs give letters too, as `7KH` for `The`, but not those that a language uses."""
    total = drawn.total() - drawn[" "]
    wide = [one for one in drawn if one > "\xff"]
    if _count(drawn, wide) > max(3, total / 2):
        known = (_count(drawn, [one for one in wide if one.encode(name, "ignore")]) for name in _NATIONAL)
        return max(known) > 0.95 * _count(drawn, wide)
    is_latin = (
        _count(drawn, _LATIN + digits) > 0.6 * total and _count(drawn, set(_LATIN + printable)) > 0.85 * drawn.total()
    )
    return is_latin and _count(drawn, ascii_letters) >= 8 and _common_share(drawn) > 0.53


def _common_share(drawn: Counter[str]) -> float:
    return _count(drawn, _COMMONEST + _COMMONEST.upper()) / max(_count(drawn, ascii_letters), 1)


def _count(drawn: Counter[str], characters: Iterable[str]) -> int:
    return sum(map(drawn.__getitem__, characters))


def _from_tex(page: Characters, index: int, encoding: dict[int, str]) -> str:
    """Bitmap fonts cannot be told apart, and those for mathematics have other signs at these codes."""
    given = page.text[index]
    meant = encoding.get(int(page.codes[index]))
    if meant is None:
        return given if given.isprintable() else LOST
    if meant in ("–", "—", "“", "”"):
        return meant
    beside = (other for other in (index - 1, index + 1) if 0 <= other < len(page.text))
    in_word = any(chr(page.codes[other]).isalpha() and page.are_drawn_together(index, other) for other in beside)
    return meant if in_word else _TEX_SIGNS.get(given, LOST)


def _private(character: str, font: str) -> str:
    if ord(character) < _VARIANTS:
        return from_symbol_font(character, font)
    plain = chr(ord(character) - _VARIANTS)
    return plain if unicodedata.category(plain) in ("Ll", "Nd") else character
