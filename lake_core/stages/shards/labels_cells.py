"""The cells of a label table, as spreadsheets and data frames write them."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import orjson

from lake_core.settings.model import LabelSettings

INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
BOOLEANS = {"true": True, "false": False}

_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))([.,]0{1,2}|\.0{4,})?")  # `1.000` may be a thousand
_MISSING = {"", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n"}
_DECIMAL_COMMA = re.compile(r"-?([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?([eE][-+]?[0-9]+)?")
_WITH_COMMA = re.compile(r"-?[0-9.]+,[0-9]+")
# What a person would call a number, such as `45%`, `$3` or `1 200`, but not a code such as `007`.
_FIGURE = re.compile(r"[-+−]?[$€£]? ?(?!0[0-9])[.,]?[0-9][0-9.,' \xa0]{0,20}([eE][-+]?[0-9]+)?[%$€£]?")


def as_text(cell: object) -> str:
    return cell if isinstance(cell, str) else orjson.dumps(cell).decode()


def spellings(key: str) -> tuple[str, ...]:
    """The ids that a key names besides itself. One empty cell makes a data frame write every key `1` as `1.0`."""
    whole = _WHOLE.fullmatch(key)
    return (whole[1], f"{whole[1]}.0") if whole else ()


def tidy_columns(rows: Collection[dict[str, Any]], settings: LabelSettings) -> list[str]:
    """Rewrite the columns that are numbers or booleans but for their spelling. Warn of those that nearly are."""
    distinct: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for name, cell in row.items():
            if cell is not None:
                distinct[name].add(as_text(cell))
    warnings, changes = [], {}
    for name, texts in distinct.items():
        plain = _plain(texts, settings.decimal_comma)
        present = [text for text in plain.values() if text]
        if present and _is_typed(present):
            changes[name] = {text: new for text, new in plain.items() if new != text}
        elif cause := _why_text(present, settings.decimal_comma):
            warnings.append(f"The column `{name}` of `{settings.source}` stayed text, because {cause}")
    for name, new in changes.items():
        for row in rows if new else ():
            if isinstance(row.get(name), str):
                row[name] = new.get(row[name], row[name])
    return warnings


def _plain(texts: Collection[str], decimal_comma: bool) -> dict[str, str]:
    """Each of a column's texts as a number would be written, or empty if it stands for no value."""
    plain = {text: "" if text.strip().lower() in _MISSING else text.strip() for text in texts}
    if decimal_comma and all(_DECIMAL_COMMA.fullmatch(text) for text in plain.values() if text):
        return {text: own.replace(".", "").replace(",", ".") for text, own in plain.items()}
    return plain


def _is_typed(texts: Collection[str]) -> bool:
    return all(text.lower() in BOOLEANS for text in texts) or any(
        all(map(pattern.fullmatch, texts)) for pattern in (INTEGER, NUMBER)
    )


def _why_text(texts: Collection[str], decimal_comma: bool) -> str | None:
    """None unless half of the values look like numbers. It quotes none, since erasure does not reach logs."""
    if not texts or 2 * sum(bool(_FIGURE.fullmatch(text)) for text in texts) < len(texts):
        return None
    odd = [text for text in texts if not NUMBER.fullmatch(text)]
    if odd and not decimal_comma and all(map(_WITH_COMMA.fullmatch, odd)):
        return (
            "its numbers have a comma, which may mark decimals, thousands or a list. "
            "If it marks decimals, set `decimal_comma: true` in the dataset's `labels`."
        )
    return (
        f"{len(odd):,} of its {len(texts):,} different values are not plain numbers such as 4 or -0.5. "
        "If it should be numbers, land the table again without words, units or separators in it."
    )
