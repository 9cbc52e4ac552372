"""Phases, continuing a run, upsampling and what parts share, from lake.yaml to batches and back."""

from collections import Counter
from itertools import islice

import numpy as np
import pytest

from lake_core.erasure.selectors import Choices
from lake_core.questions import seen, trace
from lake_format.errors import LakeError, SettingsError, UsageError
from lake_reader import open_version, training_run
from tests.support.erasing import erase, problems, reproduced
from tests.support.lakes import articles

pytestmark = pytest.mark.slow

DATASETS = {"web": {"sources": ["news"]}, "code": {"sources": ["repos"]}, "math": {"sources": ["sums"]}}
SHAPE = {"seq_len": 64, "global_batch": 4, "seed": 5}


@pytest.fixture
def mixing(box):
    def configure(**mixes):
        return box.configure(datasets=DATASETS, top={"mixes": mixes})

    configure()
    for name, count in (("web", 30), ("code", 12), ("math", 2)):
        box.land(DATASETS[name]["sources"][0], articles(count, seed=name))
        box.build(name)
    return configure


def batches(box, ref, steps=None, **options):
    return np.stack(list(islice(open_version(ref, box.folder).tokens(**SHAPE | options), steps)))


def test_phases_are_shown_warned_of_and_kept_by_an_erasure(mixing):
    phases = [
        {"tokens": "20k", "weights": {"web@1": 7, "code": 3}},
        {"tokens": "30k", "weights": {"web": 1, "math": 1}},
    ]
    box = mixing(prod={"phases": phases})
    built = box.cli("build", "prod", "--workers", 1)
    assert built.status == 0 and "prod@1 reads math@1" in built.err and "code@1" not in built.err
    shown, tokens = box.cli("show", "prod", "--json").json, box.lake.published.manifest("math@1").tokens
    assert [phase["weights"] for phase in shown["phases"]] == [[0.7, 0.3, 0], [0.5, 0, 0.5]]
    assert shown["phases"][1]["epochs"][2] == shown["parts"][2]["epochs"] == 15_000 / tokens
    assert shown["shared_documents"] == 0 and "phase" in box.cli("show", "prod").out
    before, row = batches(box, "prod@1"), box.rows("code")[0]
    assert len(before) == 50_000 // 256
    erase(box, Choices(copies=False), id=row["id"])
    assert set(batches(box, "prod@2")[batches(box, "prod@2") != before]) <= {256}
    assert box.build("prod").name == "prod@2" and problems(box, "prod@2") == []
    erase(box, source="sums")
    assert [phase.weights for phase in box.lake.published.manifest("prod@3").phases] == [[0.7, 0.3], [1, 0]]


@pytest.mark.parametrize("ref", ["web@1", "prod@1"])
def test_a_mix_continues_a_run_with_no_replay(mixing, ref):
    mixes = {"prod": {"web": 0.6, "code": 0.4}}
    box = mixing(**mixes)
    box.build("prod")
    with training_run("first", box.folder) as run:
        stream = run.open(ref).tokens(**SHAPE)
        read, state = np.stack(list(islice(stream, 20))), stream.state_dict()
        next(stream)
        run.log_model("base", step=20)
    ending = {"continues": {"run": "base", "step": 20}, "phases": [{"tokens": 7680, "weights": {"math": 1, "web": 9}}]}
    mixing(**mixes, ending=ending).build("ending")

    assert np.array_equal(batches(box, "ending@1", 20, start_step=0), read)
    with training_run("second", box.folder) as run:
        resumed = run.open("ending@1").tokens(**SHAPE)
        assert (resumed.step, resumed.total_steps) == (20, 50)
        resumed.load_state_dict(state)
        with pytest.raises(UsageError, match="goes its own way at 20"):
            resumed.load_state_dict(stream.state_dict())
        rest = np.stack(list(resumed))
        run.log_model("final", step=50)
    assert max(Counter(row.tobytes() for row in np.concatenate([read, rest]).reshape(-1, 64)).values()) == 1
    assert {one["source"] for one in seen(box.lake, "final", 20, 49)["documents"]} == {"news", "sums"}
    assert {"web@1", "math@1"} <= set(trace(box.lake, model="final")["versions"])
    with pytest.raises(UsageError, match="`seed` was 5 and is now 0"):
        open_version("ending@1", box.folder).tokens(64, 4)

    erase(box, Choices(copies=False), id=box.rows("web")[0]["id"])
    assert box.build("ending").name == "ending@2" and problems(box, "ending@2") == []
    open_version("ending@2", box.folder).tokens(**SHAPE).load_state_dict(state)
    with pytest.raises(LakeError, match="has no step 99"):
        mixing(**mixes, ending=ending | {"continues": {"run": "first", "step": 100}}).build("ending")


@pytest.mark.parametrize(
    ("mix", "message"),
    [
        ({"web": 0}, r"mixes.prod.web: expected greater than 0"),
        ({"weights": {"web": 1}, "phases": [{"tokens": 5, "weights": {"web": 1}}]}, "either `weights` or `phases`"),
        ({"phases": [{"weights": {"web": 1}}]}, "`tokens` is required"),
        ({"phases": [{"tokens": 5, "weight": {"web": 1}}]}, "Did you mean `?weights"),
        ({"weights": {"web": 1}, "continues": {"run": "a", "step": 1}}, "needs `phases`"),
        ({"web": 1, "web@1": 1}, "named twice"),
    ],
)
def test_a_wrong_mix_is_explained(mixing, mix, message):
    with pytest.raises(SettingsError, match=message):
        mixing(prod=mix).build("prod")


def test_a_part_may_not_train_on_what_another_holds_out(box):
    def build(splits):
        datasets = {"a": {"splits": {"validation": 0.3}}, "b": {"splits": splits}}
        box.configure(datasets=datasets, top={"mixes": {"both": {"a": 1, "b": 1}}})
        return [box.build(name) for name in ("a", "b", "both")]

    box.land("news", articles(20))
    with pytest.raises(SettingsError, match="that a@1 holds out") as refused:
        build({})
    held = box.lake.published.manifest("a@1").counts["split"]["validation"]
    assert f"b@1 trains on {held} documents" in str(refused.value) and not box.lake.published.numbers("both")
    build({"validation": 0.3})
    assert box.cli("show", "both", "--json").json["shared_documents"] == 20
    with training_run("evaluating", box.folder) as run:
        streams = run.open("both@1").validation(64, 4)
        steps = sum(1 for _ in streams["news#2"])
    found = seen(box.lake, "evaluating", 0, steps - 1)["documents"]
    assert list(streams) == ["news#1", "news#2"] and len(found) == held
    assert all(one["preview"] and one["version"] == "b@2" for one in found)


def test_upsampling_reads_a_document_several_times_and_stores_it_once(box):
    texts = articles(12)
    box.configure(upsample="CASE WHEN url LIKE '%good%' THEN 3 ELSE 1 END", splits={"test": 0.2})
    box.land("news", [{"text": t, "url": f"https://example.com/{'good' * (n < 6)}{n}"} for n, t in enumerate(texts)])
    box.build()
    rows = box.rows()
    assert sorted(row["text"] for row in rows) == sorted(texts)
    assert all(row["repeats"] == (3 if "good" in row["url"] and row["split"] == "train" else 1) for row in rows)
    due = sum((Counter(row["text"].encode() * row["repeats"]) for row in rows if row["split"] == "train"), Counter())
    with training_run("run", box.folder) as run:
        read = np.ravel(list(run.open("web@1").tokens(1, 1)))
    assert Counter(read[read < 256].tolist()) == due
    thrice = next(row for row in rows if row["repeats"] == 3)
    assert trace(box.lake, id=thrice["id"])["reads"][0]["read"]
    assert box.cli("sql", "SELECT max(repeats) AS most FROM 'web@1'", "--json").out.count("3") == 1
    erase(box, Choices(copies=False), id=thrice["id"])
    assert (batches(box, "web@2", seq_len=1, global_batch=1, seed=0).ravel() != read).sum() == 3 * len(
        thrice["text"].encode()
    )
    assert problems(box, "web@2") == [] and reproduced(box, "web@2")["same"]


@pytest.mark.parametrize(
    ("upsample", "message"),
    [
        ("0", "gave 0"),
        ("1.5", "gave 1.5"),
        ("NULL", "gave NULL"),
        ("nope", "Write one SQL"),
        ("random()", "other rows"),
    ],
)
def test_a_wrong_upsample_is_explained(box, upsample, message):
    box.configure(upsample=upsample).land("news", articles(2))
    with pytest.raises(SettingsError, match=message):
        box.build()
