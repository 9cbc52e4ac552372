"""Excel's number formats, such as `0.0%` and `#,##0.00 "€"`, with a point for decimals and commas for thousands."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from lake_core.stages.extract.sheets.date_formats import as_date, is_date
from lake_core.stages.extract.sheets.tokens import Token, tokens_of

# Those that a file names only by number. The dates 14 and 22 are missing: they follow the settings of the computer.
BUILT_IN = {
    **dict(enumerate(["General", "0", "0.00", "#,##0", "#,##0.00"])),
    **dict(enumerate(["$#,##0;($#,##0)"] * 2 + ["$#,##0.00;($#,##0.00)"] * 2, 5)),
    **dict(enumerate(["0%", "0.00%", "0.00E+00", "# ?/?", "# ??/??"], 9)),
    **dict(enumerate(["d-mmm-yy", "d-mmm", "mmm-yy", "h:mm AM/PM", "h:mm:ss AM/PM", "h:mm", "h:mm:ss"], 15)),
    **dict(enumerate(["#,##0;(#,##0)"] * 2 + ["#,##0.00;(#,##0.00)"] * 2, 37)),
    **dict(
        enumerate(["#,##0;(#,##0);-", "$#,##0;$(#,##0);$-", "#,##0.00;(#,##0.00);-", "$#,##0.00;$(#,##0.00);$-"], 41)
    ),
    **dict(enumerate(["mm:ss", "[h]:mm:ss", "mm:ss.0", "##0.0E+0"], 45)),
}
_LONGEST = 255  # as in Excel
_EXACT = Context(prec=999, rounding=ROUND_HALF_UP)
_CONDITION = re.compile(r"(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?)")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
_PADDING = {"0": "0", "#": "", "?": ""}


@dataclass(frozen=True)
class _Section:
    tokens: list[Token]
    condition: tuple[str, float] | None
    is_date: bool
    write: Callable[[Decimal], str]

    def fits(self, value: float, otherwise: tuple[str, float]) -> bool:
        sign, bound = self.condition or otherwise
        return _COMPARISONS[sign](value, bound)


def formatted(value: float, code: str, is_1904: bool) -> str | None:
    """None where the stored value says more: the format is the default, hides the value, or depends on the reader."""
    sections = _sections(code)
    if not sections:
        return None
    section, has_sign = _choose(sections, value)
    if section.is_date:
        return as_date(value, section.tokens, is_1904)
    text = " ".join(section.write(Decimal(f"{abs(value):.15g}")).split())
    return "-" * (has_sign and value < 0 and bool(re.search("[1-9]", text))) + text or None


def _choose(sections: list[_Section], value: float) -> tuple[_Section, bool]:
    """With whether a minus sign is added, which a section for negative numbers alone brings itself."""
    first, *others = sections
    if not others or first.fits(value, (">" if others[1:] else ">=", 0)):
        section = first
    elif others[0].fits(value, ("<", 0)) or not others[1:]:
        section = others[0]
        if not section.condition and (not first.condition or others[1:]):
            return section, False
    else:
        section = others[1]
    sign, bound = section.condition or ("", 0)
    return section, not (sign == "<" and bound <= 0) and not (sign in ("<=", "=") and bound < 0)


@lru_cache(1024)
def _sections(code: str) -> list[_Section]:
    if len(code) > _LONGEST or code.lower() in ("", "general", "@"):
        return []
    parts: list[list[Token]] = [[]]
    for token in tokens_of(code):
        if token.kind == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    sections = []
    for tokens in parts[:3]:
        if any(token.kind == "@" for token in tokens):
            break
        conditions = (_CONDITION.fullmatch(token.text) for token in tokens if token.kind == "[")
        condition = next(((found[1], float(found[2])) for found in conditions if found), None)
        sections.append(
            _Section(tokens, condition, is_date(tokens), _writer([one for one in tokens if one.kind != "["]))
        )
    return sections


def _writer(tokens: list[Token]) -> Callable[[Decimal], str]:
    kinds = "".join(token.kind for token in tokens)
    if "G" in kinds:
        return lambda value: "".join(f"{value:f}" if token.kind == "G" else token.text for token in tokens)
    if fraction := re.search(r"(0+)'*/'*([09]+)", kinds):
        return _fraction_writer(tokens, fraction)
    if exponent := re.search("(?<=[0.])E(?=0)", kinds):
        return _scientific_writer(tokens[: exponent.start()], tokens[exponent.start()].text, tokens[exponent.end() :])
    return _decimal_writer(tokens)


def _decimal_writer(tokens: list[Token]) -> Callable[[Decimal], str]:
    kinds = "".join(token.kind for token in tokens)
    point = kinds.find(".") % (len(kinds) + 1)
    is_grouped = bool(re.search("0,+0", kinds[:point]))
    thousands = sum(map(len, re.findall(r"(?<=0),++(?!0)", kinds)))
    shift = 2 * kinds.count("%") - 3 * thousands
    shown = [(at, token) for at, token in enumerate(tokens) if token.kind != "," or kinds[:at].rstrip(",")[-1:] != "0"]
    whole, decimals = [token for at, token in shown if at < point], [token for at, token in shown if at > point]
    if "0" not in kinds:
        return lambda value: "".join(token.text for token in tokens)
    if "0" not in kinds[:point]:
        whole.append(Token("0", "#"))
    places = kinds[point:].count("0")
    step = Decimal(1).scaleb(-places)

    def write(value: Decimal) -> str:
        before, _, after = f"{value.scaleb(shift).quantize(step, context=_EXACT):f}".partition(".")
        return (
            _integer(before.lstrip("0"), whole, is_grouped)
            + ("." if point < len(kinds) else "")
            + _decimals(after, decimals)
        )

    return write


def _integer(digits: str, tokens: list[Token], is_grouped: bool = False) -> str:
    """The places are filled from the right, and the first takes all digits that are left."""
    parts, places, written = [], sum(token.kind == "0" for token in tokens), 0
    for kind, text in reversed(tokens):
        if kind != "0":
            parts.append(text)
            continue
        places -= 1
        own, digits = (digits[-1:], digits[:-1]) if places else (digits, "")
        for digit in reversed(own or _PADDING[text]):
            parts.append(digit + "," if is_grouped and written and written % 3 == 0 else digit)
            written += 1
    return "".join(reversed(parts))


def _decimals(digits: str, tokens: list[Token]) -> str:
    left = iter(digits.rstrip("0"))
    return "".join(next(left, _PADDING[text]) if kind == "0" else text for kind, text in tokens)


def _scientific_writer(before: list[Token], mark: str, after: list[Token]) -> Callable[[Decimal], str]:
    whole, _, decimals = "".join(token.kind for token in before).partition(".")
    width = max(whole.count("0"), 1)
    step = Decimal(1).scaleb(-decimals.count("0"))
    write_mantissa = _decimal_writer(before)

    def write(value: Decimal) -> str:
        power = value.adjusted() // width * width if value else 0
        if value.scaleb(-power).quantize(step, context=_EXACT) >= 10**width:
            power += width
        sign = "-" if power < 0 else mark[1:].strip("-")
        return write_mantissa(value.scaleb(-power)) + mark[0] + sign + _integer(str(abs(power)), after)

    return write


def _fraction_writer(tokens: list[Token], found: re.Match[str]) -> Callable[[Decimal], str]:
    before, after = tokens[: found.start()], "".join(token.text for token in tokens[found.end() :])
    below = "".join(token.text for token in tokens[slice(*found.span(2))])
    fixed = int(below) if below.isdigit() else 0
    is_mixed = any(token.kind == "0" for token in before)
    before = [token for token in before if token.kind != ","]

    def write(value: Decimal) -> str:
        near = Fraction(value).limit_denominator(10 ** len(below) - 1)
        top, bottom = (int(value * fixed + Decimal("0.5")), fixed) if fixed else near.as_integer_ratio()
        whole, top = divmod(top, bottom) if is_mixed else (0, top)
        if is_mixed and not top:
            return _integer(str(whole), before) + after
        return f"{_integer(str(whole or ''), before)}{top}/{bottom}{after}"

    return write
