"""Passwords in the files where programs keep them. There a password can be any word, with any signs in it.

In code a bare word is a variable, and in a form or a manual a label. So a word counts only among the other settings of
an account, such as a user or a host. `credentials` finds the values that look like secrets wherever they stand.
"""

import re
from collections.abc import Iterable, Iterator

from lake_core.base.pii import SECRET, Finding

# What the candidate scan looks for: the stems of names whose value may be a plain word, and parts of statements.
STEMS = ("pass", "pwd", "secret", "psk", "masterauth", "rootpw", "bindpw", "adminpw", "userpw")
LEADS = (
    *("-server commu", "rocommu", "rwcommu", "createuser ", "isakmp key", "-server key", "key-string"),
    *("pre-shared-key", "-digest-key", "authentication-key", " : eap ", " : xauth ", "auth-user-pass>", "stats auth "),
    *("]:587", "]:465", "]:25", "option key", "open -u", "lftp ", "htpasswd -", "sqlplus ", "password 7", "password 0"),
    *("secret 0", "password enc", "passwd enc", "secret enc", "password 51:", "user = ", "--plaintext"),
    *("sessionid=", "sessid=", "session=", "session_id=", ".sid="),
)


def any_case(words: Iterable[str]) -> re.Pattern[str]:
    """With plain first letters, `re` skips to them, which is several times quicker than IGNORECASE."""
    return re.compile("|".join(f"{first}(?i:{word[1:]})" for word in words for first in (word[0], word[0].upper())))


_OWNERS = (
    "db|database|user|smtp|s?ftp|imap|pop3?|e?mail|admin|root|auth|ssh|become|sudo|proxy|irc|ldap|bind|my?sql|pg|redis"
    "|default|store|key|http|web|wifi|mqtt|rpc|server|login|sasl|vpn|sip|api|rabbitmq|mongo|master|account|require"
)
_STEM = any_case(("pass", "pw", "psk", "key", "salt", "secret", "pepper", "token", "auth"))
_NAME_BACKWARDS = re.compile(r"[\w.-]{1,60}+(?![\w.-])")
_NAME = re.compile(
    r"(?<![\w.-])(?P<name>(?P<owner>[\w.-]{0,60}?)(?:(?P<full>pass(?:w(?:or)?d|_?phrase|code)|(?<![a-z])psk|keymaterial"
    rf"|pre-?shared[_-]?key|masterauth|(?:{_OWNERS})[_.-]?(?:pass|pwd?))|(?<![a-z])(?:pass|pwd)|secret)[_-]?\d?)(?![\w.-])",
    re.IGNORECASE,
)
# These make it a switch or a label, as in `ask_password`.
_NOT_ITS_OWNER = re.compile(
    r"(?i)(?:^|[_.-])(?:use|ask|show|hide|save|has|is|allow|no|prompt|forgot|confirm|change|reset|need|needs|check|enter"
    r"|remember|invalid|wrong|label|empty|permit|min|max|existing|requires?|generate|first|second|one|two|low|high)[_.-]?$"
)
_JOINT = re.compile(
    r"""(?P<element>(?:\s+[\w:-]+="[^"<>]*")*>(?:\s*<[Vv]alue>)?(?:<!\[CDATA\[)?)"""
    r"""|(?P<property></(?:name|key)>\s*<(?:value|string)>)"""
    r"""|["']?,?\s{1,40}["']?[Vv]alue["']?[:=][ \t]?"""  # a name and its value as two settings
    r"""|\nV \d+\n"""  # Subversion
    r"""|["'\]]{0,2}[ \t]{0,48}(?:=>|:=|=(?!=)|:(?![:=]))[ \t]{0,48}"""
    r"""|(?P<argument>["']?,[ \t]{0,48}(?:<<)?(?=["']))"""
    r"""|(?P<space>[ \t]{1,48}(?:password )?)"""
)
_QUOTED = re.compile(r"""(["'])((?:(?!\1)[^\n\\]|\\.){3,200})\1(?![\w"'.]| ?[+%] )""")
_IN_ELEMENT = re.compile(r"()([^\s<][^<\n]{2,200}?)(?=</|\]\]>)")
_TO_THE_END = re.compile(r"""()([^\s"'`]\S{2,127}?)(?<!,);?(?=[ \t]*(?:\\?\r?$|[ \t][#;]))""", re.MULTILINE)
_AMONG_OTHERS = re.compile(
    r"""()([^\s"'`;,()]{3,128}+)(?=;[\w "']| +[\w.-]+=\S| +(?:account|login|port|machine) |["'])"""
)
_ACCOUNT = re.compile(
    r"(?im)(?:user(?:[_ ]?(?:name|id))?|login|host(?:name)?|server|machine|account|database|db_?name"
    r"|e-?mail|ssid|port|uid"
    r"|domain|url|dn|identity|address|ipaddr|dsn|alias)(?:[\"'\]]{0,2}[ \t]*(?:[:=>,]|</|\nV )"
    r"|[ \t]+\S+[ \t\r]*(?:$|pass|with))"
    r"|^\[[\w .:-]+\][ \t\r]*$"
)
_CODE = re.compile(
    r"^[ \t]*(?:def|return|class|import|elif|function|func|const|let|var|public|private|raise|try:"
    r"|else:|>>>|@\w+)(?!\S*[=:] ?\w)"
    r"[ (\n]|\b(?:self|this)\.\w|^[ \t]*(?:if|for|while|with) .*[:{]$|^[ \t]*(?:[\w.]+ = )?[\w.]+\(.*[(),;]?$|\"\"\""
    r"|^[ \t]*(?:\((?:defun|let\*?|setq|when|unless|or|and|lambda) |#(?:define|include) |(?:pub )?fn \w+\(|my \$)"
    r"|\) (?:->|\{)$| struct \{$",
    re.MULTILINE,
)
_NO_PASSWORD = re.compile(
    r"true|false|yes|off|none|null|nil|undefined|str|string|text|bytes|bool|boolean|int|integer|any|object|optional"
    r"|required|requisite|sufficient|include|substack|hidden|empty|blank|unknown|n/a|todo|tbd|auto|default|prompt|ask"
    r"|enabled?|disabled?|value|here|name|type|field|input|varchar.*|files|compat|plain|md5|sha\d*|bcrypt|trust|[01-]+"
    r"|reset|protected|manager|policy|recovery|login|submit|remember|forgot\S*|confirm|show|change|encryption|again"
    r"|(?:my|a|the|test|some|new|old|top|super|user|db|root)?[_ -]?(?:pass\D{0,8}|secret\D{0,5}|pwd?"
    r"|token|key)|.*password\D*"
    r"|\D*(?:[_.-]|client)secret|\D*secret[_.-]\D*|\D*passphrase|test|\w+\?|\(\w+\):"
    r"|contrase\S+|senha|wachtwoord|kennwort|mot de passe|salasana|heslo|parola|adgangskode|kata sandi"
    r"|.*(?:your|example|sample|dummy|change[_ -]?(?:me|this)|placeholder|replace|redacted|xxx|\*\*\*"
    r"|\.\.\.).*|foo|bar|(.)\1*"
    r"|\$(?-i:[A-Z_]+|[a-z_]+)|\$\d|.*(?:\$[({]|\{\{|%[(s]|<%|://).*|[<{\[(].*[>}\])]|%\w+%|@\w+@|![a-z]+|[&*][a-z_]+|(?:~|\.{0,2})/[\w./-]+",
    re.IGNORECASE,
)
_EXPRESSION = re.compile(r"[$@:]?[A-Za-z_]\w*(?:(?:\.|::|->)[A-Za-z_]+)+|[\w.]+[(\[](?:.*[)\]])?|[A-Z]+(?:_[A-Z]+)+")
_REACH = 320

# Statements that put a secret in a place of its own, from each program's manual.
_WORD = r"""["']?(?P<secret>(?<=["'])[^"'\n]{3,200}|[^\s"']{3,200})"""
_STATEMENTS = [
    re.compile(pattern.replace("SECRET", _WORD), re.MULTILINE)
    for pattern in (
        r"^[ \t]*(?:snmp-server community|r[ow]community6?) +SECRET",
        r"^[ \t]*createUser +\S+ +(?:MD5|SHA\S*) +SECRET",  # Net-SNMP
        r"^[ \t]*createUser +\S+ +\S+ +\S+ +(?:AES\S*|DES) +SECRET",
        r"^[ \t]*(?:\S+ ){0,6}(?:password|passwd|\w*secret) (?:[07]|ENC) SECRET",  # Cisco and Fortinet
        r"^[ \t]*(?:crypto isakmp key|\w+-server key|key-string|wpa-psk ascii)(?: [067])? SECRET",
        r"^[ \t]*(?:[\w.-]+ ){0,8}(?:pre-shared-key(?: local| remote| ascii-text)?|authentication-key"
        r"|message-digest-key \d+ md5)"
        r"(?: [067])? SECRET[\"']?;?[ \t\r]*$",
        r": (?:PSK|EAP|XAUTH) +(?=\")SECRET",  # ipsec.secrets
        r"<auth-user-pass>\s+\S+\s+SECRET",  # OpenVPN
        r"^[ \t]*stats auth +[^\s:]+:SECRET",  # HAProxy
        r"^\[[\w.-]+\]:\d+[ \t]+[^\s:]+:SECRET",  # Postfix
        r"^[ \t]*option (?:key|password) +(?=')SECRET",  # OpenWrt
        r"\b(?:open|lftp) -u +[\w.@-]+,SECRET",
        r"\bhtpasswd -\w*b\w* +\S+ +\S+ +SECRET",
        r"\bsqlplus +(?:-\w+ +)?\w+/(?P<secret>[^\s@/]{3,64})",
        r"(?i:cookie: .{0,300}?(?:sess(?:ion)?(?:_?id)?|\.sid)=)(?P<secret>(?=[^\s;]*\d)[\w%.:+/=-]{16,400})",
        r"^password 51:b:SECRET",  # Remote Desktop
        r'^(?:proxy-)?user = "[\w.@-]+:(?P<secret>[^"\s]{3,128})"',  # curl
        r"^(?:rootpw|user) .{0,80}?--plaintext +SECRET",  # Kickstart
        r"(?i:(?<!is )(?<!are )(?<!be )identified (?:with \w+ )?by|(?:user|role"
        r"|login) \S+ [\w ]{0,60}?password ?=?) N?(?=')SECRET",
        r"^[ \t]*(?:user|poll) .{0,160}?\bpass(?:word)? +(?=[\"'])SECRET",  # fetchmail
        r"^[ \t]*username \S+ (?:privilege \d+ )?(?:password|secret) SECRET[ \t\r]*$",
        r"^[ \t]*enable (?:password|secret) SECRET[ \t\r]*$",
    )
]
_STATEMENT_WORDS = "|".join(map(re.escape, LEADS)).replace("\\ ", " ")
STATEMENT_GATE = (
    f"""(?i){_STATEMENT_WORDS}|: psk|identified |pass(?:word)? ?=? +n?["']|(?:enable|username \\S+) """
    f""".*(?:password|secret) """
)
_MAY_HAVE_A_STATEMENT = re.compile(STATEMENT_GATE.removeprefix("(?i)")).search
# Salts and generated keys, as WordPress and Django write them.
_KEY_WITH_SIGNS = re.compile(
    r"""\w{0,12}["'\]]{0,2}[ \t]*(?:,|=>?|:)[ \t]{0,48}"""
    r"""(["'])((?:(?!\1)[^\n\\]){20,200})\1"""
)
_BARE_KEY_WITH_SIGNS = re.compile(r"""[A-Z_]{0,12}=()([^\s"']{32,200})(?=[ \t\r]*$)""", re.MULTILINE)


def find_passwords(text: str, start: int, end: int) -> Iterator[Finding]:
    for stem in _STEM.finditer(text, start, end):
        before = _NAME_BACKWARDS.match(text[max(0, stem.start() - 61) : stem.start()][::-1])
        name = _NAME.match(text, stem.start() - (before.end() if before else 0))
        if name and (found := _password_after(text, name)):
            yield found
        key = _KEY_WITH_SIGNS.match(text, stem.end()) or _BARE_KEY_WITH_SIGNS.match(text, stem.end())
        if key and _is_generated(key[2].removeprefix("django-insecure-")):
            yield Finding(*key.span(2), SECRET)


def find_in_statements(text: str, start: int, end: int) -> Iterator[Finding]:
    first, last = max(text.rfind("\n", 0, start) + 1, start - _REACH), text.find("\n", end + 64)
    last = len(text) if last < 0 else last
    if not _MAY_HAVE_A_STATEMENT(text[first:last].lower()):
        return
    for pattern in _STATEMENTS:
        for found in pattern.finditer(text, first, last):
            if not is_no_password(found["secret"]) and found["secret"] not in ("public", "private"):
                yield Finding(*found.span("secret"), SECRET)


def is_no_password(value: str) -> bool:
    """It is a type, a label, a template or a manual's stand-in."""
    return not value.isascii() or bool(_NO_PASSWORD.fullmatch(value))


def _password_after(text: str, name: re.Match[str]) -> Finding | None:
    joint = _JOINT.match(text, name.end())
    if (
        not joint
        or _NOT_ITS_OWNER.search(name["owner"])
        or (name["name"] in ("PWD", "OLDPWD") and _is_path(text, joint))
    ):
        return None
    before = text[max(0, name.start() - 160) : name.start()].rpartition("\n")[2]
    if not _fits_its_line(joint, before) or (joint["space"] and name[0].istitle()):  # as in a menu
        return None
    value = _value_at(text, joint, before)
    is_variable = name["name"].isupper() and "_" in name["name"] and joint[0] == "="  # of the environment
    if not value or is_no_password(value[2]):
        return None
    if " " in value[2] and not (is_variable or re.search("(?i)phrase|psk|key", name[0])):
        return None
    if not value[1] and not joint["element"] and _EXPRESSION.fullmatch(value[2]):
        return None

    around = text[max(0, name.start() - _REACH) : name.start()] + "\n" + text[value.end() : value.end() + _REACH]
    is_alone = name.start() < 64 and value.end() == len(text) and "\n" not in text  # as a field of JSON is
    if not (value[1] or joint["element"] or is_variable) and _CODE.search(around):
        return None
    is_directive = joint["space"] and name["name"].lower() in ("requirepass", "masterauth", "rootpw", "bindpw")
    needs_no_account = is_variable or is_directive or (name["full"] and (is_alone or joint["element"]))
    return Finding(*value.span(2), SECRET) if needs_no_account or _ACCOUNT.search(around) else None


def _is_path(text: str, joint: re.Match[str]) -> bool:
    return text.startswith(("/", "`", "$"), joint.end())


def _fits_its_line(joint: re.Match[str], before: str) -> bool:
    """A bracket, a comma or a space joins a name to its value only in some kinds of statement."""
    if joint["element"]:
        return bool(re.search(r"<(?:\w+:)?\Z", before))
    if joint["argument"]:
        return bool(re.search(r"""(?:define\( ?["']|\{)\Z""", before))
    if joint["space"]:
        return bool(re.fullmatch(r"[ \t]*(?:(?:set|ENV|d-i \S+/|(?:machine|default|login|user) .*) *)?", before))
    return joint[0] != ":" or not before.endswith(":")


def _value_at(text: str, joint: re.Match[str], before: str) -> re.Match[str] | None:
    """Its quote is the first group, and the value the second."""
    if joint["element"] or joint["property"]:
        return _IN_ELEMENT.match(text, joint.end())
    if quoted := _QUOTED.match(text, joint.end()):
        return quoted
    is_setting = bool(re.fullmatch(r"""[ \t]*(?:(?:-|export|set|ENV|-e|\S*[/:]) ?)?["']?|\S* """, before))
    if joint["space"] or joint[0] == "=":
        among_others = _AMONG_OTHERS.match(text, joint.end())
        if among_others and (not is_setting or text[among_others.end()] == " "):
            return among_others
        is_setting |= bool(joint["space"] or re.search(r"=\S*[ ;]+\Z", before))
    return _TO_THE_END.match(text, joint.end()) if is_setting else None


def _is_generated(value: str) -> bool:
    """Chance uses many different characters, and changes often between letters, digits and signs."""
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^A-Za-z\d]", value)
    is_pattern = re.search(r"a-z|A-Z|0-9|\{\w+\}.*\{\w+\}|%\(\w+\)|%[sd].*%[sd]|\$\{\w+\}|://|[a-z]{7}|::", value)
    has_all = re.search(r"\d", value) and re.search(r"[A-Za-z]", value) and re.search(r"[!#$%&()*;<>?@^`|~]", value)
    is_varied = len(set(value)) >= min(len(value), 56) / 2 and len(runs) >= 0.4 * len(value)
    return bool(has_all) and not is_pattern and is_varied and value.count(" ") <= len(value) / 10 and value.isascii()
