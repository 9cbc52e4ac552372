import random
import shutil

import numpy as np
import pytest

from lake_core.engine.pool import ProcessPool
from lake_core.publishing.recipe import read_recipe
from lake_core.runtime.chunks import read_base, read_columns
from tests.core.stages.filters.samples import public_records
from tests.support.engines import Counting
from tests.support.erasing import MARKER, erase, problems, reproduced, stored
from tests.support.lakes import Sandbox, articles
from tests.support.paragraphs import reference_paragraphs
from tests.support.scaling import scale_down

pytestmark = pytest.mark.slow


def configured(box, **settings):
    return box.configure({"news": {"quality": "none", "near_dedup": False, "paragraph_dedup": settings or True}})


def recombined(count, seed=0):
    """Lines that recur whole, cut, joined and in other case, among short and blank ones."""
    dice = random.Random(seed)
    pool = [line for text in articles(12) for line in text.splitlines()] + ["Home", "", "中文的段落" * 5, "ha " * 40]

    def line():
        one, other = dice.choice(pool), dice.choice(pool)
        new = " ".join(f"w{dice.randrange(999)}" for _ in range(dice.randrange(30)))
        return dice.choice([one, one.upper(), one + "\r", one[: len(one) // 2], f"{one} {other}", f"{one} {new}", new])

    return ["\n".join(["A title", *(line() for _ in range(dice.randrange(6)))]).strip() for _ in range(count)]


def before_and_after(box):
    """Each text that reached the stage, and what it left of it."""
    lake, pairs = box.lake, []
    for chunk in read_recipe(lake.zones.curated, lake.published.manifest("web")).ledgers():
        sides = []
        for own in (chunk.up_to("opt_outs"), chunk.up_to("paragraph_dedup")):
            texts = read_columns(lake.zones.curated, own, ["text"], np.arange(chunk.rows))["text"].to_pylist()
            reasons = read_base(lake.zones.curated, own)["reason"].to_pylist()
            sides.append([None if reason else text for reason, text in zip(reasons, texts, strict=True)])
        pairs += [pair for pair in zip(*sides, strict=True) if pair[0] is not None]
    return [*map(list, zip(*pairs, strict=True))]


def assert_as_the_reference(box, **settings):
    before, after = before_and_after(box)
    assert after == reference_paragraphs(before, **settings)
    assert None in after
    assert any(new not in (None, old) for old, new in zip(before, after, strict=True))


@pytest.mark.parametrize("settings", [{}, {"ngram": 3, "threshold": 0.5}, {"ngram": 20, "threshold": 0.6}])
@pytest.mark.parametrize("stepwise", [False, True])
def test_it_equals_the_reference_however_the_drops_arrive(box, monkeypatch, settings, stepwise):
    scale_down(monkeypatch.setattr)
    configured(box, **settings)
    for number in (1, 3, 4, 0, 2):
        box.land("news", recombined(25, number), f"d{number}")
        if stepwise or number == 2:
            box.build()
            assert_as_the_reference(box, **settings)


def test_it_equals_the_reference_on_real_text_at_any_worker_count(tmp_path):
    texts = [record["text"] for record in public_records("licences/spdx.jsonl.gz")]
    fingerprints = set()
    for workers in (1, 3):
        box = configured(Sandbox(tmp_path / str(workers)))
        for number in range(3):
            box.land("news", texts[number::3], f"d{number}")
        with ProcessPool(workers) as engine:
            fingerprints.add(box.build(engine=engine).fingerprint)
        assert_as_the_reference(box)
    assert len(fingerprints) == 1


def test_a_new_drop_is_all_that_is_read(box):
    configured(box).land("news", recombined(30))
    box.build()
    box.land("news", recombined(30, 1), "d2")
    box.build(engine=(engine := Counting()))
    own = [task for label, tasks in engine.tasks.items() if label.startswith("paragraph") for task in tasks]
    assert any("d2" in task for task in own)
    assert not any("d1" in task for task in own)


def test_after_the_first_occurrence_is_erased_the_successor_verifies_and_reproduces(box):
    shared, first, second, third = articles(4, paragraphs=1)
    configured(box).land("news", [f"{first} {MARKER}\n{shared}"])
    box.land("news", [f"{second}\n{shared}", shared, third], "d2")
    box.build()
    erase(box, containing=MARKER)
    assert box.texts("web@2") == sorted([second, third])
    assert problems(box, "web@2") == []
    assert reproduced(box, "web@2")["same"]
    assert not any(MARKER.encode() in data for data in stored(box, "raw", "curated", "published").values())
    for output in (box.folder / "curated").rglob("paragraph_dedup-*.parquet"):
        output.unlink()
    assert box.cli("repair", "--yes").status == 0
    assert box.cli("explain", "web@2", "--text", second[:60], "--json").json[0]["outcome"] == "kept"
    box.build()
    assert box.texts() == sorted([f"{second}\n{shared}", third])
    assert reproduced(box, "web@2")["same"]


def test_its_index_is_made_again_when_it_is_lost_and_survives_gc(box):
    configured(box).land("news", recombined(30))
    box.build()
    assert box.cli("gc", "--yes").status == 0
    box.land("news", recombined(30, 1), "d2")
    box.build()
    shutil.rmtree(box.folder / "curated/bands")
    box.land("news", recombined(30, 2), "d3")
    box.build()
    assert_as_the_reference(box)
