"""Random runs over datasets and mixes, with erasures between. `trace` and `disclose` must agree with what they read."""

import random
import re
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import islice
from string import ascii_lowercase

import pytest

from lake_reader import training_run
from tests.support.erasing import erase

END = 256
DATASETS = {
    "free": {"where": "license <> 'CC-BY-NC-4.0'", "splits": {"validation": 0.25}},
    "rest": {"where": "license <> 'MIT'", "splits": {"validation": 0.25}},
}


@dataclass
class Truth:
    """Each document repeats a letter of its own, so any token tells whose it is, but for an end token."""

    read: set = field(default_factory=set)
    lone_ends: int = 0  # which began a row, and belong to a document that may have no other token in it
    offered: dict = field(default_factory=dict)  # the licence of every document in the versions that were opened
    is_exact: bool = True  # whether only token streams were read


def train(box, dice, name, parent, truth):
    with training_run(name, box.folder) as run:
        ref = box.lake.published.manifest(dice.choice([*DATASETS, "mix"])).name
        version = run.open(ref)
        truth.offered |= {row["text"][0]: row["license"] for row in box.rows(ref)}
        steps, kinds = (
            None,
            dice.choice([["train"], ["train", "validation"], ["documents"], ["documents", "validation"]]),
        )
        for kind in kinds:
            if kind == "documents":
                truth.read |= {text[0] for text in next(iter(version.documents(["text"])))["text"].to_pylist()}
                truth.is_exact = False
                continue
            options = {"seed": dice.randrange(9), "packing": dice.choice(["concat", "best_fit"]), "epochs": None}
            with version.tokens(64, 1 + (kind == "train"), split=kind, **options) as stream:
                batches = list(islice(stream, dice.randint(1, 5)))
            steps = steps or len(batches)
            truth.read |= {chr(token) for batch in batches for token in batch.ravel() if token != END}
            truth.lone_ends += sum(int((batch[:, 0] == END).sum()) for batch in batches)
        run.log_model(name, step=steps, parent=parent)


@pytest.mark.parametrize("seed", range(4))
def test_no_answer_is_false(box, seed):
    dice = random.Random(seed)
    box.configure(
        {"a": {"quality": "none", "license_field": "terms"}}, DATASETS, {"mixes": {"mix": {"free": 2, "rest": 1}}}
    )
    licenses = ["MIT", "CC-BY-4.0", "CC-BY-NC-4.0"]
    box.land("a", [{"text": one * dice.randint(45, 63), "terms": dice.choice(licenses)} for one in ascii_lowercase])
    for name in (*DATASETS, "mix"):
        box.build(name)
    rows = box.rows("mix")
    ids, erasable = {row["text"][0]: row["id"] for row in rows}, {row["id"] for row in rows if row["split"] == "train"}

    truths = {}
    for name in (f"model-{n}" for n in range(8)):
        parent = dice.choice([None, None, *truths][-4:])
        truths[name] = deepcopy(truths.get(parent, Truth()))
        train(box, dice, name, parent, truths[name])
        if dice.random() < 0.3:
            erasable.remove(id := dice.choice(sorted(erasable)))
            erase(box, id=id)

    answers = {name: {} for name in truths}
    for letter, id in ids.items():
        said = {one["model"]: one["read"] for one in box.cli("trace", "--id", id, "--json").json["model_reads"]}
        for name in truths:
            answers[name][letter] = said.get(name, False)
    for name, truth in truths.items():
        own = answers[name]
        assert False not in {own[letter] for letter in truth.read}, name
        assert len({letter for letter, read in own.items() if read} - truth.read) <= truth.lone_ends, name
        assert None not in own.values() or not truth.is_exact, name

        text = box.cli("disclose", name, "--format", "eu", "--workers", 1).out.replace("\\", "")
        stated = re.findall(r"([\w.-]+) \((\d+)\)", re.search("Licences, in documents: (.*)", text)[1])
        assert {license: int(count) for license, count in stated} == Counter(truth.offered.values()), name
        assert f"| text | {len(truth.offered)} |" in text
    assert {True, False} <= {read for own in answers.values() for read in own.values()}
