"""Both engines behave alike."""

import pytest

from lake_core.base.tasks import TaskError
from lake_core.engine.pool import ProcessPool
from lake_core.engine.ray_engine import RayEngine
from lake_format.errors import DamagedError
from tests.support.ray_tasks import Held, Square, Variable
from tests.support.tasks import Die, Fail, run


@pytest.fixture(scope="module", params=["local", "ray"])
def engine(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("LAKE_DEBUG", raising=False)
        if request.param == "ray":
            for name, value in request.getfixturevalue("ray_nodes").environment.items():
                patch.setenv(name, value)
        with RayEngine(None) if request.param == "ray" else ProcessPool(2) as engine:
            yield engine


def test_results_come_in_the_order_of_the_tasks(engine):
    assert engine.workers == 2
    assert engine.map("squares", run, [Square(n) for n in range(50)]) == [n * n for n in range(50)]


def test_a_worker_uses_one_thread(engine):
    assert engine.map("threads", run, [Variable("OMP_NUM_THREADS"), Variable("RAYON_NUM_THREADS")]) == ["1", "1"]


def test_an_expected_failure_keeps_its_kind_and_stops_the_other_tasks(engine, tmp_path):
    with pytest.raises(DamagedError, match="A shard is damaged"):
        engine.map(
            "failing",
            run,
            [Fail(DamagedError("A shard is damaged.")), Held(tmp_path, Square(1)), Held(tmp_path, Square(2))],
        )
    assert engine.map("after", run, [Square(3), Square(4)]) == [9, 16]  # both cores are free again


def test_an_unexpected_failure_is_reported_without_its_message(engine):
    with pytest.raises(TaskError, match="failed with KeyError") as caught:
        engine.map("failing", run, [Fail(KeyError("private words"))])
    assert "private words" not in str(caught.value)


def test_a_task_whose_worker_dies_once_runs_again(engine, tmp_path):
    assert engine.map("dying", run, [Die(tmp_path / "once"), Square(2)]) == ["survived", 4]


def test_a_task_that_kills_its_worker_twice_is_named(engine):
    with pytest.raises(TaskError, match=r"died twice .* on \w+ \(the fatal chunk\)"):
        engine.map("dying", run, [Die(None)])
