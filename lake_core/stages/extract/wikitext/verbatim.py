"""The first step: comments and notes go, and what holds no markup, such as a formula or code, is set aside."""

import html
import re
from textwrap import dedent

from lake_core.stages.extract.html.tags import names

_FORMULAS = names("math chem ce")
_CODE = names("pre source syntaxhighlight")
_LEFT_OUT = names(
    "categorytree gallery graph imagemap includeonly indicator inputbox mapframe maplink ref references templatedata "
    "templatestyles timeline"
)
_DRAWN = names("hiero score")
_ALL = "|".join(sorted(_FORMULAS | _CODE | _LEFT_OUT | _DRAWN | {"nowiki"}))
_OPENING = re.compile(rf"<!--|<({_ALL})(\s[^<>]*+|/)?>", re.IGNORECASE)
# Unicode keeps these characters for a program's own use.
HOLE = "\ufde0"  # where the wiki shows words that the dump does not have
INDENT = "\ufde5"  # a space that was typed at a line's start, which makes it code; one after a picture does not
_BEFORE, _AFTER = "\ufde1", "\ufde2"
_RESERVED = re.compile("[\ufde0-\ufdef]")
_TOKEN = re.compile(f"{_BEFORE}([0-9]+){_AFTER}")


class Verbatim:
    def __init__(self) -> None:
        self._texts: list[str] = []

    def set_aside(self, markup: str) -> str:
        markup = _RESERVED.sub("", markup)
        pieces, at = [], 0
        unclosed: set[str] = set()  # so that the rest of the page is searched only once for each
        while opening := _OPENING.search(markup, at):
            pieces.append(markup[at : opening.start()])
            name, attributes, at = (opening[1] or "").lower(), opening[2] or "", opening.end()
            if not name:
                at = _after_comment(markup, opening.start())
            elif attributes.rstrip().endswith("/"):
                pieces.append(self.token("") if name == "nowiki" else "")
            elif name not in unclosed and (closing := re.compile(rf"(?i)</{name}\s*>").search(markup, at)):
                pieces.append(self._element(name, attributes, markup[at : closing.start()]))
                at = closing.end()
            else:
                unclosed.add(name)
                pieces.append(f" {HOLE}")
        return "".join(pieces) + markup[at:]

    def token(self, text: str) -> str:
        self._texts.append(text)
        return f"{_BEFORE}{len(self._texts) - 1}{_AFTER}"

    def restored(self, text: str) -> str:
        return _TOKEN.sub(lambda found: self._texts[int(found[1])], text)

    def _element(self, name: str, attributes: str, content: str) -> str:
        if name in _LEFT_OUT or not content.strip():
            return " " if name == "nowiki" and content else ""
        if name in _DRAWN:
            return HOLE
        if name in _FORMULAS:
            tex, sign = " ".join(content.split()), "$$" if "block" in attributes else "$"
            return self.token(sign + (tex if name == "math" else f"\\ce{{{tex}}}") + sign)
        if name == "nowiki":
            return self.token(unescaped(content))
        if name == "pre":
            content = unescaped(content.replace("<nowiki>", "").replace("</nowiki>", ""))
        token = self.token(dedent(content).strip("\n").rstrip())
        return token if "inline" in attributes else f"<pre>{token}</pre>"


def unescaped(text: str) -> str:
    """Only a reference with its semicolon counts, so that `?a=1&copy=2` stays."""
    return re.sub(r"&#?\w{1,30};", lambda found: html.unescape(found[0]), text)


def _after_comment(markup: str, start: int) -> int:
    """One that has a line to itself takes that along."""
    end = markup.find("-->", start)
    if end < 0:
        return len(markup)
    end += len("-->")
    return end + (markup[start - 1 : start] == "\n" == markup[end : end + 1])
