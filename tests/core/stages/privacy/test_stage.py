import hashlib
import json
import pickle

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.privacy import PiiSettings
from lake_core.settings.reading import ReadingSettings
from lake_core.stages.chat.plain import render
from lake_core.stages.modalities import MODALITIES
from lake_core.stages.privacy import finder, scan
from lake_core.stages.privacy.stage import rescan, screening_stage
from lake_format.errors import SettingsError
from lake_format.storage import LocalStore
from tests.support import missing, need_module
from tests.support.personal_data import ARCHIVE_PIECES, MORE_PIECES, PIECES, awkward_texts

PROSE, TABLE, IMAGE = (ReadingSettings(modality=name) for name in ("text", "table", "image"))
CHAT = ReadingSettings(kind="chat")


def make_stage(content=PROSE, artifacts=None, **pii):
    return pickle.loads(
        pickle.dumps(
            screening_stage(PiiSettings(**pii), artifacts, MODALITIES[content.modality].identified_by(content))
        )
    )


def batch_of(stage, *rows):
    schema = pa.schema([(name, pa.binary() if name == "image" else pa.string()) for name in stage.reads])
    return pa.RecordBatch.from_pylist([{"text": "sliced off"}, *({"text": "", **row} for row in rows)], schema)[1:]


def screen(stage, *rows):
    batch = batch_of(stage, *rows)
    verdicts = stage.judge(batch)
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    for name, values in verdicts.columns.items():
        columns[name] = pc.coalesce(values, columns[name]) if name in columns else values
    return pa.RecordBatch.from_pydict({**columns, "rule": verdicts.rules})


def one(stage, **row):
    return screen(stage, row).to_pylist()[0]


def digest(content):
    return hashlib.sha256(content).hexdigest()[:32]


def test_every_text_column_is_screened_and_counted():
    row = one(
        make_stage(),
        text="Ring 415-555-0132",
        source_id="jo@example.org/1",
        url="https://example.com/?to=jo%40example.org",
        license="ask jo@example.org",
        metadata='{"ip": "93.184.216.34"}',
    )
    assert row == {
        "text": "Ring <PHONE_NUMBER>",
        "source_id": "<EMAIL_ADDRESS>/1",
        "url": "https://example.com/?to=<EMAIL_ADDRESS>",
        "license": "ask <EMAIL_ADDRESS>",
        "metadata": '{"ip": "<IP_ADDRESS>"}',
        "genre": None,
        "id": digest(b"Ring <PHONE_NUMBER>"),
        "redactions": '{"EMAIL_ADDRESS":3,"IP_ADDRESS":1,"PHONE_NUMBER":1}',
        "rule": None,
    }


def test_text_is_copied_only_where_it_changes():
    stage = make_stage()
    verdicts = stage.judge(batch_of(stage, {"text": "plain"}, {"text": "jo@example.org"}))
    assert verdicts.columns["text"].to_pylist() == [None, "<EMAIL_ADDRESS>"]
    assert verdicts.columns["redactions"][0].as_py() is None
    assert verdicts.counts == {"EMAIL_ADDRESS": 1}


@pytest.mark.parametrize("content", [PROSE, CHAT, TABLE, IMAGE])
def test_an_empty_batch_has_the_same_columns(content):
    stage = make_stage(content, patterns={"STAFF": "EMP-[0-9]+"})
    assert screen(stage).schema == screen(stage, {"text": "jo@example.org"}).schema
    assert rescan(stage, screen(stage)) == []


def test_a_value_at_the_end_of_three_million_characters_is_found():
    filler = "Ünremarkable words. " * 150_000
    assert one(make_stage(), text=filler + "jo@example.org")["text"] == filler + "<EMAIL_ADDRESS>"


def test_json_keys_numbers_and_escapes_are_screened_and_the_rest_keeps_its_bytes():
    metadata = (
        '{"a@example.org":1.10, "b@example.org":[4111111111111111,"jo\\u0040example.org"],'
        '"homePhone":["5550132"],"ssn":536904399,"views":5550132,"big":12345678901234567890123}'
    )
    row = one(make_stage(TABLE), metadata=metadata)
    assert row["metadata"] == (
        '{"<EMAIL_ADDRESS>":1.10, "<EMAIL_ADDRESS> #2":["<CREDIT_CARD>","<EMAIL_ADDRESS>"],'
        '"homePhone":["<PHONE_NUMBER>"],"ssn":"<US_SSN>","views":5550132,"big":12345678901234567890123}'
    )
    assert row["id"] == digest(row["metadata"].encode())


def test_a_conversation_is_screened_in_every_string_and_rendered_again():
    messages = [
        {"role": "assistant", "content": "What is your phone number?"},
        {"role": "user", "name": "jo@example.org", "content": [{"type": "text", "text": "555 0132"}]},
        {"role": "assistant", "tool_calls": [{"arguments": json.dumps({"body": "Hi\njo@example.org"})}]},
    ]
    row = one(make_stage(CHAT), messages=json.dumps(messages), text=render(messages))
    screened = json.loads(row["messages"])
    assert screened[1] == {
        "role": "user",
        "name": "<EMAIL_ADDRESS>",
        "content": [{"type": "text", "text": "<PHONE_NUMBER>"}],
    }
    assert json.loads(screened[2]["tool_calls"][0]["arguments"]) == {"body": "Hi\n<EMAIL_ADDRESS>"}
    assert row["text"] == render(screened)
    assert row["id"] == digest(row["messages"].encode())
    assert json.loads(row["redactions"]) == {"EMAIL_ADDRESS": 2, "PHONE_NUMBER": 1}


def test_an_image_is_identified_by_its_bytes_and_its_screened_caption():
    assert one(make_stage(IMAGE), image=b"\xff\xd8", text="by jo@example.org")["id"] == digest(
        b"\xff\xd8by <EMAIL_ADDRESS>"
    )


def test_the_action_is_chosen_by_kind():
    rows = [{"text": "jo@example.org"}, {"url": "ftp://jo:hunter2@example.org"}, {"text": "plain"}]
    assert screen(make_stage(actions={"secret": "drop"}), *rows)["rule"].to_pylist() == [None, "SECRET", None]
    dropping = make_stage(action="drop", actions={"secret": "redact"})
    assert screen(dropping, *rows)["rule"].to_pylist() == ["EMAIL_ADDRESS", None, None]
    measures = {found.rule: (found.value, found.passed) for found in dropping.measure(batch_of(dropping, rows[0]))}
    assert (measures["EMAIL_ADDRESS"], measures["US_SSN"]) == ((1, False), (0, True))


def test_allowed_values_stay_however_they_are_written():
    stage = make_stage(allow=["Help@example.org", "@example.net", "(415) 555-0132", "93.184.216.34"])
    allowed = "HELP@example.org ?a=help%40example.org jo@example.net 415.555.0132 93.184.216.34 "
    text = allowed + "and selfhelp@example.org, jo@example.net.au, 93.18.42.163"
    assert one(stage, text=text)["text"] == allowed + "and <EMAIL_ADDRESS>, <EMAIL_ADDRESS>, <IP_ADDRESS>"


def test_added_patterns_are_redacted_but_not_inside_placeholders():
    stage = make_stage(patterns={"staff": r"EMP-\d+", "code": "[A-Z]{5}"})
    row = one(stage, text="é EMP-1, ABCDE, jo@example.org", metadata='{"who": "EMP-22"}')
    assert (row["text"], row["metadata"]) == ("é <STAFF>, <CODE>, <EMAIL_ADDRESS>", '{"who": "<STAFF>"}')


def test_identity_follows_private_settings_without_showing_them():
    identities = [
        json.dumps(make_stage(**pii).identity()) for pii in ({}, {"allow": ["jo@x.org"]}, {"patterns": {"a": "jo@"}})
    ]
    assert len(set(identities)) == 3
    assert "jo@" not in "".join(identities)


def test_a_document_that_cannot_be_screened_is_held_back_alone(monkeypatch):
    def failing(text, start, end):
        raise ValueError(text)

    monkeypatch.setitem(finder._RECOGNIZERS, scan.IBAN, (failing,))
    stage = make_stage()
    rows = [{"text": "jo@example.org"}, {"text": "NO9386011117947"}, {"metadata": "{jo@example.org"}, {"text": "plain"}]
    screened = screen(stage, *rows)
    assert screened["rule"].to_pylist() == [None, "failed", "failed", None]
    assert screened["id"].is_null().to_pylist() == [False, True, True, False]
    assert screened["text"][0].as_py() == "<EMAIL_ADDRESS>"
    assert [(found.value, found.passed) for found in stage.measure(batch_of(stage, rows[1]))] == [("ValueError", False)]
    assert (1, "text", "failed") in rescan(stage, screened)


def test_the_final_check_reports_unscreened_content_and_wrong_ids():
    stage = make_stage(CHAT)
    good = one(stage, messages='["hello"]')
    rows = [good, good | {"url": "jo%40example.org"}, good | {"id": "0" * 32}, good | {"text": "jo@example.org"}]
    rows.append(good | {"metadata": '{"tel": 5550132}'})
    assert rescan(stage, pa.RecordBatch.from_pylist(rows, screen(stage).schema)) == [
        (1, "url", "EMAIL_ADDRESS"),
        (2, "id", "mismatch"),
        (3, "text", "mismatch"),
        (4, "metadata", "PHONE_NUMBER"),
    ]


json_values = st.recursive(
    awkward_texts | st.integers(0, 10**16) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(awkward_texts | st.just("content"), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(awkward_texts, st.lists(json_values, max_size=3), st.booleans(), st.sampled_from([PROSE, CHAT]))
def test_the_final_check_finds_nothing_in_the_stages_own_output(text, value, customized, content):
    custom = {"allow": ["help@example.com", "415 555 0132"], "patterns": {"staff": r"EMP-\d+|\b[A-Z]{3}\b"}}
    stage = make_stage(content, **(custom if customized else {}))
    encoded = json.dumps(value, ensure_ascii=customized)
    screened = screen(stage, {"text": text, "url": text, "metadata": encoded, "messages": encoded})
    assert screened["rule"].to_pylist() == [None]
    assert len(json.loads(screened["metadata"][0].as_py())) == len(value)
    assert rescan(stage, screened) == []


def test_a_change_of_output_needs_a_new_version():
    pieces = PIECES + MORE_PIECES + ARCHIVE_PIECES
    rows = [{"text": left + right, "metadata": json.dumps({left: right})} for left in pieces for right in pieces]
    found = digest(json.dumps(screen(make_stage(), *rows).to_pylist()).encode())
    assert (make_stage().version, found) == (4, "cbee44b85d3b9e24fc484c7ca8530a73")


@pytest.fixture
def artifacts(tmp_path):
    return Artifacts(LocalStore(tmp_path / "kept"), tmp_path)


@pytest.fixture
def ruler(tmp_path):
    """A real spaCy pipeline in a folder, which knows one person and one place."""
    import spacy

    pipeline = spacy.blank("en")
    patterns = [{"label": "PERSON", "pattern": "Zoë Marsh"}, {"label": "GPE", "pattern": "Leeds"}]
    pipeline.add_pipe("entity_ruler").add_patterns([*patterns, {"label": "ORG", "pattern": "Acme"}])
    pipeline.to_disk(tmp_path / "ruler")
    return "ruler"


def test_names_are_found_across_the_edge_of_a_chunk_and_in_json(artifacts, ruler):
    stage = make_stage(artifacts=artifacts, names=ruler, allow=["leeds"])
    filler = "é " * 9998
    screened = screen(stage, {"text": f"{filler}Zoë Marsh of Acme, Leeds", "metadata": '{"by": "Zoë Marsh"}'})
    assert screened["text"][0].as_py() == f"{filler}<PERSON> of Acme, Leeds"
    assert screened["metadata"][0].as_py() == '{"by": "<PERSON>"}'
    assert rescan(stage, screened) == []


def test_a_rebuild_uses_the_model_that_was_kept(artifacts, ruler, tmp_path):
    first = make_stage(artifacts=artifacts, names=ruler)
    (tmp_path / ruler).rename(tmp_path / "gone")
    again = make_stage(artifacts=Artifacts(LocalStore(tmp_path / "kept"), tmp_path, artifacts.used), names=ruler)
    assert again.identity() == first.identity()
    assert one(again, text="in Leeds")["text"] == "in <LOCATION>"


def test_a_missing_or_damaged_model_is_an_error_before_any_work(artifacts, ruler, tmp_path):
    with pytest.raises(SettingsError, match="spacy download xx_absent"):
        make_stage(artifacts=artifacts, names="xx_absent")
    (tmp_path / ruler / "config.cfg").write_text("damaged")
    with pytest.raises(SettingsError, match="not a spacy model"):
        make_stage(artifacts=artifacts, names=ruler).warm_up()


def test_a_hugging_face_model_finds_names_beyond_its_first_512_tokens(artifacts):
    need_module("torch")
    need_module("transformers")
    try:
        stage = make_stage(artifacts=artifacts, names={"engine": "transformers"})
    except SettingsError as error:
        missing(str(error))
    filler = "It rained. " * 180
    row = one(stage, text=filler + "Then Zoë Okonkwo flew to New York for Siemens.")
    assert row["text"] == filler + "Then <PERSON> flew to <LOCATION> for Siemens."
