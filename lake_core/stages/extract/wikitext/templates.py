"""The words of the templates that large Wikipedias use within sentences.

Only a wiki can expand its templates: they call others, and programs, and its database.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from lake_core.stages.extract.wikitext import quantities
from lake_core.stages.extract.wikitext.call import Call
from lake_core.stages.extract.wikitext.verbatim import HOLE

Expand = Callable[[Call], str]

# By the names that share it, a form in which `$1` is the first argument. Of several, the first that lacks none counts.
_FORMS: dict[str, str | tuple[str, ...]] = {
    # Styles
    "nowrap, nobr, nobreak, nwr, small, smaller, big, larger, large, midsize, sc, smallcaps, small caps, sc2, nobold, "
    "noitalic, em, strong, underline, u, var, mvar, math, mono, code, kbd, samp, tt, center, centre, vanchor, "
    "visible anchor, abbr, tooltip, abréviation, abréviation discrète, ipa link, unicode, polytonic, not a typo, typo, "
    "proper name, pc, petites capitales, petit, versalita, kapitälchen, person, maiuscoletto, ta, tutto attaccato, "
    "nastaliq, keypress, key press, nq, ruby, formatnum:, formatzahl, fmtn, fmt, num, число, nts, "
    "number table sorting, format price, formatdate, noflag, iast, ипа, api": "$1",
    "resize, font color, color, colour, couleur, sort, script, tri, tri1, font": ("$3", "$2", "$1"),
    "lang, langx, rtl-lang, langue, lang2, língua": ("$texte", "$text", "$2"),
    "ipa": ("$2", "$1"),
    "en, de, fr, es, it, ru, ja": ("$1", ""),  # with no words, an icon for a link's language
    "読み仮名": "$1（$2）",
    "transl, transliteration, tlit": ("$3", "$2"),
    "sup, exp, ap": "<sup>$1</sup>",
    "sub, ind": "<sub>$1</sub>",
    "e, x10^, x10": ("×10<sup>$1</sup>", "e"),
    "10^": "10<sup>$1</sup>",
    "sqrt, radic": ("<sup>$2</sup>√($1)", "√($1)"),
    "abs": "&#124;$1&#124;",
    "overline": "$1\u0305",
    "tmath": "&#36;$1&#36;",
    "angbr, angle bracket, vr": "⟨$1⟩",
    "sic": ("$1$2 [sic]", "$1 [sic]", "[sic]"),
    "gloss, gls": "‘$1’",
    "lit, lit., literal translation": "lit. ‘$1’",
    "translation": "transl. $1",
    "aka": "a.k.a.",
    # Links and names
    "lien": ("$texte", "$4", "$fr", "$1", "$trad"),
    "iw, нп, нп1, нп2, нп3, нп4, нп5, не переведено, не переведено 5": ("$текст", "$2", "$1"),
    "link-en, link-ja, link-de, link-fr, le, link-interwiki": ("$3", "$pl", "$1"),
    "tsl": ("$4", "$3", "$2"),
    "flag, flagcountry, flag country, flagu, flaglist, country, флаг страны": ("$name", "$1"),
    "sortname": "$1 $2",
    "ship": ("$1 $2", "$2"),
    "sclass, sclass2": "$1-class $2",
    "bibleref, bibleverse": "$1 $2",
    "url": ("$2", "$1"),
    "isbn": "ISBN $1",
    "issn": "ISSN $1",
    "oclc": "OCLC $1",
    "rfc": "RFC $1",
    "harvtxt, harvnb": ("$1, $2 & $3 ($4)", "$1 & $2 ($3)", "$1 ($2)"),
    "nuclide, nuclide2, simplenuclide, simplenuclide2": "$1-$2",
    "chem2, railgauge, track gauge": "$1",
    "co2": "CO<sub>2</sub>",
    "h2o": "H<sub>2</sub>O",
    # Quotations
    "quote, blockquote, bquote, cquote, quotation, zitat, cita, citazione, citação, цитата, citation "
    "bloc, cytat": tuple(f"\n\n${name}\n\n" for name in ("text", "quote", "Text", "texto", "testo", "1")),
    "citation": "« $1 »",  # the English one cites a work, with named arguments only
    '"': ("„$Text“", "„$1“", '"'),
    # Numbers and dates
    "circa, c., ca, ca.": ("c. $1 – c. $2", "c. $1", "c."),
    "fl., floruit": ("fl. $1–$2", "fl. $1", "fl."),
    "reign, r.": "r. $1–$2",
    "oldstyledate": ("$1 [O.S. $3] $2", "$1 $2"),
    "us$, usd": ("US&#36;$1", "US&#36;"),
    "gbp, £": ("£$1", "£"),
    "euro, eur, €": ("€$1", "€"),
    "inr": ("₹$1", "₹"),
    "currency": ("$1 $2", "$amount $code"),
    "jpy, ¥": ("¥$1", "¥"),
    "höhe": "$1 m",
    "heure, heures": ("$1 h $2", "$1 h"),
    "n°, numéro, nº": ("n° $1", "n°"),
    "p.": "p. $1",
    "siglo": "siglo $1",
    "séc": "século $1",
    "год": "$1 год",
    "和暦": "$1年",
    "height": ("$ft ft $in in", "$ft ft", "$m m", "$cm cm"),
    "er": "er",
    "re": "re",
    "av jc, avjc": ("$1 av. J.-C.", "av. J.-C."),
    "ap jc, apjc": ("$1 apr. J.-C.", "apr. J.-C."),
    "mme": ("Mme $1", "Mme"),
    "mlle": ("Mlle $1", "Mlle"),
    "dr": ("Dr $1", "Dr"),
    # Cells of tables
    "yes, ya": ("$1", "Yes"),
    "no, na": ("$1", "No"),
    "n/a": ("$1", "N/A"),
    "won": ("$1", "Won"),
    "nom": ("$1", "Nominated"),
    "partial": ("$1", "Partial"),
    "end, s-end, end box, fin": "\n|}",
    # Signs
    "nbsp, spaces, space, thinsp, hsp, hair space, nnbsp, pad": " ",
    "esd": ("$1", " "),
    "ndash, en dash, --, –": "–",
    "mdash, em dash, mdashb, —": "—",
    "snd, spnd, sndash, spaced ndash, spaced en dash, dash": " – ",
    "dot, ·, middot, •, bull": " · ",
    "br, break, clear, -": "<br>",
    "!": "|",
    "!!": "||",
    "!-": "|-",
    "(!": "{|",
    "!)": "|}",
    "pipe": "&#124;",
    "=": "&#61;",
    "'": "&#39;",
    "'s": "&#39;s",
    "`": "&#39;",
    "' \"": '&#39;"',
    "\" '": '"&#39;',
    '-"': '"',
    "!(": "&#91;",
    ")!": "&#93;",
    "((": "&#123;&#123;",
    "))": "&#125;&#125;",
    "okina": "ʻ",
    "ayin": "ʿ",
    "times": "×",
    "minus": "−",
    "pm, ±": "±",
    "pi": "π",
    "deg": "°",
    "eqm": "⇌",
    "prime": ("$1′", "′"),
    "1/2": "½",
    "1/4": "¼",
    "3/4": "¾",
}
_ARGUMENT = re.compile(r"\$(\d|\w+)")
_TYPED_SOUNDS = str.maketrans("':@AEIOUVDNSTZ", "ˈːəɑɛɪɔʊʌðŋʃθʒ")
_SIGNS_OF_MUSIC = {"flat": "♭", "b": "♭", "sharp": "♯", "#": "♯", "natural": "♮"}

# Notes, requests to editors, icons, and boxes. The sentence is whole without them.
_BESIDE_THE_TEXT = re.compile(
    r"""(?x)
    (?:sfn|efn|infobox|flag.?icon|flagdeco|citation.needed|pp-|use[ ]|col-|div.col).*|harv(?:p|sp)?
    | (?:ref|note)(?:n|list|begin|end|.?label|.?tag)?
    | .*(?:(?:taxo|species|nav|[ ])box|stub|[ ]icon|inline|needed|-fn|[ ]section|\?|-note)
    | .*[ ](?:nécessaire|souhaitée|requerida)
    | r|rp|cn|fact|in.lang|mul|pdf|anchor|anker|ancre|ancla|якорь|shy|zwj|zwsp|wbr|0|,
    | by.whom|according.to.whom|who|whom|when|where|which|why|how|clarify|dubious|vague|specify|update(?:.after)?|or
    | dead.link|failed.verification|verify.source|better.source|original.research|qualify.evidence|full|ntsh|hs
    | nowrap.(?:begin|end)|webarchive|wayback|listen|legend|increase|decrease|steady|main|see.also|further|toc.*
    | (?:defaultsort|displaytitle|sortierung|defaultsortkey|\#tag):|short.description|portal.*|commons.*|coord.missing
    | article.détaillé|drapeau|référence.*|réf.*|quand|qui|passage.*|lien.brisé
    | fn|fnz|hauptartikel|bandera|bandiera|senza.fonte|carece.de.fontes|nota.de.rodapé|fakt|odn|bron
    | нет.аи.*|уточнить|кто|когда|переход|флаг|要出典.?|いつ|誰|來源請求|来源请求|noteta
    """
)


@lru_cache(maxsize=4096)
def find(name: str) -> Expand | None:
    """By a template's name, or by a parser function's with its colon."""
    lower = name.lower()
    return _EXPANSIONS.get(lower) or next((expand for pattern, expand in _FAMILIES if pattern.fullmatch(name)), None)


@lru_cache(maxsize=4096)
def is_beside_the_text(name: str) -> bool:
    return _BESIDE_THE_TEXT.fullmatch(name[:100].lower()) is not None


def _by_forms(*forms: str) -> Expand:
    def expand(call: Call) -> str:
        fitting = (form for form in forms if all(call[key] for key in _ARGUMENT.findall(form)))
        return _ARGUMENT.sub(lambda found: call[found[1]], next(fitting, HOLE))

    return expand


def _with_originals(call: Call) -> str:
    """`nihongo`: a name, and after it how it is written and spoken."""
    if not call.given:
        return HOLE
    name = call.first(1, 3, 2)
    others = ", ".join(part for part in call.positional[:4] if part and part != name)
    return " ".join(filter(None, [name, others and f"({others})", call[5]]))


def _chinese(call: Call) -> str:
    return "; ".join(dict.fromkeys(filter(None, (call[key] for key in (1, "c", "s", "t", "p", "l"))))) or HOLE


def _foreign(call: Call) -> str:
    """Words in another language, and any transliteration or meaning."""
    return ", ".join(call.given) or call["text"] or HOLE


def _sounds(call: Call) -> str:
    signs = (part.replace("_", " ") for part in call.given if part not in ("US", "UK", "lang", "pron", "also", "local"))
    return "/" + "".join(signs).translate(_TYPED_SOUNDS) + "/"


def _link_abroad(call: Call) -> str:
    """To an article that only another language has. That language came first until 2016."""
    is_old = re.fullmatch("[a-z]{2}", call[1])
    return call.first("lt", "label", 2 if is_old else 1) or HOLE


def _items(call: Call) -> str:
    return ", ".join(call.given)


def _numbered(call: Call) -> str:
    return "".join(f"\n# {item}" for item in call.given) + "\n"


def _lines(call: Call) -> str:
    """A list that the template only sets in columns."""
    return f"\n{call.given[-1]}\n" if call.given else ""


def _named(call: Call) -> str:
    """As in `HMS|Victory`."""
    return f"{call.name.upper()} {call[1]}"


_FUNCTIONS: dict[str, Expand] = {
    "convert, cvt, convertir, converter, conversion": quantities.convert,
    "val, m": quantities.value,
    "unité, unité/2, nombre, nb, nau, unidad": quantities.measure,
    "frac, sfrac, fraction, bruch, дробь, fracción, frazione": quantities.fraction,
    "chem, fchim": quantities.chemical,
    "coord": quantities.coordinates,
    "as of, asof": quantities.as_of,
    "birth date, death date, birth date and age, death date and age, start date, end date, start date and age, dts, "
    "film date": quantities.english_date,
    "date, date-, date de naissance, date de décès, date sport, fecha, data": quantities.date,
    "s, s-, -s, -s-, s2, s2-, -s2, -s2-, sp, sp-": quantities.century,
    "nihongo, nihongo2, nihongo3, japonais, нихонго": _with_originals,
    "ill, interlanguage link, interlanguage link multi, illm, 仮リンク": _link_abroad,
    "zh, lang-zh": _chinese,
    "ipac-en": _sounds,
    "respell": lambda call: "-".join(call.given).replace("-_-", " "),
    "music": lambda call: _SIGNS_OF_MUSIC.get(call[1], HOLE),
    "gaps": lambda call: "".join(call.given) + (call["e"] and f"×10<sup>{call['e']}</sup>") + f" {call['u']}".rstrip(),
    "linktext": lambda call: "".join(call.given),
    "hlist, ubl, unbulleted list, bulleted list, enum": _items,
    "ordered list": _numbered,
    "plainlist, plain list, flatlist, columns-list, colonnes": _lines,
    "hms, uss, ss, rms, hmas, hmcs, sms, mv": _named,
    "lc:": lambda call: call[1].lower(),
    "uc:": lambda call: call[1].upper(),
}
_EXPANSIONS = {
    name: _by_forms(*([forms] if isinstance(forms, str) else forms))
    for shared, forms in _FORMS.items()
    for name in shared.split(", ")
} | {name: expand for shared, expand in _FUNCTIONS.items() for name in shared.split(", ")}
_FAMILIES: list[tuple[re.Pattern[str], Expand]] = [
    (re.compile(r"[Ll]ang-[\w-]+|[A-Za-z][a-z]{1,2}S|[Ee]n (?:anglais|allemand|latin)|[Gg]rec ancien"), _foreign),
    (re.compile(r"IPA-[\w-]+"), _by_forms("[$1]")),
    (re.compile(r"[Ss]cript/\w+"), _by_forms("$1")),
    # French ordinals, such as `1er`, `2e` and `XIXe siècle`, are each a template.
    (re.compile(r"(?:\d+|[IVX]+)(?:e|er|re)(?: siècle)?"), lambda call: f"{call.name} {call[1]}".strip()),
]
