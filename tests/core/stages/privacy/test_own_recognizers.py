"""A Presidio recognizer that a user adds."""

import pytest

from lake_format.errors import SettingsError
from tests.support import ROOT
from tests.support.erasing import problems, reproduced
from tests.support.manual import blocks

[CODE] = [code for _, code in blocks(ROOT / "docs/privacy.md", "python") if "PatternRecognizer" in code]


def configured(box, code=CODE, **pii):
    (box.folder / "recognizers.py").write_text(code)
    own = {"recognizers": {"PROJECT": "recognizers.py:projects"}, **pii}
    box.configure({"a": {"quality": "none", "extra_fields": ["note"], "pii": own}})
    return box


def test_it_screens_text_and_fields_and_a_change_to_it_screens_again(box):
    configured(box).land("a", [{"text": "Café Bluebird is late, says Wren.", "note": "Ask Nightjar"}, "All is well."])
    box.build()
    assert box.texts() == ["All is well.", "Café <PROJECT> is late, says Wren."]
    assert "Ask <PROJECT>" in str(box.rows()) and not problems(box, "web")
    configured(box, CODE.replace("Nightjar", "Wren")).build()
    assert "Café <PROJECT> is late, says <PROJECT>." in box.texts() and reproduced(box, "web@1")["same"]
    configured(box, actions={"PROJECT": "drop"}).build()
    assert box.texts() == ["All is well."]


@pytest.mark.parametrize(
    ("code", "said"),
    [("def projects(): return 3", "must give a Presidio"), ("def projects(a): ...", "no arguments, raised TypeError")],
)
def test_one_that_cannot_be_used_stops_the_build(box, code, said):
    configured(box, code).land("a", ["All is well."])
    with pytest.raises(SettingsError, match=said):
        box.build()
