"""Superscripts and subscripts in plain text, so that 10<sup>3</sup> does not read as 103."""

import re

_ONE_TERM = re.compile(r"[-+−–]?\w+(?:\.\d+)?|.")
# Raised for looks alone: the endings of ordinals and titles, trade marks, and footnote marks that have their own signs.
_ORNAMENT = re.compile(r"st|nd|rd|th|er|re|ère|ème|nde|lle|me|TM|SM|[®™©℠°ºª*†‡§$€£¢%,]+|\[.*\]")


def grouped(term: str) -> str:
    return term if _ONE_TERM.fullmatch(term) else f"{{{term}}}"


def as_script(tag: str, text: str) -> str:
    """The text of a `sup` or `sub` element, with TeX's mark before it."""
    term = " ".join(text.split())
    if not term or _ORNAMENT.fullmatch(term):
        return text
    return ("^" if tag == "sup" else "_") + grouped(term) + " " * text[-1].isspace()
