"""Public IP addresses. Private, loopback and documentation ranges point to nobody."""

import ipaddress
import re
from collections.abc import Iterator

from lake_core.base.pii import IP, Finding
from lake_core.stages.privacy.recognizers import mathematics
from lake_core.stages.privacy.recognizers.presidio import recognizer

_PART = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
DOTTED_QUAD = re.compile(rf"(?<![A-Za-z0-9$€£])(?<!\d\.){_PART}(?:\.{_PART}){{3}}(?![A-Za-z0-9]|\.\d)", re.ASCII)
# All public IPv6 addresses are in 2000::/3.
_COLONS = re.compile(r"(?<!\w)(?<![0-9a-f]:)[23][0-9a-f]{3}:[0-9a-f:][0-9a-f:.]{1,48}", re.ASCII | re.IGNORECASE)
_NUMBERING = re.compile(
    r"(?:(?:version|versión|\b(?:ver|v|release|build|firmware|driver|rev|revision|update|patch|section|sec|chapter"
    r"|clause|paragraph|table|figure|fig|rule|ec|oid|upgraded?|updated)|版本)s?\b(?: is| to| number)?[\s.:=(\"']{0,4}"
    r"|§\s?|[\"'](?:com|org|net|io)\.[\w.-]+:[a-z][\w.-]*:"  # a library, as Maven and Gradle name it
    r"|version\w*[\"'\]]?\s*(?::?=|:|=>)\s*[\"']|[a-z][=~<>]=|(?:chrome|safari|edge?|opr|firefox)/)$"
)
_ENDS_IN_A_WORD = re.compile(r"[\s.:=(\"'/~<>\]_]*[a-z§本ó]")  # backwards, and far quicker to rule out
_CITATION = re.compile(
    r"(?:\b(?:spec|specification|standard|(?:rfc|iso|ieee) ?[\d.-]+|annex|appendix|item|step|theorem|lemma|equation|eq"
    r"|formula|exercise|a&s|dlmf|abschnitt|kapitel|chapitre|secci[oó]n|art|article)[,.:]? [(\[]?"
    r"|\b(?:according to|(?:described|defined|specified|outlined) in) "
    r"|\bsee (?:also )?|(?:release|jdk|sdk)\", \"|(?<![\w./])(?!\w*host|tcp|udp|ip)[a-z][\w-]*/)\Z"
)
_CITED = re.compile(
    r"\+\w|\]/\d|\]?,? (?:says|states|par|paragraph|page|(?:in|of) the [^\n]{0,30}(?:standard|spec\w*))\b"
    r"| \[[a-z]+(?:\.[a-z]+)+(?<!\.com|\.net|\.org)\]| p\d\d?\b"
)
_IN_A_COMMENT = re.compile(r"(?://|/\*|^ *\*) \[?\Z", re.MULTILINE)
_AFTER_A_NAME = re.compile(r"[a-z)] [A-Z][A-Za-z]+ \Z")  # of a program
_STARTS_LINE = re.compile(r"(?:\n|\A)[\s#*/%>|-]*\Z")
_RELEASE = re.compile(r"^#+ \[?(?:\d+\.){3}\d+\]?(?: - | \()20\d\d-\d\d-\d\d\)?$", re.MULTILINE)  # in a changelog
_WRAPPED = re.compile(r"(?m)^[^\d\n][^\n]*[a-z,:] ?\n\Z")  # a sentence, whose last word is on the next line
_TITLE = re.compile(r"\.?[ \t]+[^\W\d_a-z](?![\w-]*\.\w)")
_UNDERLINED = re.compile(r"\.? [^\n]+\n([.=~*^-])\1{7}")
_OID = re.compile(r"(?:2\.5\.(?:4|6|13|18|21|29)|1\.3\.(?:6|14|36|101|132)|2\.23\.(?:42|133|136|140))\.\d+")
_NAMES_A_HOST = re.compile(r"(?:\b(?:ip|ipv4|ping|ssh|host|server|from|address)\W{0,4}|://)\Z")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3}){3}")
_CURRENCIES = r"[€$£¥₺₫₽]|\b(?-i:EUR|USD|GBP|CHF|DM|TL|VND|IDR|BRL|ARS|COP|CLP|DKK|NOK|SEK|HUF|RON)\b"
_CURRENCY_AFTER = re.compile(
    rf"(?i)(?:,-+|,\d\d)? ?(?:de |di |US-)?(?:{_CURRENCIES}|(?:eur[oi]|d[oóô]ll?ar[ei]?|pes(?:o|eta)|reais|lir[ae]|mark"
    r"|franken|franc|pfund|kron(?:e[nr]|or)|kr|rupiah|đồng|đ|lei|yen|yuan|zł|forint|rubel|gulden)s?\b)"
)
_UNIT_AFTER = re.compile(
    r"(?i)(?:,\d+)? (?:de |di )?(?:km|kg|kwh|m[²³23]?|bytes|einwohner|menschen|habitantes|abitanti|inwoners"
    r"|person[ae]s?|personen|pessoas|tonnen|tonelada|tonnellate|liter|litr[oi]|jahre|años|anos|anni|sekunden|segundos"
    r"|stück|aktien|acciones|unidades|orang|jiwa|kişi)s?\b"
)
_AMOUNT_BEFORE = re.compile(
    rf"(?i)(?:{_CURRENCIES}|\b(?:rp\.?|euro|rund|etwa|ca\.|circa|insgesamt|betr[aä]g(?:t|en)|betrug|total(?: de| of)?"
    r"|summe|umsatz|aproximadamente|cerca de|ongeveer|sebesar)):? ?\Z"
)
_SENTENCE_ENDS = re.compile(r"[a-z]{4}[.!?]\s")
_REACH = 64
_NETWORK = re.compile(
    r"(?<![a-z])(?:ips?|ipv4|dns|ping|ssh)(?![a-z])|addr|server|(?<!g)host|resolver|gateway|connect|//$"
)
_REQUEST = re.compile(
    r" \S+ \S+ \[\d|(?::\d+)?[ \t,;|][^\n]{0,64}?\b(?:GET|POST|HEAD|PUT|DELETE|CONNECT)\b| port \d|:\d{2,5}\b"
)
_TIME = re.compile(r"[ \t,;|][^\n]{0,24}?(?<!\d)\d\d:\d\d:\d\d")
_SMALL, _LAST_CHAPTER = 20, 60
# Only with these first parts can an address be other than public.
_SPECIAL = {"0", "10", "100", "127", "169", "172", "192", "198", "203", *map(str, range(224, 256))}
GATE = r"\d\.\d{1,3}\.\d{1,3}\.\d|(?i:[23][0-9a-f]{3}:(?:[0-9a-f:]*:)?:|(?::[0-9a-f]{1,4}){5})"


def find_addresses(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in DOTTED_QUAD.finditer(text, start, end + 2):
        if found.end() > end or not _is_public(found[0]):
            continue
        if not (_is_numbering(text, found) or _is_an_amount(text, found)) or _is_in_a_log(text, found):
            yield Finding(*found.span(), IP)
    for found in _COLONS.finditer(text, start, end):
        written = found[0].rstrip(".")
        if written.endswith(":") and not written.endswith("::"):
            written = written[:-1]
        if "::" not in written and written.count(":") < 6:  # such as the year and time in a server's log
            continue
        for result in recognizer("IpRecognizer").analyze(written, [IP]):
            address = written[: result.end]
            # Fewer groups make a slice in Python, such as [2000::5].
            if (
                result.start == 0
                and len(re.findall(r"\w+", address)) > 2 - address.endswith("::")
                and _is_public(address)
            ):
                yield Finding(found.start(), found.start() + result.end, IP)


def _is_in_a_log(text: str, found: re.Match[str]) -> bool:
    """It is followed by a request or a port, or it begins its line and is followed by a time."""
    before = text[max(0, found.start() - 1) : found.start()]
    if before == "/":  # a browser's version
        return False
    return bool(_REQUEST.match(text, found.end()) or (before in ("", "\n") and _TIME.match(text, found.end())))


def _is_public(written: str) -> bool:
    if ":" not in written and written.partition(".")[0] not in _SPECIAL:
        return True
    address = ipaddress.ip_address(written)
    return address.is_global and not address.is_multicast


def _is_numbering(text: str, found: re.Match[str]) -> bool:
    """Versions, sections and object identifiers, such as 2.6.1.3, have the form of an address."""
    before, after = (
        text[max(0, found.start() - _REACH) : found.start()].lower(),
        text[found.end() : found.end() + _REACH],
    )
    if _ENDS_IN_A_WORD.match(before[::-1]) and _NUMBERING.search(before):
        return True
    if before.endswith(("# ", "# [")) and _RELEASE.search(before[-8:] + found[0] + after[:16]):
        return True
    if _OID.fullmatch(found[0]):
        return not _NAMES_A_HOST.search(before)
    parts = list(map(int, found[0].split(".")))
    if max(parts[1:]) <= _SMALL and before.endswith("\n\n") and _UNDERLINED.match(after):
        return True
    if parts[0] > _LAST_CHAPTER or max(parts[1:3]) > _LAST_CHAPTER:
        is_doubtful = parts[2:] == [0, 0]
    elif _is_a_heading(found[0], parts, before, after):
        return True
    elif len(set(parts)) == 1:  # as the best-known name servers have
        return False
    elif min(2 * parts[0], parts[3]) <= _LAST_CHAPTER and (_CITATION.search(before) or _CITED.match(after)):
        return True
    else:
        is_small = max(parts) <= _SMALL or parts[2:] == [0, 0] or (max(parts[:2]) <= _SMALL and parts[2] < 10)
        is_doubtful = is_small or bool(max(parts[1:]) <= _SMALL and _IN_A_COMMENT.search(before))
        is_doubtful |= bool(parts[1] == 0 and _AFTER_A_NAME.search(text, max(0, found.start() - 24), found.start()))
    sentence = before[-32:] if before.endswith(("'", '"')) else _SENTENCE_ENDS.split(before[-32:])[-1]
    return is_doubtful and not _NETWORK.search(sentence)


def _is_a_heading(quad: str, parts: list[int], before: str, after: str) -> bool:
    """It begins its line before a title. So may a host in a list, but that has no dot, no parent and larger parts."""
    if not (_STARTS_LINE.search(before) and _TITLE.match(after)):
        return False
    has_parent = re.search(rf"(?m)^\W*{re.escape(quad.rpartition('.')[0])}\.? ", before)
    is_apt = after[0] == "." or (max(parts[1:]) <= _SMALL and len(set(parts)) > 1)
    return bool(has_parent) or (is_apt and not _WRAPPED.search(before))


def _is_an_amount(text: str, found: re.Match[str]) -> bool:
    """In much of the world, dots group thousands: 2.145.120.200."""
    if not _THOUSANDS.fullmatch(found[0]):
        return False
    before, after = mathematics.around(text, *found.span())
    if _NETWORK.search(before[-32:].lower()) and not _CURRENCY_AFTER.match(after):
        return False
    has_word = _CURRENCY_AFTER.match(after) or _UNIT_AFTER.match(after) or _AMOUNT_BEFORE.search(before)
    return bool(has_word) or mathematics.is_in_a_formula(found[0], before, after)
