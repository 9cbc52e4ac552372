"""What one more drop, version or erasure costs, and versions whose lists are in pages."""

import numpy as np
import pytest

from lake_core.audit.repair.scrub import scrub_lake
from lake_core.base.tasks import InlineEngine
from lake_core.publishing.iceberg import tables
from lake_core.stages.shards import lists
from lake_format.errors import WithdrawnError
from lake_format.pages import pages_of
from lake_format.storage.usage import USAGE
from lake_reader import open_version
from tests.support.erasing import MARKER, SHAPE, erase, problems, reproduced, train
from tests.support.lakes import Sandbox, articles, jsonl
from tests.support.scaling import scale_down
from tests.support.traces import files_holding

pytestmark = pytest.mark.slow


def requests_of(work):
    before = USAGE.requests
    work()
    return USAGE.requests - before


def one_more(box, number):
    box.land("a", articles(2, seed=number, paragraphs=2), f"d{number}")
    return box.build()


def iceberg_ids(box, tag):
    with tables.open_catalog(box.lake) as catalog:
        table = catalog.load_table("datasets.web")
        return sorted(table.scan(snapshot_id=table.refs()[tag].snapshot_id).to_arrow()["id"].to_pylist())


def test_small_drops_merge_in_tiers_and_cost_no_more_requests(box, tmp_path, monkeypatch):
    monkeypatch.setattr("lake_core.publishing.metadata.PAGE_DROPS", 8)
    monkeypatch.setattr(tables, "_MOST_PLAIN_TAGS", 20)
    costs = [requests_of(lambda n=n: one_more(box, n)) for n in range(35)]
    assert sum(costs[27:]) <= 1.15 * sum(costs[11:19])
    latest, once = box.lake.published.latest("web"), Sandbox(tmp_path / "once")
    assert len(latest.shards) == 35 // 8 + 35 % 8
    assert [drop.name for drop in latest.sources[0].drops] == [f"d{n}" for n in range(35)]
    for number in reversed(range(35)):
        once.land("a", articles(2, seed=number, paragraphs=2), f"d{number}")
    assert once.build().shards == latest.shards
    metadata = sorted((box.folder / "published/web/iceberg/metadata").glob("*.json"))
    assert len(metadata) == 11 and metadata[-1].name.endswith(".gz.metadata.json")
    for number in (1, 8, 35):
        assert iceberg_ids(box, f"v{number}") == sorted(row["id"] for row in box.rows(f"web@{number}"))
        assert problems(box, f"web@{number}") == []


@pytest.fixture
def paged(box, monkeypatch):
    """A version whose shards, chunks and recipe are all in several pages."""
    scale_down(monkeypatch.setattr, 8, fan=256)
    monkeypatch.setattr(lists, "PAGE_SHARDS", 20)
    box.configure(shard_size="4kB", splits={"test": 0.1})
    for source in "ab":
        texts = articles(80, seed=source)
        texts[5] += f" {MARKER}." * (source == "a")
        box.land(source, files={f"{n}.jsonl": jsonl(texts[n::5]) for n in range(5)})
    manifest = box.build()
    assert len(pages_of(manifest.shards)) > 1 and manifest.order == 2
    return box


def epoch(box, ref, **options):
    return np.stack(list(open_version(ref, box.folder).tokens(**SHAPE | options)))


def test_a_paged_version_is_read_whole_at_any_world_size(paged):
    whole = epoch(paged, "web")
    assert (np.concatenate([epoch(paged, "web@1", rank=n, world_size=2) for n in range(2)], axis=1) == whole).all()
    stored = sum(row["token_count"] for row in paged.rows() if row["split"] == "train")
    assert 0 <= stored - len(whole) * 4 * SHAPE["seq_len"] < 8 * SHAPE["seq_len"]
    assert problems(paged, "web") == [] and reproduced(paged, "web")["same_bytes"]
    assert len(iceberg_ids(paged, "v1")) == len(paged.rows()) == 160


def test_the_next_version_shares_its_pages_in_iceberg_too(paged):
    def avro():
        return {path.name for path in (paged.folder / "published/web/iceberg/metadata").glob("*.avro")}

    first, before = paged.lake.published.latest("web"), avro()
    paged.land("b", articles(2, seed=9), "d2")
    assert pages_of(paged.build().shards) == pages_of(first.shards)
    assert sorted(name.partition("-")[0] for name in avro() - before) == ["rest", "snap"]
    assert iceberg_ids(paged, "v2") == sorted(row["id"] for row in paged.rows())


def test_an_erasure_in_a_paged_version_gives_a_successor_that_resumes(paged):
    stream = open_version("web@1", paged.folder).tokens(**SHAPE)
    batches = iter(stream)
    next(batches)
    state, rest = stream.state_dict(), np.stack(list(batches))
    assert erase(paged, containing=MARKER)["published"] == ["web@2"]
    resumed = open_version("web@2", paged.folder).tokens(**SHAPE)
    resumed.load_state_dict(state)
    assert 0.95 < (np.stack(list(resumed)) == rest).mean() < 1
    assert not files_holding(paged.folder, MARKER) and problems(paged, "web@2") == []
    assert len(iceberg_ids(paged, "v2")) == 159


@pytest.mark.parametrize("folder", ["published/web/pages", "curated/recipes/pages"])
def test_an_altered_page_fails_verify_and_is_repaired(paged, folder):
    page = min((paged.folder / folder).iterdir())
    whole = page.read_bytes()
    page.write_bytes(whole.replace(b"1", b"2", 1))
    assert paged.cli("verify", "web").status != 0
    assert {fault.state for fault in scrub_lake(paged.lake, InlineEngine(), mend=True).faults} == {"mended"}
    assert page.read_bytes() == whole and problems(paged, "web") == []


def test_retention_withdraws_the_old_versions_that_nothing_used(box):
    for number in range(5):
        one_more(box, number)
    train(box, "web@2", "tiny")
    box.configure(top={"mixes": {"mix": {"web@3": 1}}, "retention": {"days": 1}}).build("mix")
    assert box.cli("gc", "--json").json["withdrawn"] == []
    box.configure(top={"retention": {"days": 0}})
    assert box.cli("gc", "--json").json["withdrawn"] == ["web@1", "web@4"]
    assert len(box.rows("web@1")) == 2
    assert box.cli("gc", "--yes", "--json").json["withdrawn"] == ["web@1", "web@4"]
    with pytest.raises(WithdrawnError, match="retention"):
        box.rows("web@4")
    assert [problems(box, f"web@{number}") for number in (2, 3, 5)] == [[]] * 3


def test_a_plan_names_the_work_that_is_due_and_does_none(box):
    def steps():
        return box.cli("build", "--plan", "--json").json["steps"]

    box.land("a", articles(20))
    assert {step["cpu_seconds"] for step in steps()} == {None}
    assert "Build a small drop first" in box.cli("build", "--plan").err
    first = box.build()
    assert steps() == []
    box.land("a", articles(40, seed=1), "d2")
    planned = {step["stage"]: step for step in steps()}
    assert box.lake.published.numbers("web") == [1] and steps() == list(planned.values())
    assert {"extracted", "screened", "near_dedup", "shards"} <= planned.keys()
    costs = box.build().provenance["costs"]
    for stage in ("extracted", "shards"):
        spent = costs[stage]["bytes_written"] - first.provenance["costs"][stage]["bytes_written"]
        assert planned[stage]["drops"] == 1 and planned[stage]["bytes_written"] == pytest.approx(spent, rel=0.3)
    box.configure(shard_size="1MB")
    assert [(step["stage"], step["drops"]) for step in steps()] == [("shards", 2)]
    assert "web: would be published" in box.cli("build", "--plan").out
    assert box.configure(over=["a", "b"]).cli("build", "--plan", "--json").json["datasets"][0]["state"] == "waiting"
    assert box.configure(where="nosuch > 1").cli("build", "--plan").status == 2
    assert "no dataset `wbe`" in box.cli("build", "--plan", "wbe").err
