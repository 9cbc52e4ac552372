"""Lists and objects as Python or numpy prints them."""

import ast
import re
import warnings
from typing import Any

from lake_core.stages.extract.values import plain

_TOKEN = re.compile(
    r"""(?P<end>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\]})])(?P<gap>\s+(?=['"\[{]|array\(|list\())?"""
    r"|\b(?:array|list)(?=\()|,\s*dtype=[^)]*"
)


def from_printed(value: Any) -> Any:
    """The list or object that a string spells out, or else the value itself. Nothing is executed."""
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{", "array([")):
        return value
    # numpy prints no commas, and Python would join the neighbouring strings.
    source = _TOKEN.sub(lambda found: (found["end"] or "") + ("," if found["gap"] else ""), value.strip())
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.literal_eval(source)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value
    is_cut_short = isinstance(parsed, list) and ... in parsed
    return plain(parsed) if isinstance(parsed, list | dict) and not is_cut_short else value
