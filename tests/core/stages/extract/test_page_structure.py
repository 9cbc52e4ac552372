"""Lists, spanning cells, scripts, formulas and code, in pages, books and mail."""

import pytest

from lake_core.stages.extract.main_text import whole_text
from tests.core.stages.extract import papers
from tests.core.stages.extract.test_pages import framed, paragraphs, rendered, sentences
from tests.support.lakes import articles

QUIZ = "<p>Which is hottest?</p><ol type=A><li>Bisque</li><li>Raku</li><li>Porcelain</li></ol><p>The answer is C.</p>"
TABLE = "<table><tr><th>Kiln<th>Cone<th>Hours<tr><td rowspan=2>Gas<td>6<td>9<tr><td>10<td>12</table>"


def test_a_build_keeps_the_letters_of_a_list_and_a_cell_in_each_of_its_rows(box):
    files = {
        "a.html": framed(f"<article>{paragraphs(articles(1))}{QUIZ}{TABLE}</article>").encode(),
        "b.epub": papers.book(articles(1, seed=1)[0] + QUIZ + TABLE),
        "c.eml": papers.message("Quiz", articles(1, seed=2)[0] + QUIZ + TABLE, html=True).as_bytes(),
    }
    box.land("a", files=files)
    assert box.cli("build", "--workers", 1).status == 0
    ending = "A. Bisque\nB. Raku\nC. Porcelain\n\nThe answer is C.\n\nKiln | Cone | Hours\nGas | 6 | 9\nGas | 10 | 12"
    assert [text.endswith(ending) for text in box.texts()] == [True] * 3


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<ol><li>x<li><p>y<p>z</ol>", "1. x\n\n2. y\n\nz"),
        ("<ol start=26 type=a><li>x<li>y</ol>", "z. x\naa. y"),
        ("<ol type=I start=3><li>x<li>y<li value=49>z</ol>", "III. x\nIV. y\nXLIX. z"),
        ("<ol reversed><li>x<li hidden><li>y</ol>", "2. x\n1. y"),
        ("<ol reversed start=1 type=a><li>x<li>y</ol>", "a. x\n0. y"),
        ("<ol start=many><li>x<li><li type=i>y</ol>", "1. x\niii. y"),
        ("<ol style='list-style-type: upper-alpha'><div><li>x</div><div><li>y</div></ol>", "A. x\nB. y"),
        ("<ol class='loweralpha border-none'><li>x</ol>", "a. x"),
        ("<ul style='list-style: decimal inside'><li>x</ul>", "1. x"),
        ("<ol style='list-style: none'><li>x</ol>", "x"),
        ("<ol><li>1. x<li>2) y</ol>", "1. x\n2) y"),
        ("<ol><li>x<ol type=a><li>y</ol><ul><li>z</ul><li>w</ol>", "1. x\n\n  a. y\n\nz\n\n2. w"),
        ("<ol><li><ol type=a><li>x</ol></ol>", "1. a. x"),
        ("<ol><li><pre>if a:\n  b</pre></ol>", "1.\nif a:\n  b"),
        ("<table><tr><td>Steps<td><ol><li>x<li>y</ol></table>", "Steps | 1. x 2. y"),
    ],
)
def test_an_item_keeps_its_number(markup, expected):
    assert whole_text(markup) == expected


def test_short_answers_after_a_long_question_are_main_text():
    assert rendered("<ol type=A><li>4<li>6<li>7</ol>") == "A. 4\nB. 6\nC. 7"


def test_two_questions_may_offer_the_same_long_answer():
    [answer] = sentences("glaze", 1)
    assert rendered(f"<ol><li>{answer}</ol><ol><li>No<li>{answer}</ol>") == f"1. {answer}\n\n1. No\n2. {answer}"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><td rowspan=2>a<td>1<tr><td>2<tr><td>b<td>3", "a | 1\na | 2\nb | 3"),
        ("<tr><td>1<td rowspan=2>a<td>2<td rowspan=2>b<tr><td>3<td>4", "1 | a | 2 | b\n3 | a | 4 | b"),
        ("<tr><th rowspan=2>n<th colspan=2>2020<tr><th>Q1<th>Q2", "n | 2020 | 2020\nn | Q1 | Q2"),
        ("<tr><td>1<td>2<td>3<tr><td rowspan=2 colspan=2>a<td>4<tr><td>5", "1 | 2 | 3\na | a | 4\na | a | 5"),
        ("<tr><th colspan=2>Title<tr><td>1<td colspan=99>2", "Title\n1 | 2"),
        ("<tbody><tr><td rowspan=0>a<td>1<tr><td>2<tbody><tr><td>b<td>3", "a | 1\na | 2\nb | 3"),
        ("<tr><td>1<td>2<td rowspan=2>a<tr><td>3", "1 | 2 | a\n3 |  | a"),
        ("<tr><td rowspan=-1>a<td colspan=x>1<tr><td>b<td>2", "a | 1\nb | 2"),
        (f"<tr><td>1<td>2<td>3<tr><td colspan=2>{'a' * 90}<td>4", f"1 | 2 | 3\n{'a' * 90} |  | 4"),
    ],
)
def test_a_cell_stands_in_each_row_and_column_that_it_spans(rows, expected):
    assert rendered(f"<table>{rows}</table>") == expected


@pytest.mark.parametrize(
    "rows",
    [
        f"<tr><td rowspan=65534>{'long ' * 20_000}" + "<tr><td>x" * 20_000,
        "<tr>" + "<td rowspan=0 colspan=1000>x" * 5000 + "<tr><td>x" * 20_000,
        "<tr>" + "<td>x" * 1000 + f"<tr><td>x<td colspan=999>{'y' * 70}" * 5000,
    ],
    ids=["rows", "both", "columns"],
)
def test_spans_cannot_multiply_a_page(rows):
    text = whole_text(f"<table>{rows}</table>")
    assert len(text) < 9 * len(rows) and text.count("x") >= rows.count(">x")


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("10<span style='vertical-align: super'>6</span>", "10^6"),
        ("H<span class=subscript>2</span>O", "H_2O"),
        ("10<sup>−</sup><sup>6</sup>", "10^−6"),
        ("2<sup>3</sup>5", "2^{3}5"),
        ("2<sup>2<sup>n</sup></sup>", "2^{2^n}"),
        ("3<sup>1</sup>&frasl;<sub>2</sub>", "3 1/2"),
        ("V<sub>th</sub>", "V_th"),
        ("le XIX<sup>e</sup>", "le XIXe"),
        ("in 1990<sup>3</sup>", "in 1990^3"),
        ("in 1990<sup><a href=#n3>3</a></sup>", "in 1990[3]"),
        ("in 1990<a href=notes.html#n3><sup>3</sup></a>", "in 1990[3]"),
        ("in 1990<sup><a href=#a>3</a>,<a href=#b>4</a></sup>", "in 1990[3,4]"),
        ("in 1990.<a class=note href=#n3>3</a>", "in 1990.[3]"),
        ("table <a href=#t>3</a> [<a href=#a>4</a>,<a href=#b>5</a>,<a href=#c>6</a>]", "table 3 [4,5,6]"),
    ],
)
def test_nothing_that_is_raised_or_lowered_joins_a_number(markup, expected):
    assert rendered(f"<p>So {markup} holds.</p>") == f"So {expected} holds."


def test_a_script_at_the_start_of_a_line():
    assert rendered("<p><sup>1</sup>2020 only<p><sup>2</sup> Dry<p><sub>Small print</sub>") == (
        "^{1}2020 only\n\n2 Dry\n\nSmall print"
    )


def drawn(name, *parts):
    """As MathJax 3 writes it in SVG."""
    inner = "".join(f"<use data-c={part:X}></use>" if isinstance(part, int) else part for part in parts)
    return f"<g data-mml-node={name}>{inner}</g>"


def stacked(name, *levels):
    """As KaTeX writes it, from the bottom up."""
    inner = "".join(f"<span style='top:{top}em'>{text}</span>" for top, text in levels)
    return f"<span class={name}><span class=vlist-t><span class=vlist-r><span class=vlist>{inner}{'</span>' * 4}"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<math><mi>sin</mi><mi>x</mi></math>", r"$\sin x$"),
        ("<math><mover><mi>x</mi><mo>¯</mo></mover></math>", r"$\overline{x}$"),
        ("<math><mfrac linethickness=0><mi>n</mi><mi>k</mi></mfrac></math>", r"${n \atop k}$"),
        ("<math><mo>{</mo><mi mathvariant=double-struck>R</mi><mo>}</mo></math>", r"$\{\mathbb{R}\}$"),
        ("<math><msup><mn>2</mn><mn>3</mn></msup><mn>5</mn></math>", "$2^3 5$"),
        ("<math><mmultiscripts><mi>C</mi><mprescripts/><none/><mn>14</mn></mmultiscripts></math>", "${}^{14}C$"),
        (
            f"<mjx-container display=true><svg>{drawn('msup', drawn('mi', 0x1D465), drawn('mn', 0x32))}</svg>"
            "</mjx-container>",
            "$$x^2$$",
        ),
        (
            "<mjx-container><mjx-msubsup><mjx-mi><mjx-c class=mjx-c1D465></mjx-c></mjx-mi><mjx-script>"
            "<mjx-mn><mjx-c class=mjx-c32></mjx-c></mjx-mn><mjx-mn><mjx-c class=mjx-c31></mjx-c></mjx-mn>"
            "</mjx-script></mjx-msubsup></mjx-container>",
            "$x_1^2$",
        ),
        (
            f"<span class=katex><span class=katex-html>10{stacked('msupsub', (-3.06, 6))}+"
            f"{stacked('mfrac', (-2.6, 2), (-3.2, ''), (-3.4, 1))}</span></span>",
            r"$10^{6}+\frac{1}{2}$",
        ),
    ],
)
def test_a_formula_without_its_source_becomes_tex(markup, expected):
    assert rendered(f"<p>So {markup} holds.</p>") == f"So {expected} holds."


@pytest.mark.parametrize(
    "block",
    [
        "<pre>if hot:\n    wait(10<sup>6</sup>)</pre>",
        "<div style='white-space: pre-wrap'>if hot:\n    wait(10^6)</div>",
        "<table class='highlight js-file-line-container'>\n <tr>\n  <td></td>\n  <td>if hot:</td></tr>\n"
        " <tr><td></td><td>    wait(10^6)</td></tr></table>",
        "<div class=syntaxhighlighter><table><tr><td class=gutter><div>1</div><div>2</div><td>"
        "<div><code>if hot:</code></div><div><code>&nbsp;&nbsp;&nbsp;&nbsp;</code>wait(10^6)</div></table></div>",
    ],
)
def test_code_keeps_its_indentation_and_its_powers(block):
    assert rendered(block) == "if hot:\n    wait(10^6)"


def test_a_script_that_runs_over_lines_of_code_leaves_no_mark():
    assert rendered("<pre>a <sub>b\nc</sub></pre>") == "a b\nc"
