import os

import psutil
import pytest

from lake_core.base.tasks import TaskError
from lake_core.engine.pool import ProcessPool
from lake_format.errors import SettingsError
from tests.support.tasks import Die, Fail, Identify, Meet, StallAllButFirst, run


@pytest.fixture
def workers():
    """Lists the processes that the test has started, with those that are dead and were not waited for."""
    earlier = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - earlier


def test_results_come_in_the_order_of_the_tasks_from_every_worker_and_none_is_left(tmp_path, workers):
    with ProcessPool(2) as pool:
        pids = pool.map("work", run, [Meet(tmp_path, 2)] * 2)
        results = pool.map("work", run, [Identify(number) for number in range(6)])
        assert len(workers()) == 2
    assert [number for number, _ in results] == list(range(6))
    assert {pid for _, pid in results} == set(pids) - {os.getpid()}
    assert not workers()


def test_no_task_waits_for_a_worker_that_is_slow_to_start(tmp_path, workers):
    with ProcessPool(2) as pool:
        pool.start(StallAllButFirst(tmp_path / "first").run)
        pool.map("work", run, [Identify(0)])
        results = pool.map("work", run, [Identify(number) for number in range(4)])
        assert len(workers()) == 2
    assert len({pid for _, pid in results}) == 1
    assert not workers()


def test_a_preload_that_kills_its_worker_is_given_up():
    with ProcessPool(1) as pool:
        pool.start(Die(None).run)
        assert pool.map("work", run, [Identify(7)])[0][0] == 7


def test_a_chore_is_done_once_while_the_last_task_runs(tmp_path):
    done = []
    with ProcessPool(1) as pool:
        pool.when_idle(lambda: done.append((tmp_path / "driver").touch()))
        pool.map("work", run, [Identify(0), Meet(tmp_path, 2)])
        pool.map("work", run, [Identify(1)])
    assert len(done) == 1


def test_a_task_whose_worker_dies_runs_again_and_fails_clearly_the_second_time(tmp_path):
    with ProcessPool(2) as pool:
        assert pool.map("work", run, [Die(tmp_path / "once"), Identify(1)])[0] == "survived"
        with pytest.raises(TaskError, match=r"died twice \(SIGKILL\) on \w+ \(the fatal chunk\)"):
            pool.map("work", run, [Die(None), Identify(1)])
        assert pool.map("work", run, [Identify(2)])[0][0] == 2


def test_an_unexpected_error_does_not_carry_its_message_and_an_expected_one_does(monkeypatch):
    monkeypatch.delenv("LAKE_DEBUG", raising=False)
    with ProcessPool(1) as pool:
        with pytest.raises(TaskError, match="KeyError") as raised:
            pool.map("work", run, [Fail(KeyError("a private sentence"))])
        assert "private" not in str(raised.value)
        with pytest.raises(SettingsError, match="the cause"):
            pool.map("work", run, [Fail(SettingsError("the cause"))])
