"""Checkouts against the settings of record."""

import json
import shutil
from pathlib import Path

import pytest

from lake_core.history.settings import newest_record
from lake_core.settings.load import load_settings
from lake_core.settings.shared import ABSENT, merged, shared_values, with_own_values
from tests.support.erasing import MARKER, erase
from tests.support.lakes import Sandbox, articles, jsonl
from tests.support.soak.commands import Command, start_together
from tests.support.team import Checkout, by_a_sensor

BLOCKED = "https://site3.example/"


def urls(box, ref="web"):
    return {row["url"] for row in box.rows(ref, ["url"])}


@pytest.mark.parametrize("how", ["in lake.yaml", "in a list"])
def test_a_checkout_that_is_behind_cannot_bring_a_blocked_page_back(admin, one, how):
    (admin.folder / "blocked.txt").write_text("other.example\n")
    admin.edit(sources__news__block_lists=["blocked.txt"]).ok("build")
    one.ok("settings", "pull")
    if how == "in a list":
        (admin.folder / "blocked.txt").write_text("site3.example\n")
    else:
        admin.edit(sources__news__block=["site3.example"])
    admin.ok("build")

    said = one.refused("build")
    assert "admin applied" in said and "lake settings pull" in said
    assert ("blocked.txt" if how == "in a list" else 'sources.news.block: ["site3.example"] on record') in said
    assert one.run("settings", "diff", "--check").status == 1 and "is behind" in one.ok("status").out

    one.land("news", articles(2, seed=1), "d2")
    assert by_a_sensor(one).build().documents == 9 and BLOCKED not in urls(admin)
    one.ok("settings", "pull")
    assert "Nothing new" in one.ok("build").out and one.run("settings", "diff", "--check").status == 0


def test_a_shared_key_does_not_hide_a_second_checkout(box):
    box.configure(top={"storage": str(box.folder), "catalog": f"sqlite:///{box.folder}/catalog.db"})
    first = Checkout(box.folder, configured=False)
    first.land("news", articles(4))
    first.ok("build")
    second = first.clone("second").edit(signing_key=str(first.lake.key_path))
    first.edit(datasets__web__where="id < '8'").ok("build")
    assert "lake settings pull" in second.refused("build")
    assert "never seen" in second.edit(datasets__web__description="Mine").refused("build")
    second.edit(retention={"days": 0}).ok("gc", "--yes")
    assert first.lake.published.withdrawn_numbers("web") == []


def test_one_person_alone_edits_and_builds_and_sees_nothing_of_the_record(tmp_path):
    box = Checkout(tmp_path / "lake")
    box.land("news", articles(6))
    for where in ("true", "id < '8'", "true"):
        done = box.edit(datasets__web__where=where).ok("build")
        assert "record" not in done.out + done.err + box.ok("status").out
    box.edit(datasets__web__where="token_count > 0")
    assert by_a_sensor(box).lake.settings.datasets["web"].where == "token_count > 0"
    assert box.edit(retention={"days": 0}).ok("gc", "--yes", "--json").json["withdrawn"] == ["web@1", "web@2"]
    moved = Checkout(shutil.move(box.folder, tmp_path / "moved"), configured=False)
    moved.edit(datasets__web__where="true").ok("build")


def test_a_lake_that_is_restored_takes_the_settings_of_its_newer_checkout(admin, tmp_path):
    shutil.copytree(tmp_path / "store", tmp_path / "backup")
    shutil.copy(tmp_path / "catalog.db", tmp_path / "backup.db")
    admin.edit(sources__news__block=["site3.example"]).ok("build")
    shutil.rmtree(tmp_path / "store")
    shutil.move(tmp_path / "backup", tmp_path / "store")
    shutil.move(tmp_path / "backup.db", tmp_path / "catalog.db")
    admin.ok("build")
    assert BLOCKED not in urls(admin)


def test_changes_that_came_through_git_need_no_pull(admin, one):
    admin.edit(sources__news__owner="newsroom").ok("settings", "apply")
    shutil.copy(admin.folder / "lake.yaml", one.folder)
    done = one.edit(datasets__web__description="Pages").ok("build")
    assert "Applied as settings of record 3: datasets.web." in done.err
    assert one.log()[-1] == ("one", "settings", "3")


def test_a_pull_keeps_comments_own_edits_and_what_only_the_checkout_knows(admin, one):
    own = one.values
    text = f"""\
# Mine.
storage: {own["storage"]}
catalog: "{own["catalog"]}"   # quoted
settle_seconds: 0
erasure: {{max_share: 1}}
sources:
  news:
    license: MIT  # checked
    languages: [en, no]
    kafka: {{topic: pages, servers: "127.0.0.1:1"}}
datasets:
  web: {{sources: [news], tokenizer: bytes, description: Mine}}
"""
    (one.folder / "lake.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    theirs = admin.edit(sources__news__owner="007", datasets__web__description="Theirs", sources__2024={})
    (theirs.folder / "lake.yaml").write_text((theirs.folder / "lake.yaml").read_text() + "retention: {days: 0.00001}\n")
    theirs.ok("settings", "apply")
    sides = {row["setting"]: row["changed_in"] for row in one.ok("settings", "diff", "--json").json["differences"]}
    assert sides == {
        "datasets.web.description": "both",
        "sources.news.languages": "checkout",
        **dict.fromkeys(["retention", "sources.news.owner", "sources.2024"], "record"),
    }

    pulled = one.ok("settings", "pull", "--json").json
    [saved], data = pulled["saved"], (one.folder / "lake.yaml").read_bytes()
    assert pulled["overruled"] == ["datasets.web.description"] and data.count(b"\n") == data.count(b"\r\n")
    now, settings = (one.folder / "lake.yaml").read_text(), one.lake.settings
    assert (
        all(comment in now for comment in ("# Mine.", "# quoted", "# checked")) and "Mine}" in Path(saved).read_text()
    )
    news = settings.sources["news"]
    assert (news.owner, news.languages, news.kafka.topic) == ("007", ("en", "no"), "pages")
    assert settings.datasets["web"].description == "Theirs"
    assert [row["setting"] for row in one.ok("settings", "diff", "--json").json["differences"]] == [
        "sources.news.languages"
    ]
    one.ok("settings", "pull", "--discard")
    assert one.ok("settings", "diff", "--json").json["differences"] == []


def test_a_pull_changes_one_of_two_values_that_share_an_alias(admin, one):
    admin.edit(sources__blogs={"license": "MIT"}).ok("settings", "apply")
    one.ok("settings", "pull")
    values = one.values
    head = json.dumps({key: value for key, value in values.items() if key != "sources"})[:-1]
    (one.folder / "lake.yaml").write_text(head + ", sources: {news: &same {license: MIT}, blogs: *same}}")
    admin.edit(sources__blogs__license="CC0-1.0").ok("settings", "apply")
    assert "no comments" in one.ok("settings", "pull").err
    assert [source.license for source in one.lake.settings.sources.values()] == ["MIT", "CC0-1.0"]


def test_no_password_is_recorded(admin):
    asking = {"from_dataset": "web", "generate": {"endpoint": "http://user:hunter2@127.0.0.1:1/v1", "model": "m"}}
    topic = {"topic": "pages", "servers": "127.0.0.1:1", "options": {"sasl.password": "hunter2"}}
    lineage = {"transport": {"type": "http", "url": "http://user:hunter2@127.0.0.1:1"}}
    admin.edit(sources__asked=asking, sources__news__kafka=topic, lineage=lineage).ok("settings", "apply")
    record = newest_record(admin.lake.history)
    assert "asked" in record.values["sources"] and b"hunter2" not in record.to_json()
    bare = admin.clone("bare").edit(sources=None, datasets=None, lineage=None)
    assert by_a_sensor(bare).lake.settings.sources["asked"].generate.endpoint == "${OPENAI_BASE_URL}"
    assert bare.edit(erasure=None, settle_seconds=None).ok("settings", "pull").err == ""


def test_a_judge_s_endpoint_is_the_checkout_s_own(tmp_path, monkeypatch):
    def document(endpoint):
        judged = {"path": "sums.jsonl", "paraphrases": True, "judge": {"endpoint": endpoint, "model": "m"}}
        Sandbox(tmp_path).configure(decontaminate=[judged])
        return load_settings(tmp_path / "lake.yaml")

    monkeypatch.setenv("JUDGE", "http://user:hunter2@127.0.0.1:1/v1")
    settings, named = document("${JUDGE}")
    assert settings.datasets["web"].decontaminate[0].judge.endpoint == "http://user:hunter2@127.0.0.1:1/v1"
    assert "127.0.0.1" not in str(shared := shared_values(named))
    assert with_own_values(shared, named)["datasets"] == named.values["datasets"]


_STAGE = """
from pathlib import Path
from lake_core.plugins import stage

@stage(files=["words"], load=lambda folder: Path(folder, "ending.txt").read_text())
def sign(document, ending):
    return {"text": document.text + ending}
"""


def test_sensors_and_other_checkouts_have_every_file_from_the_record(admin, one):
    vocabulary = {f"<0x{byte:02X}>": byte for byte in range(256)} | {"<e>": 256}
    model = {"type": "BPE", "vocab": vocabulary, "merges": [], "byte_fallback": True}
    files = {
        "mine.py": _STAGE,
        "words/ending.txt": " The end.",
        "robots/site1.example.txt": "User-agent: *\nDisallow: /\n",
        "robots/site2.example.txt": "User-agent: *\nDisallow: /\n",
        "evals/items.jsonl": jsonl(articles(8)[5:6]).decode(),
        "model/tokenizer.json": json.dumps({"version": "1.0", "added_tokens": [], "model": model}),
        "model/tokenizer_config.json": '{"eos_token": "<e>"}',
        "model/weights.bin": "not needed",
    }
    for name, text in files.items():
        (admin.folder / name).parent.mkdir(exist_ok=True)
        (admin.folder / name).write_text(text)
    admin.edit(sources__news__stages=["mine.py:sign"], sources__news__opt_outs={"robots": "robots"})
    admin.edit(datasets__web__tokenizer="./model", datasets__web__decontaminate=["evals/items.jsonl"])
    admin.ok("settings", "apply")
    one.ok("gc", "--yes")

    built = by_a_sensor(one).build()
    assert (built.documents, built.tokenizer.eos) == (5, 256) and one.texts()[0].endswith("The end.")
    assert "Nothing new" in admin.ok("build").out
    one.ok("settings", "pull")
    assert {name for name in files if (one.folder / name).exists()} == files.keys() - {"model/weights.bin"}

    (admin.folder / "robots/site2.example.txt").unlink()
    admin.ok("build")
    one.ok("settings", "pull")
    shutil.rmtree(one.folder / "model")  # as a file that git ignores
    assert "Nothing new" in one.ok("build").out and len(one.rows()) == 6
    assert newest_record(one.lake.history).by == "admin"


def test_a_pull_writes_nothing_outside_the_checkout(admin, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    far = Checkout(shutil.move(admin.clone("far").folder, tmp_path / "elsewhere"), configured=False)
    (tmp_path / "list.txt").write_text("site3.example\n")
    (tmp_path / "elsewhere/list.txt").write_text("older\n")
    admin.edit(sources__news__block_lists=["../list.txt"]).ok("settings", "apply")
    assert "lies outside" in far.refused("settings", "pull")
    assert (tmp_path / "elsewhere/list.txt").read_text() == "older\n"


def test_retention_and_gc_follow_the_record(admin, one):
    admin.edit(datasets__web__where="id < '8'", datasets__other={"sources": ["news"], "tokenizer": "bytes"})
    admin.ok("build")
    one.ok("settings", "pull")
    done = one.edit(retention={"days": 0}, datasets={"mine": {"sources": ["news"]}}).ok("gc", "--yes", "--json")
    assert done.json["withdrawn"] == [] and "settings of record" in done.err
    assert {row["state"] for row in admin.ok("status", "--json").json["datasets"]} == {"current"}


def test_settings_that_cannot_be_used_are_not_given_to_the_team(one):
    assert "missing.txt" in one.edit(sources__news__block_lists=["missing.txt"]).refused("settings", "apply")


def test_a_drop_does_not_land_under_settings_that_are_not_applied(one, tmp_path):
    (tmp_path / "a.py").write_text("print(1)\n")
    assert "lake settings apply" in one.edit(sources__code={"kind": "code"}).refused(
        "ingest", "code", tmp_path / "a.py"
    )
    one.ok("settings", "apply")
    one.ok("ingest", "code", tmp_path / "a.py")


@pytest.mark.forks
def test_two_checkouts_that_apply_at_once_give_one_record_and_one_refusal(one, two):
    for round in range(5):
        for box in (one, two):
            box.ok("settings", "pull", "--discard")
            box.edit(datasets__web__description=f"{box.folder.name} {round}")
        results = start_together([(box, Command(("settings", "apply"))) for box in (one, two)])
        [won], [lost] = ([result for result, _ in results if result.status == status] for status in (0, 1))
        assert f"settings of record {round + 2}" in won.out and "lake settings pull" in lost.err
    assert newest_record(one.lake.history).number == 6 and one.ok("log", "--check")


def test_repair_mends_the_record_and_an_erasure_names_it(admin, one):
    admin.edit(sources__news__pii={"allow": [MARKER]}).ok("settings", "apply")
    admin.lake.zones.curated.delete("settings/000002.json")
    admin.lake.catalog.file.unlink()
    one.ok("repair", "--yes")
    assert "admin applied" in one.refused("build")
    assert "the settings of record, number 2." in erase(one, containing=MARKER)["still_in"]


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "result"),
    [
        ({"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 1, "b": 3}, {"a": 2, "b": 3}),
        ({"a": 1, "b": 1}, {"b": 1}, {"a": 1, "b": 3}, {"b": 3}),
        ({"a": {"x": 1}}, {"a": {"x": 2}}, {}, {}),
        (ABSENT, {"a": [1]}, {"a": [2], "b": 1}, {"a": [2], "b": 1}),
    ],
)
def test_a_merge_keeps_both_changes_and_the_record_wins_a_conflict(base, ours, theirs, result):
    assert merged(base, ours, theirs) == result


def test_a_pull_gives_a_mix_its_parts_in_the_order_of_record(admin, one):
    plain = {"sources": ["news"], "tokenizer": "bytes"}
    admin.edit(datasets__b=plain, datasets__c=dict(plain), mixes__m={"web": 1, "c": 1}, policy={"protected": ["m"]})
    admin.ok("settings", "apply")
    one.ok("settings", "pull")
    for parts in (["web", "b", "c"], ["c", "b", "web"]):
        admin.edit(mixes__m=dict.fromkeys(parts, 1)).ok("settings", "apply")
        assert "mixes.m" in one.refused("settings", "apply")
        one.ok("settings", "pull")
        assert one.lake.settings.mixes["m"].parts == parts and "Nothing to apply" in one.ok("settings", "apply").out


def test_a_change_that_came_through_git_does_not_undo_its_revert(admin, one):
    admin.edit(datasets__web__where="id < '8'").ok("settings", "apply")
    shutil.copy(admin.folder / "lake.yaml", one.folder)
    admin.edit(datasets__web__where=None).ok("settings", "apply")
    assert "lake settings pull" in one.refused("build")
    one.ok("settings", "pull")
    assert one.lake.settings.datasets["web"].where == "true"


def test_one_person_who_restores_their_folder_is_alone_again(tmp_path):
    box = Checkout(tmp_path / "lake")
    box.land("news", articles(3))
    box.ok("build")
    shutil.rmtree(box.folder / ".checkout")
    box.ok("build")
    assert by_a_sensor(box.edit(sources__code={"kind": "code"})).lake.settings.source("code").kind == "code"


def test_a_record_that_is_lost_stops_no_erasure_and_only_an_admin_replaces_it(admin, one):
    admin.lake.zones.curated.delete("settings/000001.json")
    admin.lake.zones.copies.delete("curated/settings/000001.json")
    assert "goes by lake.yaml" in one.ok("erase", "--url", BLOCKED, "--reason", "asked", "--yes").err
    one.ok("repair", "--yes", "--accept-losses")
    assert "Only an admin" in one.refused("build") and "lost" in one.refused("withdraw", "web", "--reason", "old")
    admin.ok("settings", "apply")
    assert one.ok("build") and BLOCKED not in urls(one)
