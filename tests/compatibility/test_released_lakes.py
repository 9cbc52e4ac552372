"""A lake from each released format opens whole, in another folder than the one it was written in."""

import hashlib
import json
import tarfile

import numpy as np
import pytest

from lake_core.audit.repair.scrub import scrub_lake
from lake_core.base.tasks import InlineEngine
from lake_core.erasure.selectors import Choices
from lake_core.publishing.commit import finish_publishing
from lake_core.questions import seen, trace
from lake_format.errors import WithdrawnError
from lake_reader import open_version
from tests.compatibility.make import ERASED_TEXT, HERE, observe
from tests.support import ROOT
from tests.support.erasing import MARKER, SHAPE, erase, erase_held, problems, reproduced
from tests.support.lakes import Sandbox, articles
from tests.support.manual import blocks, run_commands
from tests.support.team import Checkout
from tests.support.traces import files_holding

pytestmark = pytest.mark.slow


def unpacked(name, folder):
    with tarfile.open(HERE / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Sandbox.at(folder / "lake")


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_it_is_read_verified_traced_and_extended(name, tmp_path):
    box, expected = unpacked(name, tmp_path), json.loads((HERE / f"{name}.json").read_text())

    assert observe(box, expected) == expected
    with pytest.raises(WithdrawnError, match="web@3"):
        box.rows("web@1")
    assert trace(box.lake, model="tiny")["versions"] == ["mix@1", "web@1"]
    assert seen(box.lake, "tiny", 0)["ids"]
    assert box.cli("verify", "web").status == 0

    before, [new] = box.texts(), articles(1, seed="new")
    box.land("news", [new, ERASED_TEXT + " Edited."], "d3")
    assert box.build().name == "web@5"
    assert box.texts() == sorted([*before, new])
    assert erase_held(box) == ["news/d3/0/1"]
    assert not files_holding(box.folder, MARKER)
    assert [problem for ref in (*expected, "web@5") for problem in problems(box, ref)] == []
    assert observe(box, expected) == expected


@pytest.fixture(params=["format-1", "format-2"])
def old(request, tmp_path):
    return unpacked(request.param, tmp_path)


def test_checkpoints_of_format_2_resume(tmp_path):
    box = unpacked("format-2", tmp_path)
    for ref, saved in json.loads((HERE / "format-2-checkpoints.json").read_text()).items():
        stream = open_version(ref, box.folder).tokens(**SHAPE)
        stream.load_state_dict(saved["state"])
        assert hashlib.sha256(np.stack(list(stream)).tobytes()).hexdigest() == saved["rest"]


def test_an_erasure_in_an_old_version_gives_a_successor_that_resumes(old):
    version = open_version("web", old.folder)
    stream = version.tokens(**SHAPE)
    next(batches := iter(stream))
    state, rest = stream.state_dict(), np.stack(list(batches))
    row = next(row for row in old.rows() if row["split"] == "train")
    successor = erase(old, Choices(copies=False, expect=1), id=row["id"])["replaced_by"][version.manifest.name]
    resumed = open_version(successor, old.folder).tokens(**SHAPE)
    resumed.load_state_dict(state)
    assert 0 < (np.stack(list(resumed)) != rest).sum() <= row["token_count"]
    assert old.lake.published.manifest(successor).format == version.manifest.format
    assert problems(old, successor) == []


def test_an_old_version_is_reproduced_and_its_lost_shards_are_rebuilt(old):
    rows = old.rows()
    assert old.cli("erase", "--containing", "anything", "--json", "--workers", 1).json["not_searched"] == []
    assert reproduced(old, "web")["same"]
    scrub_lake(old.lake, InlineEngine(), mend=True)
    for shard in old.folder.glob("published/web/shards/*"):
        shard.unlink()
    assert {fault.state for fault in scrub_lake(old.lake, InlineEngine(), mend=True).faults} == {"mended"}
    assert old.rows() == rows


def test_the_ledger_of_an_old_version_has_text_and_no_genre(old):
    query = "SELECT DISTINCT genre, text IS NOT NULL AS has_text FROM \"web/ledger\" WHERE outcome = 'kept'"
    assert old.cli("sql", query, "--json").json == [{"genre": None, "has_text": True}]


def test_the_successor_of_an_old_version_has_its_lost_shards_rebuilt(old):
    gone, *others = old.rows()
    before = old.lake.published.latest("web").name
    successor = erase(old, Choices(copies=False, expect=1), id=gone["id"])["replaced_by"][before]
    scrub_lake(old.lake, InlineEngine(), mend=True)
    for shard in old.folder.glob("published/web/shards/*"):
        shard.unlink()
    assert {fault.state for fault in scrub_lake(old.lake, InlineEngine(), mend=True).faults} == {"mended"}
    assert old.rows(successor) == others and not problems(old, successor)


def test_old_conversations_stay_as_they_are_and_the_next_build_has_the_one_form(tmp_path):
    box = unpacked("format-1-chat", tmp_path)
    assert reproduced(box, "web@1")["same_bytes"] and box.cli("explain", "web@1", "--text", "crane").status == 0
    erase(box, Choices(expect=1), containing="Zephyrine")
    old = box.rows("web@2")
    assert len(old) == 3 and '"from":"human"' in str(old) and reproduced(box, "web@2")["same"]
    assert all(part in str(box.rows(box.build().name)) for part in ("Be brief.", "See the table.", "loss_mask"))
    assert box.rows("web@2") == old and not problems(box, "web@3") and not files_holding(box.folder, "Zephyrine")
    box.configure({"talk": {"kind": "chat", "chat": {"as_given": True}}})
    assert "delete `as_given`" in box.cli("build").err


@pytest.mark.parametrize(("name", "dataset"), [("format-1-chat", "web"), ("format-2", "chats")])
def test_old_conversations_are_erased_from_and_their_lost_shards_are_rebuilt(name, dataset, tmp_path):
    box = unpacked(name, tmp_path)
    gone, *others = box.rows(f"{dataset}@1")
    assert reproduced(box, f"{dataset}@1")["started_after"] and not problems(box, f"{dataset}@1")
    successor = erase(box, Choices(copies=False, expect=1), id=gone["id"])["replaced_by"][f"{dataset}@1"]
    scrub_lake(box.lake, InlineEngine(), mend=True)
    for shard in box.folder.glob(f"published/{dataset}/shards/*"):
        shard.unlink()
    assert {fault.state for fault in scrub_lake(box.lake, InlineEngine(), mend=True).faults} == {"mended"}
    assert box.rows(successor) == others and not problems(box, successor) and reproduced(box, successor)["same"]


def test_old_conversations_are_previewed_and_never_extracted_into_another_form(tmp_path):
    box = unpacked("format-1-chat", tmp_path)
    rows = box.rows("web@1")
    assert box.cli("preview", "web").status == 0
    scrub_lake(box.lake, InlineEngine(), mend=True)
    for output in box.folder.glob("curated/**/extracted-*.parquet"):
        output.unlink()
    assert "another form" in str(scrub_lake(box.lake, InlineEngine(), mend=True).faults)
    assert box.rows("web@1") == rows


def test_the_steps_of_the_upgrade_page_leave_its_versions_as_they_were(old):
    before = old.rows("web")
    for dataset in old.lake.published.datasets():  # it was written in another folder, and this mends Iceberg's paths
        finish_publishing(old.lake, dataset)
    [(_, steps)] = blocks(ROOT / "docs/upgrade.md", "sh")
    run_commands(old, steps)
    assert old.rows("web") == before and old.cli("log", "--check").status == 0 and old.lake.key_path.exists()


def test_its_one_key_is_the_first_admin_s(old):
    admin = Checkout.at(old.folder).edit(storage=str(old.folder), catalog=f"sqlite:///{old.folder}/catalog.db")
    pem = admin.ok("attest", "--public-key-only").out
    admin.ok("key", "--enrol", "admin")
    colleague = admin.enrol("colleague")
    admin.edit(policy={"protected": ["web"]}, datasets__web__review="required").ok("settings", "apply")
    assert "lake settings pull" in colleague.refused("build", "web")
    colleague.ok("settings", "pull")
    colleague.land("news", articles(1, seed="new"), "d3")
    assert "Made the candidate web@5" in colleague.ok("build", "web").out and admin.ok("review", "web")
    colleague.ok("approve", "web", "--reason", "fine")
    assert "Ask admin" in colleague.refused("withdraw", "web", "--reason", "old")
    assert all(open_version(ref, old.folder, public_key=pem).name == ref for ref in ("web@3", "web@5"))
    assert admin.ok("log", "--check", "--public-key", pem) and admin.ok("verify", "web")
