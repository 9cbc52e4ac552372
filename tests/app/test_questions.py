"""The commands that only read a version."""

import json
import subprocess
import sys

import pytest
import sqlalchemy as sa

from lake_core.catalog.tables import exports
from tests.support.lakes import Sandbox, articles, jsonl

QUESTION = "A farmer sells seventeen crates of pears on Monday and twice as many on Friday; how many crates is that?"
TEXTS = articles(6)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("questions") / "lake")
    (box.folder / "quiz.jsonl").write_bytes(jsonl([{"question": QUESTION}]))
    datasets = {"web": {}, "clean": {"decontaminate": ["quiz.jsonl"], "where": "source_id <> 'p4'"}}
    datasets["first"] = {"where": "source_id = 'p0'"}
    box.configure(datasets=datasets, top={"mixes": {"both": {"web": 1, "first": 1}}})
    texts = [
        f"{TEXTS[0]} Write to ann@example.com today.",
        f"{TEXTS[1]} {QUESTION.upper()}",
        *TEXTS[2:],
        "\x1b[31m Brief.",
    ]
    box.land("news", [{"id": f"p{n}", "url": f"https://example.com/{n}", "text": text} for n, text in enumerate(texts)])
    box.land("news", [{"id": "late", "url": "https://example.com/late", "text": TEXTS[2] + " Updated."}], "d2")
    for name in ("web", "clean", "first", "both"):
        box.build(name)
    return box


def test_explain_follows_a_kept_document_by_text_that_only_the_raw_record_holds(built):
    [path] = built.cli("explain", "web", "--text", "ANN@example.com", "--json").json
    assert (path["outcome"], path["file"], path["record"]) == ("kept", "data.jsonl", 0)
    assert (path["redactions"], path["versions"]) == ({"EMAIL_ADDRESS": 1}, ["both@1", "clean@1", "first@1", "web@1"])
    assert [stage["stage"] for stage in path["stages"]] == ["language", "heuristics", "opt_outs", "screened"]
    assert path["shard"] == built.cli("show", "web", "--json").json["shards"][0]["path"]
    assert built.cli("explain", "web", "--id", path["id"], "--json").json == [path]


def test_explain_gives_the_failed_value_against_its_limit_and_no_escape_codes(built):
    out = built.cli("explain", "web", "--url", "https://example.com/6").out
    [line] = [line for line in out.splitlines() if line.startswith("heuristics") and "too_short" in line]
    assert "dropped as heuristics:too_short" in out
    assert line.split()[2:] == ["2", "at", "least", "50", "FAILED"]
    assert "\x1b" not in out


def test_explain_names_the_twin_the_eval_item_and_the_condition(built):
    [copy] = built.cli("explain", "web", "--url", "https://example.com/late", "--json").json
    assert (copy["reason"], copy["twin"]["source_id"], copy["shard"]) == ("near_dedup", "p2", None)
    assert 0.95 < copy["similarity"] < 1
    [leak] = built.cli("explain", "clean", "--url", "https://example.com/1", "--json").json
    assert (leak["reason"], leak["stages"][-1]["passed"], leak["versions"]) == (
        "decontaminated:quiz",
        False,
        ["both@1", "web@1"],
    )
    assert "item" in leak["detail"]
    assert "source_id <> 'p4'  FAILED" in built.cli("explain", "clean", "--url", "https://example.com/4").out


def test_the_manifest_holds_the_eval_sets_hash_and_overlap_finds_what_a_version_holds(built):
    quiz = built.folder / "quiz.jsonl"
    found, clean = (
        json.loads(built.cli("overlap", ref, quiz, "--workers", 1, "--json").out) for ref in ("web", "clean")
    )
    assert [match["url"] for match in found["matches"]] == ["https://example.com/1"]
    assert (found["documents"], found["items_found"], clean["documents"]) == (1, 1, 0)
    assert built.cli("show", "clean", "--json").json["provenance"]["artifacts"] == {"quiz.jsonl": found["sha256"]}


def test_an_export_is_recorded_and_one_that_failed_is_not(built, tmp_path):
    assert built.cli("export", "web", tmp_path / "no", "--format", "csv").status == 2
    assert built.cli("export", "web", tmp_path / "out", "--format", "jsonl", "--json").json["documents"] == 6
    with built.lake.catalog.read() as connection:
        [row] = connection.execute(sa.select(exports)).all()
    assert (row.version, row.format, row.location.endswith(str(tmp_path / "out"))) == ("web@1", "jsonl", True)


def test_the_ledger_is_json_lines_with_every_record(built):
    rows = [json.loads(line) for line in built.cli("ledger", "web@1", "--json").out.splitlines()]
    assert [row["source_id"] for row in rows if row["outcome"] == "dropped"] == ["p6", "late"]
    assert len(rows) == 8 == len(built.cli("ledger", "web@1").out.splitlines()) - 1


def test_sql_names_repair_for_a_missing_shard(box):
    box.land("a", articles(2))
    box.build()
    next(box.folder.glob("published/web/shards/*")).unlink()
    answer = box.cli("sql", "SELECT text FROM web")
    assert answer.status == 1 and "lake repair" in answer.err


def test_sql_joins_versions_and_cannot_touch_files(built, tmp_path):
    query = 'SELECT source_id, 1.50 AS price FROM "web@1" ANTI JOIN clean USING (id) ORDER BY 1'
    assert built.cli("sql", query, "--json").json == [{"source_id": id, "price": 1.5} for id in ("p1", "p4")]
    assert built.cli("sql", "FROM web WHERE false", "--json").json == []
    assert built.cli("sql", f"COPY web TO '{tmp_path}/out.csv'").status == 2
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["show", "wbe"], 1, "Did you mean `web`"),
        (["show", "web@9"], 1, "The last one is web@1"),
        (["show", "web@"], 2, "Write `web@3`"),
        (["sql", "FROM web@1"], 2, "double quotes"),
        (["sql", 'FROM "web@9"'], 1, "no version web@9"),
        (["explain", "web"], 2, "Give one of"),
        (["explain", "web", "--id", "0" * 32], 1, "No record"),
        (["build", "wbe"], 2, "Did you mean `web`"),
        (["ingest", "news", "no/such/file"], 2, "not a file or a folder"),
        (["set-aside", "news", "d9"], 2, "no drop 'd9'"),
        (["shwo"], 2, "Did you mean `show`"),
        (["status", "--lake", "no/such/lake"], 2, "lake init"),
    ],
)
def test_an_expected_failure_gives_its_cause_and_fix_on_standard_error(built, arguments, status, words):
    result = built.cli(*arguments)
    assert (result.status, result.out) == (status, "")
    assert words in result.err


def test_help_and_the_commands_that_only_read_do_not_import_dagster(built):
    commands = [["--help"], ["status"], ["show", "web"], ["ledger", "web"], ["sql", "FROM web"], ["build"]]
    code = (
        "import sys; from lake_app.cli import main\n"
        f"assert not any(main(['--lake', {str(built.folder)!r}, *command]) for command in {commands})\n"
        "assert not {'dagster', 'numba', 'pyiceberg'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_train_filter_makes_a_model_whose_scores_where_can_use(box):
    shouted = [" ".join(reversed(text.split())) for text in articles(40, seed=1)]
    model = box.folder / "quality.model"
    box.configure({"web": {"quality": "none", "classifier": {"model": "quality.model"}}}, where="quality_score > 0.5")
    box.land("books", articles(40))
    box.land("web", [*shouted, *articles(4, seed=2)])
    trained = box.cli("train-filter", "--good", "books", "--ordinary", "web", "--out", model, "--workers", 1, "--json")
    assert trained.json["auc"] > 0.85
    box.build()
    assert not set(box.texts()) & set(shouted)
    assert box.texts()
