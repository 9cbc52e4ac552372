import os

import psutil
import pytest

from lake_core.engine.base import TaskError
from lake_core.engine.pool import ProcessPool
from lake_format.errors import SettingsError
from tests.support.tasks import Die, Fail, Identify


def workers():
    return [child for child in psutil.Process().children() if "lake_core.engine.worker" in child.cmdline()]


def test_results_come_in_the_order_of_the_tasks_from_every_worker_and_none_is_left():
    with ProcessPool(2) as pool:
        results = pool.run("work", [Identify(number) for number in range(6)])
        assert len(workers()) == 2
    assert [number for number, _ in results] == list(range(6))
    assert len({pid for _, pid in results} - {os.getpid()}) == 2
    assert not workers()


def test_a_task_whose_worker_dies_runs_again_and_fails_clearly_the_second_time(tmp_path):
    with ProcessPool(2) as pool:
        assert pool.run("work", [Die(tmp_path / "once"), Identify(1)])[0] == "survived"
        with pytest.raises(TaskError, match=r"died twice \(SIGKILL\) on the fatal unit"):
            pool.run("work", [Die(None), Identify(1)])
        assert pool.run("work", [Identify(2)])[0][0] == 2


def test_an_unexpected_error_does_not_carry_its_message_and_an_expected_one_does(monkeypatch):
    monkeypatch.delenv("LAKE_DEBUG", raising=False)
    with ProcessPool(1) as pool:
        with pytest.raises(TaskError, match="KeyError") as raised:
            pool.run("work", [Fail(KeyError("a private sentence"))])
        assert "private" not in str(raised.value)
        with pytest.raises(SettingsError, match="the cause"):
            pool.run("work", [Fail(SettingsError("the cause"))])
