import numpy as np
import pytest

from lake_core.questions import seen, trace
from lake_reader import training_run, watch
from tests.support.versions import EOS

SHAPE = {"seq_len": 32, "global_batch": 4, "seed": 7}


def owners(zone, batch):
    return {zone.owner[token] for token in batch[batch != EOS].tolist()}


@pytest.mark.parametrize("ref", ["web@1", "both@1"])
def test_seen_names_exactly_the_documents_in_the_batches_of_all_ranks(box, zone, ref):
    zone.publish("code", [zone.rows(30, "code")])
    zone.mix("both", {"web@1": 0.6, "code@1": 0.4})
    ranks = []
    for rank in range(2):
        with training_run("train", box.folder, run_id="one") as run:
            ranks.append(list(run.open(ref).tokens(**SHAPE, epochs=2, rank=rank, world_size=2)))
            next(run.open("web@1").tokens(**SHAPE, split="validation"))
            run.log_model("tiny", step=len(ranks[0]))
    read = [owners(zone, np.concatenate(batches)) for batches in zip(*ranks, strict=True)]
    for step in range(0, len(read), 6):
        assert sorted(seen(box.lake, "tiny", step)["ids"]) == sorted(read[step])
    answer = box.cli("seen", "train", "--step", "3-9", "--json").json
    assert sorted(answer["ids"]) == sorted(set().union(*read[3:10]))
    texts = {row["id"]: (row["source"], row["text"]) for row in box.rows(ref)}
    assert all((one["source"], one["preview"]) == texts[one["id"]] for one in answer["documents"])
    assert set(seen(box.lake, "one", 0, split="validation")["ids"]).isdisjoint(set().union(*read))


def test_a_trace_says_whether_the_run_got_as_far_as_a_document(box, zone):
    with training_run("train", box.folder) as run:
        stream = run.open("web").tokens(**SHAPE)
        early = owners(zone, next(stream))
        run.log_model("early", step=1)
        late = set().union(*(owners(zone, next(stream)) for _ in range(5))) - early
        run.log_model("late", step=6)
    for ids, read, models in [
        (early, True, ["early", "late"]),
        (late, True, ["late"]),
        (set(zone.owner.values()) - early - late, False, []),
    ]:
        answer = trace(box.lake, id=min(ids))
        assert ([one["read"] for one in answer["reads"]], answer["models_that_read"]) == ([read], models)


def test_a_job_that_never_ended_still_answers_for_its_later_steps(box, zone):
    stream = training_run("killed", box.folder).open("web").tokens(**SHAPE)
    read = [owners(zone, next(stream)) for _ in range(4)]
    result = box.cli("seen", "killed", "--step", "3", "--json")
    assert set(result.json["ids"]) == read[3]
    assert "may have gone further" in result.err
    assert trace(box.lake, id=min(read[3]))["reads"][0]["read"] is None


def test_a_model_from_a_resume_under_a_new_id_answers_for_the_first_steps(box, zone):
    read = []
    for start in (0, 3):
        with training_run("train", box.folder) as run:
            stream = run.open("web").tokens(**SHAPE, start_step=start)
            read += [owners(zone, next(stream)) for _ in range(3)]
            if start:
                run.log_model("tiny", step=6)
    assert [set(seen(box.lake, "tiny", step)["ids"]) for step in (1, 4)] == [read[1], read[4]]
    assert set(seen(box.lake, "tiny", 1, 4)["ids"]) == set().union(*read[1:5])


@pytest.mark.parametrize("by_itself", [True, False])
def test_a_switch_to_a_successor_is_recorded_and_the_withdrawn_version_still_answers(box, zone, monkeypatch, by_itself):
    monkeypatch.setattr(watch, "TRUST_SECONDS", 0)
    with training_run("train", box.folder) as run:
        stream = run.open("web@1").tokens(**SHAPE, follow_erasures=True)
        read = [owners(zone, next(stream)) for _ in range(3)]
        erased = min(read[0])
        zone.erase("web@1", [erased])
        if not by_itself:
            stream.close()
            stream = run.open("web@2").tokens(**SHAPE, start_step=3)
        read += [owners(zone, next(stream)) for _ in range(3)]
        run.log_model("tiny", step=6)
    [record] = trace(box.lake, model="tiny")["records"]
    streams = [(s["version"], s["start"], s["stop"], s["succeeds"]) for s in record["streams"]]
    assert streams == [("web@1", 0, 3, None), ("web@2", 3, 6, "web@1")]
    assert [set(seen(box.lake, "tiny", step)["ids"]) for step in range(6)] == read
    assert [one["id"] for one in seen(box.lake, "tiny", 0)["documents"] if one["preview"] is None] == [erased]
    answer = trace(box.lake, id=erased)
    assert (answer["versions"], answer["models_that_read"]) == (["web@1"], ["tiny"])
