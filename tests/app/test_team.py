"""A team's sensors, and a candidate in Dagster's UI."""

from tests.support.lakes import articles, jsonl
from tests.support.team import first_checkout
from tests.support.ui import browser_page, running_ui

_LATEST = '{{assetNodeOrError(assetKey: {{path: ["web", "{}"]}}) {{... on AssetNode {{{}}}}}}}'


def test_sensors_build_from_the_record_and_publish_only_after_approval(tmp_path):
    admin = first_checkout(tmp_path / "admin")
    sensors = admin.enrol("sensors")
    admin.edit(sources__news={"block": ["site3.example"]}, datasets__web__review="required").ok("settings", "apply")
    pages = [{"text": text, "url": f"https://site{n}.example/"} for n, text in enumerate(articles(6))]
    admin.lake.zones.inbox.write("news/d1/pages.jsonl", jsonl(pages))

    with running_ui(sensors.folder) as ui:

        def ask(asset, fields):
            return ui.ask(_LATEST.format(asset, fields))["assetNodeOrError"]

        def check():
            fields = "assetChecksOrError {... on AssetChecks {checks {executionForLatestMaterialization {status}}}}"
            [found] = ask("candidate", fields)["assetChecksOrError"]["checks"]
            return found["executionForLatestMaterialization"]["status"]

        def published():
            return ask("published", "assetMaterializations {timestamp}")["assetMaterializations"]

        ui.until(lambda: check() == "FAILED")
        assert not published() and ("sensors", "candidate", "web@1") in admin.log()
        with browser_page() as page:
            page.goto(ui.link)
            page.goto(f"{ui.url}/assets/web/candidate")
            page.get_by_text("web@1").first.wait_for()
            page.screenshot(path=tmp_path / "candidate.png")
        admin.ok("approve", "web", "--reason", "fine")
        ui.until(lambda: check() == "SUCCEEDED" and published())
    assert len(admin.rows()) == 5 and "block" not in (sensors.folder / "lake.yaml").read_text()
