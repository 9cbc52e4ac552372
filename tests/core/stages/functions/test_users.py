import os
import re
import traceback

import polars as pl
import pytest
from PIL import Image

from lake_core.engine.pool import ProcessPool
from lake_core.publishing.iceberg.tables import open_catalog
from lake_format.errors import SettingsError
from tests.support import need_module
from tests.support.engines import Counting
from tests.support.erasing import MARKER, erase, problems
from tests.support.lakes import articles
from tests.support.pictures import encoded
from tests.support.stages import HEADLINE, LONG_ENOUGH, MOOD, titled, with_stage
from tests.support.traces import files_holding

pytestmark = pytest.mark.slow

TEXTS = titled(6)


def test_it_edits_drops_and_adds_columns_that_every_way_out_has(box, tmp_path):
    (box.folder / "mine.py").write_text(HEADLINE)
    box.configure({"news": {"stages": "mine.py:headline"}}, where="title IS NULL OR title <> 'Title 1'")
    box.land("news", [*TEXTS, articles(1, seed=5, paragraphs=9)[0].replace("\n", " ")])
    box.land("plain", articles(1, seed=9))
    manifest = box.build()
    bodies = {title: body for title, _, body in (text.partition("\n") for text in TEXTS)} | {
        None: articles(1, seed=9)[0]
    }
    del bodies["Title 1"]
    rows = sorted(box.rows(), key=lambda row: row["id"])
    assert {row["title"]: row["text"] for row in rows} == bodies
    assert all(row["words"] == (row["title"] and len(row["text"].split())) for row in rows)
    assert sorted(filter(None, (row["reason"] for row in box.ledger()))) == ["headline:no_body", "selected:where"]

    assert manifest.columns == {"genre": "string", "opt_out": "string", "title": "string", "words": "int64"}
    assert [(s.records_in, s.records_out) for s in manifest.stages if s.name == "headline"] == [(8, 7)]
    assert manifest.provenance["stage_versions"]["headline"] == 1
    assert "mine.py" in manifest.provenance["artifacts"]
    with open_catalog(box.lake) as catalog:
        assert pl.scan_iceberg(catalog.load_table("datasets.web")).collect().sort("id").to_dicts() == rows
    assert box.cli("sql", "SELECT count(title) AS n FROM web", "--json").json == [{"n": 5}]
    assert box.cli("export", "web", "--format", "jsonl", tmp_path / "out").status == 0
    assert '"title":"Title 2"' in next((tmp_path / "out").rglob("part-*.jsonl")).read_text()
    [path] = box.cli("explain", "web", "--text", "Title 2", "--json").json
    [measures] = [stage["measures"] for stage in path["stages"] if stage["stage"] == "headline"]
    assert {"title": "Title 2", "text": "edited"}.items() <= {m["rule"]: m["value"] for m in measures}.items()

    (box.folder / "mine.py").unlink()
    assert problems(box, "web@1") == []


def test_its_columns_are_screened_and_erased_with_their_row(box):
    (box.folder / "mine.py").write_text(HEADLINE)
    box.configure({"news": {"stages": "mine.py:headline"}})
    box.land("news", [f"By ann@example.org\n{TEXTS[0]}", f"By {MARKER}\n{TEXTS[1]}"])
    box.build()
    assert {row["title"] for row in box.rows()} == {"By <EMAIL_ADDRESS>", f"By {MARKER}"}
    erase(box, containing=MARKER)
    assert [row["title"] for row in box.rows()] == ["By <EMAIL_ADDRESS>"]
    assert (files_holding(box.folder, MARKER), problems(box, "web@2")) == ([], [])


def test_it_runs_again_only_when_its_code_or_settings_change(box):
    def ran(code, **settings):
        (box.folder / "mine.py").write_text(code)
        box.configure({"news": {"stages": [{"stage": "mine.py:long_enough", "settings": settings}]}})
        box.build(engine=(engine := Counting()))
        return {"heuristics", "long_enough"} & engine.tasks.keys()

    box.land("news", TEXTS)
    assert ran(LONG_ENOUGH) == {"heuristics", "long_enough"}
    assert ran(LONG_ENOUGH) == set()
    assert ran(LONG_ENOUGH + "# changed\n") == {"long_enough"}
    assert ran(LONG_ENOUGH, least=max(map(len, TEXTS))) == {"long_enough"}
    assert box.texts() == [max(TEXTS, key=len)]


def test_a_renamed_column_is_a_new_version_and_a_retyped_one_is_refused(box):
    box.land("news", TEXTS)
    assert with_stage(box, "return {'a': 1}", columns="{'a': int}").build().number == 1
    assert with_stage(box, "return {'b': 1}", columns="{'b': int}").build().number == 2
    with pytest.raises(SettingsError, match=r"`a` is int64 in web@1 and would now be string"):
        with_stage(box, "return {'a': '1'}", columns="{'a': str}").build()


def test_a_stage_can_clean_text_before_the_rules_see_it(box):
    box.land("news", [text + " #" * 300 for text in TEXTS])
    with_stage(box, "return {'text': given.text.rstrip(' #')}", before="'heuristics'").build()
    assert box.texts() == sorted(TEXTS)


def test_a_conversation_is_edited_through_its_messages(box):
    box.land("news", [{"messages": [{"role": role, "content": role} for role in ("system", "user", "assistant")]}])
    with_stage(box, "return {'messages': given.messages[1:]}", source={"kind": "chat"}).build()
    [row] = box.rows()
    assert "system" not in row["text"] + row["messages"]
    with pytest.raises(SettingsError, match="returned `text`, which it may not write"):
        with_stage(box, "return {'text': 'x'}", source={"kind": "chat"}).build()


def test_a_picture_keeps_its_size_when_its_caption_is_edited(box):
    box.land("news", files={"1.png": encoded(Image.effect_noise((64, 64), 50), "PNG"), "1.txt": b"A caption"})
    body = "return {'text': '', 'wide': given.width > 0}"
    manifest = with_stage(box, body, source={"modality": "image"}, columns="{'wide': bool}").build()
    assert [(row["text"], row["wide"]) for row in box.rows()] == [("", True)]
    assert [s.bytes_in - s.bytes_out for s in manifest.stages if s.name == "mine"] == [0]


THIRD = "given.text.startswith('Title 3')"
FIRST_WORDS = "[text[:7] for text in given['text'].to_pylist()]"


@pytest.mark.parametrize(
    ("body", "batched", "message"),
    [
        (
            f"return int(given.text) if {THIRD} else None",
            False,
            "raised ValueError on line 4, at drop d1, file 0, record 3",
        ),
        (f"return {{'n': 'x' if {THIRD} else 1}}", False, r"type str for `n`, at .* record 3\. Return int or None"),
        (f"return {{'n': 2**70 if {THIRD} else 1}}", False, "out of range.* record 3"),
        ("return {'n': True}", False, "type bool for `n`"),
        ("return {'n': 1.5}", False, "type float for `n`"),
        ("return {'text': 5}", False, "type int for `text`"),
        ("return {'text': '\\ud800'}", False, "not valid for `text`"),
        ("return True", False, r"returned a bool, at .* record 0\. Return the changes as a dict"),
        ("return {'txt': ''}", False, "Did you mean `text`"),
        ("return {'drop': given.text}", False, "a reason that cannot name a rule"),
        ("return {'drop': True}", False, "type bool for `drop`"),
        ("given.text = ''", False, "raised FrozenInstanceError"),
        (f"assert 'Title 3' not in {FIRST_WORDS}", True, "raised AssertionError on line 4, at .* record 3"),
        ("assert len(given) == 1", True, "on a batch, though on no one document"),
        ("return {'n': [1]}", True, "one value of `n` for each of the 6 documents"),
        (f"return {{'n': {FIRST_WORDS}}}", True, "type str for `n`"),
        ("return given.slice(1)", True, "Keep every row"),
    ],
)
def test_a_failure_names_the_stage_the_record_and_the_fix_but_no_text(box, body, batched, message):
    box.land("news", TEXTS)
    with pytest.raises(SettingsError, match=f"The stage `mine` .*{message}") as error:
        with_stage(box, body, columns="{'n': int}", batched=batched).build()
    assert "Title" not in "".join(traceback.format_exception(error.value)[-1:])


def test_a_batch_may_come_back_with_columns_added(box):
    box.land("news", TEXTS)
    with_stage(box, "return given.append_column('n', [0.5] * len(given))", columns="{'n': float}", batched=True).build()
    assert {row["n"] for row in box.rows()} == {0.5}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "{'url': str}"}, "the lake has its own column `url`"),
        ({"columns": "{'Title': str}"}, "mine.py, line 2: 'Title' cannot name a column"),
        ({"columns": "{'v': list}"}, "Use str, int, float, bool or a list of one"),
        ({"name": "'language'"}, "another stage is called `language`"),
        ({"reads": "['txt']"}, "Did you mean `text`"),
        ({"before": "'shards'"}, "No stage runs after screening"),
        ({"gpus": "1.5"}, "`gpus` is a whole number"),
        ({"load": "dict"}, "must take the document or batch, then what `load` returns"),
        ({"memory": "'1PB'"}, "asks for 1000000.0 GB of memory"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused_with_its_line(box, options, message):
    box.land("news", TEXTS)
    with ProcessPool(1) as pool, pytest.raises(SettingsError, match=rf"lake.yaml, line \d+: .*{re.escape(message)}"):
        with_stage(box, "pass", **options).build(engine=pool)


def test_stages_in_opposite_orders_are_refused_and_a_plain_function_is_no_stage(box):
    (box.folder / "mine.py").write_text(HEADLINE + LONG_ENOUGH + "def plain(document): pass\n")
    both = ["mine.py:headline", "mine.py:long_enough"]
    box.land("a", TEXTS)
    box.land("b", titled(3, seed=1))
    assert "different orders" in box.configure({"a": {"stages": both}, "b": {"stages": both[::-1]}}).cli("build").err
    assert "Put @stage above it" in box.configure({"a": {"stages": "mine.py:plain"}}).cli("build").err


def test_a_module_is_hashed_with_what_it_imports_from_its_package(box, tmp_path, monkeypatch):
    package = tmp_path / "site" / "teams_stages"
    package.mkdir(parents=True)
    code = "from lake_core.plugins import stage\nfrom . import limits\n"
    code += "@stage(columns={'n': int})\ndef mine(d): return {'n': limits.N}"
    for name, text in {"__init__": "", "news": code, "limits": "N = 1", "unused": ""}.items():
        (package / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(package.parent)
    box.configure({"news": {"stages": "teams_stages.news:mine"}}).land("news", TEXTS)

    def values():
        with ProcessPool(1) as pool:
            box.build(engine=pool)
        return {row["n"] for row in box.rows()}

    assert values() == {1}
    (package / "unused.py").write_text("x = 1")
    assert box.cli("status", "--json").json["datasets"][0]["state"] == "current"
    (package / "limits.py").write_text("N = 22")
    assert values() == {22}
    assert "is not the code that this build was planned with" in box.cli("reproduce", "web@1").err


def test_each_worker_loads_the_model_once_and_has_a_gpu_of_its_own(box, tmp_path, monkeypatch):
    (box.folder / "model").mkdir()
    (box.folder / "model/weights.txt").write_text("7")
    (box.folder / "mine.py").write_text(f"""
import os, pathlib
from lake_core.plugins import stage
def load(folder):
    with open({str(tmp_path / "loads")!r}, "a") as log:
        print(os.environ["CUDA_VISIBLE_DEVICES"], file=log)
    return int(pathlib.Path(folder, "weights.txt").read_text())
@stage(columns={{"n": int}}, load=load, files=["model"], gpus=1)
def mine(document, model):
    return {{"n": model}}
""")
    box.configure({"news": {"stages": "mine.py:mine"}})
    for number in range(6):
        box.land("news", titled(2, seed=number), f"d{number}")
    with ProcessPool(3) as pool:
        monkeypatch.setitem(os.environ, "CUDA_VISIBLE_DEVICES", "")
        with pytest.raises(SettingsError, match="asks for 1 GPU, and this machine has none"):
            box.build(engine=pool)
        monkeypatch.setitem(os.environ, "CUDA_VISIBLE_DEVICES", "4,5")
        box.build(engine=pool)
        assert sorted((tmp_path / "loads").read_text().split()) in (["4"], ["5"], ["4", "5"])
        (box.folder / "model/weights.txt").write_text("8")
        box.build(engine=pool)
    assert [{row["n"] for row in box.rows(ref)} for ref in ("web@1", "web@2")] == [{7}, {8}]


def test_settings_take_the_types_of_their_arguments(box):
    code = "def f(d, *, upper=False, rate: float, code=''):\n    return {'said': repr((upper, rate, code))}"
    (box.folder / "mine.py").write_text(f"from lake_core.plugins import stage\n@stage(columns={{'said': str}})\n{code}")
    settings = {"upper": "no", "rate": "1e-3", "code": "no"}
    box.configure({"news": {"stages": [{"stage": "mine.py:f", "settings": settings}]}}).land("news", TEXTS[:1])
    box.build()
    assert box.rows()[0]["said"] == "(False, 0.001, 'no')"
    with pytest.raises(SettingsError, match="`upper` of the stage `f` must be true or false"):
        box.configure({"news": {"stages": [{"stage": "mine.py:f", "settings": settings | {"upper": "nah"}}]}}).build()


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("return given['text']", "A document has attributes"),
        ("return given.txt", "Did you mean `text`"),
        ("given.text = ''", "Return the changes"),
        ("import absent_module", "Install or import `absent_module`"),
        ("return {'drop': True}", "Return a reason"),
    ],
)
def test_a_slip_in_the_code_is_not_blamed_on_the_record(box, body, advice):
    box.land("news", TEXTS[:1])
    with pytest.raises(SettingsError, match=advice):
        with_stage(box, body).build()


def test_nan_is_null(box):
    box.land("news", TEXTS[:1])
    with_stage(box, "return {'z': float('nan')}", columns="{'z': float}").build()
    assert box.rows()[0]["z"] is None


def test_the_manual_s_stage_with_a_model_runs(box):
    need_module("transformers")
    from transformers import BertConfig, BertForSequenceClassification, BertTokenizer

    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    words = {word: number for number, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the"])}
    model = BertForSequenceClassification(BertConfig(vocab_size=8, id2label={0: "glad", 1: "sad"}, **sizes))
    for part in (model, BertTokenizer(words, model_max_length=64)):
        part.save_pretrained(box.folder / "models/mood")
    (box.folder / "mine.py").write_text(MOOD.replace("gpus=1", "gpus=0"))
    box.configure({"news": {"stages": "mine.py:mood"}}).land("news", TEXTS)
    box.build()
    assert [row["mood"] in ("glad", "sad") for row in box.rows(columns=["mood"])] == [True] * len(TEXTS)
