"""Dates of birth and passport numbers, after a word that says what they are.

"Born" with a month's name is left alone: that is how an encyclopedia begins a public person's article.
"""

import re
from collections.abc import Iterator

from lake_core.base.pii import BIRTH_DATE, PASSPORT, Finding

_BIRTH = (
    "date of birth", "birth date", "birthdate", "dateofbirth", "birthday", "bday", "dob", "d.o.b", "i was born",
    "geburtsdatum", "date de naissance", "fecha de nacimiento", "data de nascimento", "data di nascita",
    "geboortedatum", "data urodzenia", "födelsedatum", "doğum tarihi", "tanggal lahir", "дата рождения",
    "出生日期", "生年月日", "생년월일",
)  # fmt: skip
_BORN = ("born",)
_PASSPORT = (
    "passport", "reisepass", "passnummer", "passeport", "pasaporte", "passaporte", "passaporto", "paspoort", "paszport",
    "паспорт", "护照", "護照", "旅券", "パスポート", "여권",
)  # fmt: skip
CUES = (*_BIRTH, *_BORN, *_PASSPORT)

_YEAR = r"(?:19|20)\d\d"
_DAY, _MONTH = r"(?:0?[1-9]|[12]\d|3[01])", r"(?:0?[1-9]|1[0-2])"
_MONTH_NAME = (
    r"(?:jan|ene|gen|f[eé][bv]|m[aä][ray]|a[pbv]r|ma[yig]|jui?[nl]|giu|lug|a[uo][gû]|ago|se[pt]"
    r"|o[ckut]t|nov|d[eéi][czs]|[а-я]{3})[^\W\d_]{0,7}\.?"
)
_IN_DIGITS = (
    rf"{_YEAR}[./-]{_MONTH}[./-]{_DAY}|{_DAY}[./-] ?{_DAY}[./-] ?(?:{_YEAR}|\d\d)|{_YEAR}[01]\d[0-3]\d"
    rf"|{_YEAR} ?[年년] ?{_MONTH} ?[月월] ?{_DAY} ?[日일]"
)
_IN_WORDS = (
    rf"{_DAY}(?:st|nd|rd|th|er|\.)?(?: of| de)?[ -]?{_MONTH_NAME},?(?: de)?[ -]?{_YEAR}"
    rf"|{_MONTH_NAME} {_DAY}(?:st|nd|rd|th)?,? {_YEAR}"
)
DATE = rf"(?:{_IN_DIGITS}|{_IN_WORDS})(?![\d]|[./-]\d)"
PASSPORT_NUMBER = (
    r"(?-i:(?=(?:[A-Z ]*\d){5}|\w*\d\w*\d)(?:[A-Z]{1,2} ?\d{6,8}|[A-Z\d]{8,10}|\d\d ?\d\d \d{6}))(?![\w-]|[.,]\d)"
)

_SIGNS = r"""[\s"'*:=#№()|>,：是.-]"""
_FILLER = (
    rf"(?:{_SIGNS}|(?:is|was|on|the|value|ist|est|es|le|el|am|[dmy]{{2,4}}"
    rf"(?:[./-][dmy]{{2,4}}){{2}})(?![a-z])){{0,24}}?"
)
_NUMBER_WORDS = (
    rf"(?:{_SIGNS}|[_°º号码番號]|(?:number|num|no|nr|n|id|is|was|value|nummer|num[eé]ro|número|ist|est|номер"
    rf"|серия|번호)(?![a-z])){{0,24}}?"
)


def _any_of(cues: tuple[str, ...]) -> str:
    spelled = (re.escape(cue).replace(r"\ ", "[ _-]?") for cue in cues)
    return rf"(?<![a-z])(?:{'|'.join(spelled)})"


BIRTH_CUE, PASSPORT_CUE = _any_of(_BIRTH), _any_of(_PASSPORT)
_FORMS = (
    (BIRTH_DATE, re.compile(rf"{BIRTH_CUE}{_FILLER}(?<!\d)({DATE})", re.IGNORECASE)),
    (BIRTH_DATE, re.compile(rf"{_any_of(_BORN)}{_FILLER}(?<!\d)((?:{_IN_DIGITS})(?!\d|[./-]\d))", re.IGNORECASE)),
    (PASSPORT, re.compile(rf"{PASSPORT_CUE}{_NUMBER_WORDS}(?<![A-Z\d])({PASSPORT_NUMBER})", re.IGNORECASE)),
)


def spellings() -> list[str]:
    """For the candidate scan, which tells case apart only outside ASCII."""
    cased = (one for cue in CUES for one in (cue, cue.upper(), cue.capitalize()) if one == cue or not cue.isascii())
    return list(dict.fromkeys(one.replace(" ", joint) for one in cased for joint in " _-"))


def find_details(text: str, start: int, end: int) -> Iterator[Finding]:
    for kind, pattern in _FORMS:
        for found in pattern.finditer(text, start):
            if found.start() <= end:
                yield Finding(*found.span(1), kind)
