"""The paths that billions of documents take: relays, rounds between partitions, and the band index."""

import shutil

import numpy as np
import pyarrow as pa
import pytest

from lake_core.base import shuffle
from lake_core.base.tasks import InlineEngine
from lake_core.engine.choice import make_engine
from lake_core.stages.dedup import buckets, candidates, copies, index, signatures, verification
from lake_format.storage import LocalStore
from tests.support.copies import assert_as_the_reference, boilerplate, chain, land_in_turns, plain_licences
from tests.support.engines import Counting
from tests.support.lakes import articles
from tests.support.scaling import scale_down

pytestmark = pytest.mark.slow

UNFILTERED = {"a": {"quality": "none"}}


@pytest.mark.parametrize(("documents", "stepwise"), [(None, False), (25, False), (25, True)])
@pytest.mark.parametrize("corpus", [plain_licences, chain, boilerplate])
def test_decisions_equal_the_sequential_reference(box, monkeypatch, corpus, documents, stepwise):
    texts, engine = [*corpus(), "each drop", "has a text", "of its own"], Counting()
    if documents:
        scale_down(monkeypatch.setattr, documents * (4 if corpus is plain_licences else 1))
    land_in_turns(box.configure(UNFILTERED), texts, build=stepwise, engine=engine)
    assert_as_the_reference(box, texts)
    assert any(label.startswith("near_dedup") and "relay" in label for label in engine.tasks) == bool(documents)


def test_worker_processes_decide_alike(box, monkeypatch):
    scale_down(monkeypatch.setattr, 25)
    with make_engine(box.configure(UNFILTERED).lake.settings, 2) as engine:
        land_in_turns(box, texts := boilerplate() + chain(), engine=engine)
    assert_as_the_reference(box, texts)


class KilledError(Exception):
    pass


class Dying(Counting):
    """It ends halfway through the nth step of near dedup."""

    def __init__(self, step):
        super().__init__()
        self.left = step

    def _run(self, label, tasks, *needs):
        self.left -= label.startswith("near_dedup") and "relay" not in label
        if self.left < 0:
            super()._run(label, tasks[: len(tasks) // 2], *needs)
            raise KilledError(label.partition(": ")[2])
        return super()._run(label, tasks, *needs)


def test_a_build_that_dies_in_any_step_goes_on_to_the_same_decisions(box, monkeypatch):
    scale_down(monkeypatch.setattr, 30, fan=256)
    monkeypatch.setattr(copies, "_REPLICAS", 100)  # or it would take dozens of rounds
    texts, steps = boilerplate(120) + chain(60), []
    box.configure(UNFILTERED).land("a", texts[::2], "d0")
    box.build()
    box.land("a", texts[1::2], "d1")
    while box.lake.published.numbers("web") == [1]:
        try:
            box.build(engine=Dying(len(steps)))
        except KilledError as error:
            steps.append(str(error))
    assert {"signatures", "buckets", "candidates", "verification", "heads", "verdicts", "index", "decisions"} < set(
        steps
    )
    assert steps.count("replicas") > 1
    assert_as_the_reference(box, texts, drops=2)


def test_one_text_many_times_is_shared_out_among_partitions(box, monkeypatch):
    scale_down(monkeypatch.setattr, 100)
    held, opened = [], verification._Partition.__init__

    def counting(partition, *tables):
        opened(partition, *tables)
        held.append(len(partition.table))

    monkeypatch.setattr(verification._Partition, "__init__", counting)
    box.configure(UNFILTERED).land("a", articles(1, paragraphs=1) * 2000)
    assert box.build().documents == 1
    assert max(held) < 300


def test_ids_that_agree_in_64_bits_are_both_kept(box, monkeypatch):
    whole = signatures.id_numbers
    for module in (signatures, candidates):
        monkeypatch.setattr(module, "id_numbers", lambda ids: whole(ids) * np.array([0, 1], np.uint64) + np.uint64(8))
    box.configure(UNFILTERED).land("a", ["one", "two", "one", "three"])
    box.build()
    assert box.texts() == ["one", "three", "two"]


def test_a_new_drop_spreads_only_its_own_keys(box, monkeypatch):
    old = articles(30)
    box.land("a", old)
    box.build()
    box.land("a", [f"{old[3]} Updated.", *articles(2, seed=1)], "d2")
    spread, read = set(), buckets.read_keys
    monkeypatch.setattr(buckets, "read_keys", lambda *given: spread.add(given[1].chunk.drop) or read(*given))
    assert (box.build().documents, spread) == (32, {"d2"})


@pytest.mark.parametrize("harm", ["lost", "altered", "all lost"])
def test_a_damaged_index_is_made_again(box, harm):
    old = articles(30)
    box.land("a", old)
    box.build()
    for path in (box.folder / "curated" / index.FOLDER).glob("*/*/*"):
        path.write_bytes(path.read_bytes()[:-9] + bytes(9)) if harm == "altered" else path.unlink()
    if harm == "all lost":
        shutil.rmtree(box.folder / "curated" / index.FOLDER)
    box.land("a", [f"{text} Updated." for text in old], "d2")
    assert box.build().documents == 30


@pytest.mark.parametrize(("senders", "parts"), [(1, 1), (4, 40), (40, 4), (17, 23), (70, 70)])
def test_relays_bring_each_row_to_its_part_in_the_order_of_the_senders(tmp_path, monkeypatch, senders, parts):
    monkeypatch.setattr(shuffle, "FAN", 4)
    moving = shuffle.Shuffle.between(LocalStore(tmp_path, durable=False), "rows", senders, parts)
    targets = np.random.default_rng(0).integers(parts, size=(senders, 9))
    for sender, own in enumerate(targets):
        moving.send(sender, pa.table({"row": np.arange(9) + 9 * sender}), own)
    for relays in moving.relays():
        InlineEngine().map("relay", moving.relay, relays)
    for part in range(parts):
        received = moving.receive(part, pa.schema({"row": pa.int64()}))
        assert received["row"].to_pylist() == np.flatnonzero(targets == part).tolist()
