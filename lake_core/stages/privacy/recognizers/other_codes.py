"""Codes of things, which look like the numbers of people."""

import re

from lake_core.base.pii import CARD, EMAIL, IP, PHONE, SECRET, SSN, Finding

_PART_OF_A_NAME = re.compile(
    r"(?:\b[a-z]+-ph/|\barxiv:?\s?\S{0,12}|\bblk_-?|[a-z]_-?\d*_|\boid\W{1,4}|\bdoi\W{1,3}\S*)\Z"
)
_CONSTANT = re.compile(r"[A-Z]{2,12}(?:_[A-Z]{1,14}\d{0,3}|_\d{1,3}){2,}")
# What manuals write for the password in a URL.
_IN_A_MANUAL = re.compile(r"(?:my|your)?_?(?:p|pw|pwd|pass|passwd|password|secret|token|sha|tiger|guest)", re.I)
_PRODUCT = re.compile(
    r"[\w.]+@(?:(?:self|np|jnp|torch)\.\w+[.(]|[\w.]+\.(?:data|dot)(?![\w.])|\w\.\w+\()"
)  # of matrices
_FIGURES = re.compile(r"(?:(?:64|128|256|512|1024|2048|4096) ?){3,}\Z|(?<=Cell )\d{2,3} \d{1,4}-\d{1,4} (?:19|20)\d\d")
_OID = re.compile(r"[012](?:\.\d+){4,}")
_OID_STARTS = ("1.2.", "1.3.", "2.5.", "2.16.", "2.23.")
_NETWORK = re.compile(
    r"(?<![a-z])(?:ips?|ipv4|dns|ping|ssh|from|client)(?![a-z])|addr|server|host|gateway|connect|//\Z"
)
_VERSION_BEFORE = re.compile(
    r"(?:version\w*|\b(?:assembly|package|jdk|jre|sdk|kernel|windows|oracle))\W{1,5}\Z|[a-z][-_@]\Z"
)
_VERSION_AFTER = re.compile(r"[-+_.]?(?:rc|beta|alpha|dev|post|final|release|snapshot|jar|zip|tar|whl|exe|dll|nupkg)")


def is_another_code(text: str, finding: Finding) -> bool:
    """Such as a preprint's number, an object identifier, a file system's block, or a version of four parts."""
    if finding.kind == SECRET:
        return bool(_CONSTANT.fullmatch(text, *finding[:2]) or _IN_A_MANUAL.fullmatch(text, *finding[:2]))
    if finding.kind == EMAIL:
        return bool(_PRODUCT.match(text, finding.start, finding.end + 1))
    if finding.kind == PHONE and _FIGURES.match(text, finding.start, finding.end):
        return True
    if finding.kind not in (PHONE, CARD, SSN, IP):
        return False
    start, end, _ = finding
    before = text[max(0, start - 32) : start].lower()
    is_part = any(sign in before for sign in ("-ph/", "arxiv", "_", "oid", "doi")) and _PART_OF_A_NAME.search(before)
    if is_part or (_OID.fullmatch(text, start, end) and finding.kind == PHONE and text[start + 1] == "."):
        return True
    if finding.kind != IP or "." not in text[start:end]:
        return False
    is_version = _VERSION_BEFORE.search(before) or _VERSION_AFTER.match(text[end : end + 10].lower())
    is_oid = text.startswith(_OID_STARTS, start, end) and re.search(r"(?i)oid|object ?id|asn", before)
    return bool(is_oid or (is_version and not _NETWORK.search(before)))
