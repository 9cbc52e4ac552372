from lake_core.lineage.graph import graph_stamp, lake_graph
from lake_core.lineage.run_reports import catch_up
from lake_core.questions import search, seen, trace
from lake_reader import training_run
from tests.support.lakes import articles
from tests.support.openlineage import models_below, written_events


def test_lineage_answers_on_s3_and_postgresql(box, bucket, database):
    top = {"storage": bucket, "catalog": database, "lineage": {"graph_versions": 0}}
    box.configure({"news": {"owner": "Desk"}}, top=top)
    box.land("news", articles(8))
    box.build()
    before = graph_stamp(box.lake.catalog, box.lake.settings)
    for model, parent in (("base", None), ("tuned", "base")):
        with training_run("train", box.folder, run_id="one") as run:
            next(run.open("web").tokens(64, 2))
            run.log_model(model, step=1, parent=parent)
        catch_up(box.lake)
    lake = box.lake
    assert not list(lake.zones.runs.list())
    assert trace(lake, source="news")["models"] == models_below(written_events(box.folder), "news") == ["base", "tuned"]
    assert trace(lake, id=seen(lake, "base", 0)["ids"][0])["models_that_read"] == ["base", "tuned"]
    assert [found["version"] for found in search(lake, "NEW", owner="desk", min_size="1KB")] == ["web@1"]
    assert graph_stamp(lake.catalog, lake.settings) != before
    assert lake_graph(lake.catalog, lake.settings).models["tuned"].versions == ["web@1"]
