"""Email addresses, plain or lightly disguised."""

import re
from collections.abc import Iterator
from functools import lru_cache

from tldextract import TLDExtract

from lake_core.base.pii import EMAIL, Finding
from lake_core.stages.privacy.recognizers.secrets import follows_url_password

PROVIDERS = ("gmail", "yahoo", "hotmail", "outlook", "icloud", "protonmail", "aol", "gmx", "yandex")

# Scripts without spaces are left out, or an address would take in the sentence around it.
_LETTER = "A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0300-\u052f\u1e00-\u1eff"
_AT = re.compile(r"@|&#0?64;|&#[xX]40;|[\[({<] ?(?:[aA][tT]|@) ?[\])}>]| [aA][tT] |_[aA][tT]_")
_DOT = r" ?[\[({<] ?(?:[dD][oO][tT]|\.) ?[\])}>] ?| (?:dot|DOT) |_(?:dot|DOT)_|&#0?46;"
_DISGUISED_DOT = re.compile(_DOT)
_LABEL = rf"[{_LETTER}][{_LETTER}-]{{0,62}}+"
_DOMAIN = re.compile(rf"{_LABEL}(?:(?:\.|{_DOT}){_LABEL}){{1,6}}")
_DOMAIN_PIECE_END = re.compile(rf"\.|{_DOT}|-|(?<=[a-z])(?=[A-Z0-9])")
# The part before the @ is matched in the reversed text, from the @ outwards.
_TOD = r" ?[\])}>] ?(?:[tT][oO][dD]|\.) ?[\[({<] ?| (?:tod|TOD) "
_LOCAL = re.compile(rf"[{_LETTER}_+-][{_LETTER}_.%+'-]*+|\w{{1,16}}")
_DISGUISED_LOCAL = re.compile(rf"[{_LETTER}_+-][{_LETTER}_.%+'-]*+(?:(?:{_TOD})[{_LETTER}_+-]++){{0,3}}")
# Of the character before it, in a string. A stand-in must not begin in the middle of one.
_ESCAPE = re.compile(r"(?<!\\)\\(?:u00[0-3][\dA-Fa-f]|x[0-3][\dA-Fa-f])(?=\w)")
_LOCAL_LENGTH = 80
_DOMAIN_LENGTH = 160

# The public suffix list as it is installed. By default, as Presidio uses it, the library downloads one.
_SUFFIXES = TLDExtract(suffix_list_urls=(), cache_dir=None)
_PRIVATE_SUFFIXES = (".example", ".test", ".invalid", ".local", ".internal", ".corp", ".lan")
_MAIL_CUE = re.compile(r"mail|contact|writ|reach|send|address", re.IGNORECASE)
ORDINARY_WORDS = re.compile(
    r"a|an|the|us|me|him|her|them|it|is|are|was|be|or|and|in|up|out|online|look\w*|work\w*|available|found|more"
    r"|account|address|e?-?mail|site|website|page|team|directly|now|today",
    re.IGNORECASE,
)


def find_emails(text: str, start: int, end: int) -> Iterator[Finding]:
    for at in _AT.finditer(text, start, end + 6):
        if found := _address_around(text, at):
            yield found


def _address_around(text: str, at: re.Match[str]) -> Finding | None:
    left, right = at.span()
    mark = at[0]
    if mark[0] in "[({<" or (mark == "@" and text[left - 1 : left] == " " == text[right : right + 1]):
        left -= text[left - 1 : left] == " "
        right += text[right : right + 1] == " "
    domain = _DOMAIN.match(text, right, right + _DOMAIN_LENGTH)
    if not domain:
        return None
    plain = text[left:right] == "@"
    backwards = (_LOCAL if plain else _DISGUISED_LOCAL).match(text[max(0, left - _LOCAL_LENGTH) : left][::-1])
    local = backwards[0][::-1].lstrip(".%+'-") if backwards else ""
    host = local and known_host(domain[0])
    if not host or (plain and (local == "git" or follows_url_password(text, left))):
        return None
    first = left - len(local)
    if escape := _ESCAPE.match(text, max(0, first - 1), left):
        first = escape.end()
    spoken = text[left:right].lower() in (" at ", " @ ", "_at_")
    if spoken and not _means_an_address(text[max(0, first - 30) : first], local, text[left:right], host):
        return None
    return Finding(first, right + len(host), EMAIL)


@lru_cache(maxsize=4096)
def known_host(written: str) -> str:
    """The longest beginning with a real top-level domain, as the next word may follow without a space."""
    for end in [len(written), *reversed([piece.start() for piece in _DOMAIN_PIECE_END.finditer(written)])][:12]:
        host = _DISGUISED_DOT.sub(".", written[:end]).lower()
        if host.endswith(_PRIVATE_SUFFIXES) or _SUFFIXES(host).fqdn:
            return written[:end]
    return ""


def _means_an_address(before: str, local: str, mark: str, host: str) -> bool:
    """Tells "jo at example dot com" from "look at example dot com"."""
    name = re.split(r"\W", host)[0].lower()
    if ORDINARY_WORDS.fullmatch(local) or name in ("the", "a", "www"):
        return False
    if name in PROVIDERS and mark == " at ":
        return True
    if mark != " @ " and not _DISGUISED_DOT.search(host):
        return False
    return mark != " @ " or not local.isalpha() or name in PROVIDERS or bool(_MAIL_CUE.search(before))
