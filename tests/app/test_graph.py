"""The asset graph against what a build really reads, and against Dagster's own idea of what is stale."""

from collections import defaultdict
from pathlib import Path

import dagster as dg
import pytest
import sqlalchemy as sa

from lake_app.wiring import IN_PROCESS, job_definitions, lake_definitions
from lake_assets.partitions import add_partitions, cover_dataset, run_partition
from lake_core.base.tasks import InlineEngine
from lake_core.pipeline.build import Build
from lake_core.pipeline.shape import Shape
from lake_core.pipeline.specs import Specs
from lake_format.storage import LocalStore
from lake_resources.lake import LakeResource
from lake_resources.names import Names
from lake_resources.resources import lake_resources
from lake_sensors.builds import stale_datasets
from lake_sensors.settings import UnaffectedSources, check_settings
from tests.support.lakes import articles, jsonl
from tests.support.sensors import own_runs
from tests.support.stages import HEADLINE, titled

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@pytest.fixture
def instance():
    with dg.instance_for_test({"telemetry": {"enabled": False}}) as instance:
        yield instance


def materialize(box, instance, assets=None, source=None):
    """The source's assets, or else those of the dataset `web`. Returns the keys that Dagster was told of."""
    names, shape = Names(str(box.folder)), Shape.of(box.lake)
    add_partitions(instance, names.sources, [source] if source else [])
    sources = shape.datasets["web"].sources
    if not source:
        cover_dataset(instance, names, "web", sources)
    tags = {"dagster/partition": source} if source else run_partition(Specs(box.lake), sources)
    with Build(box.lake, InlineEngine()) as build:
        resources = dg.Definitions(resources=lake_resources(names, shared=build))
        definitions = dg.Definitions.merge(job_definitions(names, shape), resources, IN_PROCESS)
        job = definitions.resolve_job_def("curate" if source else "publish_web")
        selection = assets and [dg.AssetKey.from_user_string(asset) for asset in assets]
        result = job.execute_in_process(QUIET, instance, tags=tags, asset_selection=selection)
    return {event.asset_key.to_user_string() for event in result.get_asset_materialization_events()}


def edges(box):
    graph = lake_definitions(box.folder).resolve_asset_graph()
    return {
        key.to_user_string(): {parent.to_user_string() for parent in graph.get(key).parent_keys}
        for key in graph.toposorted_asset_keys
        if key in graph.materializable_asset_keys
    }


def stale(box, instance, source):
    """By the resolver that the UI asks."""
    from dagster._core.asset_graph_view.asset_graph_view import AssetGraphView
    from dagster._core.definitions.data_version import CachingStaleStatusResolver

    definitions = lake_definitions(box.folder)
    graph = definitions.resolve_asset_graph()
    resolver = CachingStaleStatusResolver(instance, graph, AssetGraphView.for_test(definitions, instance))
    keys = graph.materializable_asset_keys
    return {key.to_user_string() for key in keys if resolver.get_status(key, source).value == "STALE"}


def test_the_edges_are_exactly_what_each_asset_reads(box, instance, monkeypatch):
    (box.folder / "mine.py").write_text(HEADLINE)
    (box.folder / "eval.jsonl").write_bytes(jsonl(articles(1, seed="eval")))
    sources = {
        "a": {"stages": "mine.py:headline"},
        "b": {"quality": "fineweb"},
        "c": {},
        "stars": {"modality": "table"},
    }
    labels = [{"source": "stars", "of": "a"}]
    box.configure(sources, over=["a", "b", "c"], where="language = 'en'", decontaminate="eval.jsonl", labels=labels)
    for seed, source in enumerate("abc"):
        texts = [*titled(4, seed), *titled(1, seed), titled(1, seed)[0] + " So it is.", *titled(1, "both")]
        box.land(source, [{"id": number, "text": text} for number, text in enumerate(texts)])
    box.land("stars", [{"id": 1, "stars": 5}])

    # Records lie in raw files, layers and shards. Each file is put down to the asset that wrote it.
    writers, read, running = {str(path): "raw" for path in (box.folder / "raw").glob("??/*")}, defaultdict(set), []

    def watch(method, note):
        def watched(store, key, *arguments):
            path = store.url(key)
            if running and (path in writers or Path(path).suffix == ".parquet"):
                note(path)
            return original(store, key, *arguments)

        original = getattr(LocalStore, method)
        monkeypatch.setattr(LocalStore, method, watched)

    for method in ("open", "read", "read_range", "stat"):
        watch(method, lambda path: read[running[-1]].add(writers.get(path, running[-1])))
    for method in ("write", "create"):
        watch(method, lambda path: writers.setdefault(path, running[-1]))

    graph = edges(box)
    for asset in graph:
        running.append(asset)
        for source in [None] if asset.startswith("web/") else sources:
            own = Specs(box.lake).source(source).chain.by_name if source else graph  # the others are skipped
            assert materialize(box, instance, [asset], source).intersection(own) <= {asset}
    running.clear()
    manifest = box.lake.published.manifest("web")
    listed = [box.lake.zones.published.url(entry.key) for entry in box.lake.zones.published.list("web")]
    hashes = {one.sha256 for one in (*manifest.shards, *manifest.labels)}
    read["web/published"] |= {writers[path] for path in listed if Path(path).stem in hashes}  # it lists them
    assert {asset: read[asset] - {asset} for asset in graph} == graph
    assert graph["web/selected"] == {"screened", "language"}


def test_an_ancestor_that_had_to_be_brought_up_to_date_is_reported(box, instance):
    box.land("a", articles(3))
    sources = {"raw", "extracted", "language", "heuristics"}
    assert materialize(box, instance, ["heuristics"], "a") == sources
    assert materialize(box, instance, ["heuristics"], "a") == {"heuristics"}
    rest = {"opt_outs", "screened", "near_dedup", "web/cross_source_dedup", "web/shards", "web/published"}
    assert materialize(box, instance, ["web/published"]) == rest
    assert stale(box, instance, "a") == set()


AFTER_RULES = {
    "opt_outs",
    "heuristics",
    "screened",
    "exact_dedup",
    "near_dedup",
    "web/cross_source_dedup",
    "web/shards",
    "web/published",
}


def test_a_change_makes_its_stage_and_all_after_it_stale_and_no_other_source(box, instance):
    def build(*sources):
        for source in sources:
            materialize(box, instance, source=source)
        return materialize(box, instance)

    block_list = box.folder / "blocked.txt"
    block_list.write_text("example.org\n")
    box.configure({"a": {"block_lists": "blocked.txt"}})
    box.land("a", [{"text": text, "url": f"https://{n}.example.com"} for n, text in enumerate(articles(3))])
    box.land("b", articles(3, seed=1))
    build("a", "b")
    assert stale(box, instance, "a") == stale(box, instance, "b") == set()

    block_list.write_text("1.example.com\n")
    assert stale(box, instance, "a") == AFTER_RULES
    with dg.build_sensor_context(instance=instance) as context:
        UnaffectedSources(Names(str(box.folder)), Shape.of(box.lake)).tick(context, box.lake)
    assert stale(box, instance, "a") == AFTER_RULES
    assert stale(box, instance, "b") == {asset for asset in AFTER_RULES if asset.startswith("web/")}
    assert "web/published" in build("a")
    assert stale(box, instance, "a") == stale(box, instance, "b") == set()

    block_list.write_text("1.example.com\nexample.net\n")
    assert stale(box, instance, "a") == AFTER_RULES
    assert "web/published" not in build("a", "b"), "the rows are the same"
    assert stale(box, instance, "a") == set()


def test_an_eager_asset_runs_for_a_new_version_and_not_otherwise(box, instance):
    @dg.asset(deps=[dg.AssetKey(["web", "published"])], automation_condition=dg.AutomationCondition.eager())
    def theirs():
        pass

    cursor = None

    def requested():
        nonlocal cursor
        definitions = dg.Definitions.merge(lake_definitions(box.folder), dg.Definitions([theirs]))
        result = dg.evaluate_automation_conditions(definitions, instance, cursor=cursor)
        cursor = result.cursor
        return result.total_requested

    box.land("a", articles(3))
    assert requested() == 0
    materialize(box, instance)
    assert requested() == 1
    box.land("a", articles(3), "copies")
    materialize(box, instance)
    assert requested() == 0
    box.land("a", articles(3, seed=1), "new")
    materialize(box, instance)
    assert requested() == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [("datasets:\n  web: [\n", "line 2: this is not valid YAML"), (None, "line 7: sources.a.block_lists: Cannot read")],
)
def test_unusable_settings_leave_the_graph_and_fail_a_check_with_the_line(box, instance, settings, message):
    (box.folder / "blocked.txt").write_text("example.org\n")
    box.configure({"a": {"owner": "x", "block_lists": "blocked.txt"}}).land("a", articles(3))
    box.build()
    before = edges(box), set(lake_definitions(box.folder).resolve_all_asset_keys())
    if settings:
        (box.folder / "lake.yaml").write_text(settings)
    else:
        (box.folder / "blocked.txt").unlink()
    definitions = lake_definitions(box.folder)
    assert (edges(box), set(definitions.resolve_all_asset_keys())) == before
    assert {sensor.default_status for sensor in definitions.sensors} == {dg.DefaultSensorStatus.RUNNING}
    context = dg.build_sensor_context(instance=instance)
    [outcome] = check_settings(Names(str(box.folder)), context, LakeResource(folder=str(box.folder))).asset_events
    assert not outcome.passed
    assert message in outcome.metadata["problem"].text


def test_a_partition_that_another_run_adds_at_the_same_moment_is_no_failure(instance):
    partitions, rivals = Names("lake").sources, ["a"]

    def get_in_first(connection, cursor, statement, *_):
        if statement.startswith("INSERT INTO dynamic_partitions") and rivals:
            cursor.execute(statement, (partitions.name, rivals.pop()))
            cursor.connection.commit()

    sa.event.listen(sa.Engine, "before_cursor_execute", get_in_first)
    try:
        add_partitions(instance, partitions, ["a", "b"])
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", get_in_first)
    assert not rivals
    assert instance.get_dynamic_partitions(partitions.name) == ["a", "b"]


def test_a_version_is_materialized_again_after_a_failure_though_its_rows_are_the_same(box, instance, monkeypatch):
    def status():
        key, partitions = dg.AssetKey(["web", "published"]), Names(str(box.folder)).sources_of("web")
        return instance.get_status_by_partition(key, ["a"], partitions)["a"].value

    box.land("a", articles(3))
    materialize(box, instance)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("lake_assets.datasets.publish_version", lambda *_: 1 / 0)
        materialize(box, instance, ["web/published"])
    assert status() == "FAILED"
    assert materialize(box, instance, ["web/published"]) == {"web/published"} and status() == "MATERIALIZED"
    assert materialize(box, instance, ["web/published"]) == set()


def test_a_run_that_ends_after_landing_leaves_the_next_stage_stale(box, instance, monkeypatch):
    box.land("a", articles(3))
    materialize(box, instance, source="a")
    box.land("a", articles(3, seed=1), "d2")
    with pytest.raises(ZeroDivisionError):
        monkeypatch.setattr("lake_core.pipeline.build.warm_up", lambda *_: 1 / 0)
        materialize(box, instance, source="a")
    assert stale(box, instance, "a") == {"extracted"}
    said = stale_datasets(own_runs(box), dg.build_sensor_context(instance=instance), box.lake)
    assert "`web` waits. Its source `a`" in said


def test_the_erase_job_takes_only_a_number(box):
    job = lake_definitions(box.folder).resolve_job_def("erase")
    assert dg.validate_run_config(job, {"ops": {"carry_out": {"config": {"request": 7}}}})
    with pytest.raises(dg.DagsterInvalidConfigError):
        dg.validate_run_config(job, {"ops": {"carry_out": {"config": {"request": "https://example.org/ann"}}}})


def test_a_stage_with_a_name_that_dagster_keeps_for_itself_gets_a_message(box):
    (box.folder / "mine.py").write_text(HEADLINE.replace("headline", "meta"))
    box.configure({"a": {"stages": "mine.py:meta"}}).land("a", titled(2))
    assert "Dagster allows no asset called `meta`" in box.cli("build", "--workers", 1).err
