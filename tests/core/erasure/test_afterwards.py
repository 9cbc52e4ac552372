"""How an erasure meets builds, before and after it."""

import threading

from lake_core.catalog import locks
from lake_core.erasure import journal
from lake_core.stages.extract import documents, extraction
from lake_reader import open_version
from tests.support.erasing import MARKER, SHAPE, erase, reproduced
from tests.support.lakes import articles
from tests.support.traces import files_holding

MARKED = f"{MARKER} wrote this. " + " ".join(articles(3, seed="marked"))


def test_a_build_cannot_commit_while_an_erasure_is_still_searching(box, monkeypatch):
    box.land("news", [MARKED, *articles(3)])
    record, waited, reached = journal.record_request, locks._before_waiting, threading.Event()
    build = threading.Thread(target=lambda: (box.build(), reached.set()))

    def build_and_then_record(*arguments):
        build.start()
        assert reached.wait(200)  # it has published, or is waiting for a lock
        record(*arguments)

    monkeypatch.setattr(journal, "record_request", build_and_then_record)
    monkeypatch.setattr(locks, "_before_waiting", lambda *arguments: (waited(*arguments), reached.set()))
    erase(box, containing=MARKER)
    build.join(200)
    assert box.texts() == sorted(articles(3))
    assert files_holding(box.folder, MARKER) == []


def test_extracting_again_after_an_erasure_leaves_earlier_ledgers_as_they_were(box, monkeypatch):
    monkeypatch.setattr(documents, "_BATCH_BYTES", 2000)
    monkeypatch.setattr(extraction, "CHUNK_BYTES", 6000)
    box.land("news", [MARKED, *articles(20)])
    box.build()
    erase(box, containing=MARKER)
    box.land("news", articles(1, seed=1), "d2")
    version = box.build().name
    before, texts = box.ledger(version), box.texts(version)
    for marker in (box.folder / "curated/drops/news/d1").glob("*.json"):
        marker.unlink()
    box.land("news", added := articles(1, seed=2), "d3")
    box.build()
    assert (box.ledger(version), box.texts()) == (before, sorted(texts + added))


def test_erasing_the_last_good_document_of_a_source_blames_no_setting(box):
    box.land("a", articles(3))
    box.land("b", [MARKED, "Junk."])
    box.build()
    erase(box, containing=MARKER)
    assert reproduced(box, "web")["same"]


def test_free_text_in_a_licence_field_stays_out_of_manifests(box):
    rights = [f"(c) Ann {MARKER}", "CC BY-SA 4.0", "MIT OR Apache-2.0", None]
    box.configure({"a": {"license_field": "rights", "license": "Our own terms"}})
    box.land("a", [{"text": text, "rights": own} for text, own in zip(articles(4), rights, strict=True)])
    assert set(box.build().counts["license"]) == {"other", "CC BY-SA 4.0", "MIT OR Apache-2.0", "Our own terms"}
    erase(box, containing=MARKER)
    assert "other" not in box.build().counts["license"]
    assert files_holding(box.folder, MARKER) == []


def test_a_dataset_whose_source_was_erased_says_so_and_fails_no_build(box):
    box.land("a", articles(3))
    box.build()
    erase(box, source="a")
    built, status = box.cli("build", "--workers", 1), box.cli("status", "--json").json
    assert (built.status, "All of its sources were erased" in built.err) == (0, True)
    assert [item["state"] for item in (*status["sources"], *status["datasets"])] == ["erased", "erased"]


def test_a_restarted_job_that_follows_erasures_opens_the_successor(box):
    box.land("a", [MARKED, *articles(3)])
    box.build()
    state = open_version("web@1", box.folder).tokens(**SHAPE, start_step=2).state_dict()
    erase(box, containing=MARKER)
    stream = open_version("web@1", box.folder, follow_erasures=True).tokens(**SHAPE)
    stream.load_state_dict(state)
    assert (stream.version, stream.step) == ("web@2", 2)
