from itertools import islice

import numpy as np
import pytest

from lake_core.base.tasks import InlineEngine
from lake_core.erasure import journal
from lake_core.erasure.selectors import Choices, Selector, read_selectors
from lake_core.lineage.run_reports import take_reports
from lake_core.pipeline import build as building
from lake_core.pipeline.drafts import draft_manifest
from lake_format.errors import DamagedError, UsageError, WithdrawnError
from lake_reader import open_version, watch
from tests.support.erasing import MARKER, SHAPE, erase, erase_held, problems, record, reproduced, stored, train
from tests.support.lakes import articles, jsonl
from tests.support.similarity import reference_jaccard, reference_shingles
from tests.support.traces import files_holding

TEXTS = articles(30)
SECRET = f"{articles(1, seed=9)[0]} So said {MARKER}."


def pages(texts, site="news.example.com"):
    return [{"url": f"https://{site}/{n}", "text": text} for n, text in enumerate(texts)]


def test_successors_hold_the_other_rows_and_share_the_other_shards(box):
    box.configure(shard_size="12KB").land("news", TEXTS[:12])
    box.build()
    for number, texts in enumerate([[SECRET, *TEXTS[12:20]], TEXTS[20:24], TEXTS[24:]], start=2):
        box.land("news", texts, f"d{number}")
        old = box.build()
    train(box, "web@2", "tiny")
    before = {ref: box.rows(ref) for ref in ("web@2", "web@4")}

    receipt = erase(box, containing=MARKER)

    assert (receipt["documents"], receipt["models"]) == (1, ["tiny"])
    assert receipt["withdrawn"] == ["web@2", "web@3", "web@4"]
    assert receipt["replaced_by"] == {"web@2": "web@5", "web@4": "web@6"}
    for ref, successor in receipt["replaced_by"].items():
        assert box.rows(successor) == [row for row in before[ref] if MARKER not in row["text"]]
        assert problems(box, successor) == []
    new = box.lake.published.manifest("web")
    assert (new.name, len(set(new.shards) - set(old.shards)), len(new.shards)) == ("web@6", 1, len(old.shards))
    assert new.counts["source"] == {"news": 30}
    assert reproduced(box, "web@1")["same_bytes"]
    assert reproduced(box, "web@6")["same"]
    assert [row["reason"] for row in box.ledger("web@4")].count("erased") == 1
    assert not box.publish().new
    with pytest.raises(WithdrawnError, match=r"Erasure 000001\. Use its successor, web@5"):
        open_version("web@2", box.folder)


def test_a_successor_of_an_older_version_does_not_become_the_latest(box):
    box.land("news", [SECRET, *TEXTS[:3]])
    box.build()
    train(box, "web@1", "tiny")
    box.configure(where=f"text NOT LIKE '%{MARKER}%'").build()
    receipt = erase(box, containing=MARKER)
    assert (receipt["published"], box.lake.published.manifest("web").name) == (["web@3"], "web@2")
    assert receipt["still_in"] == ["lake.yaml. Edit it.", "the recorded settings of web@2."]


@pytest.mark.parametrize("name", ["web", "prod"])
def test_a_stream_goes_on_with_the_old_batches_less_the_erased_tokens(box, name, monkeypatch):
    box.configure(top={"mixes": {"prod": {"web@1": 3}}}, shard_size="6KB").land("news", [SECRET, *TEXTS[:8]])
    box.build()
    box.build("prod")
    version = open_version(f"{name}@1", box.folder)
    old = np.stack(list(version.tokens(**SHAPE, epochs=2)))
    stopped, following = version.tokens(**SHAPE, epochs=2), version.tokens(**SHAPE, epochs=2, follow_erasures=True)
    list(zip(islice(stopped, 3), following, strict=False))
    erase(box, containing=MARKER)
    monkeypatch.setattr(watch, "TRUST_SECONDS", -1)

    resumed = open_version(f"{name}@2", box.folder).tokens(**SHAPE, epochs=2)
    resumed.load_state_dict(stopped.state_dict())
    new = np.stack(list(resumed))
    changed = new != old[3:]
    assert set(new[changed].tolist()) == {256}
    assert len(SECRET) <= changed.sum() <= 2 * len(SECRET)
    assert np.array_equal(list(following), new)


def test_copies_go_too_and_merely_similar_documents_stay(box):
    words = SECRET.split()
    similar = " ".join(words[: len(words) * 85 // 100] + TEXTS[9].split()[: len(words) // 8])
    assert 0.7 < reference_jaccard(*map(reference_shingles, (SECRET, similar))) < 0.8
    box.configure({"blogs": {"near_dedup": False}}, near_dedup=False)
    box.land("news", pages([SECRET, TEXTS[0]]))
    box.land("blogs", [SECRET, f"Reposted. {SECRET}", similar])
    box.build()
    box.land("unbuilt", [f"{SECRET} Updated."])
    assert erase(box, url="HTTP://www.news.example.com/0/#top")["documents"] == 4
    box.build()
    assert box.texts() == sorted([TEXTS[0], similar])


def test_a_record_that_lands_again_is_erased_from_raw_and_a_light_edit_is_held(box):
    box.land("news", [SECRET, *TEXTS[:3]])
    box.build()
    erase(box, Choices(copies=True), containing=MARKER)
    box.land("news", [SECRET, *TEXTS[:3]], "again")
    box.land("blogs", [TEXTS[3], "Update: " + SECRET.replace(" the ", " a ", 2)])
    box.land("blogs", drop="d2", files={"copy.txt": SECRET.upper().encode()})
    box.build()
    assert box.texts() == sorted(TEXTS[:4])
    assert erase_held(box) == ["blogs/d1/0/1"]
    assert files_holding(box.folder, MARKER) == []


def test_a_domain_covers_its_subdomains_and_later_pages(box):
    box.land("news", pages(TEXTS[:2], "a.bad.example") + pages(TEXTS[2:4], "notbad.example"))
    box.build()
    assert erase(box, domain="Bad.example")["documents"] == 2
    box.land("news", pages(TEXTS[4:6], "bad.example") + pages(TEXTS[6:7]), "d2")
    box.build()
    assert box.texts() == sorted([*TEXTS[2:4], TEXTS[6]])
    assert files_holding(box.folder, "/bad.example") == files_holding(box.folder, ".bad.example") == []


def test_other_sources_keep_their_copies_of_an_erased_source(box):
    box.land("a", files={"same.jsonl": jsonl(TEXTS[:3]), "own.jsonl": jsonl([SECRET, f"{TEXTS[3]} Also."])})
    box.land("b", files={"same.jsonl": jsonl(TEXTS[:3]), "own.jsonl": jsonl(TEXTS[3:5])}, drop="d2")
    box.build()
    assert erase(box, source="a")["documents"] == 5
    assert box.texts() == [TEXTS[4]]
    assert files_holding(box.folder, MARKER) == []
    assert (reproduced(box, "web")["same"], reproduced(box, "web")["taken_from_ledger"]) == (True, 4)
    box.land("a", TEXTS[5:7], "d3")
    box.land("c", files={"own.jsonl": jsonl([SECRET, f"{TEXTS[3]} Also."])}, drop="d4")
    box.build()
    assert box.texts() == sorted([*TEXTS[:5], SECRET])
    assert reproduced(box, "web")["same"]


def test_a_version_with_nothing_left_has_no_successor(box):
    box.land("news", [SECRET])
    box.build()
    receipt = erase(box, containing=MARKER)
    assert (receipt["withdrawn"], receipt["published"], box.lake.published.latest("web")) == (["web@1"], [], None)
    box.land("news", TEXTS[:2], "d2")
    assert box.build().documents == 2


def test_a_build_under_way_does_not_publish_what_is_requested_meanwhile(box, monkeypatch):
    box.land("news", [SECRET, *TEXTS[:3]])

    def request_just_before_the_commit(*arguments):
        draft = draft_manifest(*arguments)
        monkeypatch.undo()
        record(box, containing=MARKER)
        return draft

    monkeypatch.setattr("lake_core.pipeline.publication.draft_manifest", request_just_before_the_commit)
    assert (box.build().name, box.texts()) == ("web@1", sorted(TEXTS[:3]))
    assert files_holding(box.folder, MARKER) == []


def test_a_build_finishes_a_pending_erasure_and_catches_copies_that_landed_since(box):
    box.land("news", [SECRET, *TEXTS[:3]])
    box.build()
    record(box, containing=MARKER)
    box.land("blogs", [SECRET, *TEXTS[:3]])
    assert box.cli("status", "--json").json["erasures"] == [{"id": "000001", "state": "pending"}]
    with building.Build(box.lake, InlineEngine()):
        assert journal.erasures(box.lake.history) == {"000001": True, "000002": True}
    assert files_holding(box.folder, MARKER) == []


def test_an_erased_label_does_not_block_later_labels(box):
    box.configure({"ratings": {"modality": "table"}}, labels=[{"source": "ratings", "of": "news"}])
    box.land("news", [{"id": str(n), "text": text} for n, text in enumerate(TEXTS[:2])])
    box.land("ratings", [{"id": "0", "note": MARKER}, {"id": "1", "note": "good"}, {"id": "9", "note": "unused"}])
    first = box.build()
    assert erase(box, containing="unused")["withdrawn"] == []
    assert erase(box, containing=MARKER)["published"] == ["web@2"]
    box.land("ratings", [{"id": "0", "note": "new"}], "d2")
    assert box.build().shards == first.shards
    assert sorted(row["note"] for row in box.rows("web", ["note"])) == ["good", "new"]


def test_a_preview_and_a_refused_request_change_nothing(box):
    box.land("news", [SECRET, *TEXTS[:3]])
    box.land("news", drop="d2", files={"more.jsonl": jsonl(articles(30, 3)), "scan.pdf": b"%PDF-1.4 \0\1"})
    box.build()
    train(box, "web@1", "tiny")
    box.cli("export", "web", box.folder.parent / "out", "--format", "jsonl")
    take_reports(box.lake)
    zones = ("inbox", "raw", "curated/drops", "curated/erasures", "published")
    before = stored(box, *zones)
    shown = box.cli("erase", "--containing", MARKER, "--json", "--workers", "1").json
    assert (shown["documents"], shown["withdrawn"], shown["models"], len(shown["exports"])) == (
        1,
        ["web@1"],
        ["tiny"],
        1,
    )
    assert shown["not_searched"] == ["file 1 of drop d2 of news"]
    assert [box.cli("erase", *more, "--yes").status for more in (["--containing", " "], [], ["--source", "news"])] == [
        2
    ] * 3
    assert stored(box, *zones) == before


def test_selectors_are_read_from_a_file_as_people_save_it(tmp_path):
    lines = [
        "kind,value",
        "# a note",
        'containing,"Lee, ""Ann"""',
        "",
        "URL https://www.A.example/Page/",
        "domain: *.b.example",
    ]
    (tmp_path / "list.csv").write_bytes("\r\n".join(lines).encode("utf-16"))
    assert read_selectors(tmp_path / "list.csv") == [
        Selector("containing", 'lee, "ann"'),
        Selector("url", "a.example/Page"),
        Selector("domain", "b.example"),
    ]
    (tmp_path / "list.csv").write_text("url a.example\nann@example.com\n")
    with pytest.raises(UsageError, match="line 2: Begin it with"):
        read_selectors(tmp_path / "list.csv")


def test_a_run_is_followed_through_two_erasures(box):
    box.land("news", [SECRET, *TEXTS[:4]])
    box.build()
    train(box, "web@1", "tiny")
    box.land("news", TEXTS[4:6], "d2")
    box.build()
    erase(box, containing=MARKER)
    receipt = erase(box, containing=TEXTS[0])
    assert receipt["replaced_by"] == {"web@3": "web@5", "web@4": "web@6"}
    assert (receipt["held_by"], receipt["models"]) == (["web@1", "web@2", "web@3", "web@4"], ["tiny"])
    assert (box.lake.published.manifest("web@5").predecessors, box.texts("web@5")) == ((1, 3), sorted(TEXTS[1:4]))


def test_a_sample_is_reproduced_after_the_twins_of_its_copies_are_erased(box):
    box.configure(sample={"fraction": 0.5}).land("a", pages(TEXTS[:16], "a.example"))
    box.land("b", pages(TEXTS, "b.example"), "d2")
    box.build()
    erase(box, source="a")
    assert reproduced(box, "web")["same"]


def test_a_damaged_shard_holds_an_erasure_up_until_its_version_is_withdrawn(box):
    box.land("news", [SECRET, *TEXTS[:3]])
    box.build()
    [shard] = box.folder.glob("published/web/shards/*")
    shard.write_bytes(b"damaged" + shard.read_bytes())
    with pytest.raises(DamagedError, match="lake withdraw web@1"):
        erase(box, containing=MARKER)
    box.cli("withdraw", "web@1", "--reason", "damaged")
    assert (box.build().name, box.texts()) == ("web@2", sorted(TEXTS[:3]))
    assert files_holding(box.folder, MARKER) == []


def test_a_file_that_is_still_being_copied_is_named_and_erased_when_it_lands(box):
    (drop := box.folder / "inbox/news/d1").mkdir(parents=True)
    (drop / "a.jsonl.part").write_bytes(data := jsonl([SECRET, *TEXTS[:2]]))
    assert "still being copied" in erase(box, containing=MARKER)["still_in"][0]
    assert (drop / "a.jsonl.part").rename(drop / "a.jsonl").read_bytes() == data
    with building.Build(box.lake, InlineEngine()) as build:
        build.land("news")
    assert files_holding(box.folder, MARKER) == []
    assert box.build().documents == 2
