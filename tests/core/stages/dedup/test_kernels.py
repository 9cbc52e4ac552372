import hashlib

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lake_core.stages.dedup import bands, minhash
from lake_core.stages.dedup.bands import Banding, choose_banding
from lake_core.stages.dedup.greedy import jaccard
from lake_core.stages.dedup.policy import Signatures
from lake_core.stages.dedup.words import word_hashes
from lake_format.storage import LocalStore
from tests.support.similarity import reference_shingles, reference_words

AWKWARD = st.text("aAbB1 ,.\n_ΣσςİßＡﬁ½™é e\u0301\u00a0中文あก\u0e34한\u1112\u1161\U00020000😀", max_size=40)


@given(st.lists(AWKWARD | st.text(max_size=30), max_size=6))
def test_words_hash_alike_exactly_when_the_reference_finds_them_alike(texts):
    hashes, offsets = word_hashes(pa.array(["skipped", *texts]).slice(1))
    words = [reference_words(text) for text in texts]
    assert np.diff(offsets).tolist() == [len(own) for own in words]
    pairs = set(zip((word for own in words for word in own), hashes.tolist(), strict=True))
    assert len(pairs) == len({word for word, _ in pairs}) == len({value for _, value in pairs})


@given(st.lists(st.lists(st.sampled_from("ab"), max_size=30).map(" ".join), min_size=1, max_size=4))
def test_shingle_sets_are_sorted_and_as_large_as_the_reference(texts):
    values, offsets = minhash.shingle_sets(pa.array(texts))
    for row, text in enumerate(texts):
        own = values[offsets[row] : offsets[row + 1]].tolist()
        assert own == sorted(set(own))
        assert len(own) == len(reference_shingles(text))


def test_signatures_equal_datasketch_bit_for_bit():
    from datasketch import MinHash

    values = np.random.default_rng(0).integers(0, 1 << 64, 700, np.uint64)
    offsets = np.array([0, 1, 1, 130, 700])
    for row, signature in enumerate(minhash.signatures(values, offsets)):
        expected = MinHash(num_perm=128, hashfunc=lambda value: value & 0xFFFFFFFF, scheme="affine32")
        for value in values[offsets[row] : offsets[row + 1]].tolist():
            expected.update(value)
        assert signature.tolist() == expected.hashvalues.tolist()


def test_datasketch_chooses_bands_for_recall_and_the_choice_is_remembered(tmp_path):
    store = LocalStore(tmp_path)
    assert choose_banding(0.8, store) == Banding(18, 7)
    assert Banding(18, 7).recall(0.8) == pytest.approx(0.985, abs=0.001)
    assert choose_banding(0.7, store).recall(0.7) > 0.95
    [marker] = store.list()
    store.write(marker.key, b'{"bands": 2, "rows": 3}')
    assert choose_banding(0.7, store) == Banding(2, 3)


@given(st.sets(st.integers(0, 20)), st.sets(st.integers(0, 20)), st.sampled_from([0.3, 0.5, 0.8, 1.0]))
def test_jaccard_is_exact_at_or_above_the_threshold_and_zero_below(one, other, threshold):
    exact = len(one & other) / max(len(one | other), 1)
    found = jaccard(np.array(sorted(one), np.uint64), np.array(sorted(other), np.uint64), threshold)
    assert found == (exact if exact >= threshold else 0)


def test_band_keys_change_only_with_the_stage_version():
    keys = minhash.band_keys(pa.array(["One two, THREE four five six 七八", "too short"]), Banding(18, 7))
    assert not keys[1].any()
    assert (Signatures.version, hashlib.sha256(keys.tobytes()).hexdigest()[:16]) == (2, "df73061f8bcf66ee")


def test_the_default_banding_is_datasketchs_choice(tmp_path, monkeypatch):
    usual = bands.choose_banding(0.8, LocalStore(tmp_path))
    monkeypatch.setattr(bands, "_USUAL", {})
    assert bands.choose_banding(0.8, LocalStore(tmp_path)) == usual
