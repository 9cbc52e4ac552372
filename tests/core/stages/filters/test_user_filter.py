import traceback

import pytest

from lake_format.errors import SettingsError
from tests.core.stages.filters.samples import ARTICLE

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


@pytest.fixture(autouse=True)
def code(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)


def test_a_function_removes_under_its_own_name_after_the_rules(filters):
    documents = [{"text": ARTICLE, "metadata": '{"stars": 5}'}, ARTICLE, "Too short."]
    assert filters.reasons(documents, filters=["mine.py:rated"]) == [None, "heuristics:rated", "heuristics:too_short"]
    assert not filters.measures("heuristics", ARTICLE, filters=["mine.py:rated"])["rated"].passed


def test_a_function_sees_the_edited_text(filters):
    page, own = f"Menu\n{ARTICLE}", ["mine.py:no_menu"]
    assert filters.reasons([page], filters=own) == ["heuristics:no_menu"]
    assert filters.reasons([page], filters=own, quality="fineweb") == [None]


def test_a_stage_keeps_the_code_that_it_was_made_with(filters, tmp_path):
    before = filters.stages(quality="none", filters=["mine.py:no_menu"])["heuristics"]
    (tmp_path / "mine.py").write_text("def no_menu(document): return False")
    after = filters.stages(quality="none", filters=["mine.py:no_menu"])["heuristics"]
    batch = filters.batch(before, [{"text": ARTICLE}])
    assert [stage.judge(batch).rules.to_pylist() for stage in (before, after)] == [[None], ["no_menu"]]
    assert before.identity() != after.identity()


def test_a_failure_names_the_line_and_not_the_document(filters):
    with pytest.raises(SettingsError, match="as_number raised ValueError on line 9") as error:
        filters.run([ARTICLE], filters=["mine.py:as_number"])
    assert "river" not in "".join(traceback.format_exception(error.value))


def test_a_function_that_gives_no_answer_is_refused(filters):
    with pytest.raises(SettingsError, match="returned a NoneType"):
        filters.run([ARTICLE], filters=["mine.py:forgetful"])


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (CODE, "Did you mean `rated`"),
        ("x = 1\ndef (", "SyntaxError on line 2"),
        ("import not_installed", "No module is named `not_installed`"),
    ],
    ids=["misspelt", "syntax", "import"],
)
def test_unusable_code_is_refused_before_any_work(filters, tmp_path, code, message):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(SettingsError, match=message):
        filters.stages(filters=["mine.py:rate"])["heuristics"].warm_up()
