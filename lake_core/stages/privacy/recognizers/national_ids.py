"""Identity and tax numbers. Each needs one of its own names before it, and a right check digit where it has one."""

import importlib
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from lake_core.base.pii import NATIONAL_ID, Finding
from lake_core.stages.privacy.recognizers.presidio import checked_pattern

REACH = 110  # the most that is read after a cue
_GAP = 48  # between a cue and its number
_FRACTION = re.compile(r"\d{1,3}\.\d{5,}")


class Scheme(NamedTuple):
    check: str  # a module of python-stdnum, if the number can be checked
    shape: str  # each `d` is a digit that a space, dot or dash may follow
    cues: tuple[str, ...]


SCHEMES = {
    "Argentina": Scheme("ar.cuit", "d{10}\\d", ("cuit", "cuil")),
    "Australia": Scheme("au.tfn", "d{7,8}\\d", ("tfn", "tax file")),
    "Belgium": Scheme("be.nn", "d{10}\\d", ("rijksregister", "registre national", "niss")),
    "Brazil": Scheme("br.cpf", "d{10}\\d", ("cpf", "cadastro de pessoa")),
    "Canada": Scheme("ca.sin", "d{8}\\d", ("sin", "nas", "social insurance", "assurance sociale")),
    "Chile": Scheme("cl.rut", "d{7,8}[\\dK]", ("rut", "run")),
    "China": Scheme("cn.ric", "d{17}[\\dX]", ("身份证", "身份證", "身份号", "证件号", "resident id")),
    "France": Scheme("fr.nir", "d{6}[\\dAB] ?d{7}\\d", ("nir", "insee", "sécu", "securite sociale", "carte vitale")),
    "Germany": Scheme("de.idnr", "d{10}\\d", ("steuer", "idnr", "identifikationsn")),
    "India": Scheme("in_.aadhaar", "d{11}\\d", ("aadha", "uidai", "आधार")),
    "India, PAN": Scheme("in_.pan", "[A-Z]{5}\\d{4}[A-Z]", ("pan", "permanent account")),
    "Indonesia": Scheme("id.nik", "d{15}\\d", ("nik", "ktp", "kependudukan")),
    "Italy": Scheme(
        "it.codicefiscale", "[A-Z]{3} ?[A-Z]{3} ?\\d\\d[A-Z]\\d\\d ?[A-Z]\\d{3} ?[A-Z]", ("fiscale", "c.f.")
    ),
    "Japan": Scheme("jp.in_", "d{11}\\d", ("マイナンバー", "個人番号", "my number")),
    "Mexico": Scheme("mx.curp", "[A-Z]{4}\\d{6}[A-Z]{6}[A-Z\\d]\\d", ("curp",)),
    "Netherlands": Scheme("nl.bsn", "d{8}\\d", ("bsn", "burgerservice")),
    "Pakistan": Scheme("pk.cnic", "d{12}\\d", ("cnic",)),
    "Poland": Scheme("pl.pesel", "d{10}\\d", ("pesel",)),
    "Russia": Scheme("ru.inn", "d{11}\\d", ("инн", "inn")),
    "Russia, SNILS": Scheme("", "\\d{3}-?\\d{3}-?\\d{3}[ -]?\\d\\d", ("снилс", "snils")),
    "South Africa": Scheme("za.idnr", "d{12}\\d", ("sa id", "african id")),
    "South Korea": Scheme("kr.rrn", "d{12}\\d", ("주민", "rrn", "resident regist")),
    "Spain": Scheme("es.dni", "d{8}[A-Z]", ("dni", "d.n.i", "nif", "identidad")),
    "Spain, NIE": Scheme("es.nie", "[XYZ][ -]?d{7}[A-Z]", ("nie", "nif", "identidad")),
    "Sweden": Scheme("se.personnummer", "d{9}(?:dd)?\\d", ("personn",)),
    "Switzerland": Scheme("ch.ssn", "d{12}\\d", ("ahv", "avs")),
    "Thailand": Scheme("th.pin", "d{12}\\d", ("ประชาชน", "thai id")),
    "Turkey": Scheme("tr.tckimlik", "d{10}\\d", ("kimlik", "tckn")),
    "United Kingdom": Scheme(
        "", "[A-CEGHJ-PR-TW-Z]{2} ?d{6}[A-D]", ("national insurance", "nino", "ni number", "ni no")
    ),
    "United Kingdom, NHS": Scheme("gb.nhs", "d{9}\\d", ("nhs",)),
}
# These name no country, so every scheme with a check is tried.
_GENERAL = ("national id", "id number", "id card", "identity", "tax id", "taxpayer", "personal number")
_ORDINARY_WORDS = ("sin", "nas", "run", "pan", "inn")  # cues in capitals only
# What follows these cues where they are words of mathematics.
_OF_MATHEMATICS = {
    "identity": re.compile(r"(?i)(?![ _-]?(?:card|code|doc|id|n[or]\b|num|is\b)|\W{0,2}[:#=]|\W{1,3}\w?\d)"),
    "sin": re.compile(r"\("),
}
_DIGITS = re.compile(r"\d(?:[ ./-]?\d){2}")  # which every scheme has
CUES = tuple(dict.fromkeys([*(cue for scheme in SCHEMES.values() for cue in scheme.cues), *_GENERAL]))


def _cue_pattern(cue: str) -> str:
    if cue in _ORDINARY_WORDS:
        return rf"(?<![^\W_])(?:(?-i:{cue.upper()})(?![a-z])|{cue}(?=:|_n))"
    pattern = re.escape(cue).replace(r"\ ", "[ _-]")
    return rf"(?<![a-z]){pattern}(?![a-z])" if len(cue) <= 4 and cue.isascii() else pattern


def spellings() -> list[str]:
    """For the candidate scan, which tells case apart only outside ASCII."""
    cased = (one for cue in CUES for one in (cue, cue.upper(), cue.title()) if one == cue or not cue.isascii())
    return list(dict.fromkeys(one.replace(" ", joint) for one in cased for joint in " _-"))


ANY_CUE = re.compile("|".join(f"({_cue_pattern(cue)})" for cue in CUES), re.IGNORECASE)


def find_national_ids(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in ANY_CUE.finditer(text, start, end + 2):
        cue, after = CUES[(found.lastindex or 1) - 1], text[found.end() : found.end() + REACH]
        if cue in _OF_MATHEMATICS and _OF_MATHEMATICS[cue].match(after):
            continue
        for country, scheme in SCHEMES.items() if _DIGITS.search(after) else ():
            if cue in scheme.cues or (cue in _GENERAL and scheme.check):
                for result in _recognizer(country).analyze(after, [NATIONAL_ID]):
                    if result.start <= _GAP and not _FRACTION.fullmatch(after, result.start, result.end):
                        yield Finding(found.end() + result.start, found.end() + result.end, NATIONAL_ID)


@cache
def _recognizer(country: str) -> Any:
    scheme = SCHEMES[country]
    shape = re.sub(r"(?<!\\)d", r"(?:\\d[ ./-]?)", scheme.shape)

    def is_valid(number: str) -> bool:
        compact = re.sub(r"[ ./-]", "", number).upper()
        if len(set(compact)) < 3:
            return False
        return not scheme.check or importlib.import_module(f"stdnum.{scheme.check}").is_valid(compact)

    return checked_pattern(NATIONAL_ID, rf"(?<![A-Z\d]|\d[.-]){shape}(?![A-Z\d]|[.-]\d)", is_valid)
