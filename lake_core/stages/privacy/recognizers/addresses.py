"""Public IP addresses. Private, loopback and documentation ranges point to nobody."""

import ipaddress
import re
from collections.abc import Iterator

from lake_core.base.pii import IP, Finding
from lake_core.stages.privacy.recognizers.presidio import recognizer

_PART = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
DOTTED_QUAD = re.compile(rf"(?<![A-Za-z0-9$€£])(?<!\d\.){_PART}(?:\.{_PART}){{3}}(?![A-Za-z0-9]|\.\d)", re.ASCII)
# All public IPv6 addresses are in 2000::/3.
_COLONS = re.compile(r"(?<!\w)(?<![0-9a-f]:)[23][0-9a-f]{3}:[0-9a-f:][0-9a-f:.]{1,48}", re.ASCII | re.IGNORECASE)
_NUMBERING = re.compile(
    r"(?:(?:version|versión|\b(?:ver|v|release|build|firmware|driver|rev|revision|update|patch|section|sec|chapter"
    r"|clause|paragraph|table|figure|fig|rule|ec|oid|upgraded?|updated)|§|版本)s?\b(?: is| to| number)?[\s.:=(\"']{0,4}"
    r"|[a-z][=~]=|(?:chrome|safari|edge?|opr|firefox)/)$"
)
_ENDS_IN_A_WORD = re.compile(r"\n?[\s.:=(\"'/~]{0,4}[a-z§本ó]")  # backwards, and far quicker to rule out
_NETWORK = re.compile(r"(?<![a-z])(?:ips?|ipv4|dns|ping|ssh)(?![a-z])|addr|server|host|resolver|gateway|connect|//$")
_REQUEST = re.compile(
    r" \S+ \S+ \[\d|(?::\d+)?[ \t,;|][^\n]{0,64}?\b(?:GET|POST|HEAD|PUT|DELETE|CONNECT)\b| port \d|:\d{2,5}\b"
)
_TIME = re.compile(r"[ \t,;|][^\n]{0,24}?(?<!\d)\d\d:\d\d:\d\d")
_SMALL = 20
# Only with these first parts can an address be other than public.
_SPECIAL = {"0", "10", "100", "127", "169", "172", "192", "198", "203", *map(str, range(224, 256))}
GATE = r"\d\.\d{1,3}\.\d{1,3}\.\d|(?i:[23][0-9a-f]{3}:(?:[0-9a-f:]*:)?:|(?::[0-9a-f]{1,4}){5})"


def find_addresses(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in DOTTED_QUAD.finditer(text, start, end + 2):
        before = text[max(0, found.start() - 32) : found.start()].lower()
        if found.end() > end or not _is_public(found[0]):
            continue
        if not _is_numbering(found[0], before) or _is_in_a_log(text, found):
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


def _is_numbering(quad: str, before: str) -> bool:
    """Versions and sections, such as 2.6.1.3, have the form of an address."""
    if _ENDS_IN_A_WORD.match(before[::-1]) and _NUMBERING.search(before):
        return True
    parts = list(map(int, quad.split(".")))
    doubtful = max(parts) <= _SMALL or parts[2:] == [0, 0] or (max(parts[:2]) <= _SMALL and parts[2] < 10)
    return doubtful and len(set(parts)) > 1 and not _NETWORK.search(before)
