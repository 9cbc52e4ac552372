import re
import shutil
import subprocess
import tarfile

import pytest

from lake_core.audit.repair import scrub
from lake_core.base.listing import listing_path
from lake_core.base.tasks import InlineEngine
from lake_core.pipeline.build import Build
from lake_core.pipeline.publication import publish_version
from lake_core.questions import trace
from lake_core.stages.extract import extraction
from lake_format.errors import DamagedError, UsageError
from lake_format.published import manifest_key, shard_key
from lake_reader import open_version, training_run
from tests.compatibility.make import HERE
from tests.support import ROOT
from tests.support.erasing import MARKER, erase, problems, train
from tests.support.lakes import Sandbox, articles, jsonl, lake_command
from tests.support.traces import files_holding

pytestmark = pytest.mark.slow

TEXTS = articles(12)


def raw_file(box, number=0):
    return box.lake.zones.raw.local_path(box.lake.history.listing("drops/news/d1")[number].key)


def lose(box, path):
    store, key = box.lake.zones.at(path)
    store.delete(key)
    box.lake.zones.copies.delete(path)


def test_a_drops_name_is_not_used_again_after_the_catalog_is_rolled_back(box):
    box.land("news", TEXTS[:3])
    old = (box.folder / "catalog.db").read_bytes()
    box.land("news", TEXTS[3:6], "d2")
    (box.folder / "catalog.db").write_bytes(old)
    with pytest.raises(DamagedError, match=r"behind the history.*lake repair"):
        box.land("news", TEXTS[6:9], "d2")
    for command in (["build"], ["status"], ["gc", "--yes"], ["erase", "--containing", "the ferry"]):
        assert "lake repair" in box.cli(*command).err, command
    assert box.cli("repair", "--yes").status == 0
    assert box.land("news", TEXTS[6:9], "d2").name != "d2"
    assert box.build().documents == 9


@pytest.mark.parametrize("task_bytes", [16 << 20, 2000])
def test_altered_raw_bytes_are_refused_and_landing_them_again_mends_them(box, monkeypatch, task_bytes):
    monkeypatch.setattr(extraction, "TASK_BYTES", task_bytes)
    box.land("news", TEXTS)
    raw_file(box).write_bytes(raw_file(box).read_bytes().replace(b"the ", b"one ", 1))
    with pytest.raises(DamagedError, match=r"file 0.*SHA-256.*Land the same file again"):
        box.build()
    assert box.land("news", TEXTS) is None
    box.build()
    assert box.texts() == sorted(TEXTS)


def test_an_erasure_names_a_missing_raw_file_and_erases_the_rest(box):
    files = {"a.jsonl": jsonl([TEXTS[0], TEXTS[1]]), "b.jsonl": jsonl([f"{MARKER} {TEXTS[2]}", TEXTS[3]])}
    box.land("news", files=files)
    box.build()
    [id] = [row["id"] for row in box.rows() if row["text"] == TEXTS[0]]
    raw_file(box).unlink()
    assert "Could not be searched in full:\n  file 0" in box.cli("erase", "--containing", "nobody's name").out
    assert erase(box, containing=MARKER, id=id)["not_searched"] == ["file 0 of drop d1 of news"]
    assert box.texts() == sorted([TEXTS[1], TEXTS[3]])

    box.land("news", files={"a.jsonl": files["a.jsonl"]})
    assert box.cli("repair", "--yes").status == box.cli("verify", "--all").status == 0
    assert files_holding(box.folder, TEXTS[0][:80]) == []


def test_a_manifest_that_is_lost_with_its_copy_retires_its_number(box):
    for drop, texts in (("d1", TEXTS[:3]), ("d2", TEXTS[3:6])):
        box.land("news", texts, drop)
        box.build()
    lose(box, f"published/{manifest_key('web', 2)}")
    assert "lake repair" in box.cli("build").err
    result = box.cli("repair", "--yes")
    assert result.status == 1 and "It affects web@2" in result.out and "--accept-losses" in result.out
    assert box.cli("repair", "--yes", "--accept-losses").status == 0
    assert box.cli("build").status == 0
    assert (box.lake.published.latest("web").name, box.cli("verify", "--all").status) == ("web@3", 0)


@pytest.mark.parametrize("what", ["listing", "file"])
def test_a_drop_that_is_given_up_is_set_aside_and_the_lake_goes_on(box, what):
    box.land("news", TEXTS[:3])
    box.land("news", [*TEXTS[3:6], f"{MARKER} {TEXTS[6]}"], "d2")
    lose(box, listing_path("drops/news/d1")) if what == "listing" else raw_file(box).unlink()
    assert box.cli("repair", "--yes", "--accept-losses").status == 0
    assert box.build().documents == 4
    assert erase(box, containing=MARKER)["not_searched"] == ["file 0 of drop d1 of news"]
    assert box.cli("verify", "--all").status == box.cli("status").status == 0


def test_a_manifest_that_nobody_signed_is_taken_away(box):
    box.land("news", TEXTS[:3])
    box.build()
    store = box.lake.zones.published
    store.write(manifest_key("web", 2), store.read(manifest_key("web", 1)).replace(b'"number":1', b'"number":2'))
    assert "not in the history" in box.cli("build").err
    assert box.cli("repair", "--yes").status == 0
    box.land("news", TEXTS[3:6], "d2")
    assert (box.build().name, box.lake.published.numbers("web")) == ("web@3", [1, 3])


def test_a_later_version_does_not_inherit_a_damaged_shard(box):
    box.land("a", TEXTS[:3])
    path = box.lake.zones.published.local_path(shard_key("web", box.build().shards[0].sha256))
    path.write_bytes(path.read_bytes()[::-1])
    box.land("b", TEXTS[3:6])
    box.build()
    assert problems(box, "web@1") == problems(box, "web@2") == []


def test_a_build_under_older_settings_does_not_publish_over_one_under_newer(box):
    box.land("news", TEXTS)
    with Build(box.lake, InlineEngine()) as slow:
        slow.dataset("web").published()
        newer = box.configure(sample={"fraction": 0.5}).build()
        assert not publish_version(slow, "web").new
    assert box.lake.published.latest("web") == newer


def test_models_of_one_name_are_told_apart(box, tmp_path):
    for number in (1, 2):
        box.land("news", TEXTS[number * 3 :][:3], f"d{number}")
        box.build()
        train(box, f"web@{number}", "final")
    namesakes = trace(box.lake, model="final")["namesakes"]
    assert [one["versions"] for one in namesakes] == [["web@1"], ["web@2"]]
    assert trace(box.lake, model="final", run=namesakes[1]["run"])["versions"] == ["web@2"]
    assert "2 runs logged a model of this name" in box.cli("trace", "--model", "final").out
    assert "--run" in box.cli("attest", "final", "-o", tmp_path / "a.json").err


def test_require_run_covers_documents(box, tmp_path):
    box.configure(top={"require_run": True}).land("news", TEXTS[:3])
    box.build()
    with pytest.raises(UsageError, match="require_run"):
        open_version("web", box.folder).documents()
    with training_run("reader", box.folder) as run:
        assert sum(map(len, run.open("web").documents())) == 3
    assert box.cli("export", "web", tmp_path / "out", "--format", "jsonl").status == 0


def test_the_documented_backup_and_restore(box, tmp_path):
    """A backup from before an erasure, with the records that are kept apart."""
    commands = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/backup.md").read_text(), re.DOTALL)
    names = {"LAKE": box.folder, "BACKUP": tmp_path / "backup", "SAFE": tmp_path / "safe"}
    start = (
        "".join(f"{name}={path}\n" for name, path in names.items()) + f'lake() {{ {" ".join(lake_command())} "$@"; }}\n'
    )

    def run(script):
        done = subprocess.run(["sh", "-ec", start + script], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    box.land("news", [*TEXTS[:4], f"{MARKER} {TEXTS[4]}"])
    box.build()
    run(commands[0])
    erase(box, containing=MARKER)
    rows = box.rows("web@2")
    run(commands[1])
    shutil.rmtree(box.folder)
    run(commands[2])
    assert (box.rows("web"), files_holding(box.folder, MARKER)) == (rows, [])


@pytest.fixture
def old(tmp_path):
    with tarfile.open(HERE / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return Sandbox.at(tmp_path / "lake")


def test_a_lake_of_format_1_gets_its_history_at_its_first_write(old):
    assert "not signed" in old.cli("verify", "web").out
    assert (old.cli("log", "--json").json["entries"], old.lake.key_path.exists()) == ([], False)
    old.land("news", TEXTS[10:], "d3")
    first, second = old.cli("log", "--json").json["entries"]
    found = [one["subject"] for one in first["details"]["found"] if one["action"] == "publish"]
    assert (found, second["action"]) == (["mix@1", "mix@2", "web@1", "web@2", "web@3", "web@4"], "land")
    assert "not witnessed" in old.cli("log").out
    assert open_version("web@3", old.folder, public_key=old.lake.public_key().pem()).name == "web@3"
    assert old.cli("verify", "--all").status == 0


def test_its_lost_catalog_is_rebuilt_as_far_as_its_files_allow(old):
    drops, traced, rows = old.lake.history.drops(), trace(old.lake, model="tiny"), old.rows("web@3")
    (old.folder / "catalog.db").unlink()
    assert "lake repair" in old.cli("build").err
    assert "do not hold its exports" in old.cli("repair").out and not old.lake.key_path.exists()
    for path in [*old.folder.glob("published/web/shards/*"), *old.folder.glob("curated/drops/blogs/*/*.parquet")]:
        path.unlink()
    result = old.cli("repair", "--yes")
    assert result.status == 0 and "do not hold its exports" in result.out, result.out
    assert (old.lake.history.drops(), trace(old.lake, model="tiny"), old.rows("web@3")) == (drops, traced, rows)
    assert old.cli("verify", "--all").status == old.cli("verify", "web@4").status == 0


@pytest.mark.parametrize("what", ["listing", "file"])
def test_an_erasure_finds_what_was_read_from_a_file_that_is_lost(box, what):
    box.land("news", [TEXTS[0], f"{MARKER} {TEXTS[1]}", {"text": TEXTS[2], "url": "https://example.org/a"}])
    box.build()
    path = raw_file(box)
    if what == "listing":
        lose(box, listing_path("drops/news/d1"))
    path.unlink()
    assert box.cli("repair", "--yes", "--accept-losses").status == 0
    assert erase(box, containing=MARKER, domain="example.org")["documents"] == 2
    assert (box.texts(), files_holding(box.folder, MARKER)) == ([TEXTS[0]], [])


def test_a_shard_is_rebuilt_from_any_version_that_holds_it(box):
    box.land("news", TEXTS[:3])
    shard = box.build().shards[0]
    box.configure(sources={"other": {"license": "MIT"}}, where="length(text) > 1").land("other", TEXTS[3:5])
    newer = box.build()
    assert shard in newer.shards
    recipe = f"curated/recipes/{newer.recipe}.json"
    lose(box, recipe)
    box.lake.zones.published.delete(shard_key("web", shard.sha256))
    box.cli("repair", "--yes")
    assert box.texts("web@1") == sorted(TEXTS[:3])


def test_nothing_goes_on_after_a_killed_repair_until_it_is_finished(box, monkeypatch):
    box.land("news", TEXTS[:3])
    box.build()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(scrub, "mend_published", lambda *_: 1 / 0)
        scrub.scrub_lake(box.lake, InlineEngine(), mend=True)
    for command in (["build"], ["status"], ["erase", "--containing", "the ferry"]):
        assert "cut short" in box.cli(*command).err, command
    assert box.cli("verify", "--all").status == 1
    assert box.cli("repair", "--yes").status == box.cli("build").status == 0


def test_an_auditor_compares_the_weights(box, tmp_path):
    box.land("news", TEXTS[:3])
    box.build()
    train(box, "web", "tiny")
    (tmp_path / "weights").write_bytes(b"one")
    (tmp_path / "key.pem").write_text(box.lake.public_key().pem())
    assert box.cli("attest", "tiny", "-o", tmp_path / "a.json", "--weights", tmp_path / "weights").status == 0
    check = ["--check", tmp_path / "a.json", "--public-key", tmp_path / "key.pem", "--weights", tmp_path / "weights"]
    assert "matches" in box.cli("attest", *check).out
    (tmp_path / "weights").write_bytes(b"two")
    assert "not what was attested" in box.cli("attest", *check).err
