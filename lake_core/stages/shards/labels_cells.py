"""The cells of a label table, as spreadsheets and data frames write them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from lake_core.settings.model import LabelSettings

CELL = pa.struct({"text": pa.string(), "is_text": pa.bool_()})  # the second is false for a number or the like of JSON

_INTEGER = r"-?(0|[1-9][0-9]{0,17})"
_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?"
_TYPES = {r"(?i:true|false)": pa.bool_(), _INTEGER: pa.int64(), _NUMBER: pa.float64()}
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]*))([.,]0{1,2}|\.0{4,})?")  # `1.000` may be a thousand
_MISSING = ("", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n")
_DECIMAL_COMMA = r"-?([0-9]+|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?([eE][-+]?[0-9]+)?"
_WITH_COMMA = r"-?[0-9.]+,[0-9]+"
# What a person would call a number, such as `45%`, `$3` or `1 200`, but not a code such as `007`.
_FIGURE = r"[-+−]?[$€£]? ?[.,]?[0-9][0-9.,' \xa0]{0,20}([eE][-+]?[0-9]+)?[%$€£]?"
_CODE = r"[-+−]?[$€£]? ?0[0-9].*"


def as_text(cell: object) -> str:
    return cell if isinstance(cell, str) else orjson.dumps(cell).decode()


def spellings(key: str) -> tuple[str, ...]:
    """The ids that a key names besides itself. One empty cell makes a data frame write every key `1` as `1.0`."""
    whole = _WHOLE.fullmatch(key)
    return (whole[1], f"{whole[1]}.0") if whole else ()


def as_cells(rows: Sequence[Mapping[str, Any]], name: str) -> pa.Array:
    """One column. It is null in the rows that lack it, and JSON's null is an empty text."""
    values = [row.get(name) for row in rows]
    texts = pa.array(["" if value is None else as_text(value) for value in values], pa.string())
    is_text = pa.array([isinstance(value, str) for value in values], pa.bool_())
    lacking = pa.array([name not in row for row in rows], pa.bool_())
    return pa.StructArray.from_arrays([texts, is_text], fields=list(CELL), mask=lacking)


def tidied(cells: pa.ChunkedArray, settings: LabelSettings) -> tuple[pa.ChunkedArray, str | None]:
    """The texts, rewritten if they are numbers or booleans but for their spelling; or why they only nearly are."""
    texts = pc.struct_field(cells, "text")
    plain = pc.utf8_trim_whitespace(texts)
    plain = pc.if_else(pc.is_in(pc.utf8_lower(plain), pa.array(_MISSING)), None, plain)
    if settings.decimal_comma and _all_match(plain, _DECIMAL_COMMA):
        plain = pc.replace_substring(pc.replace_substring(plain, ".", ""), ",", ".")
    if _type_of(plain) == pa.string():
        return texts, _why_text(plain.drop_null().unique(), settings.decimal_comma)
    return pc.if_else(pc.struct_field(cells, "is_text"), plain, texts), None


def typed(texts: pa.ChunkedArray) -> pa.Array:
    """A column of the narrowest type that loses nothing: `4` becomes a number, and `007` stays text."""
    texts = pc.if_else(pc.equal(texts, ""), None, texts)
    return texts.cast(_type_of(texts)).combine_chunks()


def _type_of(texts: pa.ChunkedArray) -> pa.DataType:
    return next((kind for pattern, kind in _TYPES.items() if _all_match(texts, pattern)), pa.string())


def _matching(texts: pa.Array | pa.ChunkedArray, pattern: str) -> pa.Array | pa.ChunkedArray:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def _all_match(texts: pa.Array | pa.ChunkedArray, pattern: str) -> bool:
    """False if all are null."""
    return bool(pc.all(_matching(texts, pattern)).as_py())


def _why_text(texts: pa.Array, decimal_comma: bool) -> str | None:
    """None unless half of the values look like numbers. It quotes none, since erasure does not reach logs."""
    figures = texts.filter(pc.and_not(_matching(texts, _FIGURE), _matching(texts, _CODE)))
    if not len(texts) or 2 * len(figures) < len(texts):
        return None
    odd = texts.filter(pc.invert(_matching(texts, _NUMBER)))
    if not decimal_comma and _all_match(odd, _WITH_COMMA):
        return (
            "its numbers have a comma, which may mark decimals, thousands or a list. "
            "If it marks decimals, set `decimal_comma: true` in the dataset's `labels`."
        )
    return (
        f"{len(odd):,} of its {len(texts):,} different values are not plain numbers such as 4 or -0.5. "
        "If it should be numbers, land the table again without words, units or separators in it."
    )
