import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given

from lake_core.runtime.buffers import from_buffers
from lake_core.stages.filters import c4, characters, code, lines, words
from lake_core.stages.filters.characters import Texts
from lake_core.stages.filters.excerpts import excerpts
from tests.core.stages.filters import reference
from tests.core.stages.filters.samples import ARTICLE, awkward_batches, awkward_texts, real_texts


def assert_measures(found, expected):
    for row, values in enumerate(expected):
        assert {name: found[name][row] for name in values} == pytest.approx(values, nan_ok=True)


def assert_equal_to_reference(texts):
    array = pa.array(["neighbour.", *texts, "\nneighbour"])[1:-1]
    spans = Texts.of(array)
    assert_measures(words.measure_words(spans), map(reference.words, texts))
    assert_measures(lines.measure_lines(spans, 30), map(reference.lines, texts))
    assert_measures(code.measure_code(array), map(reference.code, texts))
    assert excerpts(array).to_pylist() == [reference.excerpt(text) for text in texts]
    for limits in ((3, 1000), (0, 12)):
        edited, expected = c4.edit_lines(spans, *limits), [reference.c4(text, *limits) for text in texts]
        assert from_buffers(edited.data, edited.offsets, pa.string()).to_pylist() == [text for text, _ in expected]
        assert list(edited.changed) == [text != after for text, (after, _) in zip(texts, expected, strict=True)]
        assert_measures(edited.measures, (measures for _, measures in expected))


@given(awkward_batches)
def test_kernels_equal_their_references_on_any_text(texts):
    assert_equal_to_reference(texts)


def test_kernels_equal_their_references_on_repetitive_text():
    assert_equal_to_reference(awkward_texts(500))


def test_kernels_equal_their_references_on_real_text():
    assert_equal_to_reference(real_texts())


def test_kernels_equal_their_references_on_characters_from_every_plane():
    codes = [code for code in [*range(0x3100), *range(0x3100, sys.maxunicode, 61)] if not 0xD800 <= code <= 0xDFFF]
    characters = "".join(map(chr, codes))
    assert_equal_to_reference([characters, " ".join(characters), "中" * 2000, "😀" * 1500])


def test_spaces_and_line_breaks_are_those_of_python():
    everything = [chr(code) for code in range(sys.maxunicode + 1)]
    spaces = [code for code, character in enumerate(everything) if character.isspace()]
    classes = characters.character_classes()
    assert list(np.flatnonzero(classes & characters.SPACE)) == spaces
    assert list(np.flatnonzero(classes & characters.LINE_BREAK)) == [c for c in spaces if chr(c).splitlines() == [""]]


def test_a_huge_text_is_counted_whole_and_searched_for_repeats_in_its_first_part(monkeypatch):
    monkeypatch.setattr(words, "MAX_TOKENS", 1000)
    monkeypatch.setattr(lines, "MAX_LINES", 60)
    text = (ARTICLE + "\n") * 100
    spans, whole = Texts.of(pa.array([text])), reference.words(text)
    found = words.measure_words(spans) | lines.measure_lines(spans, 30)
    assert (found["words"][0], found["filled_lines"][0]) == (whole["words"], 600)
    assert found["repeated_lines"][0] == 0.9
    assert found["repeated_10_grams"][0] == pytest.approx(whole["repeated_10_grams"], abs=0.1)
