"""Texts that are hard on dedup, and the check of a lake's decisions against the plain reference."""

import gzip
import json
import random
import re

import pyarrow as pa

from lake_core.stages.dedup import minhash
from lake_core.stages.dedup.bands import Banding
from lake_core.stages.dedup.policy import BUCKET_LIMIT
from tests.support import public_data
from tests.support.similarity import reference_decisions


def words(count, seed):
    generator = random.Random(seed)
    return ["".join(generator.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(count)]


def licences():
    lines = gzip.decompress(public_data("licences/spdx.jsonl.gz").read_bytes()).splitlines()
    return [json.loads(line)["text"] for line in lines]


def plain_licences():
    """With no address or number left to redact."""
    return [" ".join(re.findall("[A-Za-z]+", text)) for text in licences()]


def chain(count=150):
    stream = words(6 * count + 200, "chain")
    return [" ".join(stream[6 * at : 6 * at + 200]) for at in range(count)]


def boilerplate(count=300):
    """Most fill buckets and are no copies, some are near copies, and some are one text."""
    common = words(200, "boilerplate")
    return [" ".join(common + words((40, 40, 22, 0)[n % 4], n)) for n in range(count)]


def land_in_turns(box, texts, drops=3, *, build=False, engine=None):
    for number in range(drops):
        box.land("a", texts[number::drops], f"d{number}")
        if build or number == drops - 1:
            box.build(engine=engine)


def assert_as_the_reference(box, texts, drops=3):
    """The texts have nothing that screening would change."""
    rows = sorted(box.ledger(), key=lambda row: (row["drop"], row["id"], row["record"]))
    ordered = [texts[int(row["drop"][1:]) :: drops][row["record"]] for row in rows]
    keys = minhash.band_keys(pa.array(ordered), Banding(18, 7)).tolist()
    twins = reference_decisions(ordered, keys, 0.8, BUCKET_LIMIT)
    assert len(rows) == len(texts) and any(twins) and None in twins[1:]
    assert [row["duplicate_of"] for row in rows] == [None if at is None else rows[at]["id"] for at in twins]
