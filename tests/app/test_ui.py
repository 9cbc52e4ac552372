"""The UI and its sensors are slow to start, so each lake goes through a whole story."""

import re
import shutil
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote, unquote
from urllib.request import urlopen

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from lake_core.questions import trace
from lake_reader import training_run
from tests.support import ROOT, public_data
from tests.support.lakes import Sandbox, articles
from tests.support.stages import HEADLINE, titled
from tests.support.ui import AUTHORIZATION, browser_page, running_ui

SOURCES = ["licences", "warc", "web-text"]


def test_folders_become_a_version_and_the_ui_leads_from_a_source_to_its_model(box):
    folders = {name: public_data(name) for name in SOURCES}
    sources = {"warc": {"owner": "newsroom", "license": "CC0-1.0"}}
    box.configure(sources, top={"settle_seconds": 2}).lake.prepare()
    with running_ui(box.folder) as ui:
        ui.until(ui.sensors)
        for name, folder in folders.items():
            shutil.copytree(folder, box.folder / "inbox" / name / "first", copy_function=shutil.copyfile)
            (box.folder / "inbox" / name / "first").chmod(0o755)
        ui.until(
            lambda: (
                sorted(box.lake.published.latest("web").counts["source"]) == SOURCES
                if box.lake.published.numbers("web")
                else None
            )
        )
        version = box.lake.published.latest("web").name
        assert {run["jobName"] for run in ui.runs()} == {"curate", "publish_web"}

        manual = {"sources": ["licences"], "auto_publish": False}
        box.configure(sources, datasets={"web": {}, "legal": manual})
        with training_run("baseline", box.folder) as run:
            next(run.open(version).tokens(128, 4))
            run.log_model("tiny", step=1)
        graph = ui.until(lambda: {"model/tiny", "legal/published"} <= set(found := ui.graph()) and found)
        assert graph["model/tiny"] == {f"version/{version}"}
        assert graph[f"version/{version}"] == {"web/published", *(f"source/{name}" for name in SOURCES)}

        only_the_token_gets_in(ui)
        with browser_page() as page:
            page.goto(ui.link)
            materialize(ui, page, "legal/published", "licences", confirm=True)
            materialize(ui, page, "heuristics", "warc")
            ui.until(lambda: "version/legal@1" in ui.graph())
            the_assets_show_statistics_and_checks(ui, page)
            follow(ui, page, ["source/warc", f"version/{version}", "model/tiny"])
            for search in re.findall(r'`((?:owner:|tag:"l)[^`]+)`', (ROOT / "docs/lineage.md").read_text()):
                page.goto(f"{ui.url}/assets?asset-selection={quote(search.replace('.de', '.en'))}")
                page.get_by_role("link", name=version).first.wait_for()
    assert trace(box.lake, source="licences")["models"] == ["tiny"]


def test_a_users_stage_runs_from_the_ui_and_a_change_shows_as_stale_there(box, tmp_path):
    def configure(lake, too_short):
        (lake.folder / "mine.py").write_text(HEADLINE)
        return lake.configure({"news": {"stages": "mine.py:headline", "rules": {"too_short": too_short}}})

    def shards(lake):
        return [shard.sha256 for shard in lake.lake.published.manifest("web@1").shards]

    texts = [*titled(5), "Title\n" + articles(1, seed=3, paragraphs=6)[0]]
    by_command = configure(Sandbox(tmp_path / "other"), 50)
    by_command.land("news", texts)
    assert by_command.cli("build").status == 0
    configure(box, 50).land("news", texts)
    with running_ui(box.folder) as ui:
        ui.until(lambda: "version/web@1" in ui.graph())
        assert shards(box) == shards(by_command)
        first_ticks = ui.first_ticks()
    with running_ui(box.folder) as ui, browser_page() as page:
        assert ui.until(ui.first_ticks) == first_ticks
        page.goto(ui.link)
        ui.stop_sensors("new_drops", "stale_datasets")

        def unsynced(*awaited):
            found = []
            for asset in ("extracted", "language", "heuristics", "headline", "screened", "web/shards", "web/published"):
                with page.expect_response(lambda response: "AssetPartitionStaleQuery" in response.url):
                    page.goto(f"{ui.url}/assets/{asset}?view=partitions&partition=news")
                page.get_by_text("Latest materialization").first.wait_for()
                page.wait_for_timeout(500)
                if asset in awaited:  # a busy browser draws it late
                    page.get_by_text("Unsynced").first.wait_for()
                found += [asset] * page.get_by_text("Unsynced").first.is_visible()
            return found

        assert unsynced() == []
        before = ui.code_versions()
        configure(box, 260)
        ui.until(lambda: ui.code_versions() != before)
        stale = ["heuristics", "headline", "screened", "web/shards", "web/published"]
        assert unsynced(*stale) == stale
        materialize(ui, page, "web/published", "news")
        graph = ui.until(lambda: "version/web@2" in (found := ui.graph()) and found)
        assert unsynced() == []

        (box.folder / "lake.yaml").write_text("# settings\ndatasets: [\n")
        ui.ask('mutation {reloadRepositoryLocation(repositoryLocationName: "lake_app.definitions") {__typename}}')
        ui.until(lambda: "not valid YAML" in ui.sensors()["settings_check"])
        assert ui.graph() == graph
        page.goto(f"{ui.url}/assets/lake_yaml?view=checks")
        page.get_by_text("lake.yaml, line 2: this is not valid YAML").first.wait_for()


def only_the_token_gets_in(ui):
    for path, body in (("/", None), ("/graphql", b'{"query": "{version}"}'), ("/server_info?token=a-guess", None)):
        with pytest.raises(HTTPError, match="401"):
            urlopen(ui.url + path, body)
    address = f"{ui.url.replace('http', 'ws')}/graphql"
    with pytest.raises(InvalidStatus, match="403"):
        connect(address, subprotocols=["graphql-ws"], proxy=None)
    with connect(address, subprotocols=["graphql-ws"], proxy=None, additional_headers=AUTHORIZATION) as opened:
        assert opened.subprotocol == "graphql-ws"

    ports, files = ui.listeners()
    assert ports == {ui.url.removeprefix("http://")} and files
    assert all(any(folder.stat().st_mode & 0o077 == 0 for folder in Path(file).parents) for file in files), files


def choose_partition(ui, page, asset, partition, confirm):
    page.goto(f"{ui.url}/assets/{asset}")
    page.get_by_role("button", name="Materialize").first.click()
    dialog = page.get_by_role("dialog")
    if confirm:  # that the assets above it have never run
        dialog.get_by_role("button", name="Confirm").click()
    dialog.get_by_text("Select a partition or create one").click()
    page.get_by_role("menuitem").filter(has_text=partition).click(timeout=30_000)


def materialize(ui, page, asset, partition, confirm=False):
    from playwright.sync_api import TimeoutError

    before, dialog = {run["id"] for run in ui.runs()}, page.get_by_role("dialog")
    try:
        choose_partition(ui, page, asset, partition, confirm)
    except TimeoutError:  # the menu closes if the dialog is drawn again, as when the code location reloads
        choose_partition(ui, page, asset, partition, confirm)
    dialog.get_by_text("Launch runs to materialize").click()
    dialog.get_by_role("button", name="Launch 1 run").click()
    ended = ui.until(
        lambda: [r["status"] for r in ui.runs() if r["id"] not in before and r["status"] in ("SUCCESS", "FAILURE")]
    )
    assert ended == ["SUCCESS"]


def the_assets_show_statistics_and_checks(ui, page):
    page.goto(f"{ui.url}/assets/heuristics?view=partitions&partition=warc")
    page.get_by_text("records_out").first.wait_for()
    page.goto(f"{ui.url}/assets/legal/published?view=checks")
    page.get_by_text("counts_balance").first.wait_for()
    page.get_by_text("Succeeded").first.wait_for()
    page.goto(f"{ui.url}/assets/legal/published?view=partitions&partition=licences")
    page.get_by_text("Show Markdown").first.click()
    page.wait_for_function("document.querySelector('img[alt=Funnel]')?.naturalWidth > 0")


def follow(ui, page, path):
    """Each asset's page links to the next one as lying downstream."""
    page.goto(f"{ui.url}/assets/{path[0]}")
    for asset in path[1:]:
        page.get_by_role("link", name=asset.rpartition("/")[2]).first.click()
        page.wait_for_url(lambda url, asset=asset: asset in unquote(url))
