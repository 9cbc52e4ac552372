import hashlib
import subprocess
import sys
from pathlib import Path

import pytest

from lake_core.lineage.usage import RunUse, runs_of
from lake_core.questions import search, trace
from lake_reader import training_run


def test_each_source_leads_to_exactly_the_models_that_it_touched(history, reached):
    assert {source: history.cli("trace", "--source", source, "--json").json["models"] for source in reached} == reached


def test_a_model_leads_back_through_its_parent_to_the_raw_files(history):
    answer = history.cli("trace", "--model", "tuned", "--json").json
    assert (answer["sources"], answer["versions"], answer["models"]) == (["news"], ["web@1"], ["first", "tuned"])
    [file] = answer["files"]
    assert (file["source"], file["drop"], file["name"]) == ("news", "d1", "data.jsonl")
    assert hashlib.sha256(Path(file["path"]).read_bytes()).hexdigest() == file["sha256"]
    assert "steps 0 to 4" in history.cli("trace", "--model", "tuned").out


def test_a_model_leads_back_through_a_mix_and_a_derived_source(history):
    answer = trace(history.lake, model="mixed")
    assert answer["versions"] == ["legal@1", "prod@1", "web@1"]
    assert answer["sources"] == ["law", "news", "strict"]
    assert [drop["source"] for drop in answer["drops"]] == ["law", "news"]


def test_a_version_leads_both_ways(history):
    answer = trace(history.lake, version="legal")
    assert (answer["sources"], answer["versions"], answer["models"]) == (
        ["law", "strict"],
        ["legal@1", "prod@1"],
        ["mixed"],
    )
    assert trace(history.lake, version="prod@1")["models"] == ["mixed"]


def test_a_document_leads_to_the_versions_and_models_that_hold_it(history):
    id = next(row["id"] for row in history.rows("web@2") if row["source"] == "blogs")
    answer = history.cli("trace", "--id", id, "--json").json
    assert (answer["sources"], answer["versions"], answer["models"]) == (["blogs"], ["web@2"], ["second"])
    assert trace(history.lake, id="0" * 32)["versions"] == []


def test_the_runs_of_a_version_include_mixes_and_fine_tuning(history):
    assert runs_of(history.lake, ["web@1"]) == [
        RunUse(f"run-{model}", ["web@1"], [model]) for model in ("first", "mixed", "tuned")
    ]


def test_models_that_are_each_others_parents_do_not_hang_a_trace(box, zone):
    with training_run("loop", box.folder) as run:
        run.open("web")
        run.log_model("a", parent="b")
        run.log_model("b", parent="a")
    assert trace(box.lake, model="a")["models"] == ["a", "b"]
    assert runs_of(box.lake, ["web@1"])[0].models == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["trace", "--model", "frist"], 1, "Did you mean `first`"),
        (["trace", "--source", "nwes"], 1, "Did you mean `news`"),
        (["trace", "--version", "web@9"], 1, "The last one is web@2"),
        (["trace", "--id", "xyz"], 2, "32 hexadecimal digits"),
        (["trace"], 2, "Name one thing"),
        (["seen", "first", "--step", "900"], 1, "It read steps 0 to 4"),
        (["seen", "first", "--step", "3-1"], 2, "rising range"),
        (["search", "--min-size", "big"], 2, "not a size"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(history, arguments, status, words):
    result = history.cli(*arguments)
    assert result.status == status
    assert words in result.err


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ({}, ["legal@1", "prod@1", "web@2"]),
        ({"words": "STATUTES legal"}, ["legal@1"]),
        ({"words": "blogs"}, ["web@2"]),
        ({"words": "spam"}, []),
        ({"words": "%"}, ["legal@1"]),
        ({"words": "'; DROP TABLE versions --"}, []),
        ({"license": "mit"}, ["legal@1", "prod@1"]),
        ({"owner": "RÉDACTION", "language": "en", "modality": "text"}, ["prod@1", "web@2"]),
        ({"language": "de"}, []),
        ({"modality": "image"}, []),
        ({"words": "web", "all_versions": True}, ["prod@1", "web@1", "web@2"]),
    ],
)
def test_search_finds_what_meets_every_condition(history, question, expected):
    assert [found["version"] for found in search(history.lake, **question)] == expected


def test_search_goes_by_the_published_size_and_rows(history):
    size = history.lake.published.manifest("legal").bytes
    [found] = history.cli("search", "--min-size", size, "--max-size", f"{size}B", "--json").json
    assert (found["dataset"], found["licenses"], found["languages"]) == ("legal", {"MIT": 10}, {"en": 10})


def test_search_and_trace_load_nothing_heavy(history):
    history.cli("trace", "--model", "first")
    code = (
        "import sys; from lake_app.cli import main\n"
        "assert not any(main(['--lake', sys.argv[1], *c.split()]) for c in ('search web', 'trace --model first'))\n"
        "assert not {'alembic', 'dagster', 'duckdb', 'numba', 'openlineage', 'pyiceberg'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, history.folder], check=True, capture_output=True)
