import io
import zipfile

import pypdf
import pytest

from tests.compatibility.make import RESERVED
from tests.compatibility.test_released_lakes import unpacked
from tests.core.stages.extract.papers import book, pdf, saved
from tests.core.stages.extract.samples import page, zipped
from tests.support.crawls import capture, land_crawl, robots, urls
from tests.support.erasing import MARKER, erase_by_command
from tests.support.lakes import articles
from tests.support.traces import files_holding

SITE, OPEN = "https://a.example", "https://open.example/1"
CLOSED = "User-agent: *\nDisallow: /\n"


def built(box):
    assert box.cli("build", "--workers", 1).status == 0
    return urls(box)


def test_a_page_that_says_no_in_any_wording_is_not_published(box):
    headers = ["X-Robots-Tag: noai", "TDM-Reservation: 1"]
    headers += [f"Content-Usage: {word}=n" for word in ("ai", "genai", "train-genai", "tdm", "all", "train-ai")]
    allowing = ["Content-Usage: search=n", "Content-Usage: all=n, train-ai=y"]
    land_crawl(box, *(capture(f"{SITE}/{n}", header=header) for n, header in enumerate([*allowing, *headers])))
    assert built(box) == {f"{SITE}/0", f"{SITE}/1"}


@pytest.mark.parametrize(
    ("text", "reserved", "free"),
    [
        ("User-agent: *\nContent-Usage: train-ai=n\n\nUser-agent: GPTBot\nContent-Usage: /a train-ai=y", "/a/1", None),
        ("User-agent: CCBot/2.0\nDisallow: /a", "/a/1", "/b"),
        ("User-agent: *\nDisallow: /café/", "/caf%C3%A9/1", "/cafe/1"),
        ("User-agent: *\nDisallow: /caf%c3%a9/", "/café/1", "/cafe/1"),
    ],
)
def test_robots_txt_as_people_write_it(box, text, reserved, free):
    other = SITE + free if free else OPEN
    land_crawl(box, robots(SITE, text), capture(SITE + reserved), capture(other))
    assert built(box) == {other}


def test_an_error_page_is_no_evidence_and_an_earlier_drops_file_counts(box):
    error = "Content-Type: text/html"
    land_crawl(box, robots(SITE, CLOSED), robots("https://open.example", page("Not found"), error), capture(OPEN))
    land_crawl(box, robots(SITE, page("Try again later"), error), capture(f"{SITE}/1"), drop="d2")
    assert built(box) == {OPEN}
    [counts] = [stage.counts for stage in box.lake.published.manifest("web").stages if stage.name == "opt_outs"]
    assert (counts["reserved"], counts["unknown"], counts.get("clear", 0)) == (1, 1, 0)

    land_crawl(box, robots(SITE, "User-agent: *\nAllow: /\n"), capture(f"{SITE}/2"), drop="d3")
    assert built(box) == {OPEN, f"{SITE}/2"}


def test_a_redirect_of_robots_txt_is_followed(box):
    moved = robots(SITE, "", "Location: https://www.a.example/robots.txt", "301 Moved Permanently")
    land_crawl(box, moved, robots("https://www.a.example", CLOSED), capture(f"{SITE}/1"), capture(OPEN))
    assert built(box) == {OPEN}


def test_a_books_and_a_pdfs_own_reservation(box):
    def epub(text, value):
        with zipfile.ZipFile(io.BytesIO(book(text))) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
        meta = f'<meta property="tdm:reservation">{value}</meta></metadata>'.encode()
        return zipped(parts | {"b/c.opf": parts["b/c.opf"].replace(b"</metadata>", meta)})

    def paper(text, value):
        writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf(text)))
        writer.xmp_metadata = (
            '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
            '<rdf:Description xmlns:tdm="http://www.w3.org/ns/tdmrep/">'
            f"<tdm:reservation>{value}</tdm:reservation></rdf:Description></rdf:RDF></x:xmpmeta>"
        ).encode()
        return saved(writer.write)

    texts = [" ".join(text.split()) for text in articles(4)]
    files = {f"{n}.epub": epub(texts[n], n) for n in (0, 1)} | {f"{n}.pdf": paper(texts[n + 2], n) for n in (0, 1)}
    box.land("library", files=files)
    built(box)
    assert {row["file"]: row["reason"] for row in box.ledger()} == {
        "0.epub": None,
        "0.pdf": None,
        "1.epub": "opt_outs:tdm_reservation",
        "1.pdf": "opt_outs:tdm_reservation",
    }


def test_a_reservation_outlives_the_erasure_of_its_robots_txt(box):
    text = f"# Write to {MARKER}@example.org\n{CLOSED}Allow: /{MARKER}-free\n"
    land_crawl(box, robots(SITE, text), capture(f"{SITE}/1"), capture(OPEN))
    assert built(box) == {OPEN}
    assert erase_by_command(box, "--containing", f"{MARKER}@example.org")["documents"] == 1
    assert not files_holding(box.folder, MARKER)
    assert box.cli("reproduce", "web", "--workers", 1).status == 0

    other = "https://b.example"
    land_crawl(
        box, capture(f"{SITE}/2"), robots(other, text.replace("Write", "Mail")), capture(f"{other}/1"), drop="d2"
    )
    assert built(box) == {OPEN} and box.cli("held", "--json").json
    assert box.cli("verify", "--all", "--workers", 1).status == 0


def test_an_old_lakes_next_build_leaves_out_what_it_had_only_marked(tmp_path):
    box = unpacked("format-2", tmp_path)
    before = urls(box, "pages")
    assert box.cli("build", "pages", "--workers", 1).status == 0
    assert set(RESERVED) < before and urls(box, "pages") == before - set(RESERVED)
