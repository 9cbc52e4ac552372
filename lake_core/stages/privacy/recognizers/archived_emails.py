"""Addresses as the archives of mailing lists write them: `jo at example.org`.

Prose has the same shape, as in "look at example.org", so either the place or the name must be one of an address.
"""

import re
from collections.abc import Iterator

from lake_core.base.pii import EMAIL, Finding
from lake_core.stages.privacy.recognizers.emails import ORDINARY_WORDS, known_host

_AT = re.compile(" at ")
_NAME_BACKWARDS = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.%+=-]{0,79}+(?![^\W_]|[/@])")
_HOST = re.compile(r"(?!www\.)[A-Za-z0-9][A-Za-z0-9-]{0,62}+(?:\.[A-Za-z0-9][A-Za-z0-9-]{0,62}+){1,6}+(?![/@])")
_HOST_LENGTH, _REACH_BACK, _REACH_ON = 160, 600, 80

_LINE = r"(?m:^)[> \t*|]{0,20}+"  # which may be quoted
_HEADER = (
    r"(?:(?:resent-|reply-|delivered-)?(?:from|to|b?cc|sender)|return-path|[a-z-]{3,20}-by|author|maintainer"
    r"|von|an|de|para|pour)\*? ?:"
)
# Each of these ends where the name begins.
_IN_HEADER = re.compile(rf"(?i){_LINE}{_HEADER}(?:(?:[^\n]|\n[ \t]){{0,500}}[,;])?[\s*\"']{{0,12}}\Z")
_AFTER_LABEL = re.compile(
    r"(?i)(?:\b(?:mailto|e-?mail(?: address)?|contact) ?: {0,8}|\bmailing list\r?\n[> ]{0,20}"
    r"|\b(?:e-?mail|mail|contact|reach|write to) (?:me|us) (?:at|on):? |\be-?mail(?: address)? is |\be-?mail to )\Z"
)
_STARTS_CLAUSE = re.compile(rf"(?:{_LINE}|, \"?|\d:\d\d(?: ?[AaPp][Mm]| [+-]\d{{4}}| [A-Z]{{3,4}})? )\Z")
# And these begin where the host ends.
_CLOSES = re.compile(r" ?>")
_DATED = re.compile(r"\s{1,8}(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) [A-Z][a-z]{2} [ \d]?\d \d\d:\d\d:\d\d")
_QUOTED = re.compile(
    r"\"?(?: \([^()\n]{1,50}\))?[ \n>]{1,6}(?:wrote|writes|schrieb|a écrit|escribió|escreveu|ha scritto) ?:"
)
_SIGNED = re.compile(r" \([A-Z][^()\n]{0,50}\)[ \t\r]{0,4}(?:\n|\Z)")

# Such as jo.smith and kilns-request, but not setup.py, index.html or real_time.
_NO_WORD = re.compile(
    r"[a-z]+(?:\.[a-z]+)?\.(?!(?:html|json|yaml|toml|conf|java|jpeg|docx|xlsx|path)\Z)[a-z]{4,}\d{0,4}"
    r"|[a-z][a-z0-9-]*-(?:request|owner|bounces|subscribe|unsubscribe|devel)"
)


def find_archived_emails(text: str, start: int, end: int) -> Iterator[Finding]:
    for at in _AT.finditer(text, start, end):
        host = _HOST.match(text, at.end(), at.end() + _HOST_LENGTH)
        backwards = host and _NAME_BACKWARDS.match(text[max(0, at.start() - 81) : at.start()][::-1])
        if host and backwards and known_host(host[0]) == host[0]:
            name = backwards[0][::-1].lstrip(".%+=-")
            first = at.start() - len(name)
            if _is_an_address(text, name, first, host.end()):
                yield Finding(first, host.end(), EMAIL)


def _is_an_address(text: str, name: str, first: int, last: int) -> bool:
    def follows(pattern: re.Pattern[str], reach: int = 60) -> bool:
        return bool(pattern.search(text, max(0, first - reach), first))

    after = text[last : last + _REACH_ON]
    # In these places even `me` and `team` are names.
    if _DATED.match(after) or (text[first - 1 : first] == "<" and _CLOSES.match(after)):
        return True
    if follows(_IN_HEADER, _REACH_BACK) and not re.match(r" [a-z]", after):
        return True
    if ORDINARY_WORDS.fullmatch(name):
        return False
    if follows(_AFTER_LABEL) or (_QUOTED.match(after) and follows(_STARTS_CLAUSE)):
        return True
    if name.islower() and _SIGNED.match(after) and follows(_STARTS_CLAUSE):
        return True
    return bool(_NO_WORD.fullmatch(name)) and not known_host(name)
