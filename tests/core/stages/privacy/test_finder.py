import json
from unittest import mock

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import privacy
from benchmarks.data import records
from lake_core.settings.privacy import PiiSettings
from lake_core.stages.privacy import finder, gates, scan
from lake_core.stages.privacy.recognizers import phones
from lake_core.stages.privacy.redaction import Redactor
from tests.support import public_data
from tests.support.personal_data import awkward_texts


@settings(max_examples=200)
@given(st.lists(awkward_texts, min_size=2, max_size=6))
def test_the_scan_loses_nothing_that_whole_texts_give(texts):
    values = pa.array(texts)[1:]
    scanned, whole = finder.find_built_in(values), finder.find_built_in(values, finder.whole_texts)
    assert [set(scanned[row]) for row in range(len(values))] == [set(whole[row]) for row in range(len(values))]


FIGURES = st.sampled_from(
    [
        *("4111111111111111", "4111 1111 1111 1111", "3782-822463-10005", "501800000009", "536-90-4399", "536 90 4399"),
        *("536904399", "(212) 555-0132", "212.555.0132", "020 7946 0958", "+44 20 7946 0958", "5550132", "555 0132"),
        *("93.184.216.34", "2606:2800:220:1::1", "2606:2800:220:1:248:1893:25c8:1946", "2026:10:11:12", "12.50", "7"),
        *("card", "CC", "SSN", "Tel.", "ＴＥＬ", "call", "(home)", "ТЕЛЕФОН", "appelez", "电话", "５５５０１３２"),
    ]
)


@settings(max_examples=300)
@given(
    st.lists(st.tuples(FIGURES | awkward_texts, st.sampled_from([" ", "\n", ": ", ", ", "\\n", "\xa0"])), max_size=14)
)
def test_gates_turn_away_no_finding(parts):
    values = pa.array(["".join(part + gap for part, gap in parts)])
    with mock.patch.object(gates, "WORTHWHILE_BYTES", 0):
        gated = finder.find_built_in(values)
    assert set(gated[0]) == set(finder.find_built_in(values, finder.whole_texts)[0])


def test_a_table_of_figures_reaches_no_recognizer_but_for_the_row_with_a_phone():
    rows = [f"2024-01-{1 + row % 28:02},{row * 7919 + 10**7},{row}.25 {row}.5 1.75 9.5\n" for row in range(3000)]
    values = pa.array(["".join(rows) + "(212) 555-0132"])
    windows = finder.candidates(values)
    passed = gates.open_gates(values, windows, dict.fromkeys(range(scan.FAMILIES), ((phones.GATE,),)))
    assert len(windows) > 3000 and 0 < (passed > 0).sum() < 9
    assert [found.kind for found in finder.find_built_in(values)[0]] == ["PHONE_NUMBER"]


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
