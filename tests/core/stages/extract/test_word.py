"""What a Word document says, where its XML does not simply hold the words in order."""

import pytest

from tests.core.stages.extract import papers, samples
from tests.core.stages.extract.samples import read
from tests.support.erasing import erase
from tests.support.traces import files_holding

NAMES = (
    'xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships"'
)
RAISED, LOWERED = '<vertAlign w:val="superscript"/>', '<vertAlign w:val="subscript"/>'


def run(text, style=""):
    return f"<r><rPr>{style}</rPr><t>{text}</t></r>"


def paragraph(*parts, style=""):
    return f"<p><pPr>{style}</pPr>{''.join(part if part[0] == '<' else run(part) for part in parts)}</p>"


def symbol(code, font="Symbol"):
    return f'<r><sym w:font="{font}" w:char="{code}"/></r>'


def field(*parts):
    marks = {"{": "begin", "|": "separate", "}": "end"}
    return "".join(
        f'<r><fldChar w:fldCharType="{marks[part]}"/></r>'
        if part in marks
        else part
        if part[0] == "<"
        else f"<r><instrText>{part}</instrText></r>"
        for part in parts
    )


def word(*body, styles="", numbering="", linked=None):
    parts = {
        "word/document.xml": f"<document {NAMES}><body>{''.join(body)}</body></document>",
        "word/styles.xml": f"<styles {NAMES}>{styles}</styles>",
        "word/numbering.xml": f"<numbering {NAMES}>{numbering}</numbering>",
    }
    for name, data in (linked or {}).items():
        links = f'<Relationships><Relationship Id="a" Target="/word/{name}"/></Relationships>'
        parts |= {"word/_rels/document.xml.rels": links, f"word/{name}": data}
    return samples.zipped(parts)


def text_of(*body, **parts):
    (row,) = read("a.docx", word(*body, **parts))
    return row["text"]


def maths(name, options="", **parts):
    inside = "".join(f"<{key}>{part if part[:1] == '<' else run(part)}</{key}>" for key, part in parts.items())
    return f"<{name}><{name}Pr>{options}</{name}Pr>{inside}</{name}>"


def equation(*parts):
    return f"<oMath>{''.join(part if part[0] == '<' else run(part) for part in parts)}</oMath>"


def option(**values):
    return "".join(f'<{name} w:val="{value}"/>' for name, value in values.items())


BOX = f"<txbxContent>{paragraph('Pay on board.')}</txbxContent>"
CHUNK = '<altChunk r:id="a"/>'
DROP_CAP = '<framePr w:dropCap="drop"/>'


def test_documents_are_published_as_word_shows_them(box):
    dose = paragraph("Give 50 ", symbol("F06D"), "g at ", symbol("F0B3"), " 40 kg and ", symbol("F02D"), "20 degrees.")
    expected = {
        "Give 50 μg at ≥ 40 kg and −20 degrees.": word(dose),
        "So $2(3+4)=14$": word(paragraph("So ", equation("2", maths("d", e="3+4"), "=14"))),
        "Minutes\nAll agreed.": word(paragraph("Minutes"), CHUNK, linked={"a.html": "<p>All agreed.</p>"}),
        "It sails at noon.\nPay on board.": word(paragraph("It sails", f"<r><pict>{BOX}</pict></r>", " at noon.")),
        "The kiln is hot.": word(paragraph("T", style=DROP_CAP), paragraph("he kiln is hot.")),
    }
    box.configure({"a": {"quality": "none"}}).land(
        "a", files={f"{n}.docx": one for n, one in enumerate(expected.values())}
    )
    assert box.cli("build", "--workers", 1).status == 0
    assert box.texts() == sorted(expected)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([symbol("F0FC", "Wingdings"), symbol("52", "Wingdings 2"), symbol("00B5", "Arial")], "✓☑µ"),
        (["5 ", run("m", '<rFonts w:ascii="Symbol"/>'), "g ", run("\uf0b1", '<rFonts w:hAnsi="Symbol"/>')], "5 μg ±"),
        (["5 ", run("W", option(rStyle="Child"))], "5 Ω"),
        (["5 \uf06dg"], "5 μg"),
        ([run("map", '<rFonts w:ascii="Segoe UI Symbol"/>')], "map"),
        (["a", symbol("F06C", "Unknown"), " few more words"], "a\ufffd few more words"),
        (["5 ", field("{", 'SYMBOL 109 \\f "Symbol" \\s 12', "}"), "g"], "5 μg"),
        (
            ["10", run("-", RAISED), run("12", RAISED), " CO", run("2", LOWERED), " 2", run("nd", RAISED)],
            "10^-12 CO_2 2nd",
        ),
        (["10", run("6", option(rStyle="Raised")), " m", run("2", option(position=6))], "10^6 m^2"),
        (["Dear ", field("{", "IF ", "{", "REF a", "|", run("x"), "}", "= 1", "|", run("Sir"), "}")], "Dear Sir"),
        ([f"<r><ruby><rt>{run('とう')}</rt><rubyBase>{run('東')}</rubyBase></ruby></r>"], "東"),
        (
            [
                "Hot ",
                "<r><AlternateContent><Choice><symEx/></Choice><Fallback><t>🔥</t></Fallback></AlternateContent></r>",
            ],
            "Hot 🔥",
        ),
        (
            [
                "A",
                f"<r><AlternateContent><Choice>{BOX}</Choice><Fallback>{BOX}</Fallback></AlternateContent></r>",
                "ll",
            ],
            "All\nPay on board.",
        ),
    ],
)
def test_runs(parts, expected):
    styles = (
        '<style w:styleId="Greek"><rPr><rFonts w:ascii="Symbol"/></rPr></style>'
        f'<style w:styleId="Child">{option(basedOn="Greek")}</style>'
        f'<style w:styleId="Raised">{option(basedOn="Raised")}<rPr>{RAISED}</rPr></style>'
    )
    assert text_of(paragraph(*parts), styles=styles) == expected


MATRIX = "<m>" + "".join(f"<mr><e>{run(a)}</e><e>{run(b)}</e></mr>" for a, b in ("12", "34")) + "</m>"
CASES = f"<eqArr><e>{run('1&amp;x>0')}</e><e>{run('0&amp;x≤0')}</e></eqArr>"


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([maths("f", num="a+b", den="2")], r"\frac{a+b}{2}"),
        ([maths("d", e=maths("f", option(type="noBar"), num="n", den="k"))], r"\binom{n}{k}"),
        ([maths("d", option(begChr="|", endChr="|"), e="-5")], "|-5|"),
        ([f"<d><dPr>{option(begChr='{', sepChr=',', endChr='}')}</dPr><e>{run(1)}</e><e>{run(2)}</e></d>"], r"\{1,2\}"),
        ([maths("nary", option(chr="∑"), sub="k=1", sup="4", e="k")], r"\sum_{k=1}^4 k"),
        ([maths("nary", option(subHide=1), sub="0", sup="", e="f")], r"\int f"),
        ([maths("rad", deg="3", e="27"), maths("rad", deg="", e="x+1")], r"\sqrt[3]{27}\sqrt{x+1}"),
        ([maths("bar", option(pos="top"), e="AB"), maths("bar", e="c")], r"\overline{AB}\underline{c}"),
        ([maths("acc", e="x"), maths("acc", option(chr="\u20d7"), e="v")], r"\hat{x}\vec{v}"),
        (
            [maths("d", option(begChr="[", endChr="]"), e=MATRIX)],
            r"\left[\begin{matrix} 1 & 2 \\ 3 & 4 \end{matrix}\right]",
        ),
        (
            [maths("d", option(begChr="{", endChr=""), e=CASES)],
            r"\left\{\begin{aligned} 1&x>0 \\ 0&x≤0 \end{aligned}\right.",
        ),
        ([maths("func", fName=maths("sSub", e="log", sub="2"), e="8")], r"\log_2 8"),
        ([maths("func", fName="sgn", e=maths("d", e="x"))], r"\operatorname{sgn}(x)"),
        ([maths("func", fName=maths("limLow", e="lim", lim="n→∞"), e="a")], r"\lim_{n→∞} a"),
        ([maths("limLow", e=maths("groupChr", e="a+b"), lim="n")], r"\underbrace{a+b}_n"),
        ([maths("sSup", e="2", sup="10"), maths("sSubSup", e="x", sub="i", sup="2"), "3"], "2^{10}x_i^2 3"),
        ([maths("sPre", sub="6", sup="14", e="C")], "{}_6^{14}C"),
        (
            ["5%", run(" of ", "<nor/>"), run("R", option(scr="double-struck")), f"<del>{run(1)}</del>"],
            r"5\%\text{ of }\mathbb{R}",
        ),
    ],
)
def test_equations(parts, expected):
    assert text_of(paragraph(equation(*parts))) == f"${expected}$"


def test_displayed_equations_have_a_line_each():
    assert text_of(paragraph(f"<oMathPara>{equation('a=1')}{equation('b=2')}</oMathPara>")) == "$$a=1$$\n$$b=2$$"


def test_lists_and_headings_keep_their_numbers():
    def define(name, *levels):
        own = (
            f'<lvl w:ilvl="{n}">{option(start=1, numFmt=kind, lvlText=text)}</lvl>'
            for n, (kind, text) in enumerate(levels)
        )
        return (
            f'<abstractNum w:abstractNumId="{name}">{"".join(own)}</abstractNum><num '
            f'w:numId="{name}">{option(abstractNumId=name)}</num>'
        )

    def item(name, level=0):
        return paragraph("x", style=f"<numPr>{option(ilvl=level, numId=name)}</numPr>")

    numbering = define(1, ("decimal", "%1."), ("lowerLetter", "%1(%2)")) + define(2, ("bullet", "\uf0b7"))
    numbering += define(3, ("upperRoman", "Part %1")) + define(5, ("chineseCounting", "%1、"))
    numbering += (
        f'<num w:numId="4">{option(abstractNumId=1)}<lvlOverride '
        f'w:ilvl="0">{option(startOverride=7)}</lvlOverride></num>'
    )
    styles = f'<style w:styleId="Heading"><pPr><numPr>{option(numId=3)}</numPr></pPr></style>'
    heading = paragraph("x", style=option(pStyle="Heading"))
    body = [
        heading,
        item(1),
        item(1, 1),
        item(1, 1),
        item(2),
        item(1),
        item(1, 1),
        heading,
        item(4),
        item(4),
        item(5),
        item(0),
    ]
    labels = ["Part I", "1.", "1(a)", "1(b)", "-", "2.", "2(a)", "Part II", "7.", "8.", "一、"]
    assert text_of(*body, styles=styles, numbering=numbering).split("\n") == [*(f"{one} x" for one in labels), "x"]


def test_a_cell_that_spans_rows_is_in_each():
    first = f"<tr><tc><tcPr>{option(vMerge='restart')}</tcPr>{paragraph('Clay')}</tc><tc>{paragraph('red')}</tc></tr>"
    second = f"<tr><tc><tcPr><vMerge/></tcPr><p/></tc><tc>{paragraph('white')}</tc></tr>"
    assert text_of(f"<tbl>{first}{second}</tbl>") == "Clay | red\nClay | white"


def test_a_cell_that_spans_columns_is_in_each():
    wide = f"<tc><tcPr>{option(gridSpan=2)}</tcPr>{paragraph('Depth')}</tc>"
    head, row = (
        f"<tc>{paragraph('Site')}</tc>{wide}",
        "".join(f"<tc>{paragraph(one)}</tc>" for one in ("Mill", "1", "2")),
    )
    assert (
        text_of(f"<tbl><tr>{wide}</tr><tr>{head}</tr><tr>{row}</tr></tbl>")
        == "Depth\nSite | Depth | Depth\nMill | 1 | 2"
    )


def test_a_deleted_end_of_a_paragraph_joins_it_to_the_next():
    assert text_of(paragraph("It sails ", style="<rPr><del/></rPr>"), paragraph("at noon.")) == "It sails at noon."


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.htm", "<meta charset=windows-1252><p>Café open.</p>".encode("cp1252")),
        ("a.mht", papers.message("Page", "Café open.", html=True, encoding="quoted-printable").as_bytes()),
        ("a.txt", "Café open.\r\n".encode("utf-16")),
        ("a.rtf", rb"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Caf\'e9 {\b open}.\par}"),
        ("a.docx", papers.word("Café open.")),
        ("a.xml", f"<wordDocument {NAMES}><body>{paragraph('Café open.')}</body></wordDocument>"),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_an_imported_file_is_read_in_its_place(name, data):
    assert text_of(paragraph("One"), CHUNK, paragraph("Two"), linked={name: data}) == "One\nCafé open.\nTwo"


def test_a_diagram_follows_its_paragraph():
    data = "<dataModel><pt><t><p><r><t>Fire</t></r></p></t></pt><pt><t><p><r><t>Cool</t></r></p></t></pt></dataModel>"
    body = paragraph("The ", '<r><drawing><relIds r:dm="a"/></drawing></r>', "steps")
    assert text_of(body, linked={"data.xml": data}) == "The steps\nFire\nCool"


@pytest.mark.parametrize("part", [CHUNK, paragraph("<r><object><OLEObject/></object></r>")])
def test_what_cannot_be_read_is_remarked_on(part):
    (row,) = read("a.docx", word(paragraph("One"), part, linked={"a.bin": bytes(range(32))}))
    assert (row["text"], row["remarks"]) == ("One", ["embedded_objects"])


def test_documents_within_documents_have_a_limit():
    data = word(paragraph("0"))
    for depth in range(1, 6):
        data = word(paragraph(str(depth)), CHUNK, linked={"a.docx": data})
    (row,) = read("a.docx", data)
    assert (row["text"], row["remarks"]) == ("5\n4\n3\n2", ["embedded_objects"])


def test_an_erasure_finds_a_name_that_only_the_reader_puts_together(box):
    in_parts = paragraph("Zephy", "rine")
    files = {
        "cap.docx": word(paragraph("Z", style=DROP_CAP), paragraph("ephyrine fired it.")),
        "within.docx": word(CHUNK, linked={"a.docx": papers.word("Zephyrine glazed it.")}),
        "box.docx": word(paragraph("It", f"<r><pict><txbxContent>{in_parts}</txbxContent></pict></r>", " sails.")),
        "page.docx": word(CHUNK, linked={"a.html": "<p>Z&#101;phy<b>rine</b> sold it.</p>"}),
        "rich.docx": word(CHUNK, linked={"a.rtf": rb"{\rtf1\ansi Z\'65phy{\b rine} bought it.}"}),
        "sum.docx": word(paragraph(equation("x=", run("Zephy", "<nor/>"), run("rine", "<nor/>")))),
        "other.docx": word(paragraph("Kept.")),
    }
    box.configure({"a": {"quality": "none"}}).land("a", files=files)
    box.build()
    erase(box, containing="Zephyrine")
    assert box.texts() == ["Kept."] and not files_holding(box.folder, "ephyrine")
