"""Phone numbers: with a country code, in a telling national shape, or beside a word such as "tel".

Presidio's own recognizer takes prices, sums and years for phone numbers, and takes a millisecond for each.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from lake_core.base.pii import PHONE, Finding
from lake_core.stages.privacy.lookalikes import is_within_uuid
from lake_core.stages.privacy.recognizers import mathematics
from lake_core.stages.privacy.recognizers.addresses import DOTTED_QUAD

FEWEST_DIGITS = 7
_MOST_DIGITS = 15
_REACH = 48

RUN = re.compile(r"(?:\(?\+ ?\(?|\()?\d++(?:(?:[ .-]?\(|\)[ .-]?| ?[/-] ?|[ .])\d++)*+", re.ASCII)
_GROUP = re.compile(r"\d+", re.ASCII)
_EXTENSION = re.compile(r",? ?(?:x|ext\.?|extension) ?\d{1,6}(?!\d)", re.IGNORECASE)
_NORTH_AMERICAN = re.compile(
    r"(?:(?<![\d$€£])|(?<=\d)(?=\(\d{3}\) ?\d{3}-\d{4}))(?<![\d][.-])(?:(?:\+|00)?1[ .-]?)?"
    r"(?:\(\d{3}\)[ .-]{0,3}\d{3}(?: - |[ .-])?|[2-9]\d\d(?:[ /-]\d{3}-|\.\d{3}\.))\d{4}(?!\d|[.-]\d| ?= ?-?\d)",
    re.ASCII,
)
# So usual a shape that the country's numbering plan, which is slow to load, need not be asked.
_PLAINLY_INTERNATIONAL = re.compile(r"\(?\+(?!.*000 ?000)(?=\d{1,3}\D+\d+\D+\d)[1-9](?:\D{0,2}\d){9,11}", re.ASCII)
_NATIONAL = re.compile(
    r"(?:1 )?[2-9]\d\d [2-9]\d\d \d{4}|\(0\d{1,4}\) ?\d{3,4}[ -]?\d{3,4}|0[1-9]\d{0,3}(?: \d{2,4}){2,4}"
    r"|0[1-9](?:\.\d\d){4}|0[1-9]\d{0,2}-\d{3,4}-\d{4}|07\d{3} \d{6}|00[1-9]\d{0,2}(?:[ -]\d{2,4}){3,4}"
)
_PRIVATE_ADDRESS = re.compile(r"(?:10|127|172|192)(?:\.\d{1,3}){3}")
_YEAR = r"(?:1[89]|20)\d\d"
_DAY = r"(?:[0-2]?\d|3[01])"
_NOT_A_PHONE = re.compile(
    rf"\(?(?:{_YEAR}([./-]){_DAY}\1{_DAY}|{_DAY}([./-]) ?{_DAY}\2 ?{_YEAR})(?!\d|[./-]\d).*"  # dates
    rf"|\(?{_YEAR}(?: ?[/-] ?| ){_YEAR}|(?:\d\d? )?\(?{_YEAR}\)? \(?\d\d?(?: \d\d?)?|\d+ \({_YEAR}"
    r"|\d+\.\d{1,2}|\d{1,2}\.\d+|\d+\.\d\d? ?[ /-] ?\d.*|.*[ /-]\d+\.\d\d?|\d+00 ?- ?\d+000"  # amounts and ranges
    r"|[1-9]\d{4,}\.(?:\d{3}|\d{6})|(?P<hundreds>[1-9]\d*)00 ?- ?(?P=hundreds)99"
    r"|[1-9]\d{0,2}(?:[ .]?\d{3})*[ .]?000|97[89][ -]?\d(?:[ -]?\d){9}|\d\d?\.\d\.\d+(?:\.\d+)*"  # and ISBNs, versions
    r"|(?:\d+\D+)*?(?:\d\D+){3}\d.*"  # page links and scores
    r"|(?:\d{1,3}\.){3}\d{1,3}/\d\d?"  # networks
)
# A number that belongs to the word before it, as in "room 12 020 7946 0321".
_OWN_NUMBER = re.compile(r"(\d{1,5})(?: [/-])? ")
_NUMBERED_PLACE = re.compile(
    r"\b(?:room|rm|floor|level|apt|apartment|flat|suite|ste|unit|building|bldg|block|office|desk|lab|ward|gate|stand"
    r"|booth|hall|box|bureau|salle|étage|zimmer|raum|etage|piso|sala|oficina|stanza|kamer)\.? #?\Z"
)
_AMOUNT_BEFORE = re.compile(r"(?:[$€£¥₹#*×^]|\d\\,|\d\{,\}|\d[,:]|\d ?[=+]|\b(?:usd|eur|gbp|rs\.?|isbn\S{0,4}))\Z")
_AMOUNT_AFTER = re.compile(
    r"[A-Za-z0-9]|[,:]\d\d?(?!\d)|,\d{3}(?!\d)| ?(?:[%€$£₹×円元]|[=*+] ?\d{1,6}(?![\d (.-])"
    r"|(?:dollars|euros?|usd|eur|units|people|users|times|bytes)\b)"
)

# Words that name a phone, and words that only lead up to a number, as in "reach me at".
NOUNS = (
    "phone", "phones", "telephone", "cellphone", "phonenumber", "tel", "ph", "fax", "telefax", "mobile", "mob", "cell",
    "whatsapp", "sms", "hotline", "helpline", "landline", "msisdn", "telefon", "telefono", "teléfono", "telefone",
    "téléphone", "tél", "telefoon", "telefonnummer", "rufnummer", "handy", "mobil", "móvil", "celular", "cellulare",
    "tlf", "puh", "puhelin", "телефон", "телефону", "тел", "fone",
)  # fmt: skip
VERBS = (
    "call", "calls", "called", "calling", "dial", "ring", "text", "contact", "reach", "reached", "answering",
    "message", "messages", "desk", "office", "voice", "appelez", "llame", "llámame", "anrufen",
)  # fmt: skip
UNSPACED = ("电话", "電話", "手机", "手機", "携帯", "전화", "연락처", "هاتف", "تلفن", "फोन", "โทร", "☎", "📞")
_CUE = re.compile(
    rf"(?<![^\W\d_])(?:({'|'.join(NOUNS)}|(?:my|our|his|her|your|their) (?:number|cell))|(?<!\\)(?:{'|'.join(VERBS)}))"
    rf"(?![^\W\d_])|({'|'.join(UNSPACED)})"
)
ANY_CUE = re.compile("|".join([*NOUNS, *VERBS, *UNSPACED, "number"]))
_CUE_AFTER = re.compile(r"[ (-]{1,2}(?:phone|tel|fax|mobile|cell|office|home|work)(?![a-z:]| [a-z])")
_FILLER = re.compile(
    r"(?:[\W\d_]|[^\x00-\u052f]|(?:numbers?|num|no|nr|is|was|me|us|him|her|them|at|on|to|or|and|now|today|free|toll"
    r"|value|home|work|main|direct|directly|my|our|user|assistant|it|s|au|al|es|est|ist|unter|de)(?![a-z]))*+"
)
_LEADS_UP = re.compile(r"[^.!?\n]*(?:\b(?:at|on|to|my \w+)|:)\s*")
_SAME_SENTENCE = re.compile(r"(?:[^.!?\n]|\.(?! ))*+\s*+")
_ALSO_OTHER_THINGS = ("cell", "ph", "mob")
_REACHES_SOMEONE = re.compile(r"[a-z:]")
_OTHER_LABEL = re.compile(r"(?<![a-z])(?:order|invoice|serial|model|part|id|ref|sku|patent|version|price|imei|zip)\b")
_NAMED = re.compile(
    rf"(?:(?<![^\W\d_])(?:{'|'.join(NOUNS)}|call|dial)(?:[ _]?(?:numbers?|no|nr))?|{'|'.join(UNSPACED)})"
    r"(?: is| me| us| at| on)*[\s.:=*\"'(\[]*\Z"
)
_INITIAL = re.compile(r"(?m)(?:^|  |\| )[TMF] \Z")  # for telephone, mobile and fax
_NEVER_ARITHMETIC = re.compile(r"(?:^|[(-])0\d|\d\) ?\d|^\+\d{1,3} \d\d?\d?\d? \d{4}")
_GROUPED = re.compile(r"(?:\+\d{1,3} \d{1,5}|1 \d{3}|\d{2,4})(?: \d{2,8}){1,4}(?<=.{11})")
_SIGNED_FIGURES = re.compile(r"\+[1-9]\d*(?:\.\d+)?(?: ?- ?[1-9]\d*(?:\.\d+)?)*|\+[1-9]\d{0,2}(?:[ .]\d{3})+")
_SIGNED_BEFORE = re.compile(r"(?<![^\s\[(|])([-+][1-9](?:[\d.]| (?=\d{3}\b))*) \Z")
_SIGNED_AFTER = re.compile(r"\)? ([-+][1-9](?:[\d.]| (?=\d{3}\b))*+)(?![\w(:/-]| [\da-z(])")
GATE = (
    r"\+ ?\(?\d|\(\d{3}\)[ .-]{0,3}\d{3}|[2-9]\d\d(?:[ /-]\d{3}-|\.\d{3}\.)\d{4}"
    rf"|(?:^|\D)(?:{_NATIONAL.pattern})(?:\D|$)|(?i:{ANY_CUE.pattern}|\d[ (-]{{1,2}}(?:home|work))"
)


def find_phones(text: str, start: int, end: int) -> Iterator[Finding]:
    for run in RUN.finditer(text, start, end):
        first, last = run.span()
        if last - first < FEWEST_DIGITS:
            continue
        american = _NORTH_AMERICAN.finditer(text, first, last + 5) if last - first >= 12 else ()
        spans = [found.span() for found in american if found.end() <= last]
        if "+" in run[0][:2] and (stop := _international_end(text, first, last)):
            spans = [(first, stop), *(span for span in spans if span[0] >= stop)]
        for left, right in spans or _national_spans(text, first, last):
            if is_mathematics(text, left, right):
                continue
            extension = _EXTENSION.match(text, right)
            unclosed = text[left] == "(" and ")" not in text[left:right]
            yield Finding(left + unclosed, extension.end() if extension else right, PHONE)


def is_mathematics(text: str, first: int, last: int) -> bool:
    written, (before, after) = text[first:last], mathematics.around(text, first, last)
    if _NEVER_ARITHMETIC.search(written):
        return False
    looks_so = (
        mathematics.is_in_a_formula(written, before, after)
        or (written[0] == "+" and _is_beside_a_term(written, before, after))
        or mathematics.is_among_figures(written, before, after, lambda other: _is_alike(other, written))
    )
    return looks_so and not _NAMED.search(before[-24:].lower()) and not _is_in_a_signature(written, before)


def _is_in_a_signature(written: str, before: str) -> bool:
    return bool(_INITIAL.search(before)) and written.count(" ") > 2 and _is_international(written)


def _is_beside_a_term(written: str, before: str, after: str) -> bool:
    """Phones follow postcodes and each other. So a likely one needs a signed figure beside it that is no phone."""
    signed = [found[1] for found in (_SIGNED_BEFORE.search(before), _SIGNED_AFTER.match(after)) if found]
    follows_a_figure = re.search(r"[\d)%] \Z", before)
    if not (signed or follows_a_figure) or not _SIGNED_FIGURES.fullmatch(written):
        return False
    return not all(map(_is_international, (written, *signed)))


def _is_international(written: str) -> bool:
    digits = _digits(written)
    is_usual = 11 <= len(digits) <= 12 and " -" not in written
    return written[0] == "+" and _likeness(digits) >= (1 if is_usual else 2)


def _is_alike(other: str, written: str) -> bool:
    if " " in other:
        return bool(_GROUPED.fullmatch(other)) or any(_is_alike(one, written) for one in other.split())
    if written[0] == "+":
        return _is_international(other)
    return FEWEST_DIGITS <= len(other) <= _MOST_DIGITS


def _digits(written: str) -> str:
    return "".join(_GROUP.findall(written))


def _international_end(text: str, first: int, last: int) -> int | None:
    """Where a number with a country code ends: other figures may follow it after a space."""
    before = text[max(0, first - 2) : first]
    if before[-1:].isdigit() or (text[first + 1] == " " and before.rstrip()[-1:] in (*"0123456789)",)):
        return None  # a sum
    if _PRIVATE_ADDRESS.fullmatch(text, first + 1, last):
        return None
    if _PLAINLY_INTERNATIONAL.fullmatch(text, first, last):
        return last
    digits, ends = "", []
    for group in _GROUP.finditer(text, first, min(last, first + 48)):
        digits += group[0]
        if FEWEST_DIGITS < len(digits) <= _MOST_DIGITS + 1:
            ends.append((_likeness(digits), group.end() == last, group.end()))
    likeness, _, end = max(ends, default=(0, False, 0))
    written = text[first:end]
    if re.fullmatch(r"\+ ?(?:\d+\.\d+|[\d ]+000 ?000)|\+ \d+", written):  # may be a signed figure
        return end if likeness == 2 and len(written) > 11 and not written.endswith("000") else None
    return end if likeness == 2 or (likeness == 1 and len(written) > 10) else None


@lru_cache(maxsize=4096)
def _likeness(digits: str) -> int:
    """2 for a number in use in its country, 1 for one of a possible length, otherwise 0."""
    import phonenumbers

    try:
        number = phonenumbers.parse(f"+{digits}")
    except phonenumbers.NumberParseException:
        return 0
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        return 0
    return 1 + phonenumbers.is_valid_number(number)


def count_digits(run: str) -> int:
    return len(run.encode().translate(None, b" .()+/-"))


def _national_spans(text: str, first: int, last: int) -> list[tuple[int, int]]:
    written = text[first:last]
    digits, own = count_digits(written), _OWN_NUMBER.match(written)
    if own and _NATIONAL.fullmatch(written, own.end()) and not _NATIONAL.fullmatch(written):
        before = text[max(0, first - _REACH) : first].lower()
        if _NUMBERED_PLACE.search(before) or (re.fullmatch(_YEAR, own[1]) and re.search(r"[a-z] \Z", before)):
            return _national_spans(text, first + own.end(), last)
    if digits > _MOST_DIGITS:  # perhaps two numbers, as in "555 0100 / 555 0101"
        parts = [part.span() for part in re.finditer(r"[\d(](?:[\d().-]| (?![/-]))*+", written[:_REACH])]
        fitting = [(first + left, first + right) for left, right in parts if right - left < len(written[:_REACH])]
        return [span for left, right in fitting for span in _national_spans(text, left, right)]
    if digits < FEWEST_DIGITS:
        return []
    if _NOT_A_PHONE.fullmatch(written):  # Most are dates, and this is quicker than looking for a cue.
        return []
    before = text[max(0, first - _REACH) : first]
    after = text[last : last + 16].lower()
    usual_length = 9 < digits <= (_MOST_DIGITS if written.startswith("00") else 11)
    evident = usual_length and _NATIONAL.fullmatch(written) and not before[-1:].isalnum()
    if not (evident or _has_cue(before, after, grouped=not written.isdigit())):
        return []
    return [(first, last)] if could_be_a_phone(text, first, last) else []


def could_be_a_phone(text: str, first: int, last: int) -> bool:
    """As against a date, an amount, a version or a part of some other code."""
    written, before, after = text[first:last], text[max(0, first - 9) : first].lower(), text[last : last + 16].lower()
    if _NOT_A_PHONE.fullmatch(written) or DOTTED_QUAD.fullmatch(written) or _AMOUNT_BEFORE.search(before):
        return False
    return not ((_AMOUNT_AFTER.match(after) and not _EXTENSION.match(after)) or is_within_uuid(text, first, last))


def _has_cue(before: str, after: str, *, grouped: bool) -> bool:
    """A bare row of digits needs the cue right before it. A grouped one may have it earlier in the sentence."""
    if _CUE_AFTER.match(after) and not re.search(r"[A-Za-z]\Z", before):
        return True
    if not ANY_CUE.search(before.lower()):
        return False
    before = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", before).lower()
    for cue in _CUE.finditer(before):
        gap = before[cue.end() :]
        if re.search(r"[a-z]\Z", gap) or _OTHER_LABEL.search(gap):
            continue
        if cue[0] in ("reach", "reached") and not _REACHES_SOMEONE.search(gap):  # a sum reaches a figure
            continue
        if _FILLER.fullmatch(gap) and (cue.lastindex or grouped or _is_spoken(cue[0], gap)):
            return True
        names_a_phone = cue.lastindex and (cue[0] not in _ALSO_OTHER_THINGS or re.search("number|phone", gap))
        if grouped and (_SAME_SENTENCE if names_a_phone else _LEADS_UP).fullmatch(gap):
            return True
    return False


def _is_spoken(verb: str, gap: str) -> bool:
    """Tells "call 5550123" and "text me at 5550123" from "message/5550123" and "text = 5550123"."""
    return (
        gap[:1] in (" ", ":")
        and "=" not in gap
        and (verb in ("call", "dial", "desk", "contact") or gap.strip(" :\"'") != "")
    )
