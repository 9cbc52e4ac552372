import base64
import json
import random
from pathlib import Path

import pytest

from lake_core.settings.rules import PRESETS
from tests.core.stages.filters.samples import ARTICLE, GERMAN, public_records, real_texts
from tests.support import public_data

LINES, WORDS = ARTICLE.splitlines(), ARTICLE.split()


def by_words(size, end=""):
    return "\n".join(" ".join(WORDS[start : start + size]) + end for start in range(0, len(WORDS), size))


def spread(phrase, every):
    """The article with a phrase after every so many words."""
    return by_words(every, f" {phrase}").replace("\n", " ")


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("empty", " \n\u3000"),
        ("repeated_paragraphs", ARTICLE + "\n\nShare" * 3),
        ("repeated_lines", ARTICLE + "\nShare" * 5),
        ("repeated_line_characters", "\n".join(LINES + LINES[:2])),
        ("top_2_gram", spread("buy now", 4)),
        ("repeated_5_grams", f"{ARTICLE} {LINES[0]} Then {LINES[1]}"),
        ("too_short", LINES[0]),
        ("hashes", " ".join(f"#{word}" if index % 5 == 0 else word for index, word in enumerate(WORDS))),
        ("ellipses", by_words(5, "…").replace("\n", " ")),
        ("bullet_lines", "\n".join(f"• {line}" for line in LINES)),
        ("ellipsis_lines", by_words(25, "...")),
        ("few_letter_words", f"{ARTICLE} {' '.join(map(str, range(1990, 2010)))}"),
        ("few_stop_words", ARTICLE.title()),
        ("few_letters", f"{GERMAN} {' '.join(map(str, range(10**9, 10**9 + 35)))}"),
        ("lorem_ipsum", f"{ARTICLE}\nIt said LOREM ipsum there."),
        ("curly_bracket", f"{ARTICLE}\nIt said {{name}} there."),
        ("few_sentences", ARTICLE.replace(".\n", " ")),
        ("few_punctuated_lines", ARTICLE.replace(".", "")),
        ("short_lines", ARTICLE + "".join(f"\nSee {word} here" for word in sorted(set(WORDS))[20:33])),
        ("repeated_kept_lines", f"{ARTICLE}\nSee more here.\nSee more here."),
    ],
)
def test_a_rule_names_the_removal_and_can_be_switched_off(filters, rule, text):
    settings = {"quality": "fineweb", "min_language_score": 0}
    assert filters.reasons([ARTICLE, text, ARTICLE], **settings) == [None, f"heuristics:{rule}", None]
    assert filters.reasons([text], rules={rule: False}, **settings) != [f"heuristics:{rule}"]


@pytest.mark.parametrize("rule", PRESETS["fineweb"], ids=lambda rule: rule.name)
def test_a_limit_applies_at_the_value_that_explaining_shows(filters, rule):
    prose = GERMAN if rule.name == "few_letters" else ARTICLE
    repeated = "Then #1 said: lorem ipsum {name} was never real, or so it seemed…\n\n- So it goes.\n\n"
    text, others = repeated * 2 + prose, {other.name: "off" for other in PRESETS["fineweb"]}
    value = filters.measures("heuristics", text, quality="fineweb")[rule.name].value
    stricter = value + (0.001 if rule.bound == "at least" else -0.001)
    found = [
        filters.reasons([text], quality="fineweb", min_language_score=0, rules=others | {rule.name: limit})[0]
        for limit in (value, stricter)
    ]
    assert found == [None, f"heuristics:{rule.name}"]


def test_explaining_agrees_with_the_verdict(filters):
    texts = real_texts()[:50]
    for text, reason in zip(texts, filters.reasons(texts, quality="fineweb", min_language_score=0), strict=True):
        measures = filters.measures("heuristics", text, quality="fineweb").values()
        assert next((f"heuristics:{m.rule}" for m in measures if not m.passed), None) == reason


def test_fineweb_edits_lines_and_gopher_does_not(filters):
    page = (
        f"Home\n\n  {LINES[0]}[12] \nEnable JavaScript to go on.\n" + "\n".join(LINES[1:]) + "\nSee our Privacy Policy."
    )
    assert filters.run([page], quality="fineweb")[0]["text"] == ARTICLE
    assert filters.run([page], quality="fineweb", rules={"line_min_words": 1})[0]["text"] == f"Home\n{ARTICLE}"
    assert filters.run([page])[0]["text"] == page


def test_text_is_copied_only_where_it_changes_and_is_kept(filters):
    stage = filters.stages(quality="fineweb")["heuristics"]
    rows = filters.run(["Too short.", ARTICLE, f"Menu\n{ARTICLE}\n{{ a b }}", f"Menu\n{ARTICLE}"], quality="none")
    verdicts = stage.judge(filters.batch(stage, rows))
    assert verdicts.columns["text"].to_pylist() == [None, None, None, ARTICLE]
    assert verdicts.counts == {"lines_removed": 1}


def test_windows_line_ends_change_no_verdict(filters):
    texts = [ARTICLE.replace("\n", "\n\n"), ARTICLE + "\n\nShare" * 3]
    assert filters.reasons([text.replace("\n", "\r\n") for text in texts], quality="gopher") == [
        None,
        "heuristics:repeated_paragraphs",
    ]


def test_the_declaration_passes_in_nearly_every_language(filters):
    rows = filters.run(public_records("languages/udhr.jsonl.gz"))
    kept = [row for row in rows if not row["reason"]]
    assert len(kept) >= 0.95 * len(rows)
    assert {"zh", "ja", "th", "hi", "ar"} <= {row["language"] for row in kept if row["language_score"] > 0.9}


def test_a_short_chinese_article_passes_although_it_has_few_tokens(filters):
    text = "这条河发源于北部山区，向南流入大海，沿途经过许多种植小麦的农场。\n"
    text += "过去人们用船把粮食运到市场，如今河边的小路成了夏天散步的好去处。"
    assert filters.reasons([text, text[:30]]) == [None, "heuristics:too_short"]


def test_real_code_passes_as_code_untouched(filters):
    texts = [path.read_text() for path in sorted(Path(json.__file__).parent.glob("*.py"))] + ["\tx = 1  \r\n"]
    assert [(row["text"], row["reason"]) for row in filters.run(texts, kind="code")] == [(text, None) for text in texts]


@pytest.mark.parametrize(
    ("rule", "text"),
    [
        ("long_line", "x = 1\n" * 50 + "a=b;" * 300),
        ("long_lines", ("a=b;" * 30 + "\n") * 5),
        ("few_alphanumerics", "+-+-+-[<>]x\n" * 9),
        ("generated", "// Code generated by protoc-gen-go. DO NOT EDIT.\npackage main\n"),
        ("generated", "# Licence\n\n# This file was automatically generated.\nx = 1\n"),
        ("encoded_data", 'ICON = """\n' + base64.encodebytes(random.Random(0).randbytes(900)).decode() + '"""\n'),
        (None, '"""Checks the keys that are generated by the server."""\nx = 1\n'),
    ],
)
def test_code_has_its_own_rules(filters, rule, text):
    assert filters.reasons([text], kind="code") == [rule and f"heuristics:{rule}"]


def chat(*turns):
    messages = [
        {"role": role, "content": said} if not isinstance(said, dict) else {"role": role} | said for role, said in turns
    ]
    return {"text": "\n\n".join(f"{role}: {said}" for role, said in turns), "messages": json.dumps(messages)}


@pytest.mark.parametrize(
    ("rule", "document"),
    [
        (None, chat(("system", ""), ("user", "2+2?"), ("assistant", "4"))),
        (None, chat(("user", [{"type": "text", "text": "Time?"}]), ("assistant", {"tool_calls": [{"name": "now"}]}))),
        ("few_turns", chat(("system", "Be kind."), ("assistant", "Hello."))),
        ("empty_turns", chat(("user", "Hello?"), ("assistant", " "))),
        ("empty_turns", chat(("user", "Hello?"), ("assistant", [{"type": "text", "text": ""}]))),
        ("repeated_turns", chat(*[("user", "Hi"), ("assistant", "Yes?")] * 3)),
        ("looping", chat(("user", "Why?"), ("assistant", "Because of the following reason: " * 40))),
    ],
)
def test_chat_has_its_own_rules(filters, rule, document):
    assert filters.reasons([document], kind="chat") == [rule and f"heuristics:{rule}"]


def test_worked_sums_pass_as_chat(filters):
    items = map(json.loads, public_data("evals/gsm8k.jsonl").read_bytes().splitlines())
    found = filters.reasons([chat(("user", i["question"]), ("assistant", i["answer"])) for i in items], kind="chat")
    assert found.count(None) >= 0.99 * len(found)
