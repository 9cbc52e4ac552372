"""Codes of things, which look like the numbers of people."""

import re

from lake_core.base.pii import CARD, EMAIL, IP, PHONE, SECRET, SSN, Finding

_PART_OF_A_NAME = re.compile(
    r"(?:\b[a-z]+-ph/|\barxiv:?\s?\S{0,12}|\bblk_-?|[a-z]_-?\d*_|\boid\W{1,4}|\bdoi\W{1,3}\S*|/papers/)\Z"
)
_CONSTANT = re.compile(r"[A-Z]{2,12}(?:_[A-Z]{1,14}\d{0,3}|_\d{1,3}){2,}")
# What manuals write for the password in a URL.
_IN_A_MANUAL = re.compile(
    r"(?i)(?:my|your)?_?(?:p|pw|pwd|pass|passwd|password|secret|token|sha|tiger|guest)|x-oauth-basic|anonymous@"
)
# Bare words of code: a type such as `V1Secret`, a variable, a constant. A password's digits are no part of a term.
_TERM = (
    r"(?:[Vv]\d(?:(?:alpha|beta)\d)?(?=[A-Z])|S3(?=[A-Z])|K8s|PKCS\d\d?|X509|(?:Ed|X|Curve)(?:25519|448)|ML(?:DSA|KEM)\d{2,4}|OAuth[12]"
    r"|Argon2|[UIF](?:8|16|32|64|128)|(?i:rsa|dsa|sha|aes|md|secp|p|base|u?int|utf|bytes?|hash)(?:5|8|16|32|64|128|224|256|384|512|521|[1-4]0[2479][2468]))"
)
_LONGEST_WORD = 80
_TYPE_ENDS = re.compile(
    rf"(?:{_TERM}|Key|Secret|Token|Type|Config|Ref|Reference|Source|Selector|Credential|Hash|Str|String|Param|Spec"
    r"|Password|Provider|Store|Data|Byte|Pair)s?\Z"
)
_SYNTAX = re.compile(
    r"\[\d*\]\*?\w+|q[qw]?[{(\[]|[@$][a-z_]+_(?:pass|password|passwd|pwd)|[a-z_]+[=!]=\d"
    r"|0x(?:[0-9A-F]{1,8}|[0-9a-f]{1,4})[uUlL]{0,3}|[a-z]{1,12}(?:\.[a-z]{2,}(?:[A-Z][a-z]{2,})+)+"
)
_PIECE_OF_CODE = re.compile(r"""(?=.*[a-z]{2})(?=\(|.*[()\[\]]\Z)[A-Za-z_$.,:>*&+'"()\[\] -]+""")
# In a string too: the end of one and the start of the next, a pattern, a name, variables, a formula or a path.
_NO_VALUE = re.compile(
    r"\+[A-Za-z_][\w.]*[(\[].*|(?:\[[\w-]{2,9}\][*+?]?){3}.*|urn:[a-z]+:.*|[a-z]+(?:\.[a-z]+)+(?<=secret)"
    r"|(?:\\u[\da-fA-F]{4})+|\)\.[a-z_]{2,}[\w.()]*"
    r"|(?:(?:\\.|[^\w$\\])*+\$[a-z_]{3,}+)++\W*"
    r"|(?=.*\^\d)(?:[\d^*+/=(). -]|[a-z](?![a-z]))+|(?:[a-z-]{2,}/){3,}[\w.-]+"
)
_PRODUCT = re.compile(  # of matrices
    r"[\w.]+ ?@ ?(?:(?:self|np|jnp|tf|torch)\.\w+[.(\[]|[\w.]+\.(?:data|dot|m[TH])(?!\w)"
    r"|\w+\.(?!com|org|net|edu)\w+\((?![A-Z]|\d{3}))"
    r"|[\w.]+ @ self\.|(?:self\.[\w.]+|[\w.]+\.m?T) @ |self\.[\w.]+@self\."
    r"|[A-Za-z]\d?(?:\.T)? ?@ ?[A-Za-z]\d?\.(?:(?:re|im|tr|lu|mm|mv|int|to)(?![\w.])|[a-z]+_[a-z])"
)
_ALGORITHM = re.compile(r"(?:(?:[\w.]+-)+[\w.]+|zlib|keepalive|fsync|statvfs)@(?:openssh\.com|libssh\.org)")
_SERVICE = re.compile(r"\b(?:host|krbtgt|HTTP|ldap|nfs|cifs|SVC)/\Z")  # of Kerberos
# In the link to a message. Some mail programs end its id with the sender's address, and that is screened.
_ARCHIVE = re.compile(r"(?:(?:lore|lkml)\.kernel\.org/[\w-]+/|/message-id/|[?&](?:selm|thread_name|msgid)=)\Z")
_MESSAGE_ID = re.compile(r"(?!.*git)[\w.-]{8,}[.-](?:[A-Z]{2})?[\dA-F]+(?:@|%40)")
_FIGURES = re.compile(r"(?:(?:64|128|256|512|1024|2048|4096) ?){3,}\Z|(?<=Cell )\d{2,3} \d{1,4}-\d{1,4} (?:19|20)\d\d")
_BYTES = re.compile(r"\d\d(?: \d\d)+")
_BYTE = r"(?:[\dA-Fa-f]{2}|--)"
_BYTES_BEFORE, _BYTES_AFTER = re.compile(rf"(?<!\S)(?:{_BYTE} ){{2}}\Z"), re.compile(rf"(?: {_BYTE}){{2}}(?!\S)")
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
        return _is_no_secret(text, *finding[:2])
    if finding.kind == EMAIL:
        return _is_no_address(text, *finding[:2])
    if finding.kind == PHONE and (_FIGURES.match(text, *finding[:2]) or _is_in_a_dump(text, *finding[:2])):
        return True
    if finding.kind not in (PHONE, CARD, SSN, IP):
        return False
    start, end, _ = finding
    before = text[max(0, start - 32) : start].lower()
    is_part = any(
        sign in before for sign in ("-ph/", "arxiv", "_", "oid", "doi", "/papers/")
    ) and _PART_OF_A_NAME.search(before)
    if is_part or (_OID.fullmatch(text, start, end) and finding.kind == PHONE and text[start + 1] == "."):
        return True
    if finding.kind != IP or "." not in text[start:end]:
        return False
    is_version = _VERSION_BEFORE.search(before) or _VERSION_AFTER.match(text[end : end + 10].lower())
    is_oid = text.startswith(_OID_STARTS, start, end) and re.search(r"(?i)oid|object ?id|asn", before)
    return bool(is_oid or (is_version and not _NETWORK.search(before)))


def _is_no_secret(text: str, start: int, end: int) -> bool:
    value = text[start:end]
    if _CONSTANT.fullmatch(value) or _IN_A_MANUAL.fullmatch(value):
        return True
    if len(value) > _LONGEST_WORD:
        return False
    is_unclosed = sum(map(value.count, "([")) != sum(map(value.count, ")]"))
    if is_unclosed and _PIECE_OF_CODE.fullmatch(value):
        return True
    is_bare = text[start - 1 : start] in (" ", "\t")
    return bool(_NO_VALUE.fullmatch(value) or (is_bare and (_SYNTAX.fullmatch(value) or _is_a_type(value))))


def _is_a_type(word: str) -> bool:
    letters, terms = re.subn(_TERM, "", word)
    return bool(terms and _TYPE_ENDS.search(word) and re.fullmatch(r"[A-Za-z]*", letters))


def _is_no_address(text: str, start: int, end: int) -> bool:
    if _PRODUCT.match(text, start, end + 4) or _ALGORITHM.fullmatch(text, start, end):
        return True
    if text[start - 1 : start] not in ("/", "="):
        return False
    before = text[max(0, start - 40) : start]
    return bool(_SERVICE.search(before) or (_ARCHIVE.search(before) and _MESSAGE_ID.match(text, start, end)))


def _is_in_a_dump(text: str, start: int, end: int) -> bool:
    """Of bytes in hexadecimal."""
    is_beside = _BYTES_BEFORE.search(text, max(0, start - 6), start) or _BYTES_AFTER.match(text, end)
    return bool(is_beside and _BYTES.fullmatch(text, start, end))
