"""Structure that was saved as a string: JSON, a list as Python or numpy prints it, or a transcript."""

import re
from typing import Any

from lake_core.stages.extract.fields import unpacked
from lake_core.stages.extract.literals import from_printed
from lake_core.stages.extract.values import as_text

_SPEAKER = re.compile(r"(?:\A\s*|\r?\n\r?\n)(Human|Assistant): ?")
_END = r"<\|endoftext\|>"
_ANY_SPEAKER = re.compile(
    rf"(?:\A\s*|(?:\r?\n){{2,3}}+|\n?(?=### )|\n(?=(?-i:[A-Z ]{{4,17}}:))|(?<={_END})\s*+)"
    r"(?:### )?(human|user|assistant|function response|\Asystem): ?",
    re.IGNORECASE,
)
# Glaive puts the JSON of a call's arguments between single quotes, and escapes nothing.
_QUOTED_ARGUMENTS = re.compile(r"""\A(\s*\{\s*"name":\s*"[^"]*",\s*"arguments":\s*)'(.*)'(\s*\}\s*)\Z""", re.DOTALL)


def structure(value: Any) -> Any:
    """The list or object that a string spells out, or else the value itself. Nothing is executed."""
    return from_printed(unpacked(as_text(value) if isinstance(value, bytes) else value))


def written_call(value: Any) -> Any:
    found = _QUOTED_ARGUMENTS.match(value) if isinstance(value, str) else None
    return structure(found[1] + found[2].replace("\\'", "'") + found[3] if found else value)


def transcript(text: str, *, is_expected: bool = False) -> list[dict[str, str]] | None:
    """The turns of paragraphs that begin with `Human:` and `Assistant:`. Where one is expected, other spellings too."""
    before, *pieces = (_ANY_SPEAKER if is_expected else _SPEAKER).split(text)
    speakers = [name.lower() for name in pieces[::2]]
    if before or "assistant" not in speakers[1:] or speakers[0] == "assistant":
        return None
    texts = pieces[1::2]
    if is_expected:
        texts = [said.rstrip().removesuffix("<|endoftext|>").rstrip() for said in texts]
    if speakers[0] == "system":
        texts[0] = f"SYSTEM: {texts[0]}"  # by which Glaive's tools are looked for in it
    return [{"role": role, "content": said} for role, said in zip(speakers, texts, strict=True)]
