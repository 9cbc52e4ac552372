"""Private keys, API tokens of well-known forms, and passwords in URLs."""

import re
from collections.abc import Iterator

from lake_core.base.pii import SECRET, Finding

_RANDOM = r"(?=[\w-]{0,60}\d)(?=[\w-]{0,60}[A-Z])"
# The beginnings of each form of token, and what follows them. The candidate scan looks for the same beginnings.
TOKENS = {
    ("AKIA", "ASIA", "ABIA", "ACCA"): r"(?=[A-Z]*+\d|[A-Z]{16}(?<!TION)\b)[A-Z0-9]{16}\b",  # AWS
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"): r"[A-Za-z0-9]{20,}+",  # GitHub
    ("github_pat_",): r"\w{22,}+",
    ("glpat-",): r"[\w-]{20,}+",  # GitLab
    ("xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-"): r"\d[\w-]{14,}+",  # Slack
    ("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_"): r"[A-Za-z0-9]{16,}+",  # Stripe
    ("sk-",): rf"(?:{_RANDOM}[\w-]{{20,}}+|(?:[a-z0-9]{{2,8}}-){{0,2}}[A-Za-z0-9]{{32}}[\w-]*+)",  # OpenAI, Anthropic
    ("AIza",): r"[\w-]{30,}+",  # Google
    ("ya29.", "GOCSPX-"): r"[\w-]{20,}+",
    ("hf_", "npm_", "gsk_", "dop_v1_", "shpat_", "shpss_"): r"[A-Za-z0-9]{30,}+",
    ("dapi",): r"[0-9a-f]{32}\b",  # Databricks
    ("pypi-",): r"AgE[\w-]{40,}+",
    ("SG.",): r"[\w-]{16,32}+\.[\w-]{16,}+",  # SendGrid
    ("eyJ",): r"[\w-]{10,}+\.[\w-]{3,}+\.[\w-]{8,}+",  # JSON Web Tokens
    ("hooks.slack.com/services/", "discord.com/api/webhooks/"): r"[\w/-]{24,}+",
}
# A long random value is a secret after one of these and `=` or `:`.
NAMES = ("key", "token", "secret")
URL_FIELDS = ("password=", "passwd=", "pwd=")
SCHEMES = ("bearer ", "authorization: basic ")
KEY_HEADER = "private key"

_FORMS = "|".join(f"(?:{'|'.join(map(re.escape, starts))}){rest}" for starts, rest in TOKENS.items())
_VALUE = r"(?=[\w+/=.~-]{0,60}\d)(?=[\w+/=.~-]{0,60}[A-Za-z])[\w+/~-]{20,}+(?:\.[\w+/~-]{6,}+)*+={0,2}(?![(\w])"
_SECRET = re.compile(
    rf"(?<![\w-])({_FORMS})"
    r"|(?i:(?:api|secret|access|private|account|auth)[_-]?key|(?:access|auth|api|refresh|session|bot|[?&])[_-]?token"
    rf"""|secret)["']? ?[:=] ?["']?({_VALUE})"""
    rf"|(?i:{'|'.join(SCHEMES)})({_VALUE})"
    rf"""|[?&;](?i:{"|".join(URL_FIELDS)})([^\s&;#"'<>\\]{{1,128}}+)""",
    re.ASCII,
)
_KEY_BEGINS = re.compile(r"-{4,5} ?BEGIN (?:[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1) ?-{4,5}")
_KEY_ENDS = re.compile(r"-{4,5} ?END (?:[A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?|OpenVPN Static key V1) ?-{4,5}")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/=]{16}")
# Without its last line, a key goes on for as long as its lines look like it.
_KEY_BODY = re.compile(
    r"""(?:[\s"'>#*,]{0,40}+(?:[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/]++={1,2}|(?:Proc-Type|DEK-Info|Version): .*+))++"""
)
KEY_LENGTH = 16_384

_URL_PASSWORD = re.compile(r"""://[^\s:/?#"<>]{0,64}+:([^\s/"<>]{1,96})@(?=[\w\[])""")
# People paste a password with a slash into a database's address as it is, and some drivers take it.
_URL_PASSWORD_WITH_SLASH = re.compile(
    r"""://(?!git:)\w{1,64}:(?!\d+/)([^\s"<>${}/:]{1,48}/{1,4}[^\s"<>${}/:]{1,48})@(?=[\w\[])"""
)
_PORT_AND_QUERY = re.compile(r"\d+[?#].*")
_TEMPLATE = re.compile(r"\$\{?[A-Za-z_]+\}?|\{.*\}|\[.*\]|%s|%\(.*|\*+|\.+|[xX]+")


def find_secrets(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in _SECRET.finditer(text, start, end + 1):
        group = found.lastindex or 0
        if not _TEMPLATE.fullmatch(found[group]):
            yield Finding(*found.span(group), SECRET)
    for found in (
        *_URL_PASSWORD.finditer(text, start, end + 1),
        *_URL_PASSWORD_WITH_SLASH.finditer(text, start, end + 1),
    ):
        if not _TEMPLATE.fullmatch(found[1]) and not _PORT_AND_QUERY.fullmatch(found[1]):
            yield Finding(*found.span(1), SECRET)


def find_private_keys(text: str, start: int, end: int) -> Iterator[Finding]:
    headers = list(_KEY_BEGINS.finditer(text, start, end))
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        limit = min(header.end() + KEY_LENGTH, following.start() if following else len(text))
        last = _KEY_ENDS.search(text, header.end(), limit) or _KEY_BODY.match(text, header.end(), limit)
        if last and _KEY_LINE.search(text, header.end(), last.end()):
            yield Finding(header.start(), last.end(), SECRET)


def follows_url_password(text: str, at: int) -> bool:
    """Whether the @ at this place ends the password of a URL, so that the host after it is not an email domain."""
    scheme = text.rfind("://", max(0, at - 100), at)
    found = (_URL_PASSWORD_WITH_SLASH.match(text, scheme) or _URL_PASSWORD.match(text, scheme)) if scheme >= 0 else None
    return found is not None and found.end() == at + 1 and not _PORT_AND_QUERY.fullmatch(found[1])
