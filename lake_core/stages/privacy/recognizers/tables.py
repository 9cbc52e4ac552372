"""Cells that are personal by their column's heading: in CSV, Markdown and aligned tables, and in SQL dumps."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from lake_core.base.pii import BIRTH_DATE, PASSPORT, PHONE, SECRET, SSN, Finding
from lake_core.stages.privacy.recognizers import personal_details, phones
from lake_core.stages.privacy.recognizers.config_files import is_no_password

# What the candidate scan looks for: parts of headings, and the starts of statements.
HEADINGS = (
    *("phone", "tel", "tél", "fax", "mob", "cell", "whatsapp", "msisdn", "handy", "rufnummer", "móvil", "celular"),
    *("contact n", "contact_n", "елефон", "电话", "電話", "手机", "전화"),
    *("pass", "kennwort", "pwd", "secret", "ssn", "social sec"),
    *personal_details.spellings(),
)
STATEMENTS = ("insert int", "insert ign", "create tab", "from std", "<table")

_ANY_HEADING = re.compile("|".join(map(re.escape, HEADINGS)))
_PHONE_WORDS = "|".join([*phones.NOUNS, "contact (?:no|number)"])
_KINDS = {
    PHONE: rf"(?:\w+ ){{0,2}}(?:{_PHONE_WORDS})(?: (?:number|no|nr|num|home|work|\d))*|.{{0,4}}"
    rf"(?:{'|'.join(phones.UNSPACED)}).{{0,3}}",
    SECRET: r"(?:\w+ ){0,2}(?:passw(?:or)?d|passwort|kennwort|pwd)(?: hash| digest)?|(?:user )?pass|pass hash"
    r"|secret(?: access)?"
    r"(?: key)?",
    BIRTH_DATE: rf"(?:\w+ )?{personal_details.BIRTH_CUE}|born",
    PASSPORT: rf"{personal_details.PASSPORT_CUE}(?: ?(?:number|no|nr|num|id))?",
    SSN: r"ssn|social security(?: number| no)?",
}
# No amount and no date: a column headed `mobile` may count visitors.
_PHONE = re.compile(r"(?!\d+\.\d{1,2}$|.*0 ?000$|\d{4}-\d\d-\d\d$)\(?\+?\d[\d ()./-]+\d", re.ASCII)
_RULE = re.compile(r"[-:=+| ]+")
_IS_VALUE: dict[str, Callable[[str], object]] = {
    PHONE: lambda cell: _PHONE.fullmatch(cell) and phones.FEWEST_DIGITS <= phones.count_digits(cell) <= 15,
    SECRET: lambda cell: len(cell) >= 4 and " " not in cell and not is_no_password(cell) and not _RULE.fullmatch(cell),
    BIRTH_DATE: re.compile(personal_details.DATE, re.IGNORECASE).fullmatch,
    PASSPORT: re.compile(personal_details.PASSPORT_NUMBER).fullmatch,
    SSN: re.compile(r"\d{3}[ -]?\d\d[ -]?\d{4}").fullmatch,
}
_ACCOUNT = re.compile(r"user|login|e ?mail|account|host|\bname\b|\bid\b|\burl\b")

_CELLS = {
    **{sign: re.compile(rf'(?:^|(?<=[{sign}])) *(?:"[^"]*"|[^{sign}]*)') for sign in "\t|,;"},
    "  ": re.compile(r"\S+(?: \S+)*"),
}
_HEADING = re.compile(r"""\W{0,3}?[ "`*]*(?:[\w#][\w .,#/'-]{0,48}(?:\([\w /.-]+\))?[ "`*:?]*)?""")
_LINE = re.compile(
    r'(?:[^\r\n"]++|(?<=[,;\t])"[^"]{0,300}+"(?=[,;\t\r\n]|\Z)|")++'
)  # a quoted cell may have line breaks
_LINE_OF_CODE = re.compile(r"\s.*, .*,\s*\Z|\s*(?:variable|set|#define)\t")  # arguments, or a declaration
_LONGEST_HEADER = 1000

_NAME = r"""[\w.`"\[\]]+"""
_STATEMENT = re.compile(
    rf"create table (?:if not exists )?(?P<created>{_NAME})\s*\((?P<definitions>[^;]{{1,20000}})"
    rf"|insert (?:ignore )?into (?P<filled>{_NAME})\s*(?:\((?P<columns>[^()]{{1,4000}})\)\s*)?values\s*"
    rf"|copy {_NAME} \((?P<copied>[^()]{{1,4000}})\) from stdin;\r?\n",
    re.IGNORECASE,
)
_SQL_VALUE = re.compile(
    r"""\s*(?:[NE]?'((?:[^'\\]|\\.|'')*+)'|"([^"]*+)"|\w+\('([^']*+)'\)|[^,()']*+(?:\([^()]*+\))?)\s*([,)])"""
)
_HTML_TABLE = re.compile(r"<table\b(?:[^<]++|<(?!/?table))*+", re.IGNORECASE)
_HTML_ROW = re.compile(r"<tr\b", re.IGNORECASE)
_HTML_CELL = re.compile(r"<t[dh]\b[^<>]*+>(?:\s*+<(?!/?t[dhr]\b)[^<>]*+>)*+\s*+([^<\n]*+)", re.IGNORECASE)
_SQL_ROW = re.compile(r"\s*,?\s*\(")


def find_in_tables(text: str, start: int, end: int) -> Iterator[Finding]:
    lines = list(_LINE.finditer(text))
    at = 0
    while at < len(lines):
        table = _header(lines, at)
        at += 1
        if table:
            pattern, kinds = table
            while at < len(lines) and (cells := _row(lines[at], pattern, len(kinds))) is not None:
                yield from _findings(text, cells, kinds)
                at += 1


def find_in_sql(text: str, start: int, end: int) -> Iterator[Finding]:
    created: dict[str, list[str | None]] = {}
    for statement in _STATEMENT.finditer(text):
        if statement["created"]:
            definitions = re.sub(r"\([^()]*\)", "", statement["definitions"]).split(",")
            created[statement["created"]] = _kinds_of([(one.split() or [""])[0] for one in definitions])
        elif statement["copied"]:
            kinds = _kinds_of(statement["copied"].split(","))
            for line in _LINE.finditer(text, statement.end()):
                if line[0] == "\\." or (cells := _row(line, _CELLS["\t"], len(kinds))) is None:
                    break
                yield from _findings(text, cells, kinds)
        else:
            named = statement["columns"]
            kinds = _kinds_of(named.split(",")) if named else created.get(statement["filled"], [])
            for cells in _sql_rows(text, statement.end()) if any(kinds) else ():
                yield from _findings(text, cells, kinds)


def find_in_html(text: str, start: int, end: int) -> Iterator[Finding]:
    """For source code and Markdown. A web page's tables come as text."""
    for table in _HTML_TABLE.finditer(text):
        starts = [row.start() for row in _HTML_ROW.finditer(text, *table.span())]
        rows = [
            [cell.span(1) for cell in _HTML_CELL.finditer(text, *span)] for span in pairwise([*starts, table.end()])
        ]
        kinds = _kinds_of([text[first:last] for first, last in rows[0]]) if rows else []
        for cells in rows[1:] if any(kinds) else ():
            yield from _findings(text, cells if len(cells) == len(kinds) else [], kinds)


def _header(lines: Sequence[re.Match[str]], at: int) -> tuple[re.Pattern[str], list[str | None]] | None:
    """If this line is the first of a table with a personal column: how it is cut, and the kind of each column."""
    line = lines[at][0]
    lowered = line[:_LONGEST_HEADER].lower()
    if len(line) > _LONGEST_HEADER or not _ANY_HEADING.search(lowered):
        return None
    for sign, pattern in _CELLS.items():
        headings = pattern.findall(line)
        is_divided = sign in line.strip() or sign == "  "
        if is_divided and all(map(_HEADING.fullmatch, headings)) and any(kinds := _kinds_of(headings)):
            # A list of options can have a row that is named `password`.
            is_first = not at or len(pattern.findall(lines[at - 1][0])) != len(headings)
            is_apt = is_first and not _LINE_OF_CODE.match(line)
            return (pattern, kinds) if is_apt or SECRET not in kinds else None
    return None


def _kinds_of(headings: Sequence[str]) -> list[str | None]:
    names = [" ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", one).lower())) for one in headings]
    kinds = list(map(_kind_of, names))
    has_account = any(_ACCOUNT.search(name) for name, kind in zip(names, kinds, strict=True) if not kind)
    # Alone, `pass` may be a column of results.
    is_sure = [has_account and (name != "pass" or "user" in "".join(names)) for name in names]
    return [kind if kind != SECRET or sure else None for kind, sure in zip(kinds, is_sure, strict=True)]


@lru_cache(maxsize=4096)
def _kind_of(heading: str) -> str | None:
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, heading)), None)


def _row(line: re.Match[str], pattern: re.Pattern[str], columns: int) -> list[tuple[int, int]] | None:
    """Its cells' spans; or None, where the table has ended."""
    if _RULE.fullmatch(line[0]):
        return []
    cells = [(line.start() + cell.start(), line.start() + cell.end()) for cell in pattern.finditer(line[0])]
    if columns == 1:
        return cells if len(cells) == 1 and line[0][0] in '"(+0123456789' else None
    if len(cells) == 1:
        return None
    return cells if len(cells) == columns else []


def _sql_rows(text: str, at: int) -> Iterator[list[tuple[int, int]]]:
    while row := _SQL_ROW.match(text, at):
        cells, at = [], row.end()
        while True:
            if not (value := _SQL_VALUE.match(text, at)):
                return
            quoted = next((group for group in (1, 2, 3) if value[group] is not None), None)
            is_number = value[0][:-1].strip().isdigit()
            cells.append(value.span(quoted) if quoted else (at, value.end() - 1 if is_number else at))
            at = value.end()
            if value[4] == ")":
                break
        yield cells


def _findings(text: str, cells: Sequence[tuple[int, int]], kinds: Sequence[str | None]) -> Iterator[Finding]:
    for (start, end), kind in zip(cells, kinds, strict=False):
        value = text[start:end].strip(' "`')
        if kind and value and _IS_VALUE[kind](value):
            first = text.index(value, start)
            yield Finding(first, first + len(value), kind)
