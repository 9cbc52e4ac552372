"""Field values to and from JSON, with numbers kept as they were typed."""

import json
import math
from decimal import Decimal
from typing import Any

import orjson
import xxhash

from lake_core.stages.extract.encodings import decode, repair

# orjson, which writes the published JSON columns, nests no deeper than 254.
MAX_DEPTH = 200


class TooDeep(ValueError):
    def __init__(self) -> None:
        super().__init__(f"is nested more than {MAX_DEPTH} levels deep")


def parse_exactly(source: str) -> Any:
    """The slow parser. It rounds no number, and takes what Python writes: NaN, control codes, lone surrogates."""
    try:
        return plain(json.loads(source, strict=False, parse_float=_fraction, parse_int=_whole))
    except RecursionError:
        raise TooDeep from None


def _fraction(literal: str) -> float | Decimal:
    if repr(value := float(literal)) == literal:
        return value
    try:
        return Decimal(literal)
    except ArithmeticError:
        return value


def _whole(literal: str) -> int | Decimal:
    return int(literal) if len(literal) < 19 else Decimal(literal)


def plain(value: Any, depth: int = 0) -> Any:
    """A value as JSON's types, bytes and Decimal. Dates become ISO text, and NaN and infinity null."""
    if isinstance(value, str):
        return repair(value)
    if value is None or isinstance(value, int | bytes | Decimal):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if depth >= MAX_DEPTH:
        raise TooDeep
    if isinstance(value, dict):
        return {repair(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def has_float(value: Any, depth: int = 0) -> bool:
    """Whether the fast parser may have rounded something in a value."""
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise TooDeep
        return any([has_float(item, depth + 1) for item in (value.values() if isinstance(value, dict) else value)])  # noqa: C419
    return isinstance(value, float)


def to_json(value: Any) -> str:
    return orjson.dumps(value, _published).decode()


def _published(value: Decimal | bytes) -> Any:
    # Bytes are published as text and never as base64, which screening could not read.
    return decode(value) if isinstance(value, bytes) else orjson.Fragment(str(value))


def content_hash(fields: dict[str, Any]) -> int:
    """The same for the same fields, however the file spaced, escaped or ordered them."""
    try:
        return xxhash.xxh3_64_intdigest(orjson.dumps(fields, _hashed, orjson.OPT_SORT_KEYS))
    except orjson.JSONEncodeError:
        raise TooDeep from None


def _hashed(value: Decimal | bytes) -> Any:
    return xxhash.xxh3_64_intdigest(value) if isinstance(value, bytes) else float(value)


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return decode(value) if isinstance(value, bytes) else to_json(value)
