"""Excel's formats of dates, times and durations."""

import re
from datetime import date, timedelta

from lake_core.stages.extract.sheets.tokens import Token

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
_LAST_DAY = 2_957_003  # within the year 9999 in both of Excel's calendars
_ENGLISH = re.compile(r"\$(?:[0-9a-f]{0,2}09|en(?:-\w+)?|)", re.IGNORECASE)
_BY_THE_COMPUTER = re.compile(
    r"\$(?:f[48]00|x-sys\w+|[0-9a-f]{5,})|(?:dbnum|natnum).*", re.IGNORECASE
)  # or by another calendar


def is_date(tokens: list[Token]) -> bool:
    return any(kind == "D" and text.lower() not in "ebg" for kind, text in tokens)


def as_date(days: float, tokens: list[Token], is_1904: bool) -> str | None:
    """None for another calendar, and for the names of months and days in a language other than English."""
    codes = [text.lower() for kind, text in tokens if kind == "D"]
    notes = [text for kind, text in tokens if kind == "["]
    has_names = any(code.startswith(("mmm", "ddd")) for code in codes)
    is_foreign = has_names and any(note.startswith("$") and not _ENGLISH.fullmatch(note) for note in notes)
    if is_foreign or any(map(_BY_THE_COMPUTER.fullmatch, notes)) or {"e", "b", "g"} & {*codes} or abs(days) > _LAST_DAY:
        return None
    if days < 0 and not any(code.startswith("[") for code in codes):
        return None
    places = sum(kind == "0" for kind, _ in tokens)
    seconds, part = divmod(int(abs(days) * 86400 * 10 ** min(places, 3) + 0.5), 10 ** min(places, 3))
    decimals = iter(f"{part:0{min(places, 3)}}")
    # Excel counts a 29 February 1900.
    start = date(1904, 1, 1) if is_1904 else date(1899, 12, 31 if days < 60 else 30)
    day = start + timedelta(seconds // 86400)
    has_halves = "am/pm" in codes or "a/p" in codes
    parts, at = ["-" if days < 0 else ""], 0
    for kind, text in tokens:
        if kind == "D":
            parts.append(_of_time(text, seconds, has_halves) if _is_of_time(codes, at) else _of_day(codes[at], day))
            at += 1
        elif kind != "[":
            parts.append(next(decimals, "0") if kind == "0" else text)
    return "".join(parts).strip()


def _is_of_time(codes: list[str], at: int) -> bool:
    """`m` is the minute after an hour or before a second, and otherwise the month."""
    if codes[at] not in ("m", "mm"):
        return codes[at][0] not in "ymd"
    before, after = ("".join(codes[place : place + 1]).lstrip("[") for place in (at - 1, at + 1))
    return before.startswith("h") or after.startswith("s")


def _of_time(text: str, seconds: int, has_halves: bool) -> str:
    code, hour = text.lower(), seconds // 3600 % 24
    if "/" in code:
        return (text.upper() if code == "am/pm" else text).split("/")[hour >= 12]
    if code[0] == "[":
        return f"{seconds // _SECONDS_IN[code[1]]:0{len(code) - 2}}"
    number = seconds // _SECONDS_IN[code[0]] % 60 if code[0] != "h" else hour % 12 or 12 if has_halves else hour
    return f"{number:0{min(len(code), 2)}}"


def _of_day(code: str, day: date) -> str:
    if code[0] == "y":
        return f"{day.year % 100:02}" if len(code) < 3 else str(day.year)
    if len(code) < 3:
        return f"{day.month if code[0] == 'm' else day.day:0{len(code)}}"
    name = _MONTHS[day.month - 1] if code[0] == "m" else _DAYS[day.weekday()]
    return name[0] if code == "mmmmm" else name[:3] if len(code) == 3 else name
