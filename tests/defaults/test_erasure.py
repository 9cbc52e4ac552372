import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.crawls import capture, land_crawl, robots, urls
from tests.support.erasing import MARKER, erase_by_command, stored
from tests.support.lakes import articles, jsonl
from tests.support.manual import blocks
from tests.support.pictures import copy_of, photo
from tests.support.traces import files_holding

NAME = f"Ada {MARKER}"
TEXTS = articles(30)


def build(box):
    result = box.cli("build", "--workers", 1)
    assert result.status == 0, result.err


def held(box):
    return len(box.cli("held", "--json").json["held"])


def test_a_crawl_an_erasure_and_a_recrawl_with_edits_publish_nothing_reserved_or_erased(box):
    plain = [f"https://news.example/{n}" for n in range(45)]
    about = f"{TEXTS[0]} This was told by {NAME}."
    land_crawl(
        box,
        *map(capture, plain),
        robots("https://closed.example", "User-agent: GPTBot\nDisallow: /\n"),
        capture("https://closed.example/1"),
        capture("https://news.example/noai", header="X-Robots-Tag: noai"),
        capture("https://news.example/ada", about),
        capture("https://news.example/private", TEXTS[1]),
    )
    build(box)
    selectors = ["--containing", NAME, "--url", "https://news.example/private", "--domain", "gone.example"]
    receipt = box.cli("erase", *selectors, "--reason", "asked", "--yes", "--json", "--workers", 1).json
    assert receipt["documents"] == 2 and urls(box) == set(plain) and not files_holding(box.folder, MARKER)

    land_crawl(
        box,
        capture("https://news.example/ada", f"{about} A line was added."),
        capture("https://mirror.example/ada", f"{TEXTS[2]} So says Ada B. {MARKER}."),
        capture("https://news.example/private?utm_source=feed", TEXTS[3]),
        capture("https://mirror.example/private", f"{TEXTS[1]} A line was added."),
        capture("https://www.gone.example/new"),
        capture("https://closed.example/2"),
        capture("https://news.example/noai", TEXTS[4], "TDM-Reservation: 1"),
        capture("https://news.example/new"),
        drop="d2",
    )
    build(box)
    assert urls(box) == {*plain, "https://news.example/new"} and held(box) == 3
    assert not files_holding(box.folder / "published", MARKER)
    assert box.cli("status", "--check").status == 1
    assert box.cli("held", "--erase", "--workers", 1).status == 0 and not files_holding(box.folder, MARKER)
    assert [box.cli(*command).status for command in (["status", "--check"], ["verify", "--all"])] == [0, 0]


def test_without_suppression_a_later_record_with_the_words_is_published(box):
    box.land("news", [TEXTS[0], f"{TEXTS[1]} By {NAME}."])
    assert not erase_by_command(box, "--containing", NAME, "--no-suppress")["suppressed"]
    box.land("news", [f"{TEXTS[2]} By {NAME}."], "d2")
    build(box)
    assert len(box.rows()) == 2


@pytest.mark.parametrize("selector", [("--domain", "a.example"), ("--url", "https://a.example/p")])
def test_what_matches_nothing_yet_stays_out(box, selector):
    land_crawl(box, capture("https://b.example/1"))
    assert erase_by_command(box, *selector)["documents"] == 0
    land_crawl(box, capture("https://a.example/p"), drop="d2")
    build(box)
    assert urls(box) == {"https://b.example/1"}


def test_tracking_parameters_make_no_other_page_and_a_near_match_is_shown_and_held(box):
    pages = ["https://a.example/p?utm_source=feed&fbclid=7", "https://a.example/p?page=2", "https://a.example/q"]
    land_crawl(box, *map(capture, pages), capture("https://a.example/r", f"{TEXTS[0]} By Ada B. {MARKER}."))
    build(box)
    selectors = ("--url", "https://a.example/p", "--containing", NAME)
    preview = box.cli("erase", *selectors, "--json", "--workers", 1).json
    assert (preview["documents"], len(preview["near_matches"])) == (1, 2)
    assert f"Ada B. {MARKER}" in box.cli("erase", *selectors, "--workers", 1).out
    erase_by_command(box, *selectors)
    build(box)
    assert urls(box) == {pages[2]} and held(box) == 2


def test_a_large_share_needs_its_count(box):
    box.land("news", TEXTS[:4])
    refused = box.cli("erase", "--source", "news", "--reason", "asked", "--yes", "--workers", 1)
    assert refused.status and "--expect 4" in refused.err
    build(box)
    assert len(box.rows()) == 4


def captions(box):
    return sorted(row["text"] for row in box.rows())


def test_a_caption_table_named_after_the_person_still_serves_the_others(box):
    box.configure({"photos": {"modality": "image"}}, over=["photos"])
    table = jsonl({"file_name": f"{n}.jpg", "text": f"Harbour number {n}"} for n in range(3))
    box.land("photos", files={f"{n}.jpg": photo(n) for n in range(3)} | {f"{MARKER}.jsonl": table})
    build(box)
    before = captions(box)
    erase_by_command(box, "--containing", MARKER)
    assert box.cli("reproduce", "web", "--workers", 1).status == 0 and not files_holding(box.folder, MARKER)
    box.configure({"photos": {"modality": "image", "images": {"min_side": 33}}}, over=["photos"])
    build(box)
    assert captions(box) == before == [f"Harbour number {n}" for n in range(3)]


def test_a_caption_that_two_pictures_share_stays_with_the_other(box):
    box.configure({"photos": {"modality": "image"}}, over=["photos"])
    box.land("photos", files={"1.jpg": photo(1), "1.png": copy_of(photo(2), 1, "PNG", 90), "1.txt": b"A harbour"})
    build(box)
    [erased] = [row["id"] for row in box.ledger() if row["file"] == "1.jpg"]
    erase_by_command(box, "--id", erased)
    assert box.cli("reproduce", "web", "--workers", 1).status == 0
    box.configure({"photos": {"modality": "image", "images": {"min_side": 33}}}, over=["photos"])
    build(box)
    assert captions(box) == ["A harbour"]


@pytest.mark.parametrize("when", ["in the inbox", "not attached", "landing again"])
def test_label_rows_go_with_their_document(box, when):
    sources, attached = {"ratings": {"modality": "table"}}, [{"source": "ratings", "of": "news"}]
    box.configure(sources, over=["news"], labels=[] if when == "not attached" else attached)
    box.land("news", [{"id": f"story-{n}", "url": f"https://a.example/{n}", "text": TEXTS[n]} for n in range(3)])
    table = jsonl({"id": f"story-{n}", "remark": MARKER if n == 1 else "fine"} for n in range(3))
    box.land(
        "ratings", files={"r.jsonl": jsonl([{"id": "story-0", "remark": "fine"}]) if when == "in the inbox" else table}
    )
    build(box)
    if when == "in the inbox":
        (box.folder / "inbox/ratings").mkdir(parents=True)
        (box.folder / "inbox/ratings/more.jsonl").write_bytes(table)
    assert erase_by_command(box, "--url", "https://a.example/1")["documents"] == 2
    assert not files_holding(box.folder, MARKER)
    if when == "landing again":
        box.land("ratings", drop="d2", files={"r.jsonl": table.replace(MARKER.encode(), MARKER.encode() + b" again")})
    box.configure(sources, over=["news"], labels=attached)
    build(box)
    assert [row["remark"] for row in box.rows()] == ["fine", "fine"] and not files_holding(box.folder, MARKER)


@pytest.fixture
def in_place(box, tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "a.jsonl").write_bytes(jsonl([*TEXTS[:3], f"{TEXTS[3]} By {NAME}."]))
    ingest = ("ingest", "news", theirs, "--in-place", "--drop", "d1", "--workers", 1)
    assert box.cli(*ingest).status == 0
    build(box)
    return ingest


def test_an_in_place_ingest_that_is_repeated_after_an_erasure_does_nothing(box, in_place):
    erase_by_command(box, "--containing", NAME)
    build(box)
    before = stored(box, "raw", "published")
    assert box.cli(*in_place).status == 0
    build(box)
    assert stored(box, "raw", "published") == before


def test_the_manuals_restore_works_after_an_erasure_in_an_in_place_drop(box, in_place, tmp_path, monkeypatch):
    backing_up, keeping_records, restoring = (text for _, text in blocks(ROOT / "docs/backup.md", "sh"))
    for name, path in {"LAKE": box.folder, "BACKUP": tmp_path / "backup", "SAFE": tmp_path / "safe"}.items():
        monkeypatch.setenv(name, str(path))
    shell(backing_up)
    erase_by_command(box, "--containing", NAME)
    shell(keeping_records)
    shutil.rmtree(box.folder)
    shell(restoring)
    assert box.texts() == sorted(TEXTS[:3]) and not files_holding(box.folder, MARKER)


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_request_of_a_batch_has_its_own_count_and_letter(box, tmp_path):
    box.land("news", [*TEXTS[:3], *(f"{text} By {NAME}." for text in TEXTS[3:5]), f"{TEXTS[5]} By Bo Quillfeather."])
    build(box)
    rows = [("T-1", NAME), ("T-2", "Bo Quillfeather"), ("T-3", "Cy Nobodyknows")]
    (batch := tmp_path / "batch.csv").write_text(
        "ticket,kind,value\n" + "".join(f"{ticket},containing,{name}\n" for ticket, name in rows)
    )
    receipt = erase_by_command(box, "--from-file", batch)
    assert {one["ticket"]: one["documents"] for one in receipt["tickets"]} == {"T-1": 2, "T-2": 1, "T-3": 0}
    letters = [" ".join(box.cli("erase", "--receipt", 1, "--letter", "--ticket", name).out.split()) for name, _ in rows]
    for letter, words in zip(letters, ["We erased 2 records", "We erased 1 record ", "found no record"], strict=True):
        assert words in letter and letter.count("ticket T-") == 1
    assert not [name for _, name in rows if name in json.dumps(receipt) or files_holding(box.folder, name)]


def test_a_search_with_no_match_is_on_record(box):
    box.land("news", TEXTS[:2])
    erase_by_command(box, "--containing", NAME, "--no-suppress")
    assert "found no record" in " ".join(box.cli("erase", "--receipt", 1, "--letter").out.split())


def test_an_edit_that_no_longer_has_the_name_is_held(box):
    box.configure({"photos": {"modality": "image"}}, {"web": {}, "pictures": {"sources": ["photos"]}})
    box.land("news", [TEXTS[0], {"url": "https://a.example/1", "text": f"{TEXTS[1]} By {NAME}."}])
    box.land("photos", files={"1.jpg": photo(1), "1.txt": f"{NAME} at the fair".encode(), "2.jpg": photo(2)})
    erase_by_command(box, "--containing", NAME)
    box.land(
        "news",
        [
            {"url": "https://a.example/1", "text": f"{TEXTS[1]} By Ada."},
            f"{TEXTS[2]} By Ada van {MARKER}.",
            f"{TEXTS[3]} By Ada 'Mo' {MARKER}.",
        ],
        "d2",
    )
    box.land("photos", drop="d2", files={"a.jpg": copy_of(photo(1), 0.8, "JPEG", 80), "a.txt": b"At the fair"})
    build(box)
    assert box.texts() == [TEXTS[0]] and len(box.rows("pictures")) == 1
    matched = [one["matched"] for one in box.cli("held", "--json", "--workers", 1).json["held"]]
    assert matched == ["", f"Ada van {MARKER}", f"Ada 'Mo' {MARKER}", ""]


def test_a_letter_follows_the_decision_on_a_near_match(box):
    box.land("news", [TEXTS[0], f"{TEXTS[1]} By Ada B. {MARKER}.", f"{TEXTS[2]} By Ada C. {MARKER}."])
    erase_by_command(box, "--containing", NAME, "--ticket", "T-1")

    def letter():
        return " ".join(box.cli("erase", "--receipt", 1, "--letter", "--ticket", "T-1").out.split())

    assert "2 records with similar details. A person has yet to decide" in letter()
    box.cli("held", "news/d1/0/1", "--erase", "--workers", 1)
    box.cli("held", "news/d1/0/2", "--release")
    assert "we have erased it" in letter() and "you are not meant" in letter() and "yet to decide" not in letter()


def test_a_number_that_a_spreadsheet_has_rounded_is_refused(box, tmp_path):
    (tmp_path / "a.csv").write_text("sep=;\nticket;kind;value\nT-1;containing;4.42079E+11\n")
    assert "line 3: A spreadsheet has rounded" in box.cli("erase", "--from-file", tmp_path / "a.csv").err
