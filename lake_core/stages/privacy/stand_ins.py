"""What takes a finding's place in code and in JSON, where a placeholder's angle brackets would break the syntax."""

import re
from bisect import bisect_right
from functools import cached_property

from lake_core.base import pii

_BLANKED = "REDACTED"
_FIXED = {pii.EMAIL: "redacted@example.com"}
_NUMBERS = (pii.PHONE, pii.CARD, pii.SSN, pii.IBAN, pii.NATIONAL_ID, pii.PASSPORT)
# Of a private key, which may be spread over several strings: an escape or an armour line stays, and base64 goes.
_KEY_PART = re.compile(r"(\\.|-{4,5}[A-Z0-9 ]+-{4,5})|[A-Za-z0-9+/]{8,}+={0,2}|[A-Za-z0-9+/]{2,7}={1,2}(?![\w\"'])")
_OTHER_DIGIT = re.compile("[2-9]")
_JSON_BEFORE, _JSON_AFTER = re.compile(rb'(?:":|\[|[\d"],)\s*\Z'), re.compile(rb"\s*[,}\]]")
_JSON_KEY = re.compile(rb'":\s*\Z')
_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"?|(\d++)')


def stand_in(found: str, kind: str) -> str:
    """A number keeps its shape, as a 1 and zeros."""
    if kind == pii.IP:
        return "2001:db8::1" if ":" in found else "192.0.2.1"
    if kind in _NUMBERS or (found.isascii() and found.isdigit()):
        zeros = re.sub(r"%[0-9A-Fa-f]{2}|\d", "0", re.sub(r"(?<!%)(?<!%\d)[A-Z]", "X", found))
        return zeros.replace("0", "1", 1)
    if kind == pii.SECRET and re.search(r"\n|\\n|----", found):
        return _KEY_PART.sub(lambda part: part[1] or _BLANKED, found)
    return _FIXED.get(kind, _BLANKED)


def is_stand_in(found: str, kind: str) -> bool:
    """Or a piece of one, as a number's zeros may be."""
    if kind in _NUMBERS and _OTHER_DIGIT.search(found):
        return False
    return found == stand_in(found, kind) or (kind in _NUMBERS and found.isascii() and found.count("1") < 2)


class Replacements:
    """For the findings of one text. It reads the text once, however many those are."""

    def __init__(self, value: bytes, *, is_code: bool = False, is_data: bool = False) -> None:
        """In data, such as a field or a label, there are no stand-ins: they could be taken for its values."""
        self._value, self._is_code, self._is_data = value, is_code, is_data

    def of(self, start: int, end: int, kind: str) -> bytes:
        is_code = not self._is_data and (self._is_code or bisect_right(self._fences, start) % 2 == 1)
        if self._is_json_number(start, end, _JSON_KEY if is_code else _JSON_BEFORE):
            return f'"{pii.placeholder(kind)}"'.encode()
        found = self._value[start:end].decode(errors="replace")
        return (stand_in(found, kind) if is_code else pii.placeholder(kind)).encode()

    @cached_property
    def _fences(self) -> list[int]:
        return [fence.end() for fence in re.finditer(b"```", self._value)]

    @cached_property
    def _bare_numbers(self) -> set[tuple[int, int]]:
        """Those outside strings, from where JSON may begin."""
        opening = re.search(rb'[{\[]\s*["\d]', self._value)
        tokens = _STRING_OR_NUMBER.finditer(self._value, opening.start()) if opening else ()
        return {token.span() for token in tokens if token[1]}

    def _is_json_number(self, start: int, end: int, before: re.Pattern[bytes]) -> bool:
        is_bare = self._value[start:end].isdigit() and before.search(self._value, max(0, start - 40), start)
        return bool(is_bare and _JSON_AFTER.match(self._value, end) and (start, end) in self._bare_numbers)
