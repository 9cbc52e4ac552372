"""The third step: paragraphs, headings, lists and tables, which the start of each line tells, become HTML."""

import re

from lake_core.stages.extract.html.tags import names
from lake_core.stages.extract.wikitext.verbatim import HOLE, INDENT

_KEPT_TAGS = names(
    "blockquote br caption center dd del div dl dt h1 h2 h3 h4 h5 h6 hr li ol p pre rp rt s span sub sup table td th "
    "tr ul"
)
_DROPPED_TAGS = names(
    "abbr b bdi bdo big cite code data dfn em font i ins kbd mark noinclude onlyinclude poem q rb ruby samp section "
    "small strike strong tbody tfoot thead time translate tt u var wbr ref references nowiki math gallery"
)
_TAG = re.compile(r"<(?:/?([A-Za-z][A-Za-z0-9]*+)(?:\s[^<>]*+|/)?>)?")
_INLINE_CODE = re.compile(r"<(?:code|tt|kbd)\b[^<>]*+>[^<]*+")
_POEM = re.compile(r"<poem\b[^<>]*+>((?:[^<]|<(?!/?poem))*+)")
_BRACKETS = str.maketrans({sign: f"&#{ord(sign)};" for sign in "[]{}"})
_SWITCH = re.compile(r"__(?!FILE|LINE)[A-ZÄÖÜÉА-Я][A-ZÄÖÜÉА-Я_]{1,40}?__")
_AMPERSAND = re.compile(r"&(?!#?\w{1,30};)")
_QUOTES = re.compile(r"('{2,})")
_DOUBLED = re.compile(r"\[\[|\]\]|\{\{|\}\}")
_HEADING = re.compile(r"(={1,6})(.+?)\1")
_ITEM = re.compile(r"[*#:;]+")
_DEEPEST_ITEM = 20
_SPAN = re.compile(r"""(?:row|col)span\s*=\s*["']?\d+""", re.IGNORECASE)
# A template such as `yes` brings the bar that ends a cell's attributes.
_ATTRIBUTES = re.compile(r"""^(?:\s*+(?:(?:row|col)span|style|class|v?align|bgcolor|width)\s*=\s*(?:"[^"]*"|\S+))+""")
_BLOCK_TAG = re.compile(r"</?(?:blockquote|center|div|table|t[rdh]|[ou]l|li|p|pre)\b")


def as_html(markup: str) -> str:
    markup = _INLINE_CODE.sub(lambda found: found[0].translate(_BRACKETS), markup)
    markup = _POEM.sub(lambda found: "<p>" + found[1].strip().replace("\n", "<br>") + "</p>", markup)
    markup = _TAG.sub(_tag, _AMPERSAND.sub("&amp;", _SWITCH.sub("", markup)))
    blocks = _Blocks()
    lines = markup.split("\n")
    for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        is_box = HOLE in line and not line.strip(f"{HOLE}{INDENT} \t") and not _is_within_sentence(before, after)
        blocks.add("" if is_box else _without_open_brackets(_without_quotes(_without_leading_boxes(line))))
    return "<body>" + "".join(blocks.html).replace(INDENT, " ")


def _is_within_sentence(before: str, after: str) -> bool:
    """Of a template with a line to itself, between these lines."""
    return after[:1].islower() or (before[:1].isalnum() and before[-1].isalnum() and bool(after.strip()))


def _without_leading_boxes(line: str) -> str:
    """Templates that run into a paragraph's first word, or come before its title in bold, are no words of it."""
    rest = line.lstrip(HOLE)
    begins_sentence = rest.lstrip("'")[:1].isupper() or rest.startswith(" '''")
    return rest.lstrip() if begins_sentence and rest != line else line


def _tag(found: re.Match[str]) -> str:
    """MediaWiki shows a tag that it does not know, as in `List<T>`."""
    name = (found[1] or "").lower()
    if name in _KEPT_TAGS:
        return "" if found[0].endswith("/>") and name not in ("br", "hr") else " ".join(found[0].split())
    return "" if name in _DROPPED_TAGS else "&lt;" + found[0][1:]


def _without_quotes(line: str) -> str:
    """Those for italic and bold. As in MediaWiki, what is over is an apostrophe: `''Post'''s` is Post's."""
    if "''" not in line:
        return line
    parts = _QUOTES.split(line)
    texts, runs = parts[::2], [len(run) for run in parts[1::2]]
    left = [1 if run == 4 else max(run - 5, 0) for run in runs]
    italics, bolds = sum(run == 2 or run >= 5 for run in runs), sum(run > 2 for run in runs)
    triples = [at for at, run in enumerate(runs) if run in (3, 4)]
    if italics % 2 and bolds % 2 and triples:
        # It is likeliest after a single letter, as in French, and least likely after a space.
        left[min(triples, key=lambda at: (texts[at][-1:] == " ", texts[at][-2:-1] not in (" ", "")))] += 1
    return "".join(text + "'" * count for text, count in zip(texts, [*left, 0], strict=True))


def _without_open_brackets(line: str) -> str:
    """What is left of a link or a template that was never closed. Balanced ones are sets or matrices."""
    if line.count("[") == line.count("]") and line.count("{") == line.count("}"):
        return line
    return _DOUBLED.sub(HOLE, line)


class _Blocks:
    def __init__(self) -> None:
        self.html: list[str] = []
        self._lists = ""  # the signs of those that are open
        self._tables = 0
        self._open: str | None = None  # `p` or `pre`

    def add(self, line: str) -> None:
        bare = line.removeprefix(INDENT).strip()
        if bare.lstrip(": ").startswith("{|"):
            self._start("<table>")
            self._tables += 1
        elif bare.startswith("|") or (self._tables and bare.startswith("!")):
            self._table_line(bare)
        elif line.startswith("=") and (heading := _HEADING.fullmatch(bare)):
            level = len(heading[1])
            self._start("</table>" * self._tables + f"<h{level}>{heading[2]}</h{level}>")
            self._tables = 0
        elif item := _ITEM.match(line):
            self._item(item[0][:_DEEPEST_ITEM], line[item.end() :])
        elif line.startswith("----"):
            self._start("<hr>" + line.lstrip("-"))
        elif not bare:
            self._start(" ")
        elif _BLOCK_TAG.search(line):
            self._start(bare + "\n")
        else:
            self._text(line)

    def _start(self, html: str) -> None:
        """It ends the paragraph or the lists."""
        self._close(0)
        self.html.append(html)

    def _close(self, lists_kept: int) -> None:
        self.html += [f"</{self._open}>"] if self._open else []
        self.html += [f"</li></{_list_tag(sign)}>" for sign in reversed(self._lists[lists_kept:])]
        self._open, self._lists = None, self._lists[:lists_kept]

    def _text(self, line: str) -> None:
        tag = "pre" if line.startswith(INDENT) and not self._tables else "p"
        if self._open != tag:
            self._start(f"<{tag}>")
            self._open = tag
        self.html.append(line.removeprefix(INDENT) + "\n")

    def _item(self, signs: str, text: str) -> None:
        if signs.endswith(";"):
            text = text.replace(" :", ":", 1)
        signs = signs.replace(";", ":")
        shared = max(depth for depth in range(len(signs) + 1) if self._lists.startswith(signs[:depth]))
        self._close(shared)
        opened = "".join(f"<{_list_tag(sign)}><li>" for sign in signs[shared:])
        self.html.append((opened or "</li><li>") + text)
        self._lists = signs

    def _table_line(self, line: str) -> None:
        if line.startswith("|}"):
            self._start(("</table>" if self._tables else "") + line[2:])
            self._tables = max(self._tables - 1, 0)
        elif line.startswith("|-"):
            self._start("<tr>" if self._tables else "<table><tr>")  # a template may have begun it
            self._tables = max(self._tables, 1)
        elif not self._tables:  # an argument of a box that was never closed
            self._start(f"<p>{HOLE}</p>")
        elif line.startswith("|+"):
            self._start(_cell("caption", line[2:]))
        else:
            cells = line[1:].replace("!!", "||") if line.startswith("!") else line[1:]
            self._start("".join(_cell("td", cell) for cell in cells.split("||")))


def _list_tag(sign: str) -> str:
    return "ol" if sign == "#" else "ul"


def _cell(tag: str, markup: str) -> str:
    attributes, bar, content = markup.partition("|")
    if not bar:
        attributes, content = "", _ATTRIBUTES.sub("", markup)
    spans = " ".join(re.sub("[\"']", "", span) for span in _SPAN.findall(attributes if bar else markup[:200]))
    return f"<{tag} {spans}>{content}\n"
