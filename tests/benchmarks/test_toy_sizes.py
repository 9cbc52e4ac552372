"""Benchmarks take hours, so nothing else would notice that one has stopped working."""

import importlib

import pytest

from benchmarks import __main__ as listed
from benchmarks import exchange
from tests.support import need_module


@pytest.mark.parametrize("name", [*listed.SPEED, *listed.ACCURACY])
def test_it_imports(name):
    need_module("ray")
    assert importlib.import_module(f"benchmarks.{name}").__doc__


def test_the_planner_for_ten_billion_documents_runs_on_ten_million(capsys):
    exchange.planned(10**7)
    assert capsys.readouterr().out.count("ranged reads") == 2
