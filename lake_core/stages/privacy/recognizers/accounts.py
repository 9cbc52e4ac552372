"""Card numbers, IBANs and US social security numbers. Presidio checks the digits of each."""

import re
import string
from collections.abc import Iterator
from itertools import pairwise

from stdnum.iso7064 import mod_97_10

from lake_core.base.pii import CARD, IBAN, SSN, Finding
from lake_core.stages.privacy.lookalikes import is_within_uuid
from lake_core.stages.privacy.recognizers import mathematics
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
_TIMESTAMP = re.compile(r"20[0-3]\d[01]\d[0-3]\d[0-2]\d[0-5]\d[0-5]\d")
_CARD_WORDS = (
    "card|credit|debit|visa|amex|maestro|diners|jcb|discover|payment|karte|carte|tarjeta|cartão|карт|卡|カード"
)
_CARD_CUE = re.compile(rf"{_CARD_WORDS}|c(?<![a-z\d]c)cn?(?![a-z]|\d\d)|p(?<![a-z]p)an(?![a-z])")
# With no cue, a number has 13 digits or more.
CARD_GATE = (
    rf"(?:^|\D)(?:\d{{12}}|(?:{_GROUPED})(?:\D|$))",
    rf"\d{{13}}|(?:^|\D)(?:{_GROUPED})(?:\D|$)|(?i:{_CARD_WORDS}|cc|pan)",
)
_OTHER_NUMBER = re.compile(r"(?:isbn|ean|upc|gtin|imei|sku|commit|[\d)] ?[=*×^])[^a-z]{0,6}$")
_NAMES_A_CARD = re.compile(rf"(?:{_CARD_WORDS}|\bcc)s?(?:[ _]?(?:number|num|no)s?)?(?: is)?[\s.:=#\"'(\[-]*\Z")
# Too weak to make a card of an unusual number, and enough to keep a usual one from being taken for a figure.
_PAYING = re.compile(
    r"(?<![a-z])(?:pay|paid|charg|bill(?!ion)|purchas|expir|exp\b(?!\()|cv[vc]|luhn|account|acct|bank)"
)
_COMPUTING = re.compile(
    r"(?<![a-z])(?:answer|solution|result|expected|truth|target|label|score|output|seed|checksum|coefficient|integer"
    r"|prime|factor(?:ial|i[sz]ation)?|divis\w+|multiple of|product of|sum of|fibonacci|sequence|squared?|digits of"
    r"|modul(?:o|us)|remainder|gcd|lcm)s?(?![a-z])|#### \Z"
)
_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")  # within a name such as groundTruth
_FRACTION_OR_SIGN = re.compile(r"(?:(?:^|[\s\[(,=])[-+]?\.|[\[(=,<$] ?[-+]|[\d.][eE][-+]|0x[\dA-Fa-f_]+_)\Z")
_TERM_BEFORE = re.compile(r"(?:(?:[\d)]|(?<![a-z])[a-z]) *[-+/x] *\(?|\s[-+]|\w\(+(?:-?\d+, ?)*|\$)\Z")
_TERM_AFTER = re.compile(
    r" ?[-+/x÷] ?\(?(?![01]?\d[/-]\d\d)[1-9](?!\d* [a-z]{3})|\\|\)?(?:\*\*?|\^)[\w(]"
    r"| is (?:an? |not )?(?:prime|divisible)"
)
_GROUP_BEFORE = re.compile(r"(?<!\w)(?=[A-F]*\d)([\dA-F]{4,9}) \Z")
_GROUPS_AFTER = re.compile(r"(?:(?: [\dA-F]{4}){2}| (?=[A-F]*\d)(?=\d*[A-F])[\dA-F]{4}|(?: [\dA-F]{8,9}){2})(?!\w)")
# Neither a time in milliseconds nor a phone, which stand beside cards in tables.
_LONG_NUMBER = r"(?<![\d.+])(?!1[0-7]\d{11}(?!\d))(\d{12,}+)"
_LONG = re.compile(_LONG_NUMBER)
_OPENS_OR_SPACED = re.compile(r"(?:[\[{(]|\d{5} +\d{5,} )\Z")
_LONG_BEFORE, _LONG_AFTER = re.compile(rf"{_LONG_NUMBER}[,;]?\s*\Z"), re.compile(rf"[,;]?\s*{_LONG_NUMBER}")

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
    has_cue = bool(_CARD_CUE.search(before + text[found.end() : found.end() + 32].lower()))
    if has_cue:
        is_likely = not digits.startswith(("978", "979")) and (digits[0] != "1" or digits.startswith("1800"))
        is_likely = is_likely and not _TIMESTAMP.fullmatch(digits)
    else:
        is_likely = _is_issued(digits)
    if not is_likely or len(set(digits)) == 1:
        return False
    if _OTHER_NUMBER.search(before) or is_within_uuid(text, *found.span()):
        return False
    if _is_a_figure(found[0], *mathematics.around(text, *found.span()), has_cue=has_cue):
        return False
    return bool(recognizer("CreditCardRecognizer").validate_result(digits))


def _is_issued(digits: str) -> bool:
    return bool(_ISSUED.fullmatch(digits) or _ONCE_ISSUED.fullmatch(digits))


def _could_be_a_card(written: str) -> bool:
    digits = written.replace(" ", "")
    return _is_issued(digits) and bool(recognizer("CreditCardRecognizer").validate_result(digits))


def _is_a_figure(written: str, before: str, after: str, *, has_cue: bool) -> bool:
    """About one in thirty numbers of 16 digits could be a card, and mathematics and code are full of them."""
    if _NAMES_A_CARD.search(before.lower()):
        return False
    if written.isdigit() and (_FRACTION_OR_SIGN.search(before) or mathematics.is_in_a_formula(written, before, after)):
        return True
    if has_cue or _PAYING.search(f"{before} {after}".lower()):
        return False
    if " " in written and _is_in_a_row(written, before, after):
        return True
    if written.isdigit() and (_is_a_term(before, after) or _COMPUTING.search(_CAPITAL.sub(" ", before).lower())):
        return True
    return mathematics.is_among_figures(written, before, after, _has_a_card)


def _has_a_card(row: str) -> bool:
    return any(map(_could_be_a_card, (row[:19], row[-19:], *row.split())))


def _is_in_a_row(written: str, before: str, after: str) -> bool:
    """Its groups rise in small or equal steps, or there are more of them than another card explains."""
    steps = [int(right) - int(left) for left, right in pairwise(written.split())]
    rises = len(steps) > 2 and min(steps) > 0 and (sum(steps) < 1000 or len(set(steps)) == 1)
    group = _GROUP_BEFORE.search(before)
    if rises or (group and len(group[1]) == written.index(" ")):
        return True
    return bool(_GROUPS_AFTER.match(after)) and not _could_be_a_card(after[1:20])


def _is_a_term(before: str, after: str) -> bool:
    """Of a sum, a quotient or a sequence. Or it is the argument of a call."""
    # The reach may cut a number short.
    left = before.lstrip(string.digits) if len(before) == mathematics.REACH else before
    right = after.rstrip(string.digits) if len(after) == mathematics.REACH else after
    others = [_could_be_a_card(other) for other in _LONG.findall(f"{left} {right}")]
    if 2 * sum(others) >= max(1, len(others)):  # a list of cards
        return False
    is_listed = _LONG_BEFORE.search(before) or _LONG_AFTER.match(after) or (others and _OPENS_OR_SPACED.search(before))
    return bool(is_listed or _TERM_BEFORE.search(before) or _TERM_AFTER.match(after))


def find_ssns(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in _SSN.finditer(text, start, end + 5):
        if found.end() > end:
            return
        among_figures = re.search(r"\d \d{3} \d\d \d{4}|\d{4} \d", text[max(0, found.start() - 2) : found.end() + 2])
        evident = found[1] == "-" or (found[1] == " " and not among_figures and found[0][0] not in "09")
        is_likely = evident and _is_plausible(found[0]) and not _is_mathematics(text, found)
        if is_likely or _SSN_CUE.search(_before(text, found.start())):
            yield Finding(*found.span(), SSN)


def _is_mathematics(text: str, ssn: re.Match[str]) -> bool:
    place = ssn[0], *mathematics.around(text, *ssn.span())
    return mathematics.is_in_a_formula(*place) or mathematics.is_among_figures(*place, _SSN.search)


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
            # The check digits come first, since few words pass them, and Presidio takes seconds to import.
            if (
                could_be
                and mod_97_10.is_valid(code[4:] + code[:4])
                and recognizer("IbanRecognizer").validate_result(code)
            ):
                yield Finding(found.start(), group.end(), IBAN)
                break
