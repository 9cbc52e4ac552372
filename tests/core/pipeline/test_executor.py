import pytest

from lake_core.base.tasks import InlineEngine, NoEngine
from lake_core.pipeline.executor import DatasetExecutor, SourceExecutor
from lake_core.pipeline.plan import Plan
from lake_core.pipeline.specs import Specs
from lake_core.runtime.chunk_lists import MissingPageError
from lake_core.stages.extract import extraction, stage
from tests.support.engines import Counting
from tests.support.lakes import articles

SOURCE_STAGES = ["extracted", "language", "heuristics", "opt_outs", "screened", "exact_dedup", "near_dedup"]


def source_executor(box, engine=None):
    return SourceExecutor(box.lake.workspace(engine or NoEngine()), Specs(box.lake).source("a"))


def planned(box):
    """The names of the drops that each stage has to work on."""
    executor = DatasetExecutor(box.lake.workspace(NoEngine()), Specs(box.lake).runnable("web"))
    work = executor.sources["a"].plan() | {name: own for name, [own] in executor.plan().items()}
    return {name: [drop.name for drop in own.drops] for name, own in work.items() if own.drops}


def files(box):
    return {
        path: path.stat().st_mtime_ns for zone in ("curated", "published") for path in (box.folder / zone).rglob("*")
    }


def test_a_plan_has_what_is_new_and_changes_nothing(box):
    box.configure(sample={"tokens": 5000}).land("a", articles(5), "d1")
    box.build()
    assert planned(box) == {}
    box.land("a", articles(5, seed=1), "d2")
    before = files(box)
    assert planned(box) == {name: ["d2"] for name in (*SOURCE_STAGES, "cross_source_dedup", "shards")}
    assert files(box) == before


def test_a_changed_setting_is_planned_from_its_stage_on(box):
    box.land("a", articles(5), "d1")
    box.build()
    box.configure({"a": {"pii": {"action": "drop"}}})
    assert list(planned(box)) == [*SOURCE_STAGES[4:], "cross_source_dedup", "shards"]


def test_reading_computes_nothing(box):
    box.land("a", articles(5), "d1")
    engine = Counting()
    with pytest.raises(MissingPageError):
        next(source_executor(box, engine).plan()["screened"].chunks.read())
    assert engine.tasks == {}


def test_a_stage_goes_on_at_the_first_page_that_it_lacks(box, monkeypatch):
    monkeypatch.setattr(extraction, "TASK_FILES", 1)
    monkeypatch.setattr(stage, "PAGE_TASKS", 1)
    box.land("a", files={f"{n}.txt": text.encode() for n, text in enumerate(articles(3))})
    chunks = source_executor(box, InlineEngine()).run("language").chunks
    chunks.store.delete(chunks.path(0, 1))
    chunks.store.delete_folder("folds")
    assert source_executor(box).plan()["language"].unfinished == {0: 1}
    assert len(list(source_executor(box, InlineEngine()).run("language").chunks.read())) == 3


def test_a_lost_marker_that_a_cached_total_vouches_for_is_made_again(box):
    box.land("a", articles(5), "d1")
    box.build()
    for marker in (box.folder / "curated/drops/a/d1").glob("*.json"):
        marker.unlink()
    assert box.configure({"a": {"quality": "gopher"}}, shard_size="1MB").build().documents == 5


def test_a_source_is_current_after_its_last_stage_has_met_a_lost_marker(box):
    box.land("a", articles(5), "d1")
    box.build()
    for marker in (box.folder / "curated/drops/a/d1").glob("screened-*-0.json"):
        marker.unlink()
    box.configure({"a": {"near_dedup": {"threshold": 0.9}}}).build()
    assert Plan(box.lake).source("a").state == "current"
