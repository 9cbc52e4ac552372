"""Other ways in which a text may name the same person: with a middle name, or with a tag in an address."""

import re

import regex

_WORD = r"\p{Lu}[\p{L}'-]++"
_INITIALS = r"(?:\p{Lu}\.\s?|\p{Lu}\s){1,3}"
_PARTICLES = r"(?:(?:v[ao]n|de[lnr]?|d[aiou]|l[ae]|bin|al|ter)\s){1,2}"
_MIDDLE = rf"""(?:{_INITIALS}|(?:["(]?{_WORD}[")]?\s){{1,2}}?)"""
# Ahead of each word, so that `Dr Ann Beth Lee` gives `Ann Lee` too.
_WITH_MIDDLE = [
    regex.compile(rf"\b({_WORD})(?=\s({middle})({_WORD}))")
    for middle in (_INITIALS, rf"""["'(]?{_WORD}[")]?\s""", rf"{_WORD}\s(?:{_WORD}\s|{_INITIALS})", _PARTICLES)
]
_IN_A_SLUG = re.compile(r"\b([a-z]{2,40}+)(?=([._-][a-z][._-])([a-z]{2,}+))")
_FULL_NAME = regex.compile(
    rf"({_WORD})\s{_MIDDLE}({_WORD})|(?i:(\p{{L}}{{2,}})\s(?:\p{{L}}\.\s?){{1,3}}(\p{{L}}[\p{{L}}'-]+))"
)
_TAG = re.compile(r"(?<=\w)\+[\w-]{1,64}(?=@)")


def short_name(name: str) -> str | None:
    """`Ann Lee` for `Ann B. Lee` or `Ann Beth Lee`."""
    found = _FULL_NAME.fullmatch(" ".join(name.split()))
    return " ".join(filter(None, found.groups())) if found else None


def without_middle_names(plain_text: str) -> dict[str, str]:
    """Each run of words that could be a name with a middle, by its short form: `{"Ann Lee": "Ann B. Lee"}`."""
    found = (one for pattern in (*_WITH_MIDDLE, _IN_A_SLUG) for one in pattern.finditer(plain_text))
    return {f"{one[1]} {one[3]}": f"{one[1]} {one[2]}{one[3]}" for one in found}


def without_address_tags(text: str) -> str:
    """`ann@example.org` for `ann+shop@example.org`."""
    return _TAG.sub("", text) if "+" in text else text
