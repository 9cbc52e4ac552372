import csv
import gzip
import hashlib
import io
import json
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pydantic import ValidationError

from benchmarks import decontamination as benchmark
from benchmarks.data import records
from lake_core.runtime.artifacts import Artifacts
from lake_core.settings.eval_sets import EvalSet
from lake_core.stages.decontaminate.stage import decontamination_stage
from lake_format.errors import SettingsError
from lake_format.storage import LocalStore
from tests.support import public_data

FERRY = "A ferry carries 1,200 people across the fjord each hour, and it doesn't sail at night. How many cross by noon?"
BAKER = "Renée bakes seven trays of rye rolls on Monday and sells half of them to the café next door before lunch."
ITEMS = [{"id": "q-7", "question": FERRY, "answer": "7200"}, {"id": "q-8", "question": BAKER, "answer": "21"}]
PAGE = "The harbour was quiet that week. {} Gulls circled over the market while the traders packed up their stalls."


def jsonl(items):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items).encode()


def table(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def parquet(items):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(items), file)
    return file.getvalue()


@pytest.fixture
def stage_of(tmp_path):
    def make(files, **settings):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else jsonl(content))
        sets = [EvalSet(path=name, **settings) for name in files]
        stage = pickle.loads(
            pickle.dumps(decontamination_stage(sets, Artifacts(LocalStore(tmp_path / "kept"), tmp_path)))
        )
        stage.warm_up()
        return stage

    return make


def judge(stage, *texts):
    verdicts = stage.judge(pa.record_batch({"text": ["sliced off", *texts]})[1:])
    return list(zip(verdicts.rules.to_pylist(), verdicts.columns["detail"].to_pylist(), strict=True))


def removed(stage, *planted):
    return [rule is not None for rule, _ in judge(stage, *map(PAGE.format, planted))]


def test_the_set_and_the_item_are_named_and_the_file_is_hashed(stage_of):
    stage = stage_of({"evals/sums.jsonl": ITEMS})
    assert judge(stage, PAGE.format(BAKER), PAGE, "") == [("sums", "item 2 (id q-8)"), (None, None), (None, None)]
    assert stage.identity()["sets"][0]["sha256"] == hashlib.sha256(jsonl(ITEMS)).hexdigest()
    assert judge(stage) == []


def test_files_of_one_name_are_told_apart_by_their_paths(stage_of):
    stage = stage_of({"a/test.jsonl": ITEMS[:1], "b/test.jsonl": ITEMS})
    assert [rule for rule, _ in judge(stage, FERRY, BAKER)] == ["a/test.jsonl", "b/test.jsonl"]


@pytest.mark.parametrize(
    "copy",
    [
        FERRY.upper().replace(" ", "\n"),
        FERRY.replace(",", "").replace("'", ""),
        FERRY.replace("ferry", "boat").replace("night", "dusk"),
        FERRY.replace("people ", "").replace("sail", "ever sail"),
        FERRY.replace("across", "ac-\nross"),
    ],
)
def test_a_reformatted_or_lightly_edited_item_is_found(stage_of, copy):
    assert removed(stage_of({"sums.jsonl": ITEMS}), copy) == [True]


def test_a_fragment_or_far_apart_pieces_are_no_copy(stage_of):
    stage, words = stage_of({"sums.jsonl": ITEMS}), BAKER.split()
    start, end = " ".join(words[:10]), " ".join(words[10:])
    assert removed(stage, start, start + " so on" * 100 + " " + end, f"{start} (see our own note below) {end}") == [
        False,
        False,
        True,
    ]
    assert judge(stage, start, end) == [(None, None)] * 2


def test_a_short_item_counts_if_it_is_distinctive_and_whole(stage_of):
    questions = [
        "Who painted Saturn Devouring His Son?",
        "Which of these is true?",
        "Red wine",
        "水在标准大气压下的沸点是多少度",
    ]
    stage = stage_of(
        {
            "quiz.jsonl": [{"question": text, "answer": "the Museo del Prado in Madrid"} for text in questions[::3]]
            + [{"question": text} for text in questions[1:3]]
        }
    )
    assert removed(stage, *questions) == [True, False, False, True]
    assert removed(stage, "Who painted Saturn devouring his lunch?", "the Museo del Prado in Madrid") == [False, False]
    assert stage.coverage() == {"quiz": (2, 4)}


def test_a_plain_question_counts_with_its_choices(stage_of):
    item = {"question": "Which of these is true?", "choices": ["Bats are blind", "Whales breathe air", "Glass flows"]}
    quoted = "Which of these is true? A. Bats are blind B. Whales breathe air C. Glass flows"
    assert removed(stage_of({"quiz.jsonl": [item]}), item["question"], quoted) == [False, True]


def test_what_many_items_share_does_not_count(stage_of):
    stock = "Read the passage below with great care and then give your final answer as a single whole number."
    questions = [
        f"Name the longest river that flows through {land}" for land in ("Peru", "Chad", "Laos", "Mali", "Oman")
    ]
    for items in (
        [{"prompt": f"{stock} {question}"} for question in questions],
        [{"prompt": stock, "body": f"{stock} {question}"} for question in questions],
    ):
        stage = stage_of({"rivers.jsonl": items})
        assert removed(stage, stock, f"{stock} Name the longest river that flows through Spain") == [False, False]
        assert judge(stage, f"{stock} {questions[2]}") == [("rivers", "item 3")]


def test_a_row_of_small_numbers_is_no_evidence(stage_of):
    primes = "2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61"
    question = f"Tom wrote down {primes} and then crossed out every third. What is left?"
    assert removed(stage_of({"primes.jsonl": [{"question": question}]}), primes, question) == [False, True]


def test_a_question_that_comes_many_times_is_no_stock_phrase(stage_of):
    assert removed(stage_of({"repeats.jsonl": [{"id": n, "question": FERRY} for n in range(9)]}), FERRY) == [True]


def test_only_the_named_fields_count(stage_of):
    items = [{"Meta": {"turns": [FERRY]}, "solution": BAKER}]
    assert removed(stage_of({"a.jsonl": items}), FERRY, BAKER) == [True, True]
    assert removed(stage_of({"a.jsonl": items}, fields="meta.turns"), FERRY, BAKER) == [True, False]
    with pytest.raises(SettingsError, match=r"no field `prompt`.*meta\.turns, solution"):
        stage_of({"a.jsonl": items}, fields=["prompt"])


ROWS = [["ID", "Question", "Answer"], *(item.values() for item in ITEMS)]
SAVED = {
    "bom.jsonl": b"\xef\xbb\xbf" + jsonl(ITEMS).replace(b"\n", b"\r\n\r\n"),
    "packed.jsonl.gz": gzip.compress(jsonl(ITEMS), mtime=0),
    "array.json": json.dumps(ITEMS, indent=2).encode(),
    "wrapped.json": json.dumps({"name": "sums", "test": ITEMS}).encode(),
    "by_id.json": json.dumps({item["id"]: item for item in ITEMS}).encode(),
    "columns.json": json.dumps({"question": [FERRY, BAKER]}).encode(),
    "pandas.json": json.dumps({"question": {0: FERRY, 1: BAKER}, "answer": {0: 1, 1: 2}}).encode(),
    "strings.json": json.dumps([FERRY, BAKER]).encode(),
    "plain.csv": table(ROWS).encode(),
    "excel.csv": table(ROWS, ";").encode("cp1252"),
    "wide.tsv": table(ROWS, "\t").encode("utf-16"),
    "headless.csv": table(ROWS[1:]).encode(),
    "one_column.csv": table([["question"], [FERRY], [BAKER]]).encode(),
    "lines.txt": f"{FERRY}\n\n{BAKER}\n".encode(),
    "wide.txt": f"{FERRY}\r\n{BAKER}".encode("utf-16"),
    "table.parquet": parquet(ITEMS),
}


@pytest.mark.parametrize("name", SAVED)
def test_an_eval_file_is_read_as_people_save_it(stage_of, name):
    assert [detail[:6] for _, detail in judge(stage_of({name: SAVED[name]}), FERRY, BAKER)] == ["item 1", "item 2"]


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"question,answer\n", b'{"question": "Why?"}\n', b'{"n": 1}\n', b"\x00\x01\x02" * 9]
)
def test_a_file_with_no_usable_item_is_an_error(stage_of, content):
    with pytest.raises(SettingsError, match=r"empty\.jsonl"):
        stage_of({"empty.jsonl": content})


def test_a_broken_record_is_an_error_that_gives_its_place_and_not_its_text(stage_of):
    with pytest.raises(SettingsError, match="line 3") as raised:
        stage_of({"cut.jsonl": jsonl(ITEMS) + jsonl(ITEMS)[:60]})
    assert "ferry" not in str(raised.value)


def test_a_measure_gives_the_words_found_against_the_limit(stage_of):
    stage = stage_of({"sums.jsonl": ITEMS})
    measures = [stage.measure(pa.record_batch({"text": [text]}))[0] for text in (BAKER, BAKER[:30], PAGE)]
    assert [(found.value, found.passed) for found in measures] == [(21, False), (6, True), (0, True)]
    assert measures[0].limit == "under 16 words of item 2 (id q-8)"


def test_an_entry_is_a_path_or_a_mapping():
    assert EvalSet.model_validate("a.csv") == EvalSet.model_validate(EvalSet(path="a.csv").model_dump(mode="json"))
    with pytest.raises(ValidationError, match="expected a path"):
        EvalSet.model_validate(3)
    assert decontamination_stage([], None) is None


def test_public_questions_are_caught_and_real_pages_are_kept(tmp_path):
    public_data("evals"), public_data("web-text")
    stage, pages = benchmark.public_sets_stage(tmp_path), [page["text"] for page in records("web-text")]
    assert sum(detail is not None for detail in benchmark.judge(stage, pages)) <= len(pages) / 1000
    for change, share in ((benchmark.verbatim, 1), (benchmark.reformatted, 1), (benchmark.edited, 0.98)):
        found, _, total = benchmark.caught(stage, change, pages)
        assert found >= share * total


def test_a_change_of_output_needs_a_new_stage_version(stage_of):
    stage, words = stage_of({"sums.jsonl": ITEMS}), f"{FERRY} {BAKER}".split()
    cuts = [(start, end) for start in range(len(words)) for end in range(start, len(words))]
    texts = [" ".join(part) for start, end in cuts for part in (words[start:end], words[:start] + words[end:])]
    assert (stage.version, hashlib.sha256(repr(judge(stage, *texts)).encode()).hexdigest()[:16]) == (
        1,
        "abda9a58bfb273f6",
    )
