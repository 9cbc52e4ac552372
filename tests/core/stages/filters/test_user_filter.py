import pytest

from tests.support.lakes import articles

CODE = """
def rated(document):
    return document.metadata.get("stars", 0) > 3 and document.language == "en"

def no_menu(document):
    return not document.text.startswith("Menu")

def as_number(document):
    return int(document.text) > 0

def forgetful(document):
    pass
"""
TEXTS = articles(3)


@pytest.fixture(autouse=True)
def code(box):
    (box.folder / "mine.py").write_text(CODE)


def test_a_function_is_a_stage_of_its_own_after_the_rules(box):
    box.configure({"a": {"filters": ["mine.py:rated"], "extra_fields": ["stars"]}})
    box.land("a", [{"text": TEXTS[0], "stars": 5}, *TEXTS[1:], "Too short."])
    assert "rated" in [stage.name for stage in box.build().stages]
    assert [row["reason"] for row in box.ledger()] == [None, "rated:false", "rated:false", "heuristics:too_short"]
    assert "`sources.a.filters`" in box.cli("status").out


def test_a_function_sees_the_edited_text(box):
    box.land("a", [f"Menu\n{TEXTS[0]}", TEXTS[1]])
    for quality, kept in (("auto", 1), ("fineweb", 2)):
        assert box.configure({"a": {"filters": ["mine.py:no_menu"], "quality": quality}}).build().documents == kept


@pytest.mark.parametrize(
    ("code", "function", "message"),
    [
        (CODE, "as_number", "raised ValueError on line 9"),
        (CODE, "forgetful", "returned a NoneType"),
        (CODE, "rate", "Did you mean `rated`"),
        ("x = 1\ndef (", "rated", "SyntaxError on line 2"),
        ("import not_installed", "rated", "No module is named `not_installed`"),
    ],
    ids=["raises", "no answer", "misspelt", "syntax", "import"],
)
def test_a_failure_names_its_cause_and_not_the_document(box, code, function, message):
    box.land("a", TEXTS)
    (box.folder / "mine.py").write_text(code)
    result = box.configure({"a": {"filters": [f"mine.py:{function}"]}}).cli("build", "--workers", 1)
    assert result.status and message in result.err and TEXTS[0][:30] not in result.err
