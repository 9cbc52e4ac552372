import itertools
import os
import re
import shutil
import signal
import traceback

import pytest

from lake_core.audit.garbage import collect_garbage
from lake_core.audit.repair.scrub import verify_all
from lake_core.base.tasks import InlineEngine
from lake_core.catalog.drops import drops_by_source
from lake_core.erasure import journal
from lake_core.erasure.journal import read_receipt
from lake_core.publishing.inventory import all_manifests, is_live
from tests.support.erasing import MARKER, erase, problems, stored
from tests.support.faults import Injector
from tests.support.lakes import articles, jsonl
from tests.support.traces import files_holding

pytestmark = [pytest.mark.forks, pytest.mark.slow]
TEXTS = articles(8)
EVERY = 1 if os.environ.get("LAKE_TESTS_EVERY_WRITE") else 3


def state(box):
    """All but times, the salt, and the names that Iceberg draws at random."""
    lake, files = box.lake, stored(box, "inbox", "raw", "curated/drops", "curated/recipes", "curated/scratch")
    files |= {k: v for k, v in stored(box, "published").items() if "/iceberg" not in k and k[-3:] not in ("son", ".md")}
    files = {
        path: data
        for path, data in files.items()
        if not path.endswith(".sig") and not re.search("/.lake/(history|.*json$)", path)
    }
    versions = [
        (m.name, m.shards, m.labels, m.parts, m.position, is_live(lake.published, m))
        for m in all_manifests(lake.published)
    ]
    receipts = [
        read_receipt(lake.history, id) | {"requested": "", "finished": ""} for id in journal.erasures(lake.history)
    ]
    receipts = [one for one in receipts if one["documents"]]  # a request that is made again finds nothing
    damage = [problems(box, name) for name, *_, live in versions if live]
    return (
        files,
        versions,
        receipts,
        damage,
        drops_by_source(lake.catalog),
        box.cli("show", "web", "--json").status,
    )


def killed_at(step, work):
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -signal.SIGKILL)
        return bool(status)
    try:
        Injector("kill", step).install()
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def kill_at_writes(box, work):
    saved = shutil.copytree(box.folder, box.folder.with_name("saved"))
    work()
    expected = state(box)
    assert not any(expected[3])
    for step in itertools.count(1, EVERY):
        shutil.rmtree(box.folder)
        shutil.copytree(saved, box.folder)
        if not killed_at(step, work):
            break
        work()
        assert state(box) == expected, f"killed at write {step}"
        assert step % 5 or verify_all(box.lake, InlineEngine()).faults == []
    return step - EVERY


@pytest.fixture
def built(box):
    box.configure({"news": {"near_dedup": False, "quality": "none"}}, top={"mixes": {"prod": {"web": 1}}})
    box.land(
        "news", files={"a.jsonl": jsonl([f"{TEXTS[0]} {MARKER}", *TEXTS[1:4]]), f"{MARKER}.txt": TEXTS[4].encode()}
    )
    box.build()
    return box


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_erasure_that_is_killed_at_any_write_ends_in_the_same_state(built):
    built.build("prod")
    (built.folder / "inbox/news").mkdir(parents=True)
    (built.folder / "inbox/news/late.jsonl").write_bytes(jsonl([TEXTS[5], MARKER]))
    assert kill_at_writes(built, lambda: erase(built, containing=MARKER)) > 20
    assert files_holding(built.folder, MARKER) == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_gc_that_is_killed_at_any_write_ends_in_the_same_state(built):
    built.configure({"news": {"near_dedup": False, "quality": "none", "extra_fields": ["text"]}}).build()
    built.cli("withdraw", "web@1", "--reason", "old")
    assert kill_at_writes(built, lambda: collect_garbage(built.lake, delete=True)) >= 8
