import hashlib
import json
import random
from itertools import combinations

import pytest

from lake_core.stages.dedup import candidates
from tests.support.copies import licences, words
from tests.support.lakes import Sandbox, articles
from tests.support.scaling import scale_down
from tests.support.similarity import reference_dedup, reference_jaccard, reference_shingles

UNFILTERED = {"quality": "none"}


def by_id(texts):
    return sorted(texts, key=lambda text: hashlib.sha256(text.encode()).hexdigest())


def families(seed):
    """Copies, light edits and heavy edits of a few texts, in a shuffled order."""
    generator, texts = random.Random(seed), []
    for family in range(12):
        base = words(200, f"{seed} {family}")
        texts += [" ".join(base)] * 2
        texts += [" ".join(base + words(extra, generator.random())) for extra in (1, 2, 4, 150, 152)]
    generator.shuffle(texts)
    return texts


def assert_twins_are_kept(box, texts, threshold=0.8):
    published = {row["id"]: reference_shingles(row["text"]) for row in box.rows()}
    removed = [row for row in box.ledger() if row["duplicate_of"]]
    assert removed
    for row in removed:
        similarity = reference_jaccard(reference_shingles(texts[row["record"]]), published[row["duplicate_of"]])
        assert similarity >= threshold
        assert row["similarity"] == pytest.approx(similarity, abs=1e-6)


@pytest.mark.parametrize("tiny_tasks", [False, True])
def test_decisions_equal_the_reference_however_the_work_is_cut(box, monkeypatch, tiny_tasks):
    if tiny_tasks:
        scale_down(monkeypatch.setattr)
    box.configure({"a": UNFILTERED, "b": UNFILTERED}, over=["b", "a"])
    texts = families(1)
    parts = {("d2", "b"): texts[:20], ("d2", "a"): texts[20:40], ("d10", "b"): texts[40:60], ("d11", "a"): texts[60:]}
    for (drop, source), own in parts.items():
        files = {f"{n}.jsonl": "".join(json.dumps({"text": t}) + "\n" for t in own[n::2]).encode() for n in range(2)}
        box.land(source, drop=drop, files=files)
    box.build()
    assert box.texts() == sorted(reference_dedup([text for own in parts.values() for text in by_id(own)], 0.8))


def test_building_drop_by_drop_gives_what_one_build_gives(box, tmp_path):
    once, texts = Sandbox(tmp_path / "once"), families(2)
    for lake in (box, once):
        lake.configure({"a": UNFILTERED})
    kept = []
    for number in range(3):
        for lake in (box, once):
            lake.land("a", texts[number::3], f"d{number}")
        stepwise = box.build()
        assert set(kept) <= set(kept := box.texts())
    assert once.build().shards == stepwise.shards


def test_a_new_drop_rereads_only_the_old_texts_that_are_candidates(box, monkeypatch):
    old = articles(200)
    box.land("a", old)
    box.build()
    box.land("a", [old[7] + " Updated.", *articles(5, seed=1)], "d2")
    read, original = [], candidates.read_columns

    def counting(store, chunk, columns, rows):
        read.extend([chunk.drop] * len(rows) if "text" in columns else [])
        return original(store, chunk, columns, rows)

    monkeypatch.setattr(candidates, "read_columns", counting)
    assert box.build().documents == 205
    assert sorted(read) == ["d1", "d2"]


def test_short_texts_and_bare_punctuation_match_only_exactly(box):
    texts = ["cat", "dog", "Cat", "?!... ---", "*** ;;; !!!", "cat"]
    box.configure({"a": UNFILTERED}).land("a", texts)
    box.build()
    assert box.texts() == sorted(set(texts))


def test_one_template_with_different_figures_is_not_a_duplicate(box):
    template = "Sales in the north were {} units, in the south {} units, in the east {} units and in the west {} units."
    box.configure({"a": UNFILTERED}).land("a", [template.format(*range(n, n + 4)) for n in range(0, 80, 4)])
    assert box.build().documents == 20


def test_a_chain_of_similar_texts_does_not_collapse(box):
    stream = words(6200, "chain")
    texts = [" ".join(stream[start : start + 200]) for start in range(0, 6000, 6)]
    box.configure({"a": UNFILTERED}).land("a", texts)
    assert 150 < box.build().documents < 400
    assert_twins_are_kept(box, texts)


@pytest.mark.parametrize(("own_words", "kept"), [(10, 1), (40, 1500)])
def test_a_hot_bucket_is_cut_short_and_the_skipped_comparisons_are_counted(box, own_words, kept):
    boilerplate = words(200, "boilerplate")
    box.configure({"a": UNFILTERED}).land("a", [" ".join(boilerplate + words(own_words, n)) for n in range(1500)])
    manifest = box.build()
    assert manifest.documents == kept
    [near] = [stage for stage in manifest.stages if stage.name == "near_dedup"]
    assert (near.counts.get("comparisons_skipped", 0) > 0) == (kept > 1)


def test_chinese_near_copies_are_found(box):
    generator = random.Random(0)
    text, other = ("".join(chr(0x4E00 + generator.randrange(3000)) for _ in range(400)) for _ in range(2))
    box.configure({"a": UNFILTERED}).land("a", [text, f"{text[:200]}的，{text[200:]}", other])
    assert box.build().documents == 2


def test_a_copy_is_published_when_where_removes_its_twin(box):
    [text] = articles(1)
    box.configure(where="\"drop\" <> 'd1'")
    box.land("a", [text, *articles(1, seed=1)])
    box.land("a", [text + " Updated."], "d2")
    box.build()
    assert box.texts() == [text + " Updated."]


def test_scope_drop_keeps_near_copies_of_other_drops_and_never_equal_ids(box):
    text, other = articles(2)
    box.configure({"a": {"near_dedup": {"scope": "drop"}}})
    box.land("a", [text, other])
    box.land("a", [text + " Updated.", text + " Updated again.", other], "d2")
    box.build()
    reasons = sorted(row["reason"] or "" for row in box.ledger() if row["drop"] == "d2")
    assert reasons == ["", "exact_dedup", "near_dedup"]


def test_near_dedup_can_be_switched_off_within_a_source_and_across_sources(box):
    [text] = articles(1)
    box.land("a", [text, text + " One."])
    box.land("b", [text + " Two.", text])
    box.configure({"a": {"near_dedup": False}})
    assert box.build().counts["source"] == {"a": 2}
    box.configure({"a": {"near_dedup": False}, "b": {"near_dedup": False}}, near_dedup=False)
    box.build()
    assert [row["reason"] for row in box.ledger()] == [None, None, None, "cross_source_dedup:exact"]


def test_licences_lose_their_near_duplicates_and_nothing_without_a_twin(box):
    texts = licences()
    box.configure({"a": UNFILTERED}).land("a", texts)
    box.build()
    published = {row["id"]: reference_shingles(row["text"]) for row in box.rows()}
    for row in box.ledger():
        if row["duplicate_of"]:
            assert reference_jaccard(reference_shingles(texts[row["record"]]), published[row["duplicate_of"]]) >= 0.7
    alike_in_size = (
        pair for pair in combinations(sorted(published.values(), key=len), 2) if len(pair[0]) >= 0.85 * len(pair[1])
    )
    assert not [pair for pair in alike_in_size if reference_jaccard(*pair) >= 0.85]
