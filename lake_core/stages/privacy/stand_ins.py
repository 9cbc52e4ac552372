"""What takes a finding's place in code and in JSON, where a placeholder's angle brackets would break the syntax."""

import math
import re
from bisect import bisect_right
from functools import cached_property

from lake_core.base import pii

_BLANKED = "REDACTED"
_FIXED = {pii.EMAIL: "redacted@example.com"}
_NUMBERS = (pii.PHONE, pii.CARD, pii.SSN, pii.IBAN, pii.NATIONAL_ID, pii.PASSPORT)
# Of a private key, which may be spread over several strings: an escape or an armour line stays, and base64 goes.
_KEY_PART = re.compile(r"(\\.|-{4,5}[A-Z0-9 ]+-{4,5})|[A-Za-z0-9+/]{8,}+={0,2}|[A-Za-z0-9+/]{2,7}={1,2}(?![\w\"'])")
_JSON_BEFORE, _JSON_AFTER = re.compile(rb"[:\[,]\s*-?\Z"), re.compile(rb"\s*[,}\]]")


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
    return found == stand_in(found, kind) or (
        kind in _NUMBERS and not re.search(r"[2-9]|[^\x00-\x7f]", found) and found.count("1") < 2
    )


class CodeWithin:
    """Of a text that is not all code. It reads the text once, however many findings that has."""

    def __init__(self, value: bytes) -> None:
        self._value, self._fences = value, [fence.end() for fence in re.finditer(b"```", value)]

    @cached_property
    def _json_from(self) -> float:
        opening = re.search(rb'[{\[]\s*["\d]', self._value)
        return opening.end() if opening else math.inf

    def holds(self, start: int, end: int) -> bool:
        """Within a fenced block, or as a number in JSON."""
        if bisect_right(self._fences, start) % 2:
            return True
        is_bare = self._value[start:end].isdigit() and _JSON_BEFORE.search(self._value, max(0, start - 40), start)
        return bool(is_bare and _JSON_AFTER.match(self._value, end) and self._json_from <= start)
