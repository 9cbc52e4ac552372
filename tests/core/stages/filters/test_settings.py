import pytest
import yaml
from pydantic import ValidationError

from lake_core.settings.filters import FilterSettings


def read(text):
    return FilterSettings.model_validate(yaml.safe_load(text))


@pytest.mark.parametrize(("kind", "preset"), [("prose", "auto"), ("code", "code"), ("chat", "chat")])
def test_the_kind_chooses_the_preset(kind, preset):
    assert FilterSettings(kind=kind).quality == preset
    assert FilterSettings(kind=kind, quality="gopher").quality == "gopher"


def test_yaml_as_people_write_it_is_understood():
    settings = read("{languages: [EN, no], quality: off, classifier: q.filter, perplexity: false, block: a.example}")
    assert (settings.languages, settings.quality, settings.perplexity) == (("en", "no"), "none", None)
    assert (settings.classifier.model, settings.block) == ("q.filter", ("a.example",))
    assert read("languages: de").languages == ("de",)


@pytest.mark.parametrize("mode", ["python", "json"])
@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "modality: image",
        "kind: chat",
        "{quality: fineweb, rules: {too_short: 5, hashes: off, line_min_words: 1}, block: [a.example], block_lists: b,"
        " filters: [f.py:g], languages: [no], perplexity: {model: m, max: 9}, classifier: {model: c, label: 1}}",
    ],
)
def test_dumped_settings_validate_to_an_equal_value(text, mode):
    settings = read(text)
    assert FilterSettings.model_validate(settings.model_dump(mode=mode)) == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("languages: [en-US]", "Did you mean `en`"),
        ("languages: [english]", "such as en, de or zh"),
        ("rules: {too_shrot: 5}", "Did you mean `too_short`"),
        ("rules: {few_sentences: 5}", "belongs to `quality: fineweb`"),
        ("rules: {repeated_lines: 30}", "a share from 0 to 1"),
        ("rules: {too_short: yes}", "a number that is not negative, or off"),
        ("rules: {too_short: .nan}", "a number that is not negative, or off"),
        ("rules: [too_short]", "rules with their limits"),
        ("{quality: fineweb, rules: {line_min_words: 1.5}}", "a whole number"),
        ("{kind: chat, quality: fineweb}", "published intact"),
        ("quality: chat", "need `kind: chat`"),
        ("{modality: image, languages: [en]}", "only to text"),
        ("filters: [mine.py]", "filters.py:has_recipe"),
        ("filters: ['mine.py:too_short']", "built-in rule"),
        ("block: ['not a domain']", "such as example.com"),
        ("classifier: {model: m, min: 2, max: 1}", "would remove everything"),
    ],
)
def test_a_bad_setting_says_what_was_expected(text, message):
    with pytest.raises(ValidationError, match=message) as error:
        read(text)
    assert error.value.error_count() == 1
