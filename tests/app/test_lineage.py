from collections import defaultdict
from datetime import datetime

import dagster as dg

from lake_app.demo.training import MODEL, train
from lake_app.wiring import lake_definitions
from lake_core.lineage.run_reports import take_reports
from lake_core.publishing.withdrawal import withdraw
from lake_core.questions import trace
from lake_reader import training_run
from lake_resources.names import Names
from lake_sensors.lineage import GraphWatch
from tests.support.lakes import articles
from tests.support.openlineage import models_below, validate, written_events


def nodes(box):
    take_reports(box.lake)
    graph = lake_definitions(box.folder).resolve_asset_graph()
    assert graph.toposorted_asset_keys
    return {node.key.to_user_string(): node for node in graph.asset_nodes if node.group_name == "lineage"}


def above(node):
    return {key.to_user_string() for key in node.parent_keys}


def test_a_build_tells_of_every_partition_and_the_demo_model_is_traced(box):
    box.configure(datasets={"web": {"sources": ["news", "blogs"]}, "none": {"sources": ["junk"]}})
    for source, texts in {"news": articles(12, seed=1), "blogs": articles(12, seed=2), "junk": ["x"] * 50}.items():
        box.land(source, texts)
    assert box.cli("build", "--workers", 1).status == 1
    train(box.lake, box.lake.published.manifest("web"))
    assert f"models    {MODEL}" in box.cli("trace", "--model", MODEL).out
    assert trace(box.lake, model=MODEL)["records"][0]["models"][0]["metrics"]["contexts"] > 1000

    events, kinds = written_events(box.folder), defaultdict(list)
    assert {"dataQualityAssertions", "errorMessage", "outputStatistics", "parent"} <= validate(events)
    for event in events:
        kinds[event["job"]["name"]].append(event["eventType"])
    [(job, own)] = [(job, own) for job, own in kinds.items() if own != ["START", "COMPLETE"]]
    assert (job.rpartition("/")[2], own) == ("junk", ["START", "FAIL"])
    assert sum(job.endswith("/blogs") for job in kinds) == 11
    assert {"publish/web@1", "train/demo"} <= set(kinds)
    assert [models_below(events, source) for source in ("news", "blogs", "junk")] == [[MODEL], [MODEL], []]


def test_the_graph_has_true_edges_owners_and_tags_and_keeps_to_its_bounds(box):
    sources = {"news": {"owner": "Data & AI", "license": "CC BY 4.0"}, "blogs": {"owner": "web@example.org"}}
    box.configure(sources)
    for seed, source in enumerate(["news", "blogs", "news", "news"]):
        box.land(source, articles(3, seed=seed), drop=f"d{seed}")
        box.build()
    for ref, model, parent in [("web@3", "old", None), ("web@1", "org/a b", "loop"), ("web@1", "loop", "org/a b")]:
        with training_run("train", box.folder) as run:
            run.open(ref)
            run.log_model(model, parent=parent)
    withdraw(box.lake, "web@1", "x")

    found = nodes(box)
    assert above(found["version/web@1"]) == {"source/news", "web/published"}
    assert above(found["version/web@2"]) == {"source/news", "source/blogs", "web/published"}
    assert above(found["model/org/a b"]) == {"version/web@1", "model/loop"}
    assert set(found["version/web@2"].owners) == {"team:Data_AI", "web@example.org"}
    assert {"license": "CC_BY_4.0", "modality": "text", "status": "withdrawn"}.items() <= found[
        "version/web@1"
    ].tags.items()

    with dg.DagsterInstance.ephemeral() as instance, dg.build_sensor_context(instance=instance) as context:
        for _ in range(2):
            GraphWatch(Names(str(box.folder))).report_statistics(context, box.lake)
        [record] = instance.fetch_materializations(dg.AssetKey(["version", "web@2"]), 5).records
        assert record.asset_materialization.metadata["dagster/row_count"].value == 6
        [record] = instance.fetch_materializations(dg.AssetKey(["version", "web@1"]), 5).records
        shown = {name: entry.value for name, entry in record.asset_materialization.metadata.items()}
        assert (shown["reason"], shown["settings"]["sources"]["news"]["owner"]) == ("x", "Data & AI")
        assert shown["created"] == datetime.fromisoformat(box.lake.published.manifest("web@1").created).timestamp()
    for name in ("version/web@1", "version/web@2"):  # with one licence, and with two
        assert {"license.CC_BY_4.0", "language.en", "owner.Data_AI"} <= found[name].tags.keys()

    box.configure(sources, top={"lineage": {"graph_versions": 3, "graph_models": 1}})
    kept = {name for name in nodes(box) if not name.startswith("source/")}
    assert kept == {"version/web@1", "version/web@4", "model/loop", "model/org/a b"}
