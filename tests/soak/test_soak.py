"""A short soak, and the faults that long ones have found. benchmarks/soak.py runs long ones."""

from collections import Counter
from unittest import mock

import pytest

from lake_core.history.log import History
from lake_core.lake import Lake
from lake_format.errors import StorageError
from tests.support.erasing import train
from tests.support.lakes import articles
from tests.support.soak.machine import Machine
from tests.support.soak.promises import BrokenPromiseError

ERASE = ("erase", "--containing", "Zephyrine", "--reason", "asked", "--yes")


@pytest.mark.forks
def test_a_few_lives_under_faults_break_no_promise(tmp_path):
    counts = Counter()
    for seed in range(3):
        machine = Machine(tmp_path / str(seed), seed)
        for _ in range(25):
            machine.step()
        counts += machine.counts
    assert counts["faults"] >= 10 and counts["erase"] and counts["at once"]


@pytest.mark.forks
def test_it_notices_an_erasure_that_leaves_the_stage_outputs(tmp_path):
    machine = Machine(tmp_path, 1)
    with (
        mock.patch("lake_core.erasure.execution.erase_from_layers", lambda *_: {}),
        pytest.raises(BrokenPromiseError, match=r"Promise [36]"),
    ):
        for _ in range(60):
            machine.step()


@pytest.fixture
def built(box):
    first, *rest = articles(8)
    box.land("news", [f"{first} Signed by Zephyrine.", *rest])
    box.build()
    return box


def test_gc_that_waited_for_a_writer_who_died_keeps_its_version(built):
    in_use, finish = Lake.in_use, History._finish

    def dying(history, entry, *rest):
        if entry.fact.action == "publish":
            raise StorageError("The disk failed.")
        finish(history, entry, *rest)

    def after_another_writer(lake, *, exclusive=False):
        with mock.patch.object(Lake, "in_use", in_use), mock.patch.object(History, "_finish", dying):
            assert built.cli(*ERASE).status == 1
        return in_use(lake, exclusive=exclusive)

    with mock.patch.object(Lake, "in_use", after_another_writer):
        assert built.cli("gc", "--yes").status == 0
    assert len(built.rows("web@2")) == 7


def test_verify_tells_an_unfinished_erasure_from_damage(built):
    with mock.patch("lake_core.erasure.execution._rewrite", side_effect=StorageError("The disk failed.")):
        assert built.cli(*ERASE).status == 1
    found = built.cli("verify", "web@2")
    assert found.status == 1 and "Erasure 000001 is not finished" in found.err and "damaged" not in found.out
    assert built.cli("build").status == built.cli("verify", "web@2").status == 0


def test_a_model_is_traced_though_its_version_s_writer_died_before_the_catalog_had_it(built):
    built.land("news", articles(3, seed=1), "d2")
    with mock.patch("lake_core.publishing.commit.derive", side_effect=StorageError("The disk failed.")):
        assert built.cli("build").status == 1
    train(built, "web@2", "tiny")
    assert built.cli("trace", "--source", "news", "--json").json["models"] == ["tiny"]
