"""Fingerprints, the index's file, and shared passages, against plain references."""

import re
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lake_core.passages.fingerprints import RUN, SURE, WINDOW, fingerprints, run_hashes, words_of
from lake_core.passages.index import PassageIndex, encode_index, rows_a_block
from lake_core.passages.query import Query
from lake_core.stages.dedup.words import mix
from lake_format.errors import DamagedError
from tests.support.lakes import articles

WORDS = st.lists(st.sampled_from(["a", "b", "c", "dd", "é"]), max_size=60)


@given(st.lists(WORDS, max_size=4))
def test_the_least_run_of_each_window_is_chosen(documents):
    texts = pa.array(map(" ".join, documents), pa.string())
    due = set()
    for row in range(len(texts)):
        runs = run_hashes(words_of(texts[row : row + 1], False)[0]).tolist()
        windows = [runs[at : at + WINDOW] for at in range(max(1, len(runs) - WINDOW + 1))] if runs else []
        due |= {(int(mix(np.uint64(min(window)))), row) for window in windows}
    assert set(zip(*(one.tolist() for one in fingerprints(texts)), strict=True)) == due


@given(WORDS, WORDS, WORDS, st.lists(st.sampled_from("abc"), min_size=SURE, max_size=30))
def test_every_longest_shared_passage_is_found_and_no_other(before, after, other, shared):
    own, document = [*before, *shared, *after], [*other, *shared, *before]
    query, text = Query(" ".join(own)), f" {' '.join(document)} "
    there = {
        (start, stop)
        for start in range(len(own))
        for stop in range(start + SURE, len(own) + 1)
        if f" {' '.join(own[start:stop])} " in text
    }
    due = [(start, stop) for start, stop in sorted(there) if not {(start - 1, stop), (start, stop + 1)} & there]
    found = query.spans_in(pa.array([text]))[0]
    assert [query.text[span.start : span.end] for span in found] == [" ".join(own[start:stop]) for start, stop in due]
    assert set(query.fingerprints.tolist()) & set(fingerprints(pa.array([text]))[0].tolist())


TEXT = (
    "Die Straße isn't well-known, yet 1,200 of O’Neill's guests (and Işık's) walked "
    "it—twice—on the u.s. holiday in May."
)


@pytest.mark.parametrize(
    "change",
    [
        str.upper,
        str.title,
        lambda text: text.replace("i", "İ").upper(),
        lambda text: text.replace(" ", "\r\n\xa0 "),
        lambda text: re.sub(r"[^\w\s]", "", text),
        lambda text: re.sub(r"[^\w\s]", " ", text),
        lambda text: text.replace("’", "'").replace("-", "-\n"),
    ],
)
def test_case_spacing_and_punctuation_make_no_difference(change):
    query, document = Query(change(TEXT)), pa.array([f"First words. {TEXT} Last words."])
    [span] = query.spans_in(document)[0]
    assert query.text[span.start : span.end] == query.text.strip()
    assert set(query.fingerprints.tolist()) & set(fingerprints(document)[0].tolist())


def test_a_script_without_spaces_is_traced_by_its_characters():
    passage = "春眠不觉晓处处闻啼鸟夜来风雨声花落知多少"
    query = Query(f"别的话。{passage[:10]}，{passage[10:]}。再见")
    [span] = query.spans_in(pa.array([f"孟浩然{passage}唐诗"]))[0]
    assert (query.text[span.start : span.end].replace("，", ""), span.words) == (passage, 20)


@pytest.mark.parametrize("documents", [300, 40_000])
def test_the_file_gives_each_fingerprints_blocks_and_shows_any_damage(documents):
    texts = pa.array([*[""] * (documents - 300), *articles(300)])
    shard = SimpleNamespace(documents=documents, sha256="ab" * 32)
    data = encode_index(shard, [texts[:100], texts[100:]])

    def opened(data):
        return PassageIndex.opened(shard, lambda start, length: data[start : start + length])

    index, (hashes, rows) = opened(data), fingerprints(texts)
    for one in hashes[::97]:
        assert index.blocks(one) == sorted(set((rows[hashes == one] // rows_a_block(shard)).tolist()))
    assert not any(index.blocks(one + np.uint64(1 << 40)) for one in hashes[::97])
    assert len(data) < texts.nbytes / 4 and RUN < SURE
    for damaged in (
        data[:-1],
        data[:20],
        b"",
        *(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in (9, 13, 30, 50, 9000)),
    ):
        with pytest.raises(DamagedError):
            opened(damaged).check()
