import pytest
from pydantic import ValidationError

from lake_core.settings.privacy import PiiSettings


@pytest.mark.parametrize("names", [None, False, True, "de_core_news_sm", {"engine": "transformers", "kinds": "person"}])
@pytest.mark.parametrize("mode", ["python", "json"])
def test_dumped_settings_validate_to_an_equal_value(names, mode):
    pii = PiiSettings(
        actions={"email": "drop", "staff": "drop"}, allow="a@b.org", patterns={"staff": "E[0-9]"}, names=names
    )
    assert pii.actions == {"EMAIL_ADDRESS": "drop", "STAFF": "drop"}
    assert PiiSettings.model_validate(pii.model_dump(mode=mode)) == pii


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (False, "cannot be switched off"),
        ({"actions": {"EMAIL_ADRESS": "drop"}}, "Did you mean EMAIL_ADDRESS"),
        ({"action": "keep"}, "Name the kinds to keep"),
        ({"actions": {"email": "skip"}}, "'redact', 'drop' or 'keep'"),
        ({"actions": {"email": "drop", "EMAIL_ADDRESS": "redact"}}, "named twice"),
        ({"actions": {"person": "drop"}}, "names: true"),
        ({"allow": [4155550132]}, "put numbers in quotes"),
        ({"patterns": ["a+"]}, "expected a mapping"),
        ({"patterns": {"a b": "x"}}, "letters, digits and underscores"),
        ({"patterns": {"staff": "(?<=x)y"}}, "RE2"),
        ({"patterns": {"staff": "x*"}}, "matches empty text"),
    ],
)
def test_bad_settings_say_what_to_change(written, message):
    with pytest.raises(ValidationError, match=message):
        PiiSettings.model_validate(written)
