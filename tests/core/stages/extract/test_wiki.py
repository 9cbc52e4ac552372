"""An article's text has the words of its templates, no sentence with a hole, and no markup."""

import pytest

from lake_core.stages.extract.wikitext.article import article_text
from tests.core.stages.extract import papers
from tests.support.erasing import erase
from tests.support.traces import files_holding

WORDS = {
    "{{formatnum:5230}} pots": "5230 pots",
    "{{convert|3|to|8|km|mi}}": "3 to 8 km",
    "{{convert|5|ft|9|in|m}}": "5 ft 9 in",
    "{{Convert|20|-|25|C|F|0}}": "20–25 °C",
    "{{cvt|4|e6km2|0}}": "4 million km^2",
    "{{val|6.02|e=23|u=mol}}": "6.02×10^23 mol",
    "{{frac|3|4}} or 2{{frac|1|2}} or {{sfrac|a + b|2}}": "3/4 or 2 1/2 or (a + b)/2",
    "{{As of|2019|5|lc=y}} or {{as of|2021|bare=yes}}": "as of May 2019 or 2021",
    "{{birth date|1879|3|14|df=y}}": "14 March 1879",
    "{{nihongo|Old Kiln|古窯|koyō}}": "Old Kiln (古窯, koyō)",
    "{{lang|fr|''four''}} or {{lang-de|Ofen}} or {{enS|kiln}}": "four or Ofen or kiln",
    "{{ill|Ann Roe|de}} and {{ill|de|Bo Roe}}": "Ann Roe and Bo Roe",
    "{{nowrap|1=E = {{mvar|mc}}<sup>2</sup>}}": "E = mc^2",
    "{{chem|H|2|O}} at {{coord|51|30|N|0|7|W}}": "H_2O at 51°30′N 0°7′W",
    "{{circa|1700}}{{snd}}{{US$|5}}": "c. 1700 – US$5",
    "{{unité|1500|m}}, {{unité|3|km|2}}, le {{date|9|juin|1961}}": "1500 m, 3 km^2, le 9 juin 1961",
    "{{unite\u0301|7|m}}": "7 m",
    "au {{s-|XIX|e}}, le {{1er}} mai": "au XIXe siècle, le 1er mai",
    "{{нп5|Печь|печи|en|Kiln}} {{仮リンク|登り窯|en|Kiln}} -{zh-hans:窑;zh-hant:窯}-": "печи 登り窯 窑",
    "hot{{citation needed|date=May 2020}}{{sfn|Roe|1990}}{{efn|Very.}}": "hot",
    "<math>{{a} \\over {b}} < f''</math> and <chem>H2O</chem>": "${{a} \\over {b}} < f''$ and $\\ce{H2O}$",
    "{1, {2}} and a < b and List<T>": "{1, {2}} and a < b and List<T>",
    "<nowiki>[[a]] ''b''</nowiki> and <code>x[y[0]]</code>": "[[a]] ''b'' and x[y[0]]",
    "[[pot]]s, [[:de:Ofen|ovens]], [[wikt:kiln]], [[Re:Zero]]": "pots, ovens, kiln, Re:Zero",
    "[https://a.example a site][https://b.example] https://c.example/?a=1&copy=2": "a site https://c.example/?a=1&copy=2",
    "the ''Post'''s '''''view''''' &amp; <small>mine<!-- note -->": "the Post's view & mine",
    "hot<ref>See ''Kilns, p. 4.</ref> and<ref name=a /> ''dry''<ref>{{cite book|title=A}}</ref>": "hot and dry",
}
TABLE = """{| class="wikitable" style="a: b"
|+ Kilns
! Name !! colspan="2" | Heat
|-
| rowspan=2 | ''[[Gas kiln|Gas]] || 6
| style="x" | {{yes}}
|-
| {{unknown}} || <span style="display:none">09</span>9
|}"""


def text_of(markup):
    return article_text(markup, ("file:", "category:"))


@pytest.mark.parametrize("markup", WORDS)
def test_a_sentence_keeps_its_words(markup):
    assert text_of(f"It is {markup} here.") == (f"It is {WORDS[markup]} here.", 0)


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("It is old. It has {{unknown|3}} doors. It is hot.", "It is old. It is hot."),
        ("It is old. {{unknown}} built it.", "It is old."),
        ("Dr. J. Roe of St. Ives, b. 3. Mai, paid {{inflation|US|5}}. It is hot.", "It is hot."),
        ("It is old. See {{cite book|title=A}} for more.", "It is old."),
        ("It is {{convert|5|km|disp=output number only}} miles. It is hot.", "It is hot."),
        ("It was built in\n{{unknown}}\n1920. It is hot.", "It is hot."),
        ("A kiln ({{unknown}}; plural kilns) is hot.", "A kiln is hot."),
        ("窯は古い。{{不明}}が建てた。熱い。", "窯は古い。熱い。"),
        ("It is [[old|very old. It is hot.", "It is hot."),
        ("It is old.<ref>Roe, never closed. It is hot.", "It is old. It is hot."),
        ("So <math>a. B</math> is {{#expr:1+1}}. It is hot.", "It is hot."),
    ],
)
def test_a_sentence_with_a_hole_goes_and_is_counted(markup, expected):
    assert text_of(markup) == (expected, 1)


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("{{Box\n|a=1\n|b=2\n|c=3\n}}A kiln.{{unknown}} It is\nhot.\n{{Kilns}}", "A kiln. It is hot."),
        ("{{Good article}}A kiln.\n\n{{unknown}} '''Raku''' is hot.", "A kiln.\n\nRaku is hot."),
        ("[[Bild:a.jpg|mini|A [[pot]]]] A kiln.\n[[de:Ofen]] [[zh-min-nan:Iô]]\n[[Category:Ovens]]", "A kiln."),
        ("# Load\n#* pots\n# Fire\n; Cone : a gauge", "1. Load\n\npots\n\n2. Fire\n\nCone: a gauge"),
        ("<syntaxhighlight lang=c>\nif (a[[0]])\n    b('');\n</syntaxhighlight>", "if (a[[0]])\n    b('');"),
        ("So:\n if a:\n     b", "So:\n\nif a:\n    b"),
        ("He said:{{quote|text=Fire it.}}", "He said:\n\nFire it."),
        ("== A ==\n=== B ===\nHot.\n== Notes ==\n{{reflist}}\n* {{cite web|title=A}}", "A\n\nB\n\nHot."),
        ("{{table top}}\n|-\n| a || b\n{{end}}\nHot.", "a | b\n\nHot."),
        ("{|\n| a || b\n== C ==\nHot.", "a | b\n\nC\n\nHot."),
    ],
)
def test_no_markup_is_left(markup, expected):
    assert text_of(markup) == (expected, 0)


def test_a_table_keeps_its_columns():
    assert text_of(TABLE) == ("Kilns\nName | Heat | Heat\nGas | 6 | Yes\nGas |  | 9", 1)


def test_a_build_tells_what_it_left_out_and_erasure_finds_a_name_that_templates_put_together(box):
    pages = {f"Page {n}": f"It is {markup} here." for n, markup in enumerate(WORDS)}
    pages["Holes"] = "It has {{unknown}} doors. It is hot. It cost {{unknown}} pounds."
    box.configure({"a": {"quality": "none", "near_dedup": False}})
    box.land("a", files={"a.xml": papers.wiki(pages | {"Potter": "By {{sortname|Zoë|Quill}}."})})
    result = box.cli("build", "--workers", 1)
    assert result.status == 0 and "2 sentences had a template" in result.err
    erase(box, containing="Zoë Quill")
    expected = [f"Page {n}\n\nIt is {words} here." for n, words in enumerate(WORDS.values())]
    assert box.texts() == sorted([*expected, "Holes\n\nIt is hot."]) and not files_holding(box.folder, "Quill")
