"""The `lake` extractor, on pages of each kind and on what they hold."""

import pytest

from benchmarks.extraction import Overlap, mixed_pages
from lake_core.stages.extract.encodings import as_utf8, decode
from lake_core.stages.extract.html.page import joined
from lake_core.stages.extract.html.selection import main_lines
from lake_core.stages.extract.main_text import beyond_limits, main_text, whole_text
from lake_core.stages.extract.records import RawRecord
from lake_core.stages.extract.signals import signals_of
from tests.support import public_data

MENU = "<ul>" + "".join(f"<li><a href=/{name}>{name}</a>" for name in ("Home", "Kilns", "Glazes", "Contact")) + "</ul>"
NOTICE = "We and our partners store small files on your device to learn how this site is used, if you agree."


def sentences(topic, count=3):
    return [
        f"Note {n} on {topic}: the potters keep a careful record of every load that is fired." for n in range(count)
    ]


def paragraphs(texts):
    return "".join(f"<p>{text}</p>" for text in texts)


def framed(content):
    return (
        f"<!doctype html><title>Pottery</title><style>p {{color: red}}</style><body><nav>{MENU}</nav>{content}"
        f"<div id=cookieBanner><p>{NOTICE}</p></div><footer><p>All rights reserved.</p>{MENU}</footer>"
    )


def text_of(content):
    return main_text(framed(content), "lake")


def rendered(part):
    """The part's text as main text, which must also be its whole text."""
    [opening] = sentences("kilns", 1)
    text = text_of(f"<article><p>{opening}</p>{part}</article>")
    assert text == whole_text(f"<p>{opening}</p>{part}")
    return text.removeprefix(opening).strip("\n")


def test_an_article_keeps_its_title_and_loses_what_is_around_and_within_it():
    first, *rest = body = sentences("kilns", 15)
    text = text_of(
        f"<h1>Firing</h1><div><div class=story><p>{first}</p><div class=share-bar>Share this</div>"
        f"<p hidden>Unseen words</p><p><a href=/more>Read another story</a></p>{paragraphs(rest)}"
        f"<h3>More stories</h3>{MENU}</div><aside>{paragraphs(sentences('offers'))}</aside></div>"
        f"<div id=comments>{paragraphs(sentences('opinions', 30))}</div>"
    )
    assert text == "\n\n".join(["Firing", *body])


def test_a_page_with_no_marks_is_judged_by_its_text():
    body = sentences("kilns", 6)
    page = f"<table><tr><td>{MENU * 3}<td>{'<br><br>'.join(body)}</table><div>Copyright the pottery</div>"
    assert main_text(page, "lake") == "\n\n".join(body)


@pytest.mark.parametrize("wrapper", ["<div class=page-sidebar-left>", "<nav>", "<noscript>", "<div hidden>"])
def test_a_mark_on_nearly_all_the_text_is_not_believed(wrapper):
    body = sentences("kilns", 12)
    assert main_text(f"<body>{wrapper}{paragraphs(body)}", "lake") == "\n\n".join(body)


@pytest.mark.parametrize(
    ("name", "opening", "says"),
    [("post", 40, ""), ("comment", 1, ""), ("comment", 40, "itemtype=https://schema.org/DiscussionForumPosting")],
)
def test_a_thread_keeps_every_post(name, opening, says):
    question, replies = sentences("my cracked pot", opening), sentences("drying", 3)
    signed = "<div class=signature>Sent from my wheel</div>"
    posts = "".join(f"<article class={name}><p>{reply}</p>{signed}</article>" for reply in replies)
    text = text_of(f"<div {says}><article class=post>{paragraphs(question)}</article>{posts}</div>")
    assert text == "\n\n".join(question + replies)


def test_a_listing_keeps_its_links_and_every_price():
    names = [f"Stoneware mug number {n}" for n in range(12)]
    cards = "".join(f"<li><a href=/mug>{name}</a><div>$12</div><div><button>Buy</button></div>" for name in names)
    lines = text_of(f"<div><h1>Mugs</h1><ul>{cards}</ul></div>").split("\n")
    assert [line for line in lines if "mug" in line] == names
    assert (lines.count("$12"), lines.count("Buy"), lines.count("Home")) == (12, 1, 0)


def test_cards_that_all_have_a_suspect_name_are_the_content():
    body = sentences("offers", 8)
    assert text_of("".join(f"<div class=promo><p>{text}</p></div>" for text in body)) == "\n\n".join(body)


def test_a_product_keeps_its_closed_tabs_and_says_nothing_twice():
    about, care = sentences("this mug"), sentences("washing", 1)
    text = text_of(
        f"<main><h1>Mug</h1><div class=wide>{paragraphs(about)}</div><div class=narrow>{paragraphs(about)}</div>"
        f"<div role=tabpanel hidden>{paragraphs(care)}</div><div class=cart-drawer>Your cart is empty</div></main>"
    )
    assert text == "\n\n".join(["Mug", *about, *care])


def test_a_manual_keeps_short_chapters_whatever_their_titles_and_code_in_any_wrapper():
    long, short = sentences("requests", 40), sentences("storage", 1)
    text = text_of(
        f"<div><section id=requests><h2>Requests<a class=headerlink href=#r>¶</a></h2>{paragraphs(long)}</section>"
        f"<section id=cookies><h2>Cookies</h2>{paragraphs(short)}<aside class=note>Mind the heat.</aside>"
        "<div class=code-toolbar><pre>jar.clear()</pre></div></section></div>"
    )
    assert text == "\n\n".join(["Requests", *long, "Cookies", *short, "Mind the heat.", "jar.clear()"])


def test_short_sentences_without_spaces_are_prose():
    body = [
        f"第{n}回、川のそばの窯元では月に二度火を入れ、陶工たちは温度と時間を丁寧に記録している。" for n in range(4)
    ]
    assert main_text(f"<div>{MENU * 9}</div><div>{paragraphs(body)}</div>", "lake") == "\n\n".join(body)


@pytest.mark.parametrize("page", ["", "<script>start()</script>", f"<nav>{MENU}</nav>", "<frameset></frameset>"])
def test_a_page_may_have_no_main_text(page):
    assert main_text(page, "lake") == ""


@pytest.mark.parametrize(
    "block",
    [
        "<pre><code>if hot:\n    <b>wait</b>()\n\nif a &lt; b:\n    go()\n</code><button>Copy</button></pre>",
        "<pre>if hot:<br>&nbsp;&nbsp;&nbsp;&nbsp;wait()<br><br>if a &lt; b:<br>    go()</pre>",
        "<code>if hot:\n    wait()\n\nif a &lt; b:\n    go()</code>",
        "<div style='white-space: pre'><div>if hot:</div><div>    wait()</div><br><div>if a &lt; b:</div><div>    go()",
        "<pre class=line-numbers><span class=linenos>1</span>if hot:\n    wait()\n\nif a &lt; b:\n    go()</pre>",
        "<table><tr><td class=gutter><pre>1\n2</pre>"
        "<td><pre>if hot:\n    wait()\n\nif a &lt; b:\n    go()</pre></table>",
    ],
)
def test_code_keeps_its_lines_and_indentation(block):
    assert rendered(block) == "if hot:\n    wait()\n\nif a < b:\n    go()"


def test_a_table_has_a_row_on_each_line():
    table = (
        "<table><caption>Cones</caption><thead><tr><th>Cone<th>Use<th>Heat</thead>"
        "<tr><td><a href=/6>6</a><td><p>Stoneware</p><p>or porcelain</p><td>1222<tr><td>04<td><td>1063"
        "<tr><td>04<td><td>1063</table>"
    )
    assert rendered(table) == "Cones\nCone | Use | Heat\n6 | Stoneware or porcelain | 1222\n04 |  | 1063\n04 |  | 1063"


MATHML = "<msup><mi>x</mi><mn>2</mn></msup>"
ANNOTATED = f"<math><semantics>{MATHML}<annotation encoding=application/x-tex>x^{{2}}</annotation></semantics></math>"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("10<sup>3</sup>", "10^3"),
        ("10<sup>-<i>4</i></sup>", "10^-4"),
        ("2<sup>n + 1</sup>", "2^{n + 1}"),
        ("CO<sub>2</sub>", "CO_2"),
        ("the 2<sup>nd</sup> Kiln<sup>®</sup><sup><a href=#n>[1]</a></sup>", "the 2nd Kiln®[1]"),
        (ANNOTATED, "$x^{2}$"),
        (f"<math alttext='x^{{2}}'>{MATHML}</math>", "$x^{2}$"),
        (f"<math alttext=equation display=block>{MATHML}</math>", "$$x^2$$"),
        (
            "<math><mfrac><mn>1</mn><msqrt><msub><mi>a</mi><mn>10</mn></msub></msqrt></mfrac></math>",
            r"$\frac{1}{\sqrt{a_{10}}}$",
        ),
        ("<m:math><m:msup><m:mi>x</m:mi><m:mn>2</m:mn></m:msup></m:math>", "$x^2$"),
        (
            f"<span class=katex><span class=katex-mathml>{ANNOTATED}</span><span class=katex-html>x2</span></span>",
            "$x^{2}$",
        ),
        ("<script type=math/tex>x^2</script>", "$x^2$"),
        (
            "<span class=MathJax_Preview>x^2</span><span class=MathJax><nobr>x2</nobr>"
            f"<math>{MATHML}</math></span><script type='math/tex; mode=display'>x^2</script>",
            "$$x^2$$",
        ),
        (
            f"<mjx-container><svg></svg><mjx-assistive-mml><math>{MATHML}</math></mjx-assistive-mml></mjx-container>",
            "$x^2$",
        ),
        (
            f"<span class=mwe-math-element><span style='display: none'>{ANNOTATED}</span>"
            r"<img alt='{\displaystyle x^{2}}'></span>",
            "$x^{2}$",
        ),
        ("<img class=latex alt='x^2'>", "$x^2$"),
        (r"<img src=a.png alt='\frac{1}{2}'>", r"$\frac{1}{2}$"),
        ("<img src=math-class.jpg alt='A class of pupils'>plain", "plain"),
        (r"\(x^2\)", r"\(x^2\)"),
    ],
)
def test_a_formula_appears_once(markup, expected):
    assert rendered(f"<p>So {markup} holds.</p>") == f"So {expected} holds."


def test_whole_text_leaves_nothing_out_and_reads_xhtml():
    chapter = (
        '<?xml version="1.0"?><html><head><title/><script src="a.js"/></head><body><nav><a href="a">Contents</a></nav>'
        "<p>Again,<br/>and <i>again</i>.</p><p>Again,</p><footer>The end</footer></body></html>"
    )
    assert whole_text(chapter) == "Contents\n\nAgain,\nand again.\n\nAgain,\n\nThe end"


@pytest.mark.parametrize(
    "nest",
    ["<div class=menu>", "<table><tr><td>", "x<sup>", "<math><msqrt>", "<pre><span class=ln>", "<code>", "<ul><li>"],
)
def test_the_deepest_page_is_read(nest):
    [words] = sentences("depth", 1)
    page = nest * 1990 + words
    assert beyond_limits(page) is None
    assert main_text(page, "lake").count(words) == 1


def test_a_page_whose_unclosed_tags_would_multiply_is_refused():
    later = "<p>text" * 10_000
    assert "unclosed" in beyond_limits("<p>" + "".join(f"<b id={n}>" for n in range(1000)) + later)
    assert beyond_limits("<p>" + "<font size=2>" * 1000 + later) is None


def test_main_text_matches_the_labels_of_pages_of_every_type():
    public_data("web-pages")
    pages, labels = mixed_pages()
    texts = [main_text(decode(data), "lake") for _, data in pages]
    overlaps = [Overlap.of(text, label["main_content"]) for text, label in zip(texts, labels, strict=True)]
    assert sum(overlap.f1 for overlap in overlaps) / len(overlaps) >= 0.84
    assert sum(overlap.is_lost for overlap in overlaps) <= 7


def test_skimming_changes_the_text_of_no_labelled_page():
    public_data("web-pages")
    for name, data in mixed_pages()[0][::3]:
        page = as_utf8(data)
        assert joined(main_lines(page)) == joined(main_lines(page, skims=False)), name


@pytest.mark.parametrize(
    "part",
    [
        "<div class=toolbar><div style='white-space: pre'>fire(kiln)</div></div>",
        "<div hidden><div class='cm-scroller wide'><div>fire(kiln)</div></div></div>",
        "<table><tr><td>Gas<td><div class=meta>fire(kiln)</div></table>",
        "<ol><li><div class=share><span class=sr-only>Share</span></div>fire(kiln)</ol>",
        f"<div class=modal><div role=main><p>fire(kiln)</p>{paragraphs(sentences('glaze', 5))}</div></div>",
        "<div>Load</div><div class=share><p>Share</p></div><div>fire(kiln)</div>",
    ],
)
def test_skimming_misses_nothing_that_stays(part):
    page = framed(f"<article>{paragraphs(sentences('kilns', 4))}{part}{paragraphs(sentences('clay', 4))}</article>")
    assert "fire(kiln)" in main_text(page, "lake")
    assert main_text(page, "lake") == joined(main_lines(page, skims=False))


def test_text_after_an_open_anchor_in_an_open_menu_is_not_taken_for_links():
    [opening], rest = sentences("kilns", 1), sentences("glaze", 20)
    assert rest[-1] in main_text(f"<p>{opening}</p><nav><a name=top>{paragraphs(rest)}", "lake")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "shift_jis", "iso-2022-jp"])
def test_a_page_comes_to_the_parser_as_utf8(encoding):
    page = "<p>窯の記録</p>"
    assert as_utf8(page.encode(encoding), encoding) == page.encode()


@pytest.mark.parametrize(
    ("page", "encoding"),
    [
        ('<meta title="a > b" name=robots content=NoAI>', "utf-8"),
        ("<meta title=it's name=robots\ncontent = 'index > noai'>", "utf-8"),
        ("""<script>'<meta a="'</script><meta title="a > b" name=robots content=noai>""", "utf-8"),
        ("<meta title=举 name=robots content=noai>", "utf-16"),
    ],
)
def test_a_signal_is_found_wherever_its_tag_ends(page, encoding):
    assert signals_of(RawRecord("html", len(page), page.encode(encoding))) == "noai"
