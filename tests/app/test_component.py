"""The lake in a team's own code location."""

import os
import re
import subprocess
import sys
from pathlib import Path

import dagster as dg

from lake_app.component import build_lake_definitions
from tests.support import ROOT, need_module
from tests.support.lakes import Sandbox, articles, jsonl

BLOCKS = re.findall(r"^```\w*\n(.*?)^```", (ROOT / "docs/dagster.md").read_text(), re.M | re.S)


def test_a_project_from_dagsters_scaffold_runs_the_lake_and_an_asset_that_depends_on_it(tmp_path):
    need_module("create_dagster")
    need_module("dagster_dg_cli")
    project, home = tmp_path / "team", tmp_path / "home"
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    paths = os.pathsep.join(map(str, (project / "src", ROOT)))
    environment = os.environ | {"PYTHONPATH": paths, "DAGSTER_HOME": str(home), "HOME": str(home)}
    environment |= {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0",
    }

    def run(*command, cwd=project):
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    run("create-dagster", "project", "team", "--no-uv-sync", cwd=tmp_path)
    run("dg", "scaffold", "defs", "lake_app.component.LakeComponent", "lake")
    defs = project / "src/team/defs"
    (defs / "lake/defs.yaml").write_text(
        next(block for block in BLOCKS if "LakeComponent" in block and "type:" in block)
    )
    (defs / "report.py").write_text(next(block for block in BLOCKS if "@dg.asset" in block))
    box = Sandbox(project / "my-lake").configure(datasets={"main": {}})
    box.land("news", articles(3))
    with dg.DagsterInstance.from_config(str(home)) as instance:
        instance.add_dynamic_partitions("lake_sources of main", ["news"])  # as its sensor would
        run("dg", "check", "defs")
        run("dg", "launch", "--assets", "lake/main/published", "--partition", "news")
        run("dg", "launch", "--assets", "token_report")
        event = instance.get_latest_materialization_event(dg.AssetKey("token_report"))
        assert event.asset_materialization.metadata["tokens"].value == box.lake.published.manifest("main").tokens
        assert instance.get_materialized_partitions(dg.AssetKey(["lake", "screened"])) == {"news"}


def test_two_lakes_join_a_location_that_has_the_same_names_and_change_nothing_in_it(tmp_path):
    @dg.op(name="carry_out")
    def theirs(): ...

    @dg.job
    def curate():
        theirs()

    boxes = [Sandbox(tmp_path / name) for name in ("one", "two")]
    environment = dict(os.environ)
    lakes = [
        build_lake_definitions(boxes[0].folder, workers=1),
        build_lake_definitions(boxes[1].folder, key_prefix="a/b"),
    ]
    assert [lake.executor for lake in lakes] == [None, None]
    merged = dg.Definitions.merge(*lakes, dg.Definitions(jobs=[curate], resources={"engine": 1, "lake": 2, "s3": 3}))
    dg.Definitions.validate_loadable(merged)
    assert {dg.AssetKey("raw"), dg.AssetKey(["a", "b", "web", "published"])} <= set(merged.resolve_all_asset_keys())

    (boxes[0].folder / "inbox/news").mkdir(parents=True)
    (boxes[0].folder / "inbox/news/x.jsonl").write_bytes(jsonl(articles(3)))
    with dg.instance_for_test({"telemetry": {"enabled": False}}) as instance:
        for sensor in ("lake_new_drops", "lake_stale_datasets"):
            resources = {"lake_lake": merged.resources["lake_lake"]}
            with dg.build_sensor_context(
                instance_ref=instance.get_ref(), definitions=merged, resources=resources
            ) as context:
                [request] = merged.resolve_sensor_def(sensor).evaluate_tick(context).run_requests
            merged.resolve_job_def(request.job_name).execute_in_process(instance=instance, tags=request.tags)
    assert boxes[0].lake.published.manifest("web").documents == 3
    assert dict(os.environ) == environment


def test_no_private_module_of_dagster_is_imported():
    """But by the UI's server: Dagster has no public way to put a check in front of its web application."""
    private = re.compile(r"^\s*(from|import) dagster\w*(\.\w+)*\._", re.M)
    assert [path for path in ROOT.glob("lake_*/**/*.py") if private.search(path.read_text())] == [
        ROOT / "lake_app/ui/server.py"
    ]
    assert private.search("from dagster._core import errors")
