"""Texts for the filter tests."""

import gzip
import json
import random

from hypothesis import strategies as st

from tests.support import public_data

ARTICLE = """\
The river rises in the hills and runs south to the sea, past farms that have grown wheat for centuries.
Boats once carried their grain to market, with horses walking slowly along the bank.
Today a footpath follows the same route, and it is popular with families in summer.
Several of the old mills can still be seen from there, although most have lost their wheels.
One has become a museum about local history, which opens every weekend between April and October.
Visitors who arrive early may watch the miller at work before they buy some bread in the shop."""
GERMAN = """\
Der Fluss entspringt in den Bergen und fließt nach Süden, vorbei an Höfen, die seit Jahrhunderten Weizen anbauen.
Früher brachten Boote das Getreide zum Markt, während Pferde langsam am Ufer entlanggingen.
Heute folgt ein Wanderweg derselben Strecke, der im Sommer bei Familien sehr beliebt ist.
Einige alte Mühlen sind von dort noch zu sehen, obwohl die meisten ihre Räder verloren haben.
Eine davon wurde zu einem Museum über Heimatgeschichte, das jedes Wochenende geöffnet hat."""

_PIECES = (
    *("the", "of", "and", "The", "cat", "cat", "sat", "it's", "(on)", "3.5", "é", "e\u0301", "中文", "ไทย", "हिन्दी।"),
    *("。", "𝒳", "😀", "©", "$", "#", ".", "...", "…", "!", "?", "-", "•", "{", "[", "]"),
    *("[1]", "[]", "[٣]", "[edit]", "[edit", "[citation needed]", "Lorem Ipsum", "JavaScript", "java", "script"),
    *("Terms of Use", "uses cookies", "a b c d e f g h i j k ", "one more line\n", "A" * 59, "\0"),
    *(" ", " ", " ", " ", "\t", "\u00a0", "\u3000", "\x1f", "\n", "\n", "\n\n", "\r\n", "\r", "\x85", "\u2028"),
)
_piece = st.sampled_from(_PIECES)
_text = st.lists(st.one_of(_piece, _piece.map("{} ".format), st.text(max_size=2)), max_size=60).map("".join)
awkward_batches = st.lists(_text, max_size=4)


def awkward_texts(count):
    """Longer than Hypothesis makes them, and from so few pieces that much repeats."""
    dice = random.Random(0)
    return ["".join(dice.choices([" ", *dice.sample(_PIECES, 9)], k=dice.randrange(300))) for _ in range(count)]


def public_records(name):
    with gzip.open(public_data(name)) as lines:
        return [json.loads(line) for line in lines]


def real_texts():
    """Some pages, and the start of the declaration in many scripts."""
    pages = [record["text"][:20_000] for record in public_records("web-text/scrapinghub.jsonl.gz")[::6]]
    return pages + [record["text"][:1500] for record in public_records("languages/udhr.jsonl.gz")[::3]]
