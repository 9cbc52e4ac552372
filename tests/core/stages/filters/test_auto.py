"""`quality: auto`: each document's genre, and the rules for it."""

import random
import string

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import harm, harm_texts
from lake_core.stages.filters.characters import Texts
from lake_core.stages.filters.line_kinds import KINDS, count_lines
from tests.core.stages.filters.samples import ARTICLE
from tests.support import public_data
from tests.support.lakes import articles

PROOF = (
    "Lemma. No square is $3 \\pmod 4$.\n\nProof. If $n = 2k$ then $n^2 = 4k^2 \\equiv 0$, and if $n = 2k + 1$ then "
    "$n^2 = 4(k^2 + k) + 1 \\equiv 1$. $\\blacksquare$"
)
PYTHON = (
    'import os\n\n\ndef size_of(path):\n    """In bytes."""\n    if path is None:\n        return 0\n '
    "   return os.stat(path).st_size\n"
)
GO = (
    "package tide\n\nfunc Height(at int) (int, error) {\n\th, err := read(at)\n\tif err != nil "
    "{\n\t\treturn 0, err\n\t}\n\treturn h, nil\n}\n"
)
MANUAL = f"{ARTICLE}\n\nCall it like this:\n\n" + "".join(
    f"    level_{n} = read_gauge(station, hour={n})\n" for n in range(4)
)
TABLE = "station,day,height\n" + "".join(f"quay {n % 7},2024-03-{n + 1:02},{n * 37 % 101 / 10}\n" for n in range(30))
AMHARIC = "\n".join(
    "፡".join(random.Random(n).choices(["ወንዙ", "በጣም", "ረጅም", "ነው", "ሰዎች", "ውሃ", "ይቀዳሉ", "ከተማ", "መንገድ"], k=14)) + "።"
    for n in range(5)
)
RECIPE = (
    "Oat biscuits\n\nIngredients\n- 150 g rolled oats\n- 90 g butter\n- 60 g brown sugar\n- 1 egg\n- pinch of salt\n"
    "- chopped nuts\n\nMethod\n1. Melt the butter, and stir the oats and the sugar into it.\n2. Beat in the egg.\n"
    "3. Drop spoonfuls on a tray, and bake them until they are brown."
)
_DICE = random.Random(0)
GOOD = {
    ARTICLE: ("prose", "en"),
    ARTICLE.upper(): ("prose", "en"),
    "\n \n".join(ARTICLE.replace("\n", " ").split(". ")): ("prose", "en"),
    AMHARIC: ("prose", "am"),
    MANUAL: ("technical", "en"),
    PROOF: ("maths", None),
    "Ann has 12 eggs and buys 3 boxes of 6.\nShe buys 3*6=18 eggs.\nSo she has 12+18=30.": ("maths", "en"),
    "What is 3 + 4?\nAnswer: The sum is 7.": ("maths", None),
    "Work out 17 - 5 and say so.": ("maths", None),
    "A tank holds 40 litres and loses 3 each hour. When is it empty?": ("maths", "en"),
    PYTHON: ("code", "python"),
    GO: ("code", "go"),
    "-module(tide).\n-export([height/1]).\n\nheight(At) ->\n    [H || {T, H} <- read(At), T > 0];\n": (
        "code",
        "erlang",
    ),
    "(defun height (at)\n  (let ((h (read-gauge at)))\n    (when (> h 0)\n      (message h))))\n": ("code", "lisp"),
    "SELECT quay, MAX(height)\nFROM tides\nWHERE year = 2020\nGROUP BY quay\nORDER BY quay;": ("code", "sql"),
    "Solve 4x + 1 = 13.\n4x = 12\nx = 3": ("maths", None),
    "Balance it.\nCH4 + 2O2 -> CO2 + 2H2O\nC2H5OH + 3O2 -> 2CO2 + 3H2O\nBoth sides match.": ("maths", None),
    RECIPE: ("technical", "en"),
    TABLE: ("table", None),
}
MENU = "\n".join(
    f"{kind} {thing}"
    for kind in ("Our", "New", "Shop", "Find", "All")
    for thing in ("Shoes", "Bags", "Hats", "Coats", "Gifts", "Stores")
)
JUNK = {
    MENU: "fragments",
    "Read more.": "too_short",
    "The tide comes in and the tide goes out again, as it did. " * 30: "repeated_text",
    "Buy cheap pills at the best discount! Hurry, the casino bonus is free for you and all of your friends today! "
    + ARTICLE[:200]: "sales_words",
    "var a=1;\n" + ";".join(f"function f{n}(a){{return g(a,{n})}}" for n in range(99)) + ";\nf1(a);": "minified",
    " ".join("".join(_DICE.choices(string.ascii_lowercase, k=7)) for _ in range(80)): "gibberish",
    " \n ": "empty",
}


@pytest.mark.parametrize("text", GOOD, ids=range(len(GOOD)))
def test_good_text_is_kept_with_its_genre_and_language(filters, text):
    [row], (genre, language) = filters.run([text]), GOOD[text]
    assert (row["reason"], row["genre"]) == (None, genre) and language in (None, row["language"])


@pytest.mark.parametrize("text", JUNK, ids=JUNK.values())
def test_junk_goes_by_its_rule(filters, text):
    assert filters.reasons([text]) == [f"heuristics:{JUNK[text]}"]


def test_a_few_paragraphs_are_kept_under_a_long_menu_and_a_notice_is_not(filters):
    menu, words = "\n".join([MENU] * 3 + [f"Aisle {n}" for n in range(400)]), " ".join(articles(3)).split()
    page, notice = (f"{menu}\n{' '.join(words[:count])}." for count in (200, 45))
    assert filters.reasons([page, notice]) == [None, "heuristics:fragments"]


def test_an_article_outweighs_the_menus_round_it_and_a_book_is_not_too_long(filters):
    assert filters.reasons([f"{MENU}\n{articles(1)[0]}\n{MENU}"]) == [None]
    assert filters.reasons([" ".join(f"The bell {n} of tower {n // 7} rang at {n * 3}." for n in range(15_000))]) == [
        None
    ]


def test_a_files_name_gives_its_language_and_a_pages_address_does_not(filters):
    named = [(GO, "src/a.rs"), (ARTICLE, "shop.pl"), (MANUAL, "https://a.example/index.php")]
    rows = filters.run([{"text": text, "source_id": name} for text, name in named])
    assert [(row["genre"], row["language"]) for row in rows] == [("code", "rust"), ("prose", "en"), ("technical", "en")]
    assert filters.run([PYTHON], quality="gopher")[0]["language"] != "python"


@pytest.mark.parametrize(
    ("language", "text"),
    [
        (
            "de",
            "Der Zug nach Hamburg fährt heute wegen Bauarbeiten eine Stunde später ab, und wir bitten um Verständnis.",
        ),
        ("fr", "Le train pour Lyon partira aujourd'hui avec une heure de retard en raison de travaux sur la voie."),
        ("uk", "Потяг до Львова сьогодні вирушить на годину пізніше через ремонт колії, просимо вибачення."),
    ],
)
def test_capitals_change_no_language(filters, language, text):
    assert [row["language"] for row in filters.run([text, text.upper()], quality="none")] == [language] * 2


def test_a_rule_of_gophers_can_be_added_and_leaves_code_alone(filters):
    assert filters.reasons([ARTICLE, PYTHON], rules={"too_long": 9, "hashes": "off"}) == ["heuristics:too_long", None]


_PIECES = [
    "the ",
    "Tide",
    " ",
    "\n",
    "\r\n",
    "x_y",
    "f(",
    ");",
    "3*4=12",
    "$\\pi$",
    "潮",
    "፡",
    ",",
    "|",
    "\t",
    ".",
    "/*",
    "*/",
    "#if",
]


@given(st.lists(st.lists(st.sampled_from(_PIECES), max_size=40).map("".join), min_size=1, max_size=6))
def test_a_texts_counts_do_not_depend_on_its_batch_and_add_up(texts):
    together = count_lines(Texts.of(pa.array(texts)))
    for row, text in enumerate(texts):
        alone = {name: values[0] for name, values in count_lines(Texts.of(pa.array([text]))).items()}
        assert alone == {name: values[row] for name, values in together.items()}
        lines = [line for line in text.replace("፡", " ").splitlines() if line.strip()]
        assert sum(alone[f"{kind}_lines"] for kind in KINDS) == len(lines)
        assert np.sum([alone[f"{kind}_pieces"] for kind in KINDS]) == alone["pieces"]
        assert "潮" in text or alone["pieces"] == len(" ".join(lines).split())


def test_a_build_names_each_source_that_loses_much_and_sql_has_the_screened_text(box):
    lost = [f"{MENU}\nWrite to desk{n}@example.org" for n in range(3)]
    box.land("large", articles(40))
    box.land("small", [*articles(3, seed=1), PYTHON, *lost])
    said = box.cli("build", "--workers", 1).err
    assert "remove 3 of the 7 records of `small`, 3 of them as heuristics:fragments" in said and "`large`" not in said
    assert {(row["genre"], row["language"]) for row in box.rows()} == {("prose", "en"), ("code", "python")}
    found = box.cli("sql", 'SELECT DISTINCT genre, text FROM "web/ledger" WHERE reason IS NOT NULL', "--json").json
    assert found == [{"genre": "prose", "text": f"{MENU}\nWrite to <EMAIL_ADDRESS>"}]


def test_a_users_column_cannot_be_called_genre(box):
    (box.folder / "own.py").write_text(
        "from lake_core.plugins import stage\n@stage(columns={'genre': int})\ndef shelve(document):\n    "
        "return {'genre': 1}"
    )
    box.configure({"news": {"stages": ["own.py:shelve"]}})
    box.land("news", articles(2))
    assert "its own column `genre`. Rename that of `shelve`" in box.cli("build", "--workers", 1).err


def test_the_defaults_keep_real_text_of_each_kind_and_remove_menus(tmp_path):
    public_data("web-text")
    kinds = {kind: harm_texts.half(texts, tuning=True, most=100) for kind, texts in harm_texts.PUBLIC.items()}
    kept = {kind: one.kept for kind, one in harm.measure(kinds, tmp_path / "lake").items()}
    assert kept["junk: menus of pages"] <= harm.JUNK_KEPT
    assert {kind: share for kind, share in kept.items() if share < harm.GOOD_KEPT and not kind.startswith("junk")} == {}
