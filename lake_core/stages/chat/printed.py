"""Structure that was saved as a string: JSON, a list as Python or numpy prints it, or a transcript."""

import re
from typing import Any

from lake_core.stages.extract.fields import unpacked
from lake_core.stages.extract.literals import from_printed
from lake_core.stages.extract.values import as_text

_SPEAKER = re.compile(r"(?:\A\s*|\r?\n\r?\n)(Human|Assistant): ?")
_ANY_SPEAKER = re.compile(
    r"(?:\A\s*|(?:\r?\n){2,3}+|\n?(?=### ))(?:### )?(human|user|assistant|function response): ?", re.IGNORECASE
)


def structure(value: Any) -> Any:
    """The list or object that a string spells out, or else the value itself. Nothing is executed."""
    return from_printed(unpacked(as_text(value) if isinstance(value, bytes) else value))


def transcript(text: str, *, is_expected: bool = False) -> list[dict[str, str]] | None:
    """The turns of paragraphs that begin with `Human:` and `Assistant:`. Where one is expected, other spellings too."""
    before, *pieces = (_ANY_SPEAKER if is_expected else _SPEAKER).split(text)
    speakers = [name.lower() for name in pieces[::2]]
    if before or "assistant" not in speakers[1:] or speakers[0] == "assistant":
        return None
    return [{"role": role, "content": said} for role, said in zip(speakers, pieces[1::2], strict=True)]
