"""The second step: templates and links become their words."""

import re
import unicodedata
from dataclasses import dataclass

import mwparserfromhell
from mwparserfromhell import nodes
from mwparserfromhell.wikicode import Wikicode

from lake_core.stages.extract.html.tags import names
from lake_core.stages.extract.wikitext import templates
from lake_core.stages.extract.wikitext.call import Call
from lake_core.stages.extract.wikitext.verbatim import HOLE, INDENT

# Tags and tables are hidden from the parser. It gives up on one that is not closed, after a search of the whole page.
_LESS_THAN, _TABLE = "\ufde3", "\ufde4"
_TABLE_START = re.compile(r"(?<!\{)\{\|")
_FILE = re.compile(r"[^:]{2,20}:.+\.(?:jpe?g|png|svg|gif|tiff?|webp|og[gva]|webm|pdf|djvu|mid|wav|mp3|flac)", re.I)
_LANGUAGE = re.compile(r"(?:[a-z]{2,3}(?:-[a-z]{1,9}){0,2}|simple):")
# Such a prefix leads to another site and not to another language, or is a word of a title.
_NO_LANGUAGE = names("arxiv: doi: hdl: mos: mw: re: rfc: voy: wmf: wp:")
_SISTER = re.compile(r"(?:w|wikt|wiktionary|s|wikisource|q|b|n|v|c|m|d|commons|meta|species|voy):", re.IGNORECASE)
# Chinese is written once, with the words for each region: `-{zh-hans:A;zh-hant:B}-`.
_VARIANTS = re.compile(r"-\{(?:([A-Za-z-]{1,10})\|)?([^{}]*+)\}-")
_FIRST_VARIANT = re.compile(r"\s*(?:zh|sr)(?:-\w+)?\s*:([^;]*)")
_BOX_SETTINGS = 3


@dataclass(frozen=True)
class Expansion:
    hidden: tuple[str, ...]  # the prefixes of files and categories, whose links are not shown

    def of(self, markup: str) -> str:
        masked = _TABLE_START.sub(_TABLE, markup.replace("<", _LESS_THAN))
        code = mwparserfromhell.parse(masked, skip_style_tags=True)
        for text in code.filter_text(recursive=False):
            text.value = text.value.replace("\n ", f"\n{INDENT}")
        return _VARIANTS.sub(_variant, self._code(code).replace(_LESS_THAN, "<").replace(_TABLE, "{|"))

    def _code(self, code: Wikicode) -> str:
        return "".join(map(self._node, code.nodes))

    def _node(self, node: nodes.Node) -> str:
        if isinstance(node, nodes.Template):
            return self._template(node)
        if isinstance(node, nodes.Wikilink):
            return self._link(node)
        if isinstance(node, nodes.ExternalLink):
            if not node.brackets:
                return self._code(node.url)
            return self._code(node.title) if node.title else ""
        if isinstance(node, nodes.Heading):
            return "=" * node.level + self._code(node.title) + "=" * node.level
        if isinstance(node, nodes.Argument):
            return self._code(node.default) if node.default is not None else HOLE
        return str(node)

    def _template(self, node: nodes.Template) -> str:
        name, colon, first = self._code(node.name).partition(":")
        if name.strip().lower() in ("template", "subst"):
            name, colon, first = first.partition(":")
        name = unicodedata.normalize("NFC", " ".join(name.replace("_", " ").split()))
        expand = templates.find(name + colon)
        if expand is None:
            is_box = "\n" in str(node.name) and sum(one.showkey for one in node.params) >= _BOX_SETTINGS
            return "" if is_box or templates.is_beside_the_text(name + colon) else HOLE
        if colon:
            return expand(Call(name, {"1": first.strip()}))
        return expand(Call(name, {str(one.name).strip(): self._code(one.value).strip() for one in node.params}))

    def _link(self, node: nodes.Wikilink) -> str:
        target = self._code(node.title).strip()
        prefix, colon, _ = target.partition(":")
        is_file = _FILE.fullmatch(target) and prefix.lower() not in ("", "media", "http", "https")
        if is_file or f"{prefix.strip().lower()}{colon}" in self.hidden:
            return ""
        label = self._code(node.text) if node.text else ""
        if target.startswith(("http://", "https://")):  # a link to another site, between square brackets
            return label or target.partition(" ")[2]
        if label.strip():
            return label.replace("|", "&#124;")
        if _is_language(target):
            return ""
        target = target.removeprefix(":")
        if _SISTER.match(target):
            target = target.partition(":")[2]
        return target.partition(":")[2] if _is_language(target) else target


def _is_language(target: str) -> bool:
    found = _LANGUAGE.match(target)
    return found is not None and found[0] not in _NO_LANGUAGE


def _variant(found: re.Match[str]) -> str:
    if found[1] in ("H", "T", "-"):  # these only set a rule
        return ""
    first = _FIRST_VARIANT.match(found[2])
    return first[1].strip() if first else found[2]
