"""Templates of numbers, measures and dates. A number stays as it was typed, and a measure in its own unit."""

import re

from lake_core.stages.extract.wikitext.call import Call
from lake_core.stages.extract.wikitext.verbatim import HOLE

_NUMBER = re.compile(r"[-+−]?[\d.,]*\d[\d.,/+e-]*")
_RANGES = {"-": "–", "–": "–", "x": " × ", "×": " × ", "*": "×", "+/-": " ± ", "±": " ± ", "+": " + ", ",": ", "}
_RANGES |= {word: f" {word.removesuffix('(-)')} " for word in ("to", "to(-)", "and", "and(-)", "or", "by", "to about")}
_RANGES |= {", and": ", and ", ", or": ", or ", "xx": " × ", "&": " and "}
_UNITS = {"C": "°C", "F": "°F", "C-change": "°C", "F-change": "°F", "kmh": "km/h", "oilbbl": "barrels"}
_UNITS |= {"oilbbl/d": "barrels per day", "LT": "long tons", "ST": "short tons", "MT": "t", "acre": "acres"}
_UNITS |= {"USgal": "US gallons", "usgal": "US gallons", "impgal": "imperial gallons", "um": "μm"}
_SCALES = {"e3": "thousand", "e6": "million", "e9": "billion", "e12": "trillion"}
_SCALED = re.compile(r"(e3|e6|e9|e12)(\D.*)|([kMGT])((?:oilbbl|cuft|USgal).*)")
_PREFIXES = dict(zip("kMGT", _SCALES.values(), strict=True))
_POWER = re.compile(r"(?<=[a-z])([23])(?![\w.])")
_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_EXPONENT = re.compile(r"[-−]?\d")
_ROMAN = re.compile(r"[IVXL]+")


def convert(call: Call) -> str:
    """`5|to|10|km|mi` is 5 to 10 km, and `6|ft|2|in|m` is 6 ft 2 in."""
    rest = call.positional[::-1]
    if len(rest) < 2 or re.search("number|unit", call["disp"]):  # the sentence has the other half, in another unit
        return HOLE
    text = rest.pop()
    while len(rest) > 2 and rest[-1] in _RANGES:
        text += _RANGES[rest.pop()] + rest.pop()
    text += f" {_unit(rest.pop())}"
    while len(rest) > 1 and _NUMBER.fullmatch(rest[-1]) and rest[-2][:1].isalpha():
        text += f" {rest.pop()} {_unit(rest.pop())}"
    if call["adj"] == "mid" and rest and not _NUMBER.fullmatch(rest[0]):  # as in `10|m|ft|adj=mid|-long`
        text += rest[0] if rest[0].startswith("-") else (f" {rest[0]}" if len(rest) > 1 else "")
    return re.sub(r"(?<=\d)\+(?=\d+/)", " ", text)


def _unit(code: str) -> str:
    if scaled := _SCALED.fullmatch(code):
        return f"{_SCALES.get(scaled[1]) or _PREFIXES[scaled[3]]} {_unit(scaled[2] or scaled[4])}"
    if code.startswith("PD/"):
        return f"per {_unit(code[3:])}"
    code = _UNITS.get(code) or re.sub(r"\b(sq|cu)(?=[a-z])", r"\1 ", code.replace("sqkm", "km2"))
    return _POWER.sub(r"<sup>\1</sup>", code)


def value(call: Call) -> str:
    """The English `val` and the Italian `M`."""
    number, *error = call.given or [""]
    if not all(re.search(r"\d", part) for part in (number or call["e"], *error)):
        return HOLE
    if len(error) == 2:
        number += f" +{error[0].lstrip('+')} −{error[1].lstrip('-−')}"
    elif error:
        number += error[0] if error[0].startswith("(") else f" ± {error[0]}"
    unit, per = call.first("u", "ul"), call.first("up", "upl")
    units = _POWER.sub(r"<sup>\1</sup>", unit + (per and f"/{per}"))
    return f"{call['p']}{_times_ten(number, call['e'])} {units}".strip() + call["s"]


def measure(call: Call) -> str:
    """The French `unité`: a number, and units that may each have a power."""
    text = call[1]
    for word in ("à", "et", "ou"):
        text += f" {word} {call[word]}" if call[word] else ""
    text += "".join(f"{sign}{call[sign]}" for sign in "–/×±" if call[sign])
    text = _times_ten(text, call["e"])
    for part in filter(None, call.positional[1:]):
        text += f"<sup>{part}</sup>" if _EXPONENT.fullmatch(part) else " " + _POWER.sub(r"<sup>\1</sup>", part)
    return text.strip()


def _times_ten(number: str, exponent: str) -> str:
    return f"{number}{'×' * bool(number)}10<sup>{exponent}</sup>" if exponent else number


def fraction(call: Call) -> str:
    match call.given:
        case [below]:
            return _over("1", below)
        case [above, below]:
            return _over(above, below)
        case [whole, above, below]:
            return f"{whole} {_over(above, below)}"
    return "/"


def _over(above: str, below: str) -> str:
    if above.isdecimal() and below.isdecimal():  # in this form it stays apart from a whole number before it
        return f"<sup>{above}</sup>/<sub>{below}</sub>"
    return "/".join(f"({part})" if re.search(r"[-+−\s]", part) else part for part in (above, below))


def chemical(call: Call) -> str:
    """`H|2|O`, and `SO|4|2-` with its charge."""
    pieces: list[str] = []
    for part in call.given:
        tag = "sup" if re.fullmatch(r"\d*[-+−]", part) else "sub" if pieces and part.isdecimal() else None
        pieces.append(f"<{tag}>{part}</{tag}>" if tag else part)
    return "".join(pieces)


def coordinates(call: Call) -> str:
    if call["display"] in ("title", "t"):
        return ""
    parts = [part for part in call.given if ":" not in part]
    if len(parts) == 2:
        return ", ".join(parts)
    text, signs = "", "°′″"
    for part in parts:
        text, signs = (f"{text}{part} ", "°′″") if part.isalpha() else (text + part + signs[:1], signs[1:])
    return text.strip()


def english_date(call: Call) -> str:
    """From a year, a month and a day."""
    year, month, day = call[1], call[2], call[3]
    if month.isdecimal() and 1 <= int(month[:3]) <= len(_MONTHS):
        month = _MONTHS[int(month[:3]) - 1]
    day = day.lstrip("0")
    if day and (call["df"].lower() == "us" or call["mf"]):
        return f"{month} {day}, {year}"
    return " ".join(filter(None, [day, month, year])) or HOLE


def as_of(call: Call) -> str:
    words = "" if call["bare"] else "Since" if call["since"] else "As of"
    parts = [words.lower() if call["lc"] else words, call["pre"], english_date(call)]
    return call["alt"] or " ".join(filter(None, parts)) + call["post"]


def date(call: Call) -> str:
    """A day, a month and a year as they are given, or a whole date and the name of a format."""
    day, month, year = call[1], call[2], call[3]
    if month.lower() in ("dmy", "mdy", "ymd", "iso", "none") or (len(day.split()) > 2 and not year):
        return day
    is_in_figures = day.isdecimal() and month.isdecimal()
    return ("/" if is_in_figures else " ").join(filter(None, [day, month, year])) or HOLE


def century(call: Call) -> str:
    """The French `s|XIX`, `-s|V` before Christ, and `s2|XIX|XX` or `sp|XIX|au|XX` for two."""
    words = [_ordinal(part) if _ROMAN.fullmatch(part) else part for part in call.given if part not in ("e", "er", "s")]
    name = call.name.lower()
    if not _ROMAN.fullmatch(call[1]):
        return HOLE
    text = " et ".join(words[:2]) + " siècles" if "2" in name else " ".join(words[: 3 if "p" in name else 1])
    return text + (" siècle" if "2" not in name else "") + (" av. J.-C." if name.startswith("-") else "")


def _ordinal(numeral: str) -> str:
    return numeral + ("er" if numeral == "I" else "e")
