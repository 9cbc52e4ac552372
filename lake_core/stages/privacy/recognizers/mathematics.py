"""Whether a number's place makes it mathematics: a term of a formula, or an entry of a matrix or a sequence.

Signs stand round personal numbers too, as in `**555 0100 / 555 0101**`. So a sign counts only between two operands.
"""

import re
from collections.abc import Callable

REACH = 56  # on each side, and within the margin of a number's window

_NUMBER = r"(?:0|[1-9]\d{0,2}(?:[ .]\d{3})+|[1-9]\d*)(?:\.\d+)?"
_EXPRESSION = re.compile(rf"[ (+]*{_NUMBER}(?:(?:\)? ?[-/] ?\(?|\(){_NUMBER})*", re.ASCII)
_FIGURE = r"[-+]?(?:0|[1-9]\d*)(?:\.\d+)?"
_FIGURES = re.compile(rf"{_FIGURE}(?: +{_FIGURE})*", re.ASCII)
_EXPONENT = re.compile(r"[eE][-+]?\d+[fFlL]?(?![\w@.-])")
_LISP = re.compile(r"\((?:[-+*/<>=]+|if|let|setq|define)\s")  # which writes a sum as (+ 1 2)

_ALONE = r"(?<![A-Za-zà-öø-ӿ])"
_LETTER = rf"{_ALONE}[A-Za-zα-ω](?![A-Za-zà-öø-ӿ])"  # a variable
_COMMAND = (
    r"\\(?:times|cdot|div|[dt]?frac|sqrt|pi|[pb]?mod|left|right|[lg]eq?|equiv|approx|pm|boxed|binom|sum|[lc]dots)"
)
# The rest of the formula, if there is one. The part before the number is matched backwards.
_TOKEN = rf"[-+*/^=×·÷−±√≈≡≤≥²³!%()\[\]{{}}|_' ]|\d|(?<=\d)(?:[.,]|\\,|,\\|[{{}}],[{{}}])(?=\d)|{_LETTER}"
_ONWARDS = re.compile(rf"(?:{_TOKEN}|{_COMMAND})*\??")
_BACKWARDS = re.compile(rf"(?:{_TOKEN}|[a-z]{{2,6}}\\|(?<=\()\w+)*")
_LEFT, _RIGHT = rf"(?:[\d)\]}}²³]|{_LETTER})", rf"[-(]*(?:\d|{_LETTER}|\w+\(|\\[a-z])"
_OPERATION = re.compile(
    rf"{_LEFT}(?:(?:\*\*?|·){_RIGHT}| ?[\^×÷≈≡≤≥] ?[{{+]*{_RIGHT}| \*\*? {_RIGHT})|[\d)] ?\*\*? ?\(?[1-9]"
    rf"|(?:{_LEFT}|\d%) \+ {_RIGHT}|\d -\d[\d. ]* -\d|[\d)] ?\+ ?\(?[1-9]\d{{0,5}}(?![\d() .-]{{4}})"
    rf"|\d ?\+ ?\d{{16}}|\d\+ \d"
    rf"|[\d)](?: ?[-+/] ?| +[x·] +)\(?\d[^=]*= ?(?:-?\d|\?)|[√²³π]|{_COMMAND}(?![a-z])"
)
_ANY_OPERATION = re.compile(r"[\w)\]}|!%'] ?[-+/x] ?[(\w]")
# Words and signs that lead up to a formula.
_TASK = re.compile(
    r"(?i)(?:\b(?:what is|how much is|compute|calculate|evaluate|simplify|solve|berechne|calcule[rz]?)|计算):? *"
)
_RESULT = re.compile(
    r"(?i:\b(?:equals?(?: to)?|plus|minus|(?:divided|multiplied) by|(?:sum|product|difference) of"
    r"|we get|answer is)):? +"
    r"|\\[(\[] *|\$\$ *|(?:(?<![\w?&;-])[a-zN]|[\d!)\]}]) *= *|[\w)\]] ?== *"
)
_WORD_AFTER = re.compile(r" (?:plus|minus|times|mod|modulo|equals|(?:divided|multiplied) by) (?:\d|one|two|three|ten)")

# Before a plus sign.
_TOUCHING_OPERAND = re.compile(
    rf"(?:\d|[\d.][eEdD]|{_ALONE}[a-zα-ω]|\\[a-z]+|(?:\d|{_LETTER})[)\]}}]+|{_ALONE}[a-z][!'|]|\d[!%]|\w\([^()]*\)"
    r"|[=(*] ?[a-z_]\w*)\Z"
)
_VARIABLE = re.compile(rf"(?:{_ALONE}[xzα-ω]|\d[xyzn]|{_ALONE}[a-z](?:_\w|[!'|]|\[\w\]|\(\w\))|\([xyzn]\)) +\Z")
_SPACED_OPERAND = re.compile(r"[\w)\]}|\\]\s+\Z")
_FIRST_TERM = re.compile(r"(?<![\w.+%-])(?:[xyz]-|[1-9]\d\d\+)\Z")  # a shorter number may be a country's code
_TERM_AFTER = re.compile(r"(?:[a-wyzI]|LL|x(?!\d))(?![A-Za-z@.]|\d*@)|[*^][\w(]|\.\d")

_BETWEEN = r"[-+\d.,;\s&|\\]"
_ROW_BEFORE = re.compile(
    rf"(?:[\[{{]|\w\(|\A(?=.{{{REACH}}}))(?:{_BETWEEN}|[\[{{]|[\]}}](?=[,\s]*[\[{{]))*+\Z", re.DOTALL
)
_ROW_AFTER = re.compile(
    rf"(?:{_BETWEEN}|[\[{{]|[\]}}](?=[,\s]*[\[{{]))*(?:[\]}}]|(?<=\d)\)|\\end|(?<=.{{{REACH}}})\Z)", re.DOTALL
)
_ENTRY = re.compile(r"(?<=[^\w.+-])[-+]?\d++(?:\.\d++)?(?=\D)")
_NEGATIVE = re.compile(r"(?<!\d)-\d")


def around(text: str, start: int, end: int) -> tuple[str, str]:
    return text[max(0, start - REACH) : start], text[end : end + REACH]


def is_in_a_formula(written: str, before: str, after: str) -> bool:
    """It can be read as arithmetic, and there is more of that beside it, or a word that asks for a result."""
    if written[0] == "+" and re.search(r"\de\Z", before[-2:]):
        return True
    if "." in written and (_EXPONENT.match(after) or re.fullmatch(r"\(?\+ \d+\.\d+", written)):
        return True
    if re.fullmatch(r"\(?\+(?: [1-9]\d*)+", written) and _LISP.search(before):
        return True
    near = max(0, len(before) - 24)
    if written[0] == "+" and _TERM_AFTER.match(after) and _SPACED_OPERAND.search(before):
        return bool(_FIGURES.fullmatch(written.replace("+ ", "+")) or _EXPRESSION.fullmatch(written))
    if not _EXPRESSION.fullmatch(written):
        return False
    if "+" in written[:2] and (_TOUCHING_OPERAND.search(before, near) or _VARIABLE.search(before, near)):
        return True
    if _FIRST_TERM.search(before, near) or (re.fullmatch(r"\+ \(?\d+", written) and _SPACED_OPERAND.search(before)):
        return True
    backwards, onwards = _BACKWARDS.match(before[::-1]), _ONWARDS.match(after)
    assert backwards and onwards
    first = len(before) - backwards.end()
    formula = before[first:] + written + onwards[0]
    if _OPERATION.search(formula) or _WORD_AFTER.match(after):
        return True
    is_in_dollars = before[:first].endswith("$") and after[onwards.end() :].startswith("$")
    leads = (_RESULT, _TASK) if _ANY_OPERATION.search(formula) else (_RESULT,)
    return is_in_dollars or any(
        found.end() >= first for lead in leads for found in lead.finditer(before, max(0, first - 20))
    )


def is_among_figures(written: str, before: str, after: str, is_alike: Callable[[str], object]) -> bool:
    """It is in a vector or a matrix. `is_alike` tells another entry or row that is personal, as in a list of phones."""
    if not _FIGURES.fullmatch(written):
        return False
    others = _other_entries(before, after)
    if others is None:
        rows = _other_rows(written, before, after)
        return bool(rows) and (any(map(_NEGATIVE.search, rows)) or not any(map(is_alike, rows)))
    if any(one[0] == "-" for one in others):
        return True
    if " " in written:  # a row, unless commas part it from the others
        is_vector = before.endswith("[") and written.count(" ") == 2 and written[0] != "+"
        return (bool(others) or is_vector) and "," not in before[-2:] + after[:1]
    return 2 * sum(bool(is_alike(one)) for one in others) < len(others)


def _other_entries(before: str, after: str) -> list[str] | None:
    """If there are only figures between it and its brackets."""
    opening, closing = _ROW_BEFORE.search(before), _ROW_AFTER.match(after)
    if opening and closing and re.search(r"[\[\](){}]", opening[0] + closing[0]):
        before, after = opening[0], closing[0]
    elif not (" & " in (before[-3:], after[:3]) and re.search(r"\\\\|matrix}", before + after)):
        return None
    return _ENTRY.findall(f"{before} {after}")  # none at either end, where the reach may cut one short


def _other_rows(written: str, before: str, after: str) -> list[str]:
    """The lines above and below, if they and its own hold nothing but as many figures each."""
    # What stands outside a determinant's bars is no part of it.
    *above, left = re.sub(r"\A[^|\n]*\|(?= )", "", before).split("\n")
    right, *below = re.sub(r"(?<= )\|[^|\n]*\Z", "", after).split("\n")
    own, *rows = (line.strip("| \t\r") for line in (left + written + right, *above[-2:], *below[:2]))
    if " " not in own or not _FIGURES.fullmatch(own):
        return []
    return [row for row in rows if _FIGURES.fullmatch(row) and len(row.split()) == len(own.split())]
