import re
from importlib import resources

import pytest

from lake_core.lake import Lake
from lake_core.settings.document import Document
from lake_core.settings.load import load_settings
from lake_core.settings.model import DatasetSettings, SourceSettings
from lake_core.settings.public import public_values
from lake_format.errors import SettingsError


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "lake.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(tmp_path / "lake.yaml")[0]

    return load


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("sources:\n  news:\n    qualty: none\n", 3, "Did you mean `quality`"),
        ("dataset: {}\n", 1, "Did you mean `datasets`"),
        ("sources:\n  news:\n    near_dedup:\n      treshold: 1\n", 4, "Did you mean `threshold`"),
        ("sources:\n  news:\n    modality: imag\n", 3, "Did you mean `image`"),
        ("sources:\n  news:\n    near_dedup: {threshold: 80}\n", 3, "less than or equal to 1"),
        ("sources:\n  news:\n    pii: false\n", 3, "pii"),
        ("\ndatasets:\n  web:\n    where: a\n", 3, "`sources` is required"),
        ("datasets:\n  web:\n    sources: [a]\n    shard_size: big\n", 4, "such as 256MB"),
        ("datasets:\n  web:\n    sources: [a]\n    splits: {train: 0.5}\n", 4, "do not list it"),
        ("datasets:\n  web:\n    sources: [a]\n    sample: {seed: 1}\n", 4, "either `tokens`"),
        ("datasets:\n  ../web:\n    sources: [a]\n", 2, "cannot be a name"),
        ("datasets:\n  web:\n    sources: [*]\n", 3, "quote"),
        ("datasets:\n\tweb: {}\n", 2, "Indent with spaces"),
        ("engine: local\nengine: ray\n", 2, "already set on line 1"),
        ("catalog: ${LAKE_TEST_UNSET}\n", 1, "LAKE_TEST_UNSET is not set"),
        ("sources:\n  a: {from: b}\n  b: {from: a}\n", 2, "leads back"),
        ("sources: {p: {modality: image}}\ndatasets:\n  web: {sources: [p, t]}\n", 3, "not both"),
        ("datasets:\n  web:\n    sources: [a]\n    labels: [{source: r}]\n", 4, "modality: table"),
        ("datasets: {web: {sources: [a]}}\nmixes:\n  web: {a@1: 1}\n", 3, "has this name too"),
        ("mixes:\n  m: {a@x: 1}\n", 2, "does not name a version"),
        ("sources:\n  a:\n    owner:\xa0x\n    kind: code\n", 3, "no-break space"),
        ("```yaml\nengine: ray\n```\n", 1, "code fence"),
        (b"sources:\n  a:\n    owner: Zo\xeb x\n", 3, "Save it as UTF-8"),
        ("engine: local\n\x07\n", 2, "control characters"),
        ("sources:\n  a:\n    <<: 5\n", 3, "a mapping for merging"),
        ("sources:\n  [a]: {}\n", 2, "a plain name"),
        ("sources:\n  a: {owner: x,\n    'owner': y}\n", 3, "already set on line 2"),
        ("sources:\n  a: &a\n    owner: x\n  b:\n    <<: *a\n    owner: []\n", 6, "expected text"),
        ("engine: local\n---\nengine: ray\n", 2, "a single document"),
        ("- a\n", 1, "a mapping"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_its_fix(load, text, line, words):
    with pytest.raises(SettingsError, match=f"lake.yaml, line {line}: .*{re.escape(words)}"):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_stay_as_typed_however_the_file_is_saved(load, encoding):
    text = "sources:\r\n  2024:\r\n    languages: [no, en]\r\n    owner: 007\r\n    license: Zoë\r\n"
    text += "    near_dedup: off\r\n"
    source = load(text.encode(encoding)).sources["2024"]
    assert (set(source.languages), source.owner, source.license, source.near_dedup) == (
        {"no", "en"},
        "007",
        "Zoë",
        None,
    )


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("[on, yes, 010, 0x1F, 1_000, 1:30, 1e3, .5, .inf, 2024-01-15, =, <<]", None),
        (
            "[tRUE, False, NULL, ~, -0, 12, -1.50, '12', \"true\", '']",
            [True, False, None, None, 0, 12, -1.5, "12", "true", ""],
        ),
        ("{1: a, true: b, null: c, 1.0: d, e: }", {"1": "a", "true": "b", "null": "c", "1.0": "d", "e": None}),
        ("[!!str 5, !!int '5', !own x, !!python/name:os.getcwd '', !!set {a}]", [5, "5", "x", "", {"a": None}]),
        ("[&k 5, {*k : *k}]", [5, {"5": 5}]),
        ("{<<: [{a: 1}, {a: 2, b: 2}], b: 3, '<<': {a: 4, c: 4}}", {"a": 1, "c": 4, "b": 3}),
        ("a: |\n  12\nb: >-\n  12\n", {"a": "12\n", "b": "12"}),
    ],
)
def test_a_value_means_what_it_did_in_the_first_release(tmp_path, text, values):
    (tmp_path / "lake.yaml").write_text(text)
    assert repr(Document.read(tmp_path / "lake.yaml").values) == repr(values or text[1:-1].split(", "))


def test_an_alias_within_itself_is_refused(load):
    with pytest.raises(SettingsError, match="refers to itself"):
        load("sources: &a {b: *a}")


def test_a_derived_source_overrides_only_what_it_names(load):
    settings = load(
        "sources:\n  news: {owner: desk, near_dedup: {threshold: 0.7}}\n"
        "  strict: {from: news, quality: fineweb, near_dedup: {scope: drop}}\n"
        "  pictures: {modality: image}\n"
        "datasets: {web: {sources: [strict, '*']}}"
    )
    strict = settings.sources["strict"]
    assert (strict.owner, strict.near_dedup.threshold, strict.near_dedup.scope) == ("desk", 0.7, "drop")
    assert settings.sources_of("web", ["news", "blogs", "pictures"]) == ["strict", "blogs", "news"]


def test_sizes_counts_and_variables_are_understood(load, monkeypatch):
    monkeypatch.setenv("WHERE", "elsewhere")
    settings = load("storage: ${WHERE}/x\ndatasets: {web: {sources: a, shard_size: 1.5 MiB, sample: {tokens: 2B}}}")
    web = settings.datasets["web"]
    assert (settings.storage, web.sources, web.shard_size, web.sample.tokens) == ("elsewhere/x", ("a",), 3 << 19, 2e9)


def test_aliases_that_multiply_are_refused(load):
    levels = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 10)}]" for n in range(1, 12)]
    with pytest.raises(SettingsError, match="holds over"):
        load("\n".join(["k0: &k0 x", *levels]))


def test_every_example_in_the_template_is_valid(load):
    template = resources.files("lake_core.settings").joinpath("template.yaml").read_text()
    settings = load(re.sub(r"(?m)^( *)# (?= *\w+:( |$))", r"\1", template))
    assert settings.sources["news"] == SourceSettings(opt_outs="honor")
    assert settings.datasets["main"] == DatasetSettings(sources=["*"])


def test_settings_survive_being_recorded_and_manifests_hide_the_private_ones(load):
    source = load("sources: {a: {near_dedup: false, pii: {allow: [ann@example.com]}}}").sources["a"]
    assert SourceSettings.model_validate(source.model_dump(mode="json")) == source
    assert "ann@" not in str(public_values(source))
    assert public_values(source)["pii"]["action"] == "redact"


def test_zones_may_not_overlap(tmp_path):
    (tmp_path / "lake.yaml").write_text("zones:\n  raw: published/raw\n")
    with pytest.raises(SettingsError, match=r"line 2: .*raw zone lies within the published zone"):
        Lake(tmp_path)
