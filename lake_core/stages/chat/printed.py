"""Structure that was saved as a string: JSON, a list as Python or numpy prints it, or a transcript."""

import ast
import re
import warnings
from typing import Any

from lake_core.stages.extract.fields import unpacked
from lake_core.stages.extract.values import as_text, plain

_TOKEN = re.compile(
    r"""(?P<end>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\]})])(?P<gap>\s+(?=['"\[{]|array\(|list\())?"""
    r"|\b(?:array|list)(?=\()|,\s*dtype=[^)]*"
)
_SPEAKER = re.compile(r"(?:\A\s*|\r?\n\r?\n)(Human|Assistant): ?")
_ANY_SPEAKER = re.compile(
    r"(?:\A\s*|(?:\r?\n){2,3}+|\n?(?=### ))(?:### )?(human|user|assistant|function response): ?", re.IGNORECASE
)


def structure(value: Any) -> Any:
    """The list or object that a string spells out, or else the value itself. Nothing is executed."""
    value = unpacked(as_text(value) if isinstance(value, bytes) else value)
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{", "array([")):
        return value
    # numpy prints no commas, and Python would join the neighbouring strings.
    source = _TOKEN.sub(lambda found: (found["end"] or "") + "," * bool(found["gap"]), value.strip())
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.literal_eval(source)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return value
    is_cut_short = isinstance(parsed, list) and ... in parsed
    return plain(parsed) if isinstance(parsed, list | dict) and not is_cut_short else value


def transcript(text: str, *, is_expected: bool = False) -> list[dict[str, str]] | None:
    """The turns of paragraphs that begin with `Human:` and `Assistant:`. Where one is expected, other spellings too."""
    before, *pieces = (_ANY_SPEAKER if is_expected else _SPEAKER).split(text)
    speakers = [name.lower() for name in pieces[::2]]
    if before or "assistant" not in speakers[1:] or speakers[0] == "assistant":
        return None
    return [{"role": role, "content": said} for role, said in zip(speakers, pieces[1::2], strict=True)]
