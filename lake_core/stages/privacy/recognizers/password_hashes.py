"""Password hashes, which give their password away to anyone who can try enough guesses. They need no name."""

import re
from collections.abc import Iterator

from lake_core.base.pii import SECRET, Finding

_B64 = "[A-Za-z0-9./+=_-]"
_CRYPT = rf"(?:{_B64}|,)*+(?:\\?\$(?:{_B64}|,)++)*?\\?\$?{_B64}{{20,}}+(?!\\?\${_B64})"  # options, salt, digest

# The beginnings of each form, and what follows them. The candidate scan looks for the same beginnings.
HASHES = {
    ("$1$", "$5$", "$6$", "$7$", "$8$", "$9$", "$y$", "$gy$", "$apr1$", "$sha1$", "$md5", "$4$", "$14$"): _CRYPT,
    ("$2a$", "$2b$", "$2x$", "$2y$", "$argon2", "$pbkdf2", "$scrypt$", "$bcrypt-sha256$", "$wp$", "$shiro1$"): _CRYPT,
    ("$P$", "$H$", "$S$"): r"[A-Za-z0-9./]{31,}+",  # phpass and Drupal
    ("$9$",): r"[A-Za-z0-9./-]{8,}+",  # Junos, which can be reversed
    ("$A$005$",): r"\S{20}[A-Za-z0-9./]{43}",  # MySQL 8
    ("pbkdf2_sha1$", "pbkdf2_sha256$", "bcrypt_sha256$", "argon2$argon2", "scrypt$", "sha1$", "md5$"): _CRYPT,  # Django
    ("sha256$", "sha512$"): _CRYPT,
    ("pbkdf2:sha", "scrypt:", "SCRAM-SHA-256$", "SCRAM-SHA-1$"): rf"[\d:]++(?:{_B64}|[$:]){{32,}}+",
    ("grub.pbkdf2.",): r"sha\d+\.\d+\.[0-9A-Fa-f.]{32,}+",
    ("{SHA}", "{SSHA}", "{MD5}", "{SMD5}", "{CRYPT}"): rf"{_B64}{{13,}}+",
    ("{SHA256}", "{SSHA256}", "{SHA512}", "{SSHA512}"): rf"{_B64}{{13,}}+",
    ("{PBKDF2", "{PKCS5S2", "{AES", "{xor"): rf"[\w-]*+\}}(?:{_B64}|\$){{8,}}+",
    ("{AQAAAB",): rf"{_B64}{{30,}}+\}}",  # Jenkins
    ("AQAAAAEAA", "AQAAAAIAA"): rf"{_B64}{{60,}}+",  # ASP.NET
    ("sha1:",): r"[0-9a-f]{12}:[0-9a-f]{40}\b",  # Jupyter
    ("md5",): r"[0-9a-f]{32}\b",  # PostgreSQL
}
_FORMS = "|".join(f"(?:{'|'.join(map(re.escape, starts))}){rest}" for starts, rest in HASHES.items())
_HASH = re.compile(rf"(?<![A-Za-z0-9$])(?:{_FORMS})", re.ASCII)
_MYSQL = re.compile(r"(?<![\w*])\*[0-9A-F]{40}\b")

# Files of accounts, which have one on each line.
_USER = r"^[\w.@$\\-]{1,64}"
_IN_A_LINE = re.compile(
    rf"{_USER}:(?P<des>[A-Za-z0-9./]{{13}})(?:(?::[^:\n]*+){{5,7}})?[ \t\r]*$"  # htpasswd, passwd and shadow
    rf"|{_USER}:[\w .@-]{{1,64}}:(?P<digest>[0-9a-f]{{32}})[ \t\r]*$"  # htdigest
    rf"|{_USER}:\d{{3,6}}:(?P<windows>(?:[0-9A-Fa-fX]{{32}}|NO PASSWORD[*X]{{21}}):[0-9A-Fa-f]{{32}}):"  # and Samba
    r"|^(?:[\w./-]{1,253}|\*):(?:\d{4,5}|\*):(?:[\w.-]{1,63}|\*):(?:[A-Za-z_][\w.@-]{0,62}"
    r"|\*):(?P<pgpass>\S{3,128})[ \t\r]*$",
    re.MULTILINE | re.ASCII,
)
_NOT_FILLED_IN = re.compile(r"(?i)(?:my|your|the)?_?(?:password|passwd|secret)|[$<{\[*%].*|[\d:.]+")


def find_hashes(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in _HASH.finditer(text, start, end + 1):
        if len(set(found[0][-20:])) > 5:  # not a manual's row of one letter
            yield Finding(*found.span(), SECRET)


def find_in_account_files(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in _MYSQL.finditer(text, start, end + 48):
        yield Finding(*found.span(), SECRET)
    for found in _IN_A_LINE.finditer(text, text.rfind("\n", 0, start) + 1):
        if found.start() > end:
            return
        form = found.lastgroup or ""
        is_secret = _looks_like_des(found[form]) if form == "des" else not _NOT_FILLED_IN.fullmatch(found[form])
        if is_secret:
            yield Finding(*found.span(form), SECRET)


def _looks_like_des(value: str) -> bool:
    """Its 13 characters change between capitals, small letters and digits more often than a name's do."""
    runs = re.findall(r"[A-Z]?[a-z]{3,}|[A-Z]+|[a-z]+|[\d./]+", value)
    return len(runs) >= 5 and value != value.upper() and value != value.lower()
