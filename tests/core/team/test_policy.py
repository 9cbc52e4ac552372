"""What the policy refuses, and from whom."""

import pytest

from lake_core.publishing.policy import _is_allowed
from lake_format.errors import UsageError
from lake_reader import open_version
from tests.support.erasing import erase
from tests.support.lakes import articles, cli, jsonl
from tests.support.team import Checkout

BYTES = {"tokenizer": "bytes"}


def ruled(admin, *others, **policy):
    admin.edit(policy=policy).ok("settings", "apply")
    for box in others:
        box.ok("settings", "pull")


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"policy": None}, "change `policy`"),
        ({"policy__protected": []}, "change `policy`"),
        ({"region": "us"}, "`region`"),
        ({"datasets__web__where": "false"}, "`datasets.web`"),
        ({"sources__news__quality": "none"}, "`sources.news`"),
        ({"mixes__prod": {"web@1": 1}}, "`mixes.prod`"),
        ({"retention": {"days": 0}}, "`retention`"),
        ({}, "`sources.news` or its files"),
    ],
)
def test_only_an_admin_changes_the_policy_or_anything_behind_a_protected_mix(admin, one, edit, words):
    (admin.folder / "blocked.txt").write_text("site3.example\n")
    ruled(admin.edit(mixes__prod={"web": 1}, sources__news__block_lists="blocked.txt"), one, protected=["prod"])
    if not edit:
        (one.folder / "blocked.txt").write_text("")
    one.edit(**edit)
    for command in (["build"], ["settings", "apply", "--force"]):
        said = one.refused(*command)
        assert words in said and "Ask admin" in said
    one.ok("settings", "pull", "--discard")
    one.edit(sources__own={"from": "news", "quality": "none"}, datasets__own={"sources": ["own"]} | BYTES).ok("build")
    assert len(one.rows("prod")) == 7


def test_only_an_admin_withdraws_what_is_protected_and_anyone_erases_from_it(admin, one):
    ruled(admin.edit(mixes__prod={"web@1": 1}), one, protected=["prod"])
    one.ok("build")
    one.edit(policy=None)
    assert "prod@1" in one.refused("withdraw", "web@1", "--reason", "old")
    assert erase(one, url="https://site3.example/")["published"] == ["web@2", "prod@2"]
    admin.ok("withdraw", "prod", "--reason", "old")


def test_a_name_that_is_mistyped_protects_nothing_and_is_refused(admin):
    assert "Did you mean `web`" in admin.edit(policy={"protected": ["webb"]}).refused("settings", "apply")


@pytest.mark.parametrize(
    ("least", "own", "words"),
    [
        ({"pii": {}}, {"pii": {"actions": {"email": "keep"}}}, "`redact` for EMAIL_ADDRESS"),
        ({"pii": {}}, {"pii": {"allow": ["@example.org"]}}, "`allow`"),
        ({"pii": {"keep_fields": ["answer"]}}, {"pii": {"keep_fields": ["answer", "note"]}}, "`keep_fields`"),
        ({"pii": {"actions": {"card": "drop"}}}, {"pii": {}}, "`drop` for CREDIT_CARD"),
        ({"pii": {"patterns": {"STAFF": "E[0-9]{6}"}}}, {"pii": {}}, "looks for STAFF"),
        ({"pii": {"patterns": {"STAFF": "E[0-9]{6}"}}}, {"pii": {"patterns": {"STAFF": "never"}}}, "`patterns`"),
        ({"opt_outs": "honor"}, {"opt_outs": "mark"}, "`honor`"),
        ({"opt_outs": "honor"}, {"opt_outs": {"crawlers": ["CCBot"]}}, "GPTBot"),
    ],
)
def test_no_source_is_screened_less_than_the_policy_asks(admin, one, least, own, words):
    ruled(admin.edit(**{f"sources__news__{key}": value for key, value in least.items()}), one, **least)
    for box in (one, admin):
        said = box.edit(sources__mine=own).refused("build")
        assert words in said and "sources.mine" in said


def test_a_source_that_is_not_declared_lands_only_if_the_policy_lets_it(admin, one, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(jsonl(articles(2, seed=1)))
    ruled(admin.edit(sources__news__pii={"action": "drop"}), one, pii={"action": "drop"})
    assert "the action `drop`" in one.refused("ingest", "extra", tmp_path / "a.jsonl")
    ruled(admin, undeclared_sources="refuse")
    assert "not declared" in one.edit(sources__extra={}).refused("ingest", "extra", tmp_path / "a.jsonl")
    admin.lake.zones.inbox.write("extra/d1/a.jsonl", jsonl(articles(2, seed=1)))
    assert "stay in the inbox" in admin.ok("build").err and admin.run("status", "--check").status == 1
    one.ok("settings", "pull")
    one.ok("build")
    assert list(one.lake.history.drops()) == ["extra", "news"]


@pytest.fixture
def restricted(admin, one):
    """`closed` is a source and a dataset that `prod` may not hold."""
    admin.edit(sources__closed={"license": "CC-BY-NC-4.0"}, datasets__closed={"sources": ["closed"]} | BYTES)
    admin.edit(datasets__prod={"sources": ["news"]} | BYTES, mixes__blend={"web": 1})
    admin.land("closed", articles(3, seed=1))
    ruled(admin, one, datasets={name: {"licenses": ["mit"]} for name in ("prod", "blend")})
    one.ok("build")
    return one


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"datasets__prod__sources": ["news", "closed"]}, "3 documents under `CC-BY-NC-4.0` (the licence of `closed`)"),
        ({"mixes__blend": {"web": 1, "closed": 1}}, "under `CC-BY-NC-4.0` (the licence of `closed`) in closed@1"),
        ({"sources__open": {"from_dataset": "closed", "license": "MIT"}, "datasets__prod__sources": ["open"]}, "NC"),
        ({"sources__closed__license": "MIT", "datasets__prod__sources": ["closed"]}, "another `license`"),
        (
            {"sources__open": {"from": "closed", "license": "MIT"}, "datasets__prod__sources": ["open"]},
            "another `license`",
        ),
        ({"sources__closed__license_field": "id"}, "another `license_field`"),
        ({"sources__closed": None}, "another `license`"),
    ],
)
def test_restricted_data_does_not_pass_for_mit(restricted, edit, words):
    def published():
        return {entry.key for name in ("prod", "blend") for entry in restricted.lake.zones.published.list(name)}

    before, done = published(), restricted.edit(**edit).run("build")
    assert done.status == 1 and words in done.err
    assert published() == before


def test_what_the_policy_refused_is_published_once_it_is_left_out_or_allowed(admin, restricted):
    restricted.edit(datasets__prod__sources=["news", "closed"], datasets__prod__where="license = 'MIT'").ok("build")
    assert restricted.edit(datasets__prod__where="true").run("build").status == 1
    admin.ok("settings", "pull")
    admin.edit(policy=None).ok("build")
    assert len(admin.rows("prod")) == 11 and admin.ok("verify", "--all")
    ruled(admin, datasets={"prod": {"licenses": ["MIT"]}})
    assert "breaks the policy" in admin.run("status", "--check").err


@pytest.mark.parametrize(
    ("expression", "allowed"),
    [
        *((text, True) for text in ("MIT", "MIT AND CC0-1.0", "GPL-3.0 OR MIT", "(GPL-3.0 OR MIT) AND CC0-1.0")),
        *((text, False) for text in ("unknown", "MIT AND GPL-3.0", "(MIT OR CC0-1.0) AND GPL-3.0", "MIT-0", "()")),
        ("(GPL-3.0 AND MIT) OR other", False),
    ],
)
def test_an_expression_is_allowed_if_one_way_to_meet_it_is(expression, allowed):
    assert _is_allowed(expression, ["MIT", "CC0-1.0"]) == allowed


def test_data_of_a_region_stays_in_a_lake_of_that_region(admin, one, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(jsonl(articles(2, seed=1)))
    admin.edit(sources__local={"region": "eu"}, region="us").ok("build")
    assert "this lake is in `us`" in admin.refused("ingest", "local", tmp_path / "a.jsonl")
    admin.edit(region="eu", datasets__local={"sources": ["local"]} | BYTES).ok("settings", "apply")
    admin.ok("ingest", "local", tmp_path / "a.jsonl")
    admin.edit(sources__again={"from_dataset": "local"}, datasets__again={"sources": ["again"]} | BYTES)
    ruled(admin, one, datasets={"again": {"regions": ["eu"]}})
    one.ok("build")
    assert "another `region`" in one.edit(sources__local={}).refused("build")
    one.edit(sources__local={"region": "eu"}, sources__again={"from_dataset": "web", "region": "eu"})
    assert "with no `region` from `again`" in one.run("build").err

    init = ("init", tmp_path / "sandbox", "--from", admin.folder, "--dataset", "again")
    assert "--region eu" in cli(*init).err and cli(*init, "--region", "eu").status == 0
    sandbox = Checkout.at(tmp_path / "sandbox").edit(datasets__again__tokenizer="bytes", region="us")
    assert "region `eu`" in sandbox.run("build").err and not sandbox.lake.history.drops()
    assert sandbox.edit(region="eu").ok("build") and len(sandbox.rows("again")) == 2


def test_no_checkout_lifts_the_need_for_a_run(admin, one):
    ruled(admin, require_run=True)
    one.land("news", articles(1, seed=1), "d2")
    one.ok("repair", "--yes")
    one.ok("preview", "web")
    with pytest.raises(UsageError, match="training run"):
        open_version("web", one.folder).tokens(16, 1)


def test_a_source_that_a_protected_pattern_will_match_is_protected_too(admin, one):
    ruled(admin.edit(datasets__web__sources=["*"]), one, protected=["web"])
    assert "`web` is protected" in one.edit(sources__mine={"pii": {"actions": {"email": "keep"}}}).refused("build")


def test_only_an_admin_gives_landed_data_the_region_that_a_dataset_needs(admin, one):
    ruled(admin.edit(region="eu"), one, datasets={"web": {"regions": ["eu"]}})
    assert "another `region`" in one.edit(sources__news__region="eu").refused("build")


def test_a_writer_is_never_alone_with_the_policy(admin, one):
    ruled(admin, one, protected=["web"])
    admin.lake.key_path.unlink()
    admin.ok("key", "--replace", "--admin")
    admin.ok("key", "--revoke", "admin")
    one.edit(sources__other={}).ok("settings", "apply")
    assert "protected" in one.edit(policy=None).refused("withdraw", "web", "--reason", "old")
