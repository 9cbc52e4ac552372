"""Superscripts and subscripts in plain text, so that 10<sup>3</sup> does not read as 103.

How one is written depends on what stands before and after it. So a line is first put together with marks around each,
which are characters that Unicode keeps for such a use.
"""

import re

SUP, SUB, END = "\ufdd0", "\ufdd1", "\ufdd2"
NOTE, END_NOTE = "\ufdd3", "\ufdd4"  # around a link within the page, which may be a footnote's mark
OPENING = {"sup": SUP, "sub": SUB}

_MARKS = SUP + SUB + END + NOTE + END_NOTE
_UNMARKED = dict.fromkeys(map(ord, _MARKS))
_MOST_LEVELS = 4  # each copies the text of those inside it
_SCRIPT = re.compile(f"([{SUP}{SUB}])([^{_MARKS}]*+){END}")
# Word processors cut a script in two wherever its font changes.
_IN_PARTS = re.compile(rf"([{SUP}{SUB}])[-+−–\w.,]++{END}(?:\1[-+−–\w.,]++{END})+")
_FRACTION = re.compile(rf"(\d?){SUP}(\d++){END}[/⁄∕]{SUB}(\d++){END}")
_LABEL = r"\d{1,4}|[a-z]|[ivx]{2,5}"
_RAISED_LINK = re.compile(rf"{NOTE}{SUP}({_LABEL}){END}{END_NOTE}")
_RAISED_LINKS = re.compile(rf"{SUP}((?:[\s,;–-]*+{NOTE}(?:{_LABEL}){END_NOTE})++)(\s*+){END}")
# Only a style sheet raises this one. The second in `[4,5]` is as its writer meant it.
_ATTACHED_LINK = re.compile(rf"(?<=[\w.,;:!?)”’»\"{END_NOTE}])(?<!\d{END_NOTE},){NOTE}(\d{{1,3}}){END_NOTE}(?![\w\]])")
_ONE_TERM = re.compile(r"[-+−–]?\w+(?:\.\d+)?|.")
# Raised for looks alone: the endings of ordinals and titles, trade marks, and footnote marks that have their own signs.
_ORNAMENT = re.compile(r"st|nd|rd|th|er|re|ère|ème|nde|lle|me|TM|SM|[®™©℠°ºª*†‡§$€£¢%,]+|\[.*\]")
_CENTURY = re.compile(r"\b[IVX]{2,6}$")  # the French write XIX<sup>e</sup>
_SHIFTED = re.compile(r"vertical-align\s*:\s*(sup|sub)", re.IGNORECASE)


def grouped(term: str) -> str:
    return term if _ONE_TERM.fullmatch(term) else f"{{{term}}}"


def as_script(tag: str, text: str) -> str:
    """The text of a `sup` or `sub` element, with TeX's mark before it."""
    term = " ".join(text.split())
    if not term or (tag == "sup" and _ORNAMENT.fullmatch(term)):
        return text
    return ("^" if tag == "sup" else "_") + grouped(term) + (" " if text[-1].isspace() else "")


def script_styled(style: str) -> str | None:
    """The tag that an element with this style stands for."""
    found = _SHIFTED.search(style)
    return found[1].lower() if found else None


def with_scripts(line: str) -> str:
    """A line with marks, as plain text."""
    if NOTE in line:
        line = _RAISED_LINK.sub(r"[\1]", line)
        line = _RAISED_LINKS.sub(lambda found: f"[{found[1].strip()}]{found[2]}".translate(_UNMARKED), line)
        line = _ATTACHED_LINK.sub(r"[\1]", line).replace(NOTE, "").replace(END_NOTE, "")
    line = _IN_PARTS.sub(lambda found: found[1] + found[0].translate(_UNMARKED) + END, line)
    line = _FRACTION.sub(lambda found: f"{found[1]}{' ' * len(found[1])}{found[2]}/{found[3]}", line)
    for _ in range(_MOST_LEVELS):
        line = _SCRIPT.sub(_written, line)
    return line.translate(_UNMARKED)


def _written(found: re.Match[str]) -> str:
    text, line, start = found[2], found.string, found.start()
    before, after = line[max(0, start - 8) : start], line[found.end() : found.end() + 1]
    # A footnote's own number, or small print: there is nothing to raise it above, and nothing that it could join.
    stands_alone = not before.strip() and (not after.strip() or text[-1:].isspace())
    if stands_alone or (text == "e" and _CENTURY.search(before)):
        return text
    written = as_script("sup" if found[1] == SUP else "sub", text)
    if written != text and after.isdigit() and written[-1].isalnum():
        return f"{written[0]}{{{written[1:]}}}"
    return written
