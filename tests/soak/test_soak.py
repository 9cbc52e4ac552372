"""A short soak, and the faults that long ones have found. benchmarks/soak.py runs long ones."""

from collections import Counter
from unittest import mock

import pytest

from lake_core.catalog.database import Catalog, CatalogError
from lake_core.history.log import History
from lake_core.lake import Lake
from lake_core.stages.select import ledger
from lake_format.errors import StorageError
from tests.support.deriving import pages, with_derived
from tests.support.erasing import record, train
from tests.support.lakes import articles, jsonl
from tests.support.soak.machine import machine_of
from tests.support.soak.promises import BrokenPromiseError

ERASE = ("erase", "--containing", "Zephyrine", "--reason", "asked", "--yes")


@pytest.mark.forks
def test_a_few_lives_under_faults_break_no_promise(tmp_path):
    counts = Counter()
    for seed in range(3):
        with machine_of(tmp_path / str(seed), seed) as machine:
            for _ in range(25):
                machine.step()
        counts += machine.counts
    assert counts["faults"] >= 10 and counts["erase"] and counts["at once"]


@pytest.mark.forks
def test_it_notices_an_erasure_that_leaves_the_stage_outputs(tmp_path):
    with (
        machine_of(tmp_path, 2) as machine,
        mock.patch("lake_core.erasure.rewrite.zones.erase_from_outputs", lambda *_: {}),
        pytest.raises(BrokenPromiseError, match=r"Promise [36]"),
    ):
        for _ in range(60):
            machine.step()


@pytest.fixture
def built(box):
    first, *rest = articles(8)
    box.land("news", [f"{first} Signed by Zephyrine.", *rest])
    box.build()
    return box


def dying_within(action):
    """After the entry is stored, and before its files and its rows are."""
    finish = History._finish

    def dying(history, entry, *rest):
        if entry.fact.action == action:
            raise StorageError("The disk failed.")
        finish(history, entry, *rest)

    return mock.patch.object(History, "_finish", dying)


def test_gc_that_waited_for_a_writer_who_died_keeps_its_version(built):
    in_use = Lake.in_use

    def after_another_writer(lake, *, exclusive=False):
        if exclusive:
            with mock.patch.object(Lake, "in_use", in_use), dying_within("publish"):
                assert built.cli(*ERASE).status == 1
        return in_use(lake, exclusive=exclusive)

    with mock.patch.object(Lake, "in_use", after_another_writer):
        assert built.cli("gc", "--yes").status == 0
    assert len(built.rows("web@2")) == 7


def test_verify_tells_an_unfinished_erasure_from_damage(built):
    with mock.patch(
        "lake_core.erasure.rewrite.zones._rewrite_outputs_and_raw", side_effect=StorageError("The disk failed.")
    ):
        assert built.cli(*ERASE).status == 1
    found = built.cli("verify", "web@2")
    assert found.status == 1 and "Erasure 000001 is not finished" in found.err and "damaged" not in found.out
    assert built.cli("build").status == built.cli("verify", "web@2").status == 0


def test_a_model_is_traced_though_its_version_s_writer_died_before_the_catalog_had_it(built):
    built.land("news", articles(3, seed=1), "d2")
    with mock.patch("lake_core.publishing.commit.derive", side_effect=StorageError("The disk failed.")):
        assert built.cli("build").status == 1
    train(built, "web@2", "tiny")
    assert built.cli("trace", "--source", "news", "--json").json["models"] == ["tiny"]


def test_a_model_is_traced_though_the_catalog_lacks_the_version_that_its_own_was_made_from(box):
    with_derived(box, {}).land("pages", pages(3))
    with mock.patch("lake_core.publishing.commit.derive"):
        box.build("web")
    box.build("out")
    train(box, "out@1", "tiny")
    assert box.cli("trace", "--source", "pages", "--json").json["models"] == ["tiny"]


@pytest.mark.parametrize(
    "lock, action, command",
    [
        ("the drops of news", "land", ("ingest", "news", "more.jsonl", "--drop", "d2")),
        ("the erasure requests", "erase", ERASE),
        ("web", "withdraw", ("withdraw", "web@1", "--reason", "a mistake")),
    ],
)
def test_a_change_whose_writer_died_while_its_twin_waited_is_made_once(built, lock, action, command, monkeypatch):
    monkeypatch.chdir(built.folder)
    (built.folder / "more.jsonl").write_bytes(jsonl(articles(2, seed=1)))
    take, rivals = Catalog.lock, [command]

    def after_its_twin(catalog, name, **options):
        if lock in name and rivals:
            with dying_within(action):
                assert built.cli(*rivals.pop()).status == 1
        return take(catalog, name, **options)

    with mock.patch.object(Catalog, "lock", after_its_twin):
        done = built.cli(*command)
    assert not rivals and (done.status == 0 or "is not finished" in done.err), done.err
    changes = [(entry.fact.action, entry.fact.subject) for entry in built.lake.history.entries()]
    assert len(set(changes)) == len(changes)
    assert built.cli("build").status == built.cli("log", "--check").status == 0


def test_a_repair_whose_write_fails_does_not_pass_for_done(built):
    train(built, "web@1", "tiny")
    assert built.cli("trace", "--model", "tiny").status == 0
    built.lake.catalog.file.unlink()
    with mock.patch("lake_core.audit.rebuilt.record_reports", side_effect=CatalogError("The disk failed.")):
        assert built.cli("repair", "--yes").status == 1
    assert built.cli("repair", "--yes").status == 0
    assert built.cli("trace", "--source", "news", "--json").json["models"] == ["tiny"]


def test_a_build_takes_no_erasure_that_is_recorded_meanwhile_for_a_restored_backup(built):
    assert built.cli(*ERASE).status == 0
    write, requests = ledger.write_ledgers, [articles(8)[1].splitlines()[0]]

    def after_a_request(*arguments):
        if requests:
            record(built, containing=requests.pop())
        return write(*arguments)

    built.configure(splits={"validation": 0.3}, sample={"fraction": 0.999999})
    with mock.patch.object(ledger, "write_ledgers", after_a_request):
        version = built.build()
    assert not requests and version.documents == 6
