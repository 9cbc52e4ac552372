"""The forms in which a searched value and a text are compared."""

import string
import unicodedata
from functools import cache

_ASCII = bytes(range(128))
_MOST_REPLACED = 100  # one after another, which is quicker than looking up each character
_STROKED = dict(zip("øłđðħŧıØŁĐÐĦŦ", "olddhtiOLDDHT", strict=True))
_JOINED = {"æ": "ae", "œ": "oe", "þ": "th", "Æ": "Ae", "Œ": "Oe", "Þ": "Th"}
_PUNCTUATION = dict.fromkeys("‘’‚ʼʻ`´", "'") | dict.fromkeys("“”„«»", '"') | {"−": "-"}
# Accents, the optional vowels of Hebrew and Arabic, and variation selectors. Other marks are part of a spelling.
_ACCENTS = ((0x300, 0x36F), (0x591, 0x5C7), (0x64B, 0x65F), (0x1AB0, 0x1AFF), (0x1DC0, 0x1DFF), (0xFE00, 0xFE0F))
_PARTS_OF_SYLLABLES = frozenset(map(chr, (*range(0x1100, 0x1200), 0x3099, 0x309A, 0xFF9E, 0xFF9F)))
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalnum())
_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())


def plain(text: str) -> str:
    """Without accents, invisible characters or compatibility forms. Only the Latin alphabet keeps its case."""
    if text.isascii():
        return text
    others = set(text.encode(errors="replace").translate(None, _ASCII).decode())
    if not others.isdisjoint(_PARTS_OF_SYLLABLES) and (composed := unicodedata.normalize("NFKC", text)) != text:
        return plain(composed)
    changes = {character: bare for character in others if (bare := _plain_character(character)) != character}
    if len(changes) > _MOST_REPLACED:
        return text.translate(str.maketrans(changes))
    for character, bare in changes.items():
        text = text.replace(character, bare)
    return text


def letters(plain_text: str) -> bytes:
    """Its letters and digits alone, in lower case: what all ways of spacing and joining the same words share."""
    return plain_text.encode(errors="replace").translate(_LOWER, _NOT_LETTERS)


@cache
def _plain_character(character: str) -> str:
    if known := _PUNCTUATION.get(character):
        return known
    parts = unicodedata.normalize("NFKD", character)
    bare = "".join(part for part in parts if not any(first <= ord(part) <= last for first, last in _ACCENTS))
    return "".join(map(_plain_letter, unicodedata.normalize("NFC", bare)))


def _plain_letter(character: str) -> str:
    category = unicodedata.category(character)
    if character.isascii():
        return character
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category[0] in "PZ":
        return " " if category[0] == "Z" else "-" if category == "Pd" else ";"
    return "" if category == "Cf" else _STROKED.get(character) or _JOINED.get(character) or character.casefold()
