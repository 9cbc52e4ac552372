"""Secrets that are known by the name which they are given, in the syntax of code, config files and commands.

A token or key has to look random. A password is often a word, so it only must not look like code or like a blank.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from lake_core.base.pii import SECRET, Finding
from lake_core.stages.privacy.recognizers.config_files import any_case, is_no_password

# What the candidate scan looks for: the stems of names, and words before a secret that has no name.
STEMS = ("pass", "pwd", "_pw", "secret", "token", "key", "credential", "auth", "webhook", "salt", "pepper", "psk")
LEADS = (
    *("identified by", "securestring", "curl ", "mysql", "sshpass", "docker login", "sqlcmd", "redis-cli", "chpasswd"),
    *(
        "password is",
        "login(",
        "connect(",
        "connection(",
        "@tcp(",
        "sig=",
        "@sentry",
        *(f"@o{digit}" for digit in range(1, 10)),
    ),
)
# More of the providers' prefixes.
TOKENS = {
    ("glrt-", "gldt-", "glptt-", "glsa_", "dckr_pat_", "sq0atp-", "sq0csp-", "hvs.", "hvb."): r"[\w-]{20,}+",
    ("doo_v1_", "shpca_", "shppa_", "lin_api_", "sbp_", "rubygems_", "pul-", "dp.pt.", "dp.st."): r"[\w.-]{30,}+",
    ("xkeysib-", "ATATT3", "PMAK-", "NRAK-", "nvapi-", "xai-", "pplx-", "r8_", "sntrys_", "glc_"): r"[\w=+/-]{27,}+",
    ("key-",): r"[0-9a-f]{32}\b",
    ("AGE-SECRET-KEY-1",): r"[A-Z0-9]{58}",
    ("LS0tLS1CRUdJTiBSU0EgUFJJVkFURS", "LS0tLS1CRUdJTiBQUklWQVRFIEtFWS"): r"[\w+/]{40,}+={0,2}",  # keys, in base64
}
REACH = 760  # the most that is read on either side of a stem

_TOKEN = re.compile(
    rf"(?<![\w-])(?:{'|'.join(re.escape(start) + rest for starts, rest in TOKENS.items() for start in starts)})",
    re.ASCII,
)
_STEM = any_case(STEMS)
_NAME_BEFORE = re.compile(r"[A-Za-z0-9_.-]{0,60}+")
_NAME_AFTER = re.compile(r"[A-Za-z0-9_]{0,40}+(?:[.-][A-Za-z][A-Za-z0-9_]{0,20}+){0,2}+")
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_PASSWORD = re.compile(
    r"(?:\w*(?:passw(?:or)?d|passphrase|secret|pwd)|(?:db|user|smtp|ftp|admin|store|key|require|root|mail)?pass"
    r"|(?:root|bind|admin|user)?pw|psk)"
)
_KEY = re.compile(r"\w*(?:key|token|credential|auth|authorization|webhook|salt|pepper)s?")
# After the stem, these make it the name of something else; before `key` or `token`, of one that is no secret.
_ABOUT_IT = re.compile(
    r"ids?|names?|file\w*|path|dir|url|uri|endpoint|type|len\w*|size|field|header|prefix|suffix|label|env|var|param\w*"
    r"|re|regex|pattern|chars|format|policy|hint|prompt|error|msg|message|text|help|class|method|arn|ref|version|store"
    r"|hash\w*|digest|fingerprint|sha\w*|md5?|algo\w*|alias|provider|backend|scope|host|server|user\w*|list|map|set|reset"
)
_OPEN_KEY = re.compile(
    r"pub|public|publishable|site|host|cache|primary|foreign|sort|partition|row|object|s3|idempotency|registry|gpg|recv|map|verifier|blob"
    r"|next|page|continuation|csrf|pad|bos|eos|unk|mask|sep|cls|image|special|hot|monkey|turkey|hockey|donkey"
)
_TYPE = r"(?:\??[ \t]*:[ \t]*|[ \t]+)(?:[&*\[\]'\w.<>?|]{2,24}+[ \t]*){1,3}?"
_JOINT = re.compile(
    r"""(?:(?P<closed>\\?["'`])[\])]{0,2})?(?:"""
    r"""(?(closed)\s{1,40}(?i:value)=|(?!))"""  # <add key="..." value="...">
    r"""|(?(closed)[ \t]*\{[^{}]{0,200}?default[ \t]*=|(?!))"""  # Terraform
    r"""|,?[ \t]*\r?\n[ \t]{0,40}"?value"?:"""  # Kubernetes
    r"""|(?P<element>(?:\s+[\w:-]+="[^"<>]*")*>)"""
    r"""|[ \t]{0,48}(?:=>|:=|\?=|\?\?=?|\|\|=?|:-|<-|=(?!=)|or(?= ))"""
    rf"""|{_TYPE}=(?!=)"""
    r"""|[ \t]{0,48}(?P<colon>:)(?!:)(?:[ \t]*[|>]-?[ \t]*\r?\n)?"""
    r"""|(?P<argument>(?(closed),|\())"""
    r"""|(?P<space>[ \t]{1,48})"""
    r""")[ \t]{0,48}(?:\(?\r?\n[ \t]{0,40}(?=["'`]))?"""
)
_QUOTED = re.compile(
    r"""(?:(?:\[\]byte|SecretStr|Secret|String::from|Buffer\.from|new String)\(|[bruNL@]{1,2}|<!\[CDATA\[)?"""
    r"""(\\?["'`]|(?<=CDATA\[))(?i:(?:bearer|basic|token|api-?key) )?((?:[^\s"'`\\]|\\[^\s"'`]){4,600}?)"""
    r"""(?:(?=\]\]>)|\1(?<!\[))"""
)
_BARE = re.compile(r"""(?i:(?:bearer|basic|token|api-?key) )?([^\s"'`<>;,\\()\[\]{}]{6,600}+)(?![(\[{]|["'`]\w)""")
# In a config file a password can hold any sign. It is no call, no subscript and no list of further settings.
_TO_THE_END = re.compile(
    r"""(?![\w.]+[(\[][^\n]*[)\]][,;]?\s*$)(?=\S*\d)[^\s"'`=<]{8,128}(?<![,;(\[{):])(?=[ \t\r]*$)""", re.M
)
_PHRASE = re.compile(r"""(["'])(?![a-z\d ]*(?:pass|secret|your|\bthe\b))((?:[a-z\d]{1,16} ){3,8}[a-z\d]{1,16})\1""")
_BY_SPACE = re.compile(
    r"(?:^[ \t]*(?:(?:ENV|ARG|set\w{0,3}|#define|machine .*) +)?|login \S+ +|(?i:with ))\Z", re.MULTILINE
)
_SETTER = re.compile(r"(?:^|\.)(?:(?:set|with)_?\w+|[a-z_]{0,8}(?:password|key|token|secret))\Z", re.IGNORECASE)
_STAND_IN = re.compile(
    r"your|example|sample|dummy|changeme|change[_-]|placeholder|replace|redacted|insert|xxx|foo|fake"
    r"|^(?:my|test|some|the|new|old|top|super)?[_-]?(?:pass\w{0,5}|secret\w{0,2}|pwd)$",
    re.IGNORECASE,
)
_BLANK = re.compile(
    r"\*\*\*|\.\.\.|(?i:x{6})|\$\{|\$\(|\{\{|^\$[A-Za-z_:]+$|^\$\w+[._]\w+|%\(|^%\w+%?$|%s|^[<{\[].*[>}\]]$|\{\w*\}|^[./~]+\w+/|://|^__|^-|\\[dwsx]"
)
_CODE = re.compile(r"[*&$@:!]{0,2}[A-Za-z_]\w*(?:(?:\??\.|::|->|[/|=-])[A-Za-z_]\w*)*[.:!?]?")
_RANDOM_ALPHABET = re.compile(r"[\w+/=.~:|-]+", re.ASCII)
_WORDLIKE = re.compile(r"[^aeiouy\d]{0,3}(?:[aeiouy]{1,2}+[^aeiouy\d]{0,3}+)++")
_HEX = re.compile(r"(?:0x)?[0-9a-f-]+|[0-9A-F-]+")
_UNNAMED = re.compile(
    r"""(?i:identified by|convertto-securestring(?: -string)?)\s{1,8}["'](?![a-z]+["'])([^\s"']{4,128})["']"""
    r"""|curl [^\n]{0,200}?(?<= )(?:-u|--user) ?["']?[^\s:"']{1,64}:([^\s"']{6,128})"""
    r"""|(?:mysql\w{0,8}|sshpass|docker login|sqlcmd|redis-cli) [^\n]{0,200}?"""
    r"""(?<= )-[paP] ?["']?(?=\S*\d)([^\s"']{6,128})"""
    r"""|echo ["']?\w{1,32}:([^\s"']{6,128})["']? ?\| ?chpasswd"""
    # A user's name and a password, as the last two arguments of a call.
    r"""|(?:[aA]uth\w{0,12} ?=? ?|login|Credentials?|getConnection|connect)\((?:[^()\n]{0,160},\s?)?"""
    r"""["'][\w.@-]{1,64}["'],\s?["'](?=[^\s"']*\d)(?=[^\s"']*[A-Za-z])([^\s"']{8,128})["']\s?[,)]"""
    r"""|[Pp]assword is:? ["']?(?=\S*\d)(?=\S*[A-Za-z])([^\s"']{5,127}[^\s"'.,;)])"""
    r"""|\w:([^\s:"'`]{4,128})@tcp\("""
    r"""|[?&;]sig=([\w%+/=]{30,128})"""
    r"""|://([0-9a-f]{32})@"""
)
# Each match of that has one of these, which are far quicker to rule out.
_UNNAMED_WORDS = (*(lead for lead in LEADS if lead[0] != "@"), "@tcp(")
_LAST_ARGUMENT, _HEX_USER = re.compile(r"""["'],\s?["']"""), re.compile(r"://[0-9a-f]{32}@")
_PUTTY = re.compile(r"Private-Lines: \d{1,3}\s+((?:[A-Za-z0-9+/=]{4,}+\s+){1,60}?)(?=Private-MAC|\Z)")


def find_tokens(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in _TOKEN.finditer(text, start, end + 1):
        if not _BLANK.search(found[0]) and re.search(r"\d", found[0]):
            yield Finding(*found.span(), SECRET)


def find_putty_keys(text: str, start: int, end: int) -> Iterator[Finding]:
    for found in _PUTTY.finditer(text, start, end):
        yield Finding(found.start(1), found.start(1) + len(found[1].rstrip()), SECRET)


def find_named(text: str, start: int, end: int) -> Iterator[Finding]:
    for stem in _STEM.finditer(text, start, end):
        before, after = (
            _NAME_BEFORE.match(text[max(0, stem.start() - 60) : stem.start()][::-1]),
            _NAME_AFTER.match(text, stem.end()),
        )
        assert before and after
        first = stem.start() - before.end()
        if (kind := _kind_of(text[first : after.end()])) and (found := _value_after(text, first, after.end(), kind)):
            yield found
    lowered = text[start : end + REACH // 2].lower()
    has_word = (
        any(map(lowered.__contains__, _UNNAMED_WORDS))
        or _HEX_USER.search(lowered)
        or (("auth" in lowered or "credential" in lowered) and _LAST_ARGUMENT.search(lowered))
    )
    for one in _UNNAMED.finditer(text, start, end + REACH // 2) if has_word else ():
        group = one.lastindex or 0
        if one.start() < end and not _BLANK.search(one[group]) and not _STAND_IN.search(one[group]):
            yield Finding(*one.span(group), SECRET)


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> str | None:
    """`password`, `key`, or `bare` for a key that says nothing of what it opens."""
    parts = [part.lower() for part in _PARTS.findall(name)]
    for at in reversed(range(len(parts))):
        if _PASSWORD.fullmatch(parts[at]):
            has_suffix = parts[at].startswith("passw") and (name.isupper() or name.islower()) and "." not in name
            return "password" if at == len(parts) - 1 or has_suffix else "key"
        if _KEY.fullmatch(parts[at]):
            if any(map(_OPEN_KEY.fullmatch, parts[max(0, at - 1) : at + 1])) or parts[at - 2 : at] == ["public", "key"]:
                return None
            return "bare" if parts[-1:] in (["key"], ["keys"]) and (at == 0 or parts[at - 1] == "self") else "key"
        is_its_hash = parts[at] in ("hash", "digest") and at and _PASSWORD.fullmatch(parts[at - 1])
        if _ABOUT_IT.fullmatch(parts[at]) and not is_its_hash:
            return None
    return None


def _value_after(text: str, first: int, last: int, kind: str) -> Finding | None:
    joint = _JOINT.match(text, last)
    if not joint or not _can_join(joint, text[max(0, first - 120) : first], text[first:last]):
        return None
    if kind == "password" and not joint["colon"] and (phrase := _PHRASE.match(text, joint.end())):
        return Finding(*phrase.span(2), SECRET)
    if quoted := _QUOTED.match(text, joint.end()):
        value, span = quoted[2], quoted.span(2)
    elif joint["space"] and "#define" in text[max(0, first - 24) : first]:  # its secrets are strings
        return None
    elif kind == "password" and (line := _TO_THE_END.match(text, joint.end())) and _starts_line(text, first):
        value, span = line[0], line.span()
    elif (bare := _BARE.match(text, joint.end())) and not joint["argument"]:
        value = bare[1].partition("&")[0] if text[first - 1 : first] in ("?", "&") else bare[1].rstrip(".")
        span = bare.start(1), bare.start(1) + len(value)
    else:
        return None
    if len(value) < 6 or _BLANK.search(value) or (joint["element"] and not text.startswith(("</", "]]>"), span[1])):
        return None
    is_long = len(value) >= {"password": 8, "key": 16, "bare": 24}[kind]
    if not is_long and kind != "password":
        return None
    if _is_random(value):
        is_secret = is_long
    else:
        is_set = not (joint["space"] or joint["argument"] or (joint["colon"] and not quoted))
        is_secret = kind == "password" and _is_password(
            value, text[first:last], bool(quoted or joint["element"]), is_set
        )
    return Finding(*span, SECRET) if is_secret else None


def _can_join(joint: re.Match[str], before: str, name: str) -> bool:
    """A space, a comma or a bracket joins a name to its value only in a few kinds of statement."""
    if joint["space"]:
        is_statement = name.startswith("-") or name == "PASSWORD" or _BY_SPACE.search(before)
        return bool(is_statement and not joint["closed"] and name.lower() != "pass")
    if before.endswith("<") and not joint["element"]:  # what follows is an attribute of the element
        return False
    if joint["argument"] == ",":
        return bool(re.search(r"""\(\s*["'`]\Z""", before))
    return not joint["argument"] or bool(_SETTER.search(name))


def _starts_line(text: str, at: int) -> bool:
    return not text[max(0, at - 120) : at].rpartition("\n")[2].strip()


def _is_random(value: str) -> bool:
    """Words make long runs of letters of one case, and chance makes short ones."""
    entropy = -sum(count * math.log2(count / len(value)) for count in Counter(value).values()) / len(value)
    if entropy < min(3.0, math.log2(len(value)) - 1) or not re.search("[A-Za-z]", value) or not value.isascii():
        return False
    if _HEX.fullmatch(value):
        return bool(re.search(r"\d", value))
    if (not _RANDOM_ALPHABET.fullmatch(value) and len(value) < 32) or re.search("Private|Public|Types?$|^id_", value):
        return False
    pieces = _PARTS.findall(value)
    in_words = sum(len(piece) for piece in pieces if len(piece) > 2 and _WORDLIKE.fullmatch(piece.lower()))
    has_mix = re.search(r"\d", value) or (re.search("[a-z]", value) and re.search("[A-Z]", value))
    is_in_pieces = len(pieces) > max(3, 2 * len(re.findall("[_./-]", value)))
    return bool(has_mix) and is_in_pieces and in_words < 0.5 * sum(map(len, pieces))


def _is_password(value: str, name: str, quoted: bool, is_set: bool) -> bool:
    has_letter, has_digit = re.search("[A-Za-z]", value), re.search(r"\d", value)
    if (
        len(value) < 6
        or not has_letter
        or _STAND_IN.search(value)
        or (re.search("(?i)pass|secret|pwd|token|key", value) and not has_digit)
    ):
        return False
    if not _CODE.fullmatch(value) or (re.fullmatch(r"\w+[!?]", value) and (has_digit or quoted)):
        return bool(has_digit or (quoted and re.search(r"[!@#$%^&*]", value)))
    if has_digit:
        return quoted or (len(value) >= 8 and not re.search(r"[A-Za-z]\.[A-Za-z_]|^[a-z_]+\d$", value))
    # Words alone: only where the name leaves no doubt.
    is_phrase = len(value) >= 16 and value.count("-") >= 2
    return bool(re.search("(?i)pass(?:w(?:or)?d|phrase)$", name)) and (
        is_phrase or (quoted and is_set and value.isalpha() and len(value) >= 8 and not is_no_password(value))
    )
