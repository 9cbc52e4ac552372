import json

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import privacy
from benchmarks.data import records
from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy import finder
from lake_core.stages.privacy.redaction import Redactor
from tests.support import public_data
from tests.support.personal_data import awkward_texts


@settings(max_examples=200)
@given(st.lists(awkward_texts, min_size=2, max_size=6))
def test_the_scan_loses_nothing_that_whole_texts_give(texts):
    values = pa.array(texts)[1:]
    scanned, whole = finder.find_built_in(values), finder.find_built_in(values, finder.whole_texts)
    assert [set(scanned[row]) for row in range(len(values))] == [set(whole[row]) for row in range(len(values))]


def test_the_scan_loses_nothing_on_real_pages():
    public_data("web-text")
    lost, total = privacy.lost_by_the_scan([page["text"] for page in records("web-text")[::15]])
    assert (lost, total > 50) == (0, True)


def test_recall_meets_its_targets():
    public_data("pii")
    recall = privacy.recall(privacy.ours)
    for kind, target in privacy.TARGETS.items():
        found, total = recall[kind]
        assert 100 * found >= target * total > 0, kind


def test_phone_numbers_of_every_region_are_found():
    found, total = privacy.world_phones(privacy.ours)
    assert found >= 0.95 * total > 1000


def test_eval_items_are_left_alone():
    public_data("evals")
    assert privacy.changed_eval_items(privacy.ours) <= 2


def test_a_heap_of_candidates_is_read_once():
    text = "a@ 1234567 1.1.1 key=(at) %41 -----BEGIN PRIVATE KEY----- " * 2000
    windows = finder.candidates(pa.array([text]))
    assert (windows[:, 5] - windows[:, 2]).sum() < 30 * len(text)


@settings(max_examples=150)
@given(
    st.dictionaries(
        st.sampled_from(["time", "homePhone", "SSN", "card", "api_key"]) | awkward_texts,
        st.sampled_from([5550132, 536904399, 1700000000000, 4111111111111111]) | awkward_texts,
        max_size=2,
    ),
    st.booleans(),
)
def test_json_that_is_not_taken_apart_holds_nothing(value, escaped):
    values = pa.array([json.dumps(value, ensure_ascii=escaped)])
    # With a pattern of the user's own, every row is taken apart.
    thorough = Redactor(PiiSettings(patterns={"absent": "zzz"}), None)
    assert Redactor(PiiSettings(), None).redact_json(values) == thorough.redact_json(values)
