"""Card numbers, IBANs and US social security numbers. Presidio checks the digits of each."""

import re
from collections.abc import Iterator

from lake_core.base.pii import CARD, IBAN, SSN, Finding
from lake_core.stages.privacy.lookalikes import is_within_uuid
from lake_core.stages.privacy.recognizers.presidio import recognizer

# Neither part of a word, an amount or a fraction, nor a piece of a longer code such as a UUID.
_OPEN = r"(?<![A-Za-z0-9$€£¥])(?<!\d\.)"
_CLOSE = r"(?![A-Za-z0-9]|\.\d)"
_SHAPES = (
    r"\d{12,19}",
    r"\d{4}([ .-])\d{4}\1\d{4}\1\d{4}\1\d{1,3}",
    r"\d{4}([ .-])\d{4}\1\d{4}\1\d{1,7}",
    r"\d{4}([ .-])\d{6}\1\d{4,5}",
    r"\d{4}([ -])(?:\d{3}\1\d{3}\1\d{3}|\d{4}\1\d{4,5})",
    r"\d{6}([ -])\d{10,13}|\d{8} \d{8}",
)
_CARD_SHAPES = [re.compile(shape + _CLOSE + r"(?!-\d)", re.ASCII) for shape in _SHAPES]
_GROUPED = "|".join(_SHAPES[1:]).replace(r"\1", "[ .-]")  # with any mix of separators
_CARD_START = re.compile(rf"{_OPEN}(?=\d{{12}}|(?:{_GROUPED})(?!\d))(?<!\d-)(?=\d(?:[ .-]?\d){{11}})\d{{4}}", re.ASCII)
# The prefixes and lengths that the card networks issue.
_ISSUED = re.compile(
    r"4(?:\d{15}|\d{18})|(?:5[0-8]|2(?:22[1-9]|2[3-9]\d|[3-6]\d\d|7[01]\d|720|20[0-4])(?=\d{12}$)|6\d)\d{12}(?:\d\d)?"
    r"|3[47]\d{13}|3(?:0[0-5]|[689]\d)\d{11}(?:\d\d)?|35\d{14}|6[025]\d{17}"
)
_ONCE_ISSUED = re.compile(r"4\d{12}|(?:1800|2131)\d{11}")
_CARD_WORDS = (
    "card|credit|debit|visa|amex|maestro|diners|jcb|discover|payment|karte|carte|tarjeta|cartão|карт|卡|カード"
)
_CARD_CUE = re.compile(rf"{_CARD_WORDS}|c(?<![a-z]c)cn?(?![a-z])|p(?<![a-z]p)an(?![a-z])")
# With no cue, a number has 13 digits or more.
CARD_GATE = (
    rf"(?:^|\D)(?:\d{{12}}|(?:{_GROUPED})(?:\D|$))",
    rf"\d{{13}}|(?:^|\D)(?:{_GROUPED})(?:\D|$)|(?i:{_CARD_WORDS}|cc|pan)",
)
_OTHER_NUMBER = re.compile(r"(?:isbn|ean|upc|gtin|imei|sku|commit|[\d)] ?[=*×^])[^a-z]{0,6}$")

_SSN = re.compile(rf"{_OPEN}(?<!\d-)\d{{3}}([ .-]?)\d\d\1\d{{4}}{_CLOSE}(?!-\d| ?= ?-?\d)", re.ASCII)
_SSN_CUE = re.compile(r"(?<![a-z])(?:ssns?|ss ?#|itin)(?![a-z])|social[ _-]?sec|soc\.? sec|seguro social|my social")
SSN_GATE = r"(?:^|\D)\d{3}[ -]\d\d[ -]\d{4}(?:\D|$)|(?i:ssn|ss ?#|itin|soc)"

_IBAN = re.compile(r"(?<![A-Za-z0-9])(?=([A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,30}))", re.ASCII)
_GROUP = re.compile(r"[A-Za-z0-9]+")
_IBAN_DIGITS = 6  # the fewest, here and in the scan


def _before(text: str, place: int) -> str:
    return text[max(0, place - 56) : place].lower()


def find_cards(text: str, start: int, end: int) -> Iterator[Finding]:
    done = 0
    for opening in _CARD_START.finditer(text, start, end):
        place = opening.start()
        for shape in _CARD_SHAPES if place >= done else ():
            found = shape.match(text, place)
            if found and _is_card(text, found):
                done = found.end()
                yield Finding(place, done, CARD)
                break


def _is_card(text: str, found: re.Match[str]) -> bool:
    digits = found[0].replace(" ", "").replace(".", "").replace("-", "")
    before = _before(text, found.start())
    # One number in ten passes the check digit, so an unusual one needs a word to go with it.
    if _CARD_CUE.search(before + text[found.end() : found.end() + 32].lower()):
        is_likely = not digits.startswith(("978", "979")) and (digits[0] != "1" or digits.startswith("1800"))
    else:
        is_issued = bool(_ISSUED.fullmatch(digits) or _ONCE_ISSUED.fullmatch(digits))
        is_likely = is_issued and not (" " in found[0] and re.search(r"(?<!\d)\d{4} $", before))  # a row of figures
    if not is_likely or len(set(digits)) == 1 or not recognizer("CreditCardRecognizer").validate_result(digits):
        return False
    return not (_OTHER_NUMBER.search(before) or is_within_uuid(text, *found.span()))


def find_ssns(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in _SSN.finditer(text, start, end + 5):
        if found.end() > end:
            return
        among_figures = re.search(r"\d \d{3} \d\d \d{4}|\d{4} \d", text[max(0, found.start() - 2) : found.end() + 2])
        evident = found[1] == "-" or (found[1] == " " and not among_figures and found[0][0] not in "09")
        if (evident and _is_plausible(found[0])) or _SSN_CUE.search(_before(text, found.start())):
            yield Finding(*found.span(), SSN)


def _is_plausible(ssn: str) -> bool:
    """Presidio passes over the best-known example, but a reader cannot tell it from a real number."""
    return ssn == "123-45-6789" or not recognizer("UsSsnRecognizer").invalidate_result(ssn)


def find_ibans(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in _IBAN.finditer(text, start, end + 64):
        if found.start() >= end:
            return
        # Ordinary words may follow in the same way as its groups, so each place where it could end is tried.
        code = ""
        for group in _GROUP.finditer(text, found.start(), found.end(1) + 1):
            code += group[0].upper()
            could_be = 15 <= len(code) <= 34 and sum(map(str.isdigit, code)) >= _IBAN_DIGITS
            if could_be and recognizer("IbanRecognizer").validate_result(code):
                yield Finding(found.start(), group.end(), IBAN)
                break
