"""Problems keep their solutions and answers, and prompts are published for RL."""

import json

import pytest

from tests.core.stages.chat.test_builds import CHAT, TEMPLATE, learned
from tests.core.stages.chat.test_layouts import converted, turn
from tests.core.stages.extract.samples import read
from tests.support import need_module
from tests.support.lakes import jsonl

Q, WORKED = "What is six times seven?", "Six sevens are five sevens and one more, so add 7 to 35."
ASKED, BIG = turn("user", Q), 10**30 + 1
REWARD = {"style": "rule", "ground_truth": "42"}
VERL = {"data_source": "sums", "prompt": [ASKED], "ability": "math", "reward_model": REWARD, "extra_info": {"index": 0}}


@pytest.mark.parametrize(
    ("record", "said", "kept"),
    [
        ({"problem": Q, "solution": WORKED, "answer": "42"}, WORKED, {"answer": "42"}),
        ({"Question": Q, "Solution": WORKED, "Answer": BIG}, WORKED, {"Answer": BIG}),
        ({"problem": Q, "generated_solution": WORKED, "expected_answer": "42"}, WORKED, {"expected_answer": "42"}),
        ({"question": Q, "response": WORKED, "answer": 42}, WORKED, {"answer": 42}),
        ({"prompt": [ASKED], "solution": WORKED, "answer": "42"}, WORKED, {"answer": "42"}),
        ({"prompt": Q, "canonical_solution": WORKED, "test": "check()"}, WORKED, {"test": "check()"}),
        (
            {"messages": [ASKED, turn("assistant", WORKED)], "solution": WORKED, "answer": "42"},
            WORKED,
            {"answer": "42"},
        ),
        ({"text": Q, "code": WORKED, "test_list": ["assert f()"]}, WORKED, {"test_list": ["assert f()"]}),
        ({"problem": Q, "solution": WORKED}, WORKED, None),
        ({"question": Q, "answer": WORKED}, WORKED, None),
        ({"inputs": Q, "targets": "42"}, "42", None),
        ({"prompt": Q}, None, None),
        (
            {"messages": [ASKED], "answer_gt": 42, "tests": ["assert f()"]},
            None,
            {"answer_gt": 42, "tests": ["assert f()"]},
        ),
        (VERL, None, {key: value for key, value in VERL.items() if key != "prompt"}),
        ({"prompt": Q, "solution": "42", "reward_model": REWARD}, None, {"solution": "42", "reward_model": REWARD}),
        ({"prompt": [ASKED], "solution": "$42$"}, None, {"solution": "$42$"}),
        ({"prompt": [ASKED], "target": 42, "nums": [6, 7]}, None, {"target": 42, "nums": [6, 7]}),
        ({"prompt": Q, "label": "42"}, None, {"label": "42"}),
        ({"problem": Q, "solution": "", "answer": "42"}, None, {"answer": "42"}),
        ({"question": Q, "answer": ["42", "forty-two"]}, None, {"answer": ["42", "forty-two"]}),
    ],
)
def test_what_is_learned_and_what_a_verifier_gets(record, said, kept):
    row = converted(record)
    assert row["messages"] == [ASKED, *[turn("assistant", said)] * bool(said)]
    assert json.loads(row["metadata"] or "null") == kept and row["remarks"] == (None if said else ["prompts"])


def test_a_rationale_is_the_reasoning_and_settings_still_decide():
    row = converted({"question": Q, "rationale": WORKED, "answer": "42"})
    assert row["messages"][1] == turn("assistant", "42", reasoning_content=WORKED)
    assert converted({"prompt": [ASKED], "solution": WORKED}, answer="solution")["messages"][1]["content"] == WORKED
    assert converted({"problem": Q, "solution": WORKED, "answer": "42"}, ignore="answer")["metadata"] is None


@pytest.mark.parametrize(
    ("options", "answer", "lines"),
    [
        (["36", "42"], "B", "A. 36\nB. 42"),
        (["36", "42"], 1, "36\n42"),
        (["A) 36", "B) 42"], "B", "A) 36\nB) 42"),
        ({"A": "36", "B": "42"}, "B", "A. 36\nB. 42"),
        ({"label": ["1", "2"], "text": ["36", "42"]}, "2", "1. 36\n2. 42"),
    ],
)
def test_a_question_keeps_its_options(options, answer, lines):
    record = {"question": Q, "choices": options, "answer": answer}
    assert converted(record)["messages"] == [turn("user", f"{Q}\n\n{lines}"), turn("assistant", str(answer))]
    assert converted(record, ignore="choices")["messages"][0] == ASKED
    assert read("a.jsonl", jsonl([record]))[0]["text"] == f"{Q}\n\n{lines}\n\nAnswer: {answer}"


def test_other_fields_of_a_prompt_are_named_and_not_published():
    row = converted({"prompt": Q, "answer_author": "Ann Lee", "seed": 7})
    assert row["metadata"] is None and row["remarks"] == ["prompts", "unused_field:answer_author", "unused_field:seed"]


EXAMPLE = [turn("user", "What is two times two?"), turn("assistant", "Four."), turn("user", "And three times three?")]
RECORDS = [
    VERL | {"id": 0},
    {"id": 1, "prompt": EXAMPLE, "answer": "9"},
    {"id": 2, "problem": "What is a third, in full?", "solution": WORKED, "answer": 1 / 3},
    {"id": 3, "question": "Which number follows ten to the thirtieth?", "answer": BIG},
    {"id": 4, "prompt": [turn("user", "Count to ten."), turn("assistant", "<think>")], "reward_model": REWARD},
]


@pytest.mark.parametrize("template", [None, "own.jinja"])
def test_a_build_publishes_prompts_and_learns_nothing_of_them(box, template):
    (box.folder / "own.jinja").write_text(TEMPLATE)
    box.configure(CHAT, chat_template=template).land("talk", RECORDS)
    assert "3 conversations have only a prompt" in " ".join(box.cli("build", "--workers", 1).err.split())
    assert learned(box) == ["", "", "", f"{BIG}$", f"{WORKED}$"]


def test_prompts_are_read_for_rl_with_their_answers_unchanged(box):
    need_module("datasets")
    from lake_reader import open_version
    from lake_reader.huggingface import conversation_dataset

    box.configure(CHAT).land("talk", RECORDS)
    box.build()
    version, numbers = open_version("web@1", box.folder), {row["id"]: row["source_id"] for row in box.rows()}
    examples = sorted(conversation_dataset(version, "prompts"), key=lambda one: numbers[one["id"]])
    assert [one["answer"] for one in examples] == [None, "9", 1 / 3, str(BIG), None]
    assert [len(one["prompt"]) for one in examples] == [1, 3, 1, 1, 2] and examples[0]["reward_model"] == REWARD
    assert len({tuple(one) for one in examples}) == 1
    assert sorted(numbers[one["id"]] for one in conversation_dataset(version)) == ["2", "3"]
    box.configure(CHAT, where="source_id = '0'").build()
    assert [one["messages"] for one in conversation_dataset(open_version("web@2", box.folder))] == [[ASKED]]


@pytest.mark.parametrize(
    ("record", "due"),
    [
        ({"problem": Q, "solution": WORKED, "answer": 42}, [Q, WORKED, "Answer: 42"]),
        ({"problem": Q, "solution": "It is \\boxed{42}.", "answer": "42"}, [Q, "It is \\boxed{42}."]),
        ({"question": Q, "answer": WORKED}, [Q, WORKED]),
        ({"Question": Q, "Answer": 0}, [Q, "0"]),
        ({"instruction": Q, "input": "Use sums.", "output": WORKED}, [Q, "Use sums.", WORKED]),
        ({"question": Q, "rationale": WORKED, "answer": "42"}, [Q, WORKED, "Answer: 42"]),
        ({"problem": Q, "solution": "", "answer": "42"}, [Q, "42"]),
        ({"text": Q, "solution": WORKED}, [Q, WORKED]),
        ({"prompt": "def f():\n", "canonical_solution": "    return 42\n"}, ["def f():", "    return 42"]),
        ({"text": Q, "code": "f = 42", "test_list": ["f==42"]}, [Q, "f = 42"]),
        ({"prompt": Q, "code": "f = 42", "test_list": ["f==42"]}, [Q, "f = 42"]),
        ({"problem": Q, "solution": WORKED, "code": "6 * 7"}, [Q, "6 * 7", WORKED]),
        ({"text": f"{Q}\n\n{WORKED}", "problem": Q, "solution": WORKED}, [Q, WORKED]),
    ],
)
@pytest.mark.parametrize("kind", ["prose", "code"])
def test_in_a_source_of_texts_a_problem_is_one_text(record, due, kind):
    [row] = read("a.jsonl", jsonl([record]), kind=kind)
    assert (row["text"], row["remarks"]) == ("\n\n".join(due), None)


def test_a_build_of_texts_keeps_the_answer_and_a_named_field_stays_the_text(box):
    record = {"problem": Q, "solution": WORKED, "answer": "42"}
    box.configure({"sums": {"quality": "none"}}).land("sums", [record])
    box.build()
    assert [(row["text"], row["metadata"]) for row in box.rows()] == [
        (f"{Q}\n\n{WORKED}\n\nAnswer: 42", '{"answer":"42"}')
    ]
    [row] = read("a.jsonl", jsonl([record]), text_field="problem")
    assert row["text"] == Q and "unused:solution" in row["remarks"]
