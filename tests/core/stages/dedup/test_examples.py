"""Examples that share a template stay apart, and their copies go."""

import io
import itertools
import json
import random

import pyarrow as pa
import pytest
from PIL import Image

from lake_core.stages.dedup.courtesies import without_courtesies
from lake_core.stages.dedup.cues import sets_a_task
from lake_core.stages.dedup.quantities import quantity_salts
from lake_core.stages.dedup.targets import targets_in
from lake_format.errors import SettingsError
from tests.support.copies import licences
from tests.support.lakes import articles, jsonl
from tests.support.problems import RULES, as_conversation, as_text, greeted, problems
from tests.support.scaling import scale_down

pytestmark = pytest.mark.slow

TEXT, CHAT = {"quality": "none"}, {"kind": "chat", "quality": "none"}
PROMPTS = CHAT | {"chat": {"allow": ["no_answer"]}}
FORMS = pytest.mark.parametrize(("source", "form"), [(TEXT, as_text), (CHAT, as_conversation)], ids=["text", "chat"])
[PAGE] = articles(1)


def removed(box):
    return [(row["drop"], row["record"]) for row in box.ledger() if row["reason"]]


def assert_only_the_copies_go(box, source, distinct, copies):
    box.configure({"a": source}).land("a", distinct)
    box.land("a", copies, "d2")
    box.build()
    assert removed(box) == [("d2", at) for at in range(len(copies))]


def built_by_the_command(box, source, records):
    box.configure({"a": source}).land("a", records)
    assert box.cli("build", "--workers", 1).status == 0
    return box.rows()


@pytest.mark.parametrize(("source", "form"), [({}, as_text), ({"kind": "chat"}, as_conversation)], ids=["text", "chat"])
def test_five_thousand_problems_stay_under_the_defaults_and_their_copies_go(box, source, form):
    pairs = problems(5000)
    copies = [form(*pair) for pair in (*pairs[::5], *greeted(pairs[1::5]))]
    assert_only_the_copies_go(box, source, [form(*pair) for pair in pairs], copies)


def test_capitals_within_a_word_count_and_initials_do_not(box):
    asked = [f"Convert 5 {unit} to watts." for unit in ("mW", "MW")]
    distinct = [as_conversation(one, "Multiply by the prefix.") for one in asked]
    assert_only_the_copies_go(
        box, CHAT, distinct, [as_conversation("convert 5 mW to watts", "Multiply by the prefix.")]
    )


def test_operators_and_signs_count(box):
    pairs = [
        ("Shorten this term as far as it goes: y + y + y", "It comes to 3*y, by the rules that we all know."),
        ("Shorten this term as far as it goes: y * y * y", "It comes to y^3, by the rules that we all know."),
        ("What do you get for -9 + 4?", "What you get for it is -5."),
        ("What do you get for 9 - 4?", "What you get for it is 5."),
        ("How does a loop begin in C++?", "In C++ it begins with the word for."),
        ("How does a loop begin in C#?", "In C# it begins with the word for."),
    ]
    records = [{"prompt": asked, "response": answer} for asked, answer in pairs]
    assert len(built_by_the_command(box, {"kind": "chat"}, records)) == 6


def test_prompts_with_no_answer_that_share_an_instruction_all_stay(box):
    triples = [random.Random(seed).sample(range(1, 100), 3) for seed in range(200)]
    records = [
        {"prompt": [{"role": "user", "content": f"{RULES} Numbers: {own}. Target: {sum(own)}."}], "target": sum(own)}
        for own in triples
    ]
    assert len(built_by_the_command(box, PROMPTS | {"extra_fields": ["target"]}, records)) == 200


@pytest.mark.parametrize("near", [False, True])
def test_one_question_on_two_pictures_is_two_documents(box, near):
    records = [as_conversation("<image>How many boats?", "Three.") | {"images": [name]} for name in "aba"]
    rows = built_by_the_command(box, {"kind": "chat", "near_dedup": near, "extra_fields": ["images"]}, records)
    assert sorted(json.loads(row["metadata"])["images"] for row in rows) == [["a"], ["b"]]
    assert box.cli("verify", "web").status == 0


@FORMS
@pytest.mark.parametrize(("of_copies", "tiny_tasks"), [("a", False), ("a", True), ("b", False)])
def test_generated_problems_stay_and_their_copies_go(box, monkeypatch, source, form, of_copies, tiny_tasks):
    if tiny_tasks:
        scale_down(monkeypatch.setattr, 100)
    pairs = problems(300)
    box.configure({"a": source, of_copies: source}).land("a", [form(*pair) for pair in pairs])
    box.land(of_copies, [form(*pair) for pair in (*pairs, *greeted(pairs))], "d2")
    manifest = box.build()
    ledger = box.ledger()
    ids = [row["id"] for row in ledger if row["drop"] == "d1" and not row["reason"]]
    assert len(ids) == 300 and [row["duplicate_of"] for row in ledger if row["drop"] == "d2"] == ids * 2
    assert not any(stage.counts.get("comparisons_skipped") for stage in manifest.stages)


@pytest.mark.parametrize(
    "template",
    [
        f"Translate the sentence into French. {RULES}\n\n{{}}",
        f"You are a careful reader of reviews. {RULES} {{}} {RULES}",
        f"{{}}\n\n{RULES} Decide whether the words above are friendly.",
        f"{RULES}\nReview: {{}}",
        f"Write a poem on the theme at the end. {RULES} {{}}",
        f"{PAGE}\n\nWhich of these is in the passage: {{}}?",
        f"### Instruction:\n{RULES}\n\n### Response:\n{{}}",
        f"请将下面的句子翻译成英文。{'不要添加任何解释，保持原文的语气和格式，专有名词按照惯例处理。' * 2}句子：{{}}",
    ],
)
def test_a_short_input_counts_wherever_it_stands(box, template):
    inputs = ["cat", "dog", "it was good", "it was great", "5", "5!", "-5", "2.5", "2,5", "25", "2⁵", "f(x)", "f'(x)"]
    texts = [template.format(one) for one in inputs]
    assert_only_the_copies_go(box, TEXT, texts, [f"Hello there!\n{text}\nMany thanks, Ann" for text in texts])


FINNISH = (
    "Varaston väki on kiireistä eikä jaksa kuunnella pitkiä selityksiä siitä, mitä kaikkea on yritetty. Aamuvuoro "
    "saapuu varhain, autot lastataan pihalla yksi toisensa jälkeen ja työnjohtaja pitää tarkkaa kirjaa kaikesta mikä "
    "portista lähtee, koska omistajat lukevat sen joka viikon lopussa ja vertaavat sitä toimiston kirjoihin. Matkalla "
    "ei koskaan katoa mitään eikä mitään lisätä myöhemmin, sen tietää jokainen joka on siellä ollut töissä."
)
CHINESE = (
    "仓库里的人都很忙，没有耐心听冗长的说明。早班的人来得很早，卡车在院子里一辆接一辆地装货，工头把每一样东西都仔细记下来。"
    * 2
)
ARABIC_DIGITS = str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩")


def test_numbers_and_operators_count_with_no_cue_and_in_any_language(box):
    templates = [
        f"{PAGE} On Monday {{}} crates left and on Tuesday {{}} more, as the books show.",
        f"Mia has a long book of {{}} pages and has read {{}} pages of it. {articles(1, seed=2)[0]}",
        f"{PAGE} A lorry takes {{}} boxes of 20{{}} nails, or 7 tons in all.",
        f"{FINNISH} Maanantaina lähti {{}} laatikkoa ja tiistaina {{}}, kuten kirjoista näkyy.",
        f"{CHINESE}星期一运走了{{}}箱，星期二运走了{{}}箱。",
        "Anna has {} apples and buys {} more.",
    ]
    texts = [one.format(*numbers) for one in templates for numbers in itertools.product((11, 12, 25), repeat=2)]
    texts += [f"{FINNISH} Niitä oli 4 ja {n}.".translate(ARABIC_DIGITS) for n in (7, 8)]
    texts += [
        f"{FINNISH} Siinä lukee {term} ja muuta." for term in ("x - y + z", "x / y + z", "x × y + z", "-3, 4", "3, 4")
    ]
    assert_only_the_copies_go(box, TEXT, texts, [f"Good morning! {text}" for text in texts])


def test_an_input_at_the_end_counts_in_any_language(box):
    endings = ["\nSana: {}", " Sana: {}", " Käännä tämä lause englanniksi:\n\n{} on täällä", " Onko {} eläin? Ei ole."]
    texts = [FINNISH + ending.format(one) for ending in endings for one in ("kissa", "koira", "97", "98")]
    texts = list({text.replace("\n", " "): text for text in texts}.values())
    assert_only_the_copies_go(box, TEXT, texts, [f"Hallo! {text} Danke!" for text in texts])


def test_the_numbers_of_long_mathematics_count(box):
    steps = "".join(f"Then $x_{{{n}}} = {n} + y^2 - {n * n}$ holds as well. " for n in range(80))
    texts = [f"{steps}So $z = {value}$ there. {steps[::-1]}" for value in (5, 6)]
    assert_only_the_copies_go(box, TEXT, texts, [text.replace("holds", "is true", 1) for text in texts])


@pytest.mark.parametrize(
    "stamp",
    [
        "Updated 2024-03-{}",
        "Posted on March {0}, 2024 at 10:{0}",
        "Stand: {0}.03.2024, Aufrufe: {0}1",
        "{} de marzo de 2024",
        "2024年3月{}日",
        "Copyright 20{}",
        "Page {0} of 90, with {0} comments",
        "This page has been viewed 1,2{} times.",
        "Served by node {}",
    ],
)
def test_a_date_or_a_counter_is_no_quantity(stamp):
    page = f"{PAGE} It took 14 days and cost 250 pounds."
    stamps = [stamp.format(number) for number in (11, 23)]
    texts = [page, *(f"{page}\n{one}" for one in stamps), *(f"{one}\n{page}" for one in stamps)]
    other, *salts = quantity_salts(pa.array([page.replace("14", "15"), *texts])).tolist()
    assert len(set(salts)) == 1 and salts[0] not in (0, other)
    assert not sets_a_task(pa.array(texts)).any()


def test_a_question_within_a_long_pages_last_paragraph_is_no_cue():
    page = articles(1, paragraphs=12)[0].replace("\n", " ")
    endings = [" What is the best router? Ours", "\nWhat is the best router? Ours", " What is the best router?"]
    assert sets_a_task(pa.array([page + ending for ending in endings])).tolist() == [False, True, True]


def test_long_answers_differ_in_their_figures_and_conclusions_and_not_in_a_word(box):
    endings = [
        "It weighs 4 tons.",
        "It weighs 5 tons.",
        "Answer: B",
        "Answer: C",
        "The oldest is Ann.",
        "The oldest is Bo.",
    ]
    distinct = [as_conversation("Tell me.", f"{PAGE} {ending}") for ending in endings]
    copies = [as_conversation("Tell me.", f"Sure! {PAGE.replace(' the ', ' some ', 1)} {one}") for one in endings]
    assert_only_the_copies_go(box, CHAT, distinct, copies)


def test_pictures_and_arguments_within_turns_count_and_the_ids_of_calls_do_not(box):
    def shown(url):
        parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": "What is this?"}]
        return as_conversation(parts, PAGE)

    def called(id, depth):
        call = {"id": id, "function": {"name": "dive", "arguments": {"depth": depth}}}
        return {"messages": [{"role": "user", "content": RULES}, {"role": "assistant", "tool_calls": [call]}]}

    box.configure({"a": CHAT}, tokenizer="none").land(
        "a", [shown("https://x.example/a.png"), shown("https://x.example/b.png"), called("x", 3), called("x", -3)]
    )
    box.land("a", [called("y", 3)], "d2")
    box.build()
    assert removed(box) == [("d2", 0)]


@FORMS
@pytest.mark.parametrize("field", ["label", "finalAnswer", "reward_model.ground_truth", "test_cases", "image_path"])
def test_targets_in_extra_fields_count_and_bookkeeping_does_not(box, source, form, field):
    outer, _, inner = field.partition(".")

    def record(value, asked="What comes next?", **more):
        return form(asked, "See the key.") | {outer: {inner: value} | more if inner else value} | more

    copies = [record(0, index=7, date="2024-05-01"), record(1, "Hello! What comes next?", index=8)]
    source = source | {"extra_fields": [outer, "index", "date"]}
    assert_only_the_copies_go(box, source, [record(value, index=value) for value in range(40)], copies)


def test_only_fields_that_name_a_target_or_a_picture_count():
    others = ["id", "source", "timestamp", "num_answers", "answer_count", "target_url", "image_width", "top_image"]
    assert targets_in(pa.array([json.dumps(dict.fromkeys(others, 1)), '{"label": null}', None])).null_count == 3


def test_a_captions_picture_counts_and_a_pages_does_not(box):
    page = articles(1, paragraphs=6)[0]
    distinct = [{"text": text, "image_url": "a.jpg"} for text in (page, "A boat on a lake in the early morning.")]
    distinct.append(distinct[1] | {"image_url": "b.jpg"})
    assert_only_the_copies_go(box, TEXT | {"extra_fields": ["image_url"]}, distinct, [{"text": page, "image_url": "c"}])


def test_a_picture_with_another_question_stays_and_one_with_another_description_goes(box):
    picture = io.BytesIO()
    Image.frombytes("L", (8, 8), random.Random(0).randbytes(64)).resize((96, 96)).save(picture, "PNG")
    fields = [
        {"caption": "How many squares are dark?"},
        {"caption": "What colour is the corner?"},
        {"caption": "Squares.", "question": "Is it grey?"},
        {"caption": "Squares.", "question": "Is it blue?"},
        {"caption": "Squares."},
        {"caption": "A grey pattern."},
        {"caption": "Hi! How many squares are dark?"},
    ]
    box.configure({"a": {"modality": "image", "extra_fields": ["question"]}}, over=["a"])
    for at, own in enumerate(fields):
        box.land("a", drop=f"d{at}", files={"1.png": picture.getvalue(), "1.json": json.dumps(own).encode()})
    box.build()
    assert [row["drop"] for row in box.ledger() if row["duplicate_of"]] == ["d5", "d6"]


def test_pages_and_licences_that_differ_in_a_date_a_counter_or_a_name_are_copies(box):
    mit = next(text for text in licences() if text.startswith("MIT License"))
    templates = [
        f"Posted on March {{}}, 2024 by the desk\n{PAGE}",
        f"{articles(1, seed=1)[0]}\nThis page has had {{}} visitors. What do you think?",
        mit.replace("<year> <copyright holders>", "20{} Ann Lee"),
        f"Q: Can I bring a dog?\nA: {RULES}\nLast updated: 2024-03-{{}}",
    ]
    distinct, copies = ([one.replace("{}", number) for one in templates] for number in ("11", "23"))
    assert_only_the_copies_go(box, TEXT, distinct, copies)


@pytest.mark.parametrize(
    "text",
    [
        "Hello!",
        "Put it in German: Thank you.",
        "Put it in German.\nGood morning.",
        "Name the intent. I need help with my card.",
        "Thanks to the rain, the match was put off. Why?",
        "Hello Kitty is a cat. True or false?",
        "No. It is not so.",
    ],
)
def test_polite_words_that_are_the_input_stay(text):
    assert without_courtesies(text) == text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Hi, ", " Thanks!"),
        ("Hello there, my friend! I hope you are doing well. ", " Cheers, Bo"),
        ("Greetings, traveller! ", "\n\nKind regards,\nAnn Lee"),
        ("Hey team - ", " Please let me know if you need anything else."),
        ("I'm stuck on my homework 🙂\n", " Thank you 🙏"),
        ("Bonjour ! ", " Merci d'avance."),
        ("你好，", "\n谢谢！"),
    ],
)
def test_greetings_and_sign_offs_go(before, after):
    assert without_courtesies(f"{before}Add 2 and 3.{after}") == "Add 2 and 3."


def test_no_text_is_too_short_or_odd_for_the_cues():
    texts = [
        "",
        " ",
        "?",
        "\n",
        "please ",
        "Please",
        "a:",
        "\\",
        "-",
        "？",
        "×",
        "1",
        "é",
        "2024年",
        "1.",
        "5-",
        "\n#### ",
        ".\n" * 900,
    ]
    alone = [bool(sets_a_task(pa.array([text]))[0]) for text in texts]
    assert sets_a_task(pa.array(texts)).tolist() == alone
    assert not quantity_salts(pa.array(texts)).any()
    assert not sets_a_task(pa.array(articles(50))).any()


@FORMS
def test_only_the_copies_of_held_out_problems_leave_training(box, source, form):
    pairs = problems(300)
    training = [form(*pair) | {"target": 1} for pair in (*pairs[1::2], *greeted(pairs[::2]))]
    files = {"train.jsonl": jsonl(training), "test.jsonl": jsonl(form(*pair) for pair in pairs[::2])}
    box.configure({"a": source | {"extra_fields": ["target"]}}).land("a", files=files)
    assert box.build().counts["split"] == {"train": 150, "test": 150}


@FORMS
def test_a_mix_is_refused_for_a_copy_and_not_for_another_problem_of_the_template(box, source, form):
    pairs = problems(100)
    datasets = {name: {"sources": [name]} for name in "ab"}
    box.configure({"a": source, "b": source}, datasets, {"mixes": {"both": {"a": 0.5, "b": 0.5}}})
    held_out = jsonl(form(*pair) for pair in pairs[::2])
    box.land("a", files={"train.jsonl": jsonl([form("Who is there?", "Nobody.")]), "test.jsonl": held_out})
    box.land("b", [form(*pair) for pair in pairs[1::2]])
    for name in ("a", "b", "both"):
        box.build(name)
    box.land("b", [form(*pair) for pair in greeted(pairs[:1])], "d2")
    box.build("b")
    with pytest.raises(SettingsError, match="holds out: 1 document"):
        box.build("both")
