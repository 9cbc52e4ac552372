"""Streams, and the record of what they read, when documents are erased and versions withdrawn."""

from itertools import islice

import numpy as np
import pytest

from lake_format.errors import WithdrawnError
from lake_reader import open_version, watch
from lake_reader.seen import documents_in_steps, steps_of_document
from lake_reader.settings import StreamSettings
from tests.support.versions import EOS, make_rows

SHAPE = {"seq_len": 32, "global_batch": 6, "seed": 3}


@pytest.fixture(params=["web", "prod"])
def dataset(request, zone):
    zone.publish("code", [zone.rows(40, "code")])
    zone.mix("prod", {"web@1": 0.8, "code@1": 0.2})
    return request.param


@pytest.fixture
def watchful(monkeypatch):
    monkeypatch.setattr(watch, "TRUST_SECONDS", -1)


def erase(zone, ids, number=1):
    zone.erase(f"web@{number}", ids)
    zone.mix("prod", {f"web@{number + 1}": 0.8, "code@1": 0.2}, predecessors=tuple(range(1, number + 1)))
    zone.withdraw(f"prod@{number}", f"prod@{number + 1}")


def blanked(zone, batches, ids):
    return np.where(np.isin(batches, [token for token, id in zone.owner.items() if id in ids]), EOS, batches)


def some_ids(zone):
    """All of the first shard, and a scattering of the others."""
    ids = [id for id, source in zone.source_of.items() if source != "code"]
    return {*ids[:80], *ids[::7]}


def test_a_successor_resumes_with_the_old_batches_less_the_erased_tokens(zone, dataset):
    version, ids = open_version(f"{dataset}@1", zone.url), some_ids(zone)
    old, stream = np.stack(list(version.tokens(**SHAPE, epochs=2))), version.tokens(**SHAPE, epochs=2)
    list(islice(stream, 9))
    erase(zone, set(sorted(ids)[::2]))
    erase(zone, ids, 2)
    with pytest.raises(WithdrawnError, match=f"a request to erase. Use its successor, {dataset}@3"):
        open_version(f"{dataset}@1", zone.url)
    resumed = open_version(f"{dataset}@3", zone.url).tokens(**SHAPE, epochs=2)
    resumed.load_state_dict(stream.state_dict())
    assert np.array_equal(list(resumed), blanked(zone, old[9:], ids))


def test_a_running_stream_learns_of_a_withdrawal_in_the_background(zone, dataset, monkeypatch):
    stream = open_version(f"{dataset}@1", zone.url).tokens(**SHAPE, epochs=None)
    next(stream)
    zone.withdraw("web@1")
    monkeypatch.setattr(watch, "POLL_SECONDS", 0.01)
    monkeypatch.setattr(watch, "TRUST_SECONDS", 1e9)
    with pytest.raises(WithdrawnError, match="web@1 was withdrawn"):
        sum(1 for _ in islice(stream, 500_000))


def test_following_erasures_moves_on_and_tells_the_observer(zone, dataset, watchful):
    events = []

    class Observer:
        def __getattr__(self, event):
            return lambda *values: events.append((event, *(getattr(value, "name", value) for value in values)))

    version, ids = open_version(f"{dataset}@1", zone.url), some_ids(zone)
    old, stream = (
        np.stack(list(version.tokens(**SHAPE))),
        version._observed_by(Observer).tokens(**SHAPE, follow_erasures=True),
    )
    list(islice(stream, 4))
    erase(zone, ids)
    assert np.array_equal(list(stream), blanked(zone, old[4:], ids)) and stream.version == f"{dataset}@2"
    assert [event for event in events if event[0] != "progressed"] == [
        ("started", f"{dataset}@1", StreamSettings(**SHAPE), 0, 0, 1),
        ("switched", f"{dataset}@2", 4),
        ("closed", len(old)),
    ]


def test_a_deleted_shard_is_taken_for_the_erasure_that_it_is(zone):
    stream = open_version("web@1", zone.url).tokens(32, 1, epochs=None, follow_erasures=True)
    next(stream)
    zone.erase("web@1", some_ids(zone))
    assert any(stream.version == "web@2" for _ in islice(stream, 50_000))


def test_there_is_no_following_without_a_successor(zone, dataset, watchful):
    stream = open_version(f"{dataset}@1", zone.url).tokens(**SHAPE, follow_erasures=True)
    next(stream)
    zone.withdraw("web@1")
    with pytest.raises(WithdrawnError, match="no successor"):
        next(stream)


@pytest.mark.parametrize("number", [1, 2])
def test_indexes_say_exactly_which_documents_each_step_read(zone, number):
    # No end-of-text tokens here, so that every token but a hole's says whose it is.
    owners = {}
    for dataset, count in (("long", 18), ("short", 1)):
        tables = []
        for _ in range(count):
            documents = [range(len(owners) + 1 + 50 * i, len(owners) + 3 + 50 * i + 3 * i) for i in range(16)]
            tables.append(make_rows(documents, dataset))
            owners |= dict.fromkeys(range(len(owners) + 1, len(owners) + 801))
            for row in tables[-1].to_pylist():
                owners |= dict.fromkeys(np.frombuffer(row["tokens"], "<u4").tolist(), (row["id"], dataset))
        zone.publish(dataset, tables, group_bytes=512)
    everyone = sorted(set(owners.values()) - {None})
    if number == 2:
        zone.erase("long@1", [id for id, _ in everyone[::3]])
    manifest, settings = zone.mix("both", {f"long@{number}": 0.72, "short@1": 0.28}), StreamSettings(**SHAPE)
    batches = open_version("both@1", zone.url).tokens(**SHAPE, epochs=2)
    read = [{owners[token] for token in batch[batch != EOS]} for batch in batches]
    zone.withdraw("both@1")
    for dataset in ("long", "short"):
        zone.store.delete_folder(f"{dataset}/shards")

    for steps in [*(range(step, step + 1) for step in range(0, len(read), 5)), range(7, 30), range(0)]:
        found = documents_in_steps(zone.published, manifest, settings, steps).to_pylist()
        assert sorted((r["id"], r["source"]) for r in found) == sorted(set().union(*read[steps.start : steps.stop]))
        assert all(r["version"] == {"long": f"long@{number}", "short": "short@1"}[r["source"]] for r in found)
    for document in everyone[::10] + [d for d in everyone if d[1] == "short"]:
        expected = [step for step in range(3, len(read)) if document in read[step]]
        assert steps_of_document(zone.published, manifest, settings, document[0], range(3, len(read))) == expected
