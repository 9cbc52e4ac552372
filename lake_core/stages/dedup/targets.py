"""The extra fields that are part of an example, such as its answer or its picture. Dates, ids and scores are not."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import pyarrow as pa

_TARGET = re.compile(
    r"(?!(?:n|num|has|is)_)(?:\w+_)?"
    r"(?:answer|target|label|solution|output|response|completion|result|translation|expected|gold|golden|correct|goal|"
    r"truth|groundtruth|gt|reference_answer|reward_spec|verification_info|verifier|test|test_case|test_list|testcase|"
    r"unittest|question|instruction|prompt|problem|input|context|choice|option|constraint|kwarg|puzzle|equation|"
    r"expression|sentiment|intent|bbox)s?"
    r"(?:_(?:text|key|idx|index|letter|value|name|list|number|code|lang|language|str|string)s?)?"
    r"|nums|numbers|class|tgt|reference"
)
_PICTURE = re.compile(
    r"(?:(?:input|question|source)_)?(?:image|img|picture|photo|figure|video|audio)s?"
    r"(?:_?(?:id|path|url|file|filename|name|bytes|base64|\d+)s?)?"
)

# Numbers stay as they are written, however long, and are equal to the strings that a CSV file has for them.
parse = json.JSONDecoder(parse_int=str, parse_float=str).decode


def targets_in(metadata: pa.Array, *, pictures: bool = True) -> pa.Array:
    """Each row's, as JSON, or null if it has none."""
    if metadata.null_count == len(metadata):
        return pa.nulls(len(metadata), pa.string())
    found = (list(target_values(parse(row), pictures=pictures)) if row else [] for row in metadata.to_pylist())
    return pa.array([json.dumps(own, sort_keys=True) if own else None for own in found], pa.string())


def target_values(fields: Any, *, pictures: bool = True) -> Iterator[Any]:
    """In the order of their names, at any depth."""
    for name in sorted(fields) if isinstance(fields, dict) else ():
        if not _is_target(name, pictures):
            yield from target_values(fields[name], pictures=pictures)
        elif fields[name] not in (None, "", [], {}):
            yield fields[name]


@lru_cache(1024)
def _is_target(path: str, pictures: bool) -> bool:
    names = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", path).lower().split(".")
    return any(_TARGET.fullmatch(name) or (pictures and _PICTURE.fullmatch(name)) for name in names)
