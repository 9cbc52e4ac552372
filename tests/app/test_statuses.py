"""What Dagster's UI says of a lake, with the sensors paused: through its API, and in a browser."""

import re

from lake_reader import training_run
from tests.support.lakes import articles
from tests.support.ui import browser_page, running_ui

BY_RULES = {"heuristics", "opt_outs", "screened", "exact_dedup", "near_dedup"}
BY_RULES |= {"web/cross_source_dedup", "web/shards", "web/published"}
FRAGILE = """
from pathlib import Path
from lake_core.plugins import stage

@stage(edits=False)
def fragile(document, *, switch):
    assert not Path(switch).exists()
"""


def test_the_ui_shows_what_is_stale_failed_and_withdrawn_and_nothing_else(box):
    def configure(too_short):
        own = [{"stage": "mine.py:fragile", "settings": {"switch": str(switch)}}]
        box.configure(
            {"a": {"rules": {"too_short": too_short}}, "b": {"stages": own}}, top={"mixes": {"all": {"web": 1}}}
        )

    switch = box.folder / "broken"
    (box.folder / "mine.py").write_text(FRAGILE)
    configure(50)
    box.land("a", [*articles(3), *articles(1, seed=3, paragraphs=9)])
    box.land("b", articles(3, seed=1))
    assert box.cli("build", "--workers", 1).status == 0
    with training_run("baseline", box.folder) as run:
        next(run.open("web@1").tokens(128, 4))
        run.log_model("org/tiny", step=1)

    with running_ui(box.folder) as ui, browser_page() as page:
        graph = ui.until(lambda: "model/org/tiny" in (found := ui.graph()) and found)
        ui.pause_sensors()
        page.goto(ui.link)
        assert {"perplexity", "classifier", "web/selected", "web/decontaminated"}.isdisjoint(graph)
        assert ui.unsynced() == set()

        configure(300)
        before = ui.code_versions()
        ui.reload()
        ui.until(lambda: ui.code_versions() != before)
        assert ui.unsynced() == BY_RULES
        assert materialize_unsynced(ui, page) == (BY_RULES, "COMPLETED_SUCCESS")
        assert box.lake.published.numbers("web") == [1, 2] and ui.unsynced() == {"all/published"}
        computed = [asset for asset in graph if not re.match("source/|version/|model/|lake_yaml", asset)]
        assert ui.backfill(computed) == "COMPLETED_SUCCESS" and ui.unsynced() == set()

        switch.touch()
        box.land("b", articles(1, seed=2), "d2")
        assert "AssertionError" in box.cli("build", "--workers", 1).err
        assert {"fragile", "screened"} <= ui.unsynced()
        switch.unlink()
        assert box.cli("build", "--workers", 1).status == 0
        ui.reload()
        assert ui.until(ui.graph) and ui.unsynced() == set()

        for version in ("web@1", "web@3"):
            assert box.cli("withdraw", version, "--reason", "a mistake").status == 0
        ui.reload()
        page.goto(f"{ui.url}/assets/web/published")
        page.get_by_text("is WITHDRAWN").first.wait_for()
        page.goto(f"{ui.url}/assets/model/org/tiny")
        page.get_by_text("trained on WITHDRAWN data").first.wait_for()
        page.get_by_role("link", name="web@1").first.wait_for()


def materialize_unsynced(ui, page):
    """What the dialog lists, and how the backfill of those ends."""
    page.goto(f"{ui.url}/asset-groups")
    page.get_by_role("button", name="Materialize all").locator("xpath=following::button[1]").click()
    page.get_by_role("menuitem", name="Materialize unsynced").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_text("heuristics").first.wait_for()
    listed = {name.replace(" ", "") for name in dialog.locator("[class*=MiddleTruncate_measure]").all_text_contents()}
    dialog.get_by_role("button", name="Materialize").click()
    page.get_by_role("dialog").get_by_text("All", exact=True).click()
    with page.expect_response(lambda response: "LaunchPartitionBackfill" in response.url) as launched:
        page.get_by_role("dialog").get_by_role("button", name=re.compile("Launch")).click()
    return listed, ui.end_of(launched.value.json()["data"]["launchPartitionBackfill"]["backfillId"])
