"""Data made from data, through whole commands and Dagster."""

import asyncio
import subprocess
import threading
from collections import Counter

import dagster as dg

from lake_app.wiring import lake_definitions
from tests.support.deriving import generating, pages, rewritten, with_derived
from tests.support.erasing import reproduced, train
from tests.support.lakes import lake_command
from tests.support.model_server import serving
from tests.support.openlineage import models_below, written_events


def test_a_build_that_is_killed_three_times_sends_no_finished_request_again(box):
    finished, stalled = Counter(), threading.Event()

    async def answer(prompt):
        if len(finished) >= allowed:
            if server.in_flight == 4:  # each has the place of a request whose answer is stored
                stalled.set()
            await asyncio.sleep(600)
        finished[prompt] += 1
        return rewritten(prompt)

    with serving(answer) as server:
        generating(box, server, in_flight=4).land("pages", pages(30))
        box.build()
        for allowed in (5, 12, 20):
            with subprocess.Popen(lake_command("--lake", box.folder, "build", "--workers", 1)) as build:
                has_stalled = stalled.wait(300)
                build.kill()
            assert has_stalled and len(finished) == allowed
            stalled.clear()
        allowed = 100
        assert box.build("out").documents == 30
    assert set(finished.values()) == {1} and reproduced(box, "out")["same"]


def test_a_parent_is_an_edge_in_the_asset_graph_and_in_openlineage(box):
    with_derived(box, {"stages": "mine.py:backwards"}).land("pages", pages(6))
    assert box.cli("build", "--workers", 1).status == 0
    train(box, "out", "student")
    assert box.cli("build", "--workers", 1).status == 0

    graph = lake_definitions(box.folder).resolve_asset_graph()
    [model] = [key for key in graph.get_all_asset_keys() if key.path[-1] == "student"]
    assert dg.AssetKey(["web", "published"]) in graph.get_ancestor_asset_keys(model)
    assert models_below(written_events(box.folder), "pages") == ["student"]
