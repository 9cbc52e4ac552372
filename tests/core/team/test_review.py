"""Candidates, and the decisions on them."""

import contextlib
from pathlib import Path

import pytest

from lake_core.base.tasks import InlineEngine
from lake_core.history.log import NotAllowedError
from lake_core.pipeline.build import Build
from lake_core.pipeline.publication import publish_version
from lake_core.publishing.staging import staging
from lake_core.stages.shards import lists
from lake_format.errors import UnknownVersionError
from lake_reader import open_version
from tests.support.erasing import MARKER, erase, reproduced
from tests.support.lakes import articles, jsonl
from tests.support.team import Checkout, by_a_sensor
from tests.support.traces import files_holding

NEW = [f"{articles(1, seed=1)[0]} Signed by {MARKER}, at ann@example.org.", *articles(2, seed=2)]


@pytest.fixture
def waiting(admin, one, two):
    """`one` has built the candidate web@2, with three more documents."""
    admin.edit(datasets__web__review="required", policy={"second_person": True}).ok("build")
    one.ok("settings", "pull")
    one.land("news", NEW, "d2")
    assert "Made the candidate web@2" in one.ok("build").out
    return one


def published_files(box):
    return {entry.key for entry in box.lake.zones.published.list("web")}


def test_a_candidate_is_nowhere_that_trainers_read_until_a_second_person_approves(admin, waiting, two, tmp_path):
    assert not files_holding(tmp_path / "store/published", MARKER) and len(waiting.rows()) == 8
    with pytest.raises(UnknownVersionError):
        open_version("web@2", waiting.folder)
    assert "waits for review" in two.run("status", "--check").err
    assert "lake_candidate_waiting_seconds{" in two.ok("status", "--metrics").out
    assert [(one["status"], one["new"]) for one in waiting.ok("build", "--json").json] == [("candidate", False)]
    assert "second person" in waiting.refused("approve", "web", "--reason", "mine")
    assert "--reason" in two.refused("approve", "web")

    assert two.ok("approve", "web", "--reason", "Read 3 pages", "--json").json["version"] == "web@2"
    assert len(two.rows()) == 11 and not list(staging(two.lake.zones).list())
    assert two.log()[-2:] == [("one", "candidate", "web@2"), ("two", "publish", "web@2")]
    assert "approved: Read 3 pages" in admin.ok("log").out and "was approved" in two.refused(
        "approve", "web", "--reason", "x"
    )
    assert admin.ok("verify", "--all") and reproduced(admin, "web")["same"] and admin.ok("status", "--check")
    assert "Nothing new to publish" in waiting.ok("build").out


def test_a_reviewer_sees_what_changes_and_can_read_the_documents(admin, waiting, two):
    (admin.folder / "items.jsonl").write_bytes(jsonl(articles(8)[:2]))
    admin.edit(datasets__web__decontaminate="items.jsonl").ok("build")
    two.ok("approve", "web@3", "--reason", "fine")
    admin.land("b", articles(2, seed=3))
    admin.edit(datasets__web={"sources": ["*"], "tokenizer": "bytes", "review": "required"})
    admin.edit(sources__b={"license": "<i>NC</i>"}, sources__news__pii={"actions": {"email": "keep"}}).ok("build")

    review = two.ok("review", "web", "--json").json
    assert (review["candidate"], review["live"], review["added"], review["removed"]) == ("web@4", "web@3", 5, 1)
    assert {"name": "b", "live": 0, "candidate": 2} in review["sources"]
    assert {"name": "<i>NC</i>", "live": 0, "candidate": 2} in review["licenses"]
    assert review["redactions"][0]["live"] == 1 and review["not_screened"]["candidate"] == "EMAIL_ADDRESS in news"
    assert review["eval_sets"] == [
        {"name": "items.jsonl", "removed_from_live": 2, "removed_from_candidate": None, "left_in_candidate": 2}
    ]
    page = Path(review["path"]).read_text()
    assert "&lt;i&gt;NC" in page and "<i>" not in page and MARKER not in page
    assert "left in candidate" in two.ok("review", "web@4").out and "web@4" in two.ok("review").out

    assert two.ok("sql", 'SELECT count(*) AS n FROM "web@4"', "--json").json == [{"n": 13}]
    assert two.ok("diff", "web", "web@4", "--json").json["added"] == 5
    assert two.ok("show", "web@4", "--json").json["status"] == "candidate"
    assert two.ok("find", MARKER, "web@4", "--json").json and two.ok("explain", "web@4", "--text", MARKER)
    assert two.ok("ledger", "web@4") and two.run("overlap", "web@4", admin.folder / "items.jsonl").status == 1
    assert "no version web@4" in two.refused("export", "web@4", two.folder / "out", "--format", "jsonl")


def test_a_number_means_one_candidate_for_good(waiting, two):
    waiting.land("news", articles(1, seed=3), "d3")
    waiting.ok("build")
    assert "The one that waits is web@3" in two.refused("approve", "web@2", "--reason", "I read it")
    two.ok("reject", "web", "--reason", "Spam")
    assert "web@3 was rejected" in two.run("status", "--check").err
    assert 'lake_unpublished_seconds{dataset="web"} 0\n' not in two.ok("status", "--metrics").out
    said = waiting.ok("build").out + waiting.ok("status").out
    assert said.count("web@3 was rejected by two: Spam") == 2 and two.ok("review", "--json").json == []
    assert "files of past candidates" in two.ok("gc", "--yes").out and not list(staging(two.lake.zones).list())
    waiting.ok("set-aside", "news", "d3")
    waiting.ok("build")
    two.ok("gc", "--yes")
    assert "web@3 was rejected by two: Spam" in two.ok("review", "web").out
    two.ok("approve", "web", "--reason", "Better")
    assert two.lake.published.numbers("web") == [1, 4] and len(two.rows()) == 11 and two.ok("verify", "--all")


def test_what_a_sensor_builds_is_the_work_of_whoever_changed_the_settings(admin, waiting, two):
    waiting.edit(datasets__web__where="id < '8'").ok("settings", "apply")
    assert by_a_sensor(admin).publish().candidate.authors == ["admin", "one"]
    assert "second person" in waiting.refused("approve", "web", "--reason", "mine")
    erase(two, url="https://site3.example/")
    assert by_a_sensor(admin).publish().candidate.authors == ["admin", "one"]
    two.ok("approve", "web", "--reason", "fine")


def test_review_is_not_switched_off_or_done_by_just_anyone(admin, waiting, two):
    assert "Only an admin" in waiting.edit(datasets__web__review=None).refused("build")
    admin.edit(policy={"approvers": ["one"]}).ok("settings", "apply")
    assert "policy.approvers" in two.refused("reject", "web", "--reason", "no")
    waiting.ok("approve", "web", "--reason", "mine")


@pytest.mark.parametrize("change", ["settings", "set aside", "lost", "damaged", "policy"])
def test_a_candidate_that_is_out_of_date_is_not_published(admin, waiting, two, change):
    staged, before = staging(two.lake.zones), published_files(two)
    [shard] = [entry.key for entry in staged.list("web/shards")]
    {
        "settings": lambda: admin.edit(sources__news__block=["site3.example"]).ok("settings", "apply"),
        "set aside": lambda: admin.ok("set-aside", "news", "d2", "--file", 0) and admin.land("news", NEW[:1], "d3"),
        "lost": lambda: staged.delete(shard),
        "damaged": lambda: staged.write(shard, b"other"),
        "policy": lambda: admin.edit(policy={"datasets": {"web": {"regions": "eu"}}}).ok("settings", "apply"),
    }[change]()
    if change in ("settings", "set aside"):
        assert "cannot be approved" in two.ok("review", "web").out
    assert two.run("approve", "web", "--reason", "fine").status == 1 and published_files(two) == before
    if change != "policy":
        assert "Made the candidate web@3" in admin.ok("build").out
        assert two.ok("approve", "web", "--reason", "fine") and two.ok("verify", "--all")


def test_a_candidate_goes_when_the_rows_are_live_again_or_its_dataset_loses_a_version(admin, waiting):
    waiting.ok("set-aside", "news", "d2")
    assert "Nothing new to publish" in waiting.ok("build").out and waiting.ok("review", "--json").json == []
    waiting.ok("set-aside", "news", "d2", "--undo")
    waiting.ok("build")
    admin.ok("withdraw", "web@1", "--reason", "bad")
    assert "web@3 was discarded: web@1 was withdrawn" in admin.ok("status").out
    waiting.ok("build")
    waiting.ok("withdraw", "web@1", "--reason", "again")
    assert admin.ok("approve", "web@4", "--reason", "fine") and admin.ok("verify", "--all")


def test_an_erasure_reaches_a_candidate_and_its_successors_need_no_approval(admin, waiting, two, tmp_path):
    assert "would be discarded" in two.ok("erase", "--containing", MARKER).out
    assert erase(two, containing=MARKER)["candidates"] == ["web@2"] and not files_holding(tmp_path / "store", MARKER)
    assert "erasure 000001 reached it" in two.refused("approve", "web", "--reason", "fine")
    assert "erasure 000001 reached it" in two.refused("sql", 'FROM "web@2"')
    waiting.ok("build")
    receipt = erase(two, url="https://site3.example/")
    assert (receipt["published"], receipt["candidates"], len(two.rows())) == (["web@4"], ["web@3"], 7)
    waiting.ok("build")
    admin.land("other", [f"{articles(1, seed=9)[0]} Quillon"])
    assert erase(two, containing="Quillon")["candidates"] == []
    two.ok("approve", "web@5", "--reason", "fine")
    assert len(two.rows()) == 9 and two.ok("verify", "--all") and reproduced(two, "web")["same"]


def test_a_candidate_outlives_gc_and_the_loss_of_the_catalog(admin, waiting, two):
    admin.lake.catalog.file.unlink()
    two.ok("repair", "--yes")
    waiting.land("news", articles(1, seed=3), "d3")
    two.ok("gc", "--yes")
    assert two.ok("verify", "--all") and two.ok("approve", "web", "--reason", "fine")
    assert len(two.rows()) == 11 and two.ok("verify", "--all")


def test_a_mix_and_a_derived_source_wait_for_the_first_approval(admin):
    reviewed = {"sources": ["news"], "tokenizer": "bytes", "review": "required"}
    admin.edit(datasets={"first": reviewed, "again": {"sources": ["again"], "tokenizer": "bytes"}})
    admin.edit(
        sources__again={"from_dataset": "first"}, mixes={"prod": {"weights": {"first": 1}, "review": "required"}}
    )
    said = admin.ok("build").err
    assert "and approve it" in said and "no approved version" in said and admin.lake.published.datasets() == ["web"]
    assert "the first of its dataset" in admin.ok("review", "first").out
    admin.ok("approve", "first", "--reason", "fine")
    assert "Made the candidate prod@1" in admin.ok("build").out and admin.ok("review", "prod")
    admin.ok("approve", "prod", "--reason", "fine")
    assert len(admin.rows("prod")) == len(admin.rows("again")) == 8


def test_pages_of_shards_are_published_when_review_is_switched_off(admin, monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SHARDS", 2)
    admin.land("news", articles(30, seed=1), "d2")
    admin.edit(datasets__web__review="required", datasets__web__shard_size="2KB").ok("build")
    assert list(staging(admin.lake.zones).list("web/pages"))
    admin.edit(datasets__web__review=None).ok("build")
    assert admin.lake.published.numbers("web") == [1, 3] and len(admin.rows()) == 38 and admin.ok("verify", "--all")


@pytest.mark.parametrize(
    "rule", [{"datasets__web__review": "required"}, {"policy": {"datasets": {"web": {"regions": "eu"}}}}]
)
def test_a_rule_that_is_made_during_a_build_keeps_its_shards_from_trainers(admin, one, rule, tmp_path):
    one.land("news", NEW, "d2")
    with Build(one.lake, InlineEngine()) as build:
        build.dataset("web").published()
        admin.edit(**rule).ok("settings", "apply")
        with contextlib.suppress(NotAllowedError):
            publish_version(build, "web")
    assert not files_holding(tmp_path / "store/published", MARKER) and len(one.rows()) == 8
    if "policy" not in rule:
        assert admin.ok("approve", "web", "--reason", "fine") and admin.ok("verify", "--all") and len(one.rows()) == 11


def test_a_candidate_is_not_approved_once_another_lake_has_withdrawn_its_parent(admin, tmp_path):
    source = {"from_dataset": {"name": "web@1", "lake": str(admin.folder)}}
    sandbox = Checkout(tmp_path / "sandbox").configure({"read": source}, over=["read"], review="required")
    sandbox.ok("build")
    admin.ok("withdraw", "web@1", "--reason", "bad")
    assert "was withdrawn" in sandbox.run(
        "approve", "web", "--reason", "fine"
    ).err and not sandbox.lake.published.numbers("web")


def test_a_rejection_is_over_once_its_data_is_left_out(waiting, two):
    two.ok("reject", "web", "--reason", "Spam")
    two.ok("set-aside", "news", "d2")
    assert "Nothing new to publish" in waiting.ok("build").out and two.ok("status", "--check")
