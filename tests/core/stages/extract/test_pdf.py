"""What a PDF says, where its text layer does not simply hold the characters in order."""

import unicodedata

import pytest

from tests.core.stages.extract import papers
from tests.core.stages.extract.samples import read
from tests.support.erasing import erase

PROSE = "The harbour board met on Monday to decide what should be done with the old swing bridge."
DESCRIPTOR = "/FontDescriptor<</FontName/Own/Flags 4/FontBBox[0 -200 1000 900]/Ascent 900/Descent -200>>"
OWN_FONT = (
    "/Subtype/Type0/BaseFont/Own/Encoding/Identity-H/DescendantFonts[<</Type/Font/Subtype/CIDFontType2/BaseFont/Own"
    f"/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>/DW 500/CIDToGIDMap/Identity{DESCRIPTOR}>>]"
)
NAMELESS_GLYPHS = f"/Encoding<</Differences[0 {''.join(f'/a{code}' for code in range(1000, 1256))}]>>"
WIDTHS = f"/FirstChar 0/LastChar 255/Widths[{' 500' * 256}]"


def stream(content):
    return f"<</Length {len(content)}>>stream\n{content}\nendstream"


def pdf(content, glyphs=(), drawing=""):
    """The fonts are Times `T`, `M` with a map that gives `glyphs` from 1 on, `U` with none, bitmaps `B` and TeX's `X`.

    Those with no outlines must draw two glyphs or more at a time, since PDFium passes over what has no width.
    """
    pairs = " ".join(f"<{code:04x}> <{text.encode('utf-16-be').hex()}>" for code, text in enumerate(glyphs, 1))
    bitmaps = "".join(f"/a{code} 6 0 R" for code in range(1000, 1256))
    fonts = {
        "T": "/Subtype/Type1/BaseFont/Times-Roman",
        "M": f"{OWN_FONT}/ToUnicode 5 0 R",
        "U": OWN_FONT,
        "B": f"/Subtype/Type3/FontMatrix[.001 0 0 .001 0 0]/FontBBox[0 0 500 "
        f"700]{NAMELESS_GLYPHS}{WIDTHS}/CharProcs<<{bitmaps}>>",
        "X": f"/Subtype/Type1/BaseFont/CMEX10{NAMELESS_GLYPHS}{WIDTHS}{DESCRIPTOR}",
    }
    resources = "".join(f"/{name}<</Type/Font{font}>>" for name, font in fonts.items())
    return papers.pdf_of(
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Count 1/Kids[3 0 R]>>",
        f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<<{resources}>>>>/Contents 4 0 R>>",
        stream(f"{drawing} BT /T 12 Tf 14 TL 72 700 Td {content} ET"),
        stream(
            f"begincmap 1 begincodespacerange <0000> <FFFF> endcodespacerange {len(glyphs)} "
            f"beginbfchar {pairs} endbfchar endcmap"
        ),
        stream("500 0 0 0 500 700 d1 0 0 500 700 re f"),
    )


def drawn(*glyphs):
    """From left to right."""
    return pdf(f"/M 12 Tf <{''.join(f'{code:04x}' for code in range(1, len(glyphs) + 1))}> Tj", glyphs)


def unmapped(text, shift=-29):
    """Most fonts number their glyphs 29 below ASCII."""
    return f"/U 9 Tf <{''.join(f'{ord(one) + shift:04x}' for one in text)}> Tj /T 12 Tf"


def script(text, rise=4.5, size=8):
    return f"/T {size} Tf {rise} Ts ({text}) Tj /T 12 Tf 0 Ts"


def lines(*texts):
    return " T* ".join(f"({text}) Tj" for text in texts)


def text_of(data):
    (row,) = read("a.pdf", data)
    return row["text"]


def test_pdfs_are_published_as_they_are_read_or_not_at_all(box):
    files = {
        "powers.pdf": pdf(f"(It holds 10) Tj {script(6)} ( litres since 1987) Tj {script(2)} (.) Tj"),
        "arabic.pdf": drawn("ب", "لا", *"طلا ىلع م", "لا", *"سلا"),
        "unmapped.pdf": pdf(unmapped(PROSE)),
    }
    box.configure({"a": {"quality": "none"}}).land("a", files=files)
    result = box.cli("build", "--workers", 1)
    assert result.status == 0 and "text layer cannot be decoded" in " ".join(result.err.split())
    assert box.texts() == ["It holds 10^6 litres since 1987^2.", "السلام على الطلاب"]
    assert [row["reason"] for row in box.ledger() if row["reason"]] == ["extracted:undecodable"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"(H) Tj {script(2, -2)} (O at 10) Tj {script('-3')} ( bar) Tj", "H_2O at 10^-3 bar"),
        (f"(x) Tj {script('n+1', -2)} ( and 2) Tj {script(2)} {script('n', 7, 6)}", "x_{n+1} and 2^{2^n}"),
        (f"(the 5) Tj {script('th')} ( of May) Tj", "the 5th of May"),
        (f"(See) Tj T* {script(3)} (1987 was wet) Tj", "See\n^3 1987 was wet"),
        (f"(10) Tj {script(6, 5, 12)}", "10^6"),
        ("/T 1 Tf 12 0 0 12 72 700 Tm (10) Tj 8 0 0 8 84 704 Tm (6) Tj", "10^6"),
        (f"0 1 -1 0 300 300 Tm (It holds 10) Tj {script(6)} ( litres) Tj", "It holds 10^6 litres"),
        (f"(S) Tj {script('MALL', 0)} ( capitals) Tj", "SMALL capitals"),
        ("/T 36 Tf (T) Tj /T 12 Tf 22 14 Td (he kiln) Tj", "The kiln"),
    ],
)
def test_superscripts_and_subscripts(content, expected):
    assert text_of(pdf(content)).replace("T\nhe", "The") == expected


def test_a_fraction_is_told_from_scripts_by_its_rule():
    content = "(1) Tj /T 8 Tf 7 4.7 Td (1) Tj 0 -8.8 Td (2) Tj /T 12 Tf 5 4.1 Td ( hours) Tj"
    assert text_of(pdf(content, drawing="79 702.8 4 0.4 re f")) == "1 1/2 hours"
    assert text_of(pdf(content)) == "1_2^1 hours"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (r"[(caf) -55 (\302) 388 (e na) 27 (\310) 306 (\365ve)] TJ", "café naïve"),
        (r"[(garc) 388 (\313) -55 (on)] TJ", "garçon"),
        (r"(An ) Tj 3 Ts [-139 (\302)] TJ 0 Ts [472 (Ecole)] TJ", "An École"),
        (r"(An ) Tj 3 Ts [-139 (\302)] TJ 0 Ts [472 (Eco)] TJ (le) Tj", "An École"),
        (r"(\301ls\301 a^b ~c) Tj", "`ls` a^b ~c"),
        (r"(of\256ce \257our) Tj", "office flour"),
    ],
)
def test_accents_and_ligatures(content, expected):
    assert text_of(pdf(content)) == expected


@pytest.mark.parametrize(
    ("glyphs", "expected"),
    [
        ([*"ﻡﻼﺴﻟﺍ"], "السلام"),
        ([*"ة", "في", *"رعت"], "تعرفية"),
        ([*".ماظن Debian Linux ", *"ذنم 12.5 ةنس"], "سنة 12.5 منذ Debian Linux نظام."),
        ([*"He said ", *"םלוע םולש", *" to them"], "He said שלום עולם to them"),
        ([*"ףוס (הקידב) 50% םולש"], "שלום 50% (בדיקה) סוף"),
        ([*"ףוס )הקידב( םולש"], "שלום (בדיקה) סוף"),
        ([*"िकताब िस्थर"], "किताब स्थिर"),
        ([*"किताब स्थिर"], "किताब स्थिर"),
    ],
)
def test_characters_come_in_the_order_of_reading(glyphs, expected):
    assert text_of(drawn(*glyphs)) == unicodedata.normalize("NFC", expected)


def test_a_vowel_sign_that_is_drawn_later_joins_its_letter():
    assert text_of(pdf("/M 12 Tf <000100020003> Tj 6 3 Td <00040005> Tj", [*"مسب", *"\u0652\u0650"])) == "بِسْم"


def test_letters_that_are_drawn_after_their_line_fill_its_gaps():
    content = "[(th) -500 ( gi) -500 (i)] TJ /M 12 Tf 9.33 0 Td [<0001> -1028 <0002>] TJ"
    assert text_of(pdf(content, "ếớ")) == "thế giới"


@pytest.mark.parametrize("shift", [-29, -31, 4, 1000])
def test_the_numbers_of_glyphs_are_no_text(shift):
    (row,) = read("a.pdf", pdf(unmapped(PROSE, shift)))
    assert row["reason"] == "undecodable" and "OCR" in row["detail"]


def test_private_codes_are_no_text():
    assert read("a.pdf", drawn(*(chr(0xE000 + ord(one)) for one in PROSE)))[0]["reason"] == "undecodable"


@pytest.mark.parametrize("text", [PROSE, "Совет порта собрался в понедельник"])
def test_a_font_with_no_map_is_read_if_its_codes_are_the_text(text):
    assert text_of(pdf(unmapped(text, 0))) == text


def test_the_fonts_of_tex_are_read_without_a_map():
    content = rf"/B 9 Tf ({PROSE}) Tj T* (The \034rst e\033ort) Tj T* /X 12 Tf (PQ) Tj /T 12 Tf ( k) Tj"
    assert text_of(pdf(content)) == f"{PROSE}\nThe first effort\n∑∏ k"


def test_a_good_text_loses_only_the_lines_that_cannot_be_decoded():
    (row,) = read("a.pdf", pdf(f"{unmapped('A heading')} T* {lines(PROSE, PROSE)} T* (One stray ) Tj {unmapped('x')}"))
    assert (row["text"], row["remarks"]) == (f"{PROSE}\n{PROSE}\nOne stray \ufffd", ["undecodable_lines"])


def test_a_line_stays_if_only_one_of_its_words_cannot_be_decoded():
    content = f"{lines(PROSE, 'Knuth wrote the ')} {unmapped('METAFONT')} ( book in 1986.) Tj"
    assert text_of(pdf(content)) == f"{PROSE}\nKnuth wrote the \ufffd book in 1986."


def test_an_erasure_searches_what_could_be_decoded_of_a_refused_pdf(box):
    files = {"a.pdf": pdf(f"(By Zephyrine) Tj T* {unmapped(PROSE)}"), "b.pdf": pdf(lines(PROSE))}
    box.configure({"a": {"quality": "none"}}).land("a", files=files)
    box.build()
    erase(box, containing="Zephyrine")
    assert not [row for row in box.ledger() if row["reason"] == "extracted:undecodable"]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a well-", "known and well-known kiln"], "a well-known and well-known kiln"),
        (["an exam-", "ple"], "an example"),
        (["some-", "thing or some thing or something"], "something or some thing or something"),
        (["a well-", "known, well-fired pot is known"], "a well-known, well-fired pot is known"),
        (["non-", "European XML-", "based COVID-", "19"], "non-European XML-based COVID-19"),
        (["the state-of-", "the-art"], "the state-of-the-art"),
        (["a well-", "known, well-known, salt-", "glazed pot"], "a well-known, well-known, salt-glazed pot"),
    ],
)
def test_a_word_that_is_broken_keeps_its_hyphen_if_the_document_shows_that_it_has_one(texts, expected):
    assert text_of(pdf(lines(*texts))) == expected
