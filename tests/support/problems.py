"""Generated problems in five templates, as plain text and as conversations, and their copies."""

import itertools
import random

RULES = (
    "Work carefully, and check each step before going on to the next one. The people who read the result are busy, and "
    "have no use for a long preamble or for a list of the things that were tried and came to nothing. Keep to plain "
    "words and short sentences, leave out whatever was not asked for, and never guess where it is possible to be sure. "
    "If something is unclear, take the most natural reading of it."
)
_NOUNS = """apple bridge candle drum engine feather garden hammer island jacket kettle ladder mirror needle orchard
    pillow quilt river saddle tunnel umbrella valley window yard anchor basket carpet desk fence glove harbour lamp
    meadow"""
GREETINGS = (
    ("Hello! ", ""),
    ("Hi there, could you help me with this one? ", ""),
    ("Good morning, Professor Lee.\n\n", "\n\nBest regards,\nSam"),
    ("Hey, quick question: ", " Thanks in advance!"),
    ("", " Thank you very much. Have a nice day!"),
    ("Dear tutor,\n", "\nAny help would be appreciated."),
)


def _in_a_number(generator):
    for first, second in generator.sample(list(itertools.product(range(2, 99), repeat=2)), 9000):
        yield f"What is {first} + {second}?", f"The sum is {first + second}."


def _in_a_sign(generator):
    for number in itertools.count(generator.randrange(2, 50)):
        for sign, operator in itertools.product(("", "-"), "+-*/"):
            yield (
                f"Simplify the expression at the end. {RULES} {sign}{number} {operator} x",
                "It is as simple as can be.",
            )


def _in_a_word(generator):
    for first, second in generator.sample(list(itertools.permutations(_NOUNS.split(), 2)), 1050):
        asked = f"Classify the sentence below as a statement or a command. {RULES}\n\nThe {first} is by the {second}."
        yield asked, "Statement."


def _in_an_answer(generator):
    for number in itertools.count(generator.randrange(100, 200)):
        for factor in (2, 3, 5, 7):
            yield f"Name a prime factor of {210 * number}. {RULES}", f"One of them is {factor}."


def _in_a_story(generator):
    for crates, pears in generator.sample(list(itertools.product(range(2, 99), repeat=2)), 9000):
        asked = (
            f"A grocer has {crates} crates in the back of the shop, which came from the farm on Monday morning and "
            "have stood in the cool ever since, as the weather has been warm and nobody has had time to unpack them. "
            f"Each crate holds {pears} pears, all of them ripe and none of them bruised. How many pears are there?"
        )
        yield asked, f"{RULES} So we multiply the crates by the pears in each, which gives {crates * pears} pears."


def problems(count, seed=0):
    """Distinct questions with their answers, up to 5,250."""
    templates = (_in_a_number, _in_a_sign, _in_a_word, _in_an_answer, _in_a_story)
    return [one for template in templates for one in itertools.islice(template(random.Random(seed)), count // 5)]


def as_text(asked, answer):
    return {"text": f"{asked}\nAnswer: {answer}"}


def as_conversation(asked, answer):
    return {"messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": answer}]}


def greeted(pairs):
    """Each with a greeting or a sign-off."""
    courtesies = itertools.cycle(GREETINGS)
    for (asked, answer), (before, after) in zip(pairs, courtesies, strict=False):
        ending = "" if after else " Hope this helps!"
        yield before + asked + after, answer + ending
