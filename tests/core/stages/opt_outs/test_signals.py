"""Each signal, from a WARC file."""

import json

import pyarrow as pa
import pytest

from lake_core.audit.repair.scrub import scrub_lake
from lake_core.base.tasks import InlineEngine
from lake_core.settings.opt_outs import OptOutSettings
from lake_core.stages.opt_outs.stage import OptOuts
from lake_format.errors import SettingsError
from tests.core.stages.extract.samples import response
from tests.support.erasing import problems
from tests.support.lakes import articles

HTML, TEXT = "Content-Type: text/html", "Content-Type: text/plain"
TDMREP = [{"location": "/open/*", "tdm-reservation": 0}, {"location": "/", "tdm-reservation": 1}]
POLICIES = {
    "https://a.example/robots.txt": "\ufeffUser-agent: GPTBot\r\nDisallow: /\r\nAllow: /open\r\n",
    "https://b.example/robots.txt": "User-agent: Otherbot\nDisallow: /\nContent-Signal: ai-train=no\n",
    "https://c.example/robots.txt": "User-agent: *\nContent-Signal: search=yes, ai-train=no\nAllow: /\n",
    "https://d.example/robots.txt": "User-agent: *\nContent-Usage: train-ai=n\nContent-Usage: /open train-ai=y\n",
    "https://e.example/.well-known/tdmrep.json": json.dumps(TDMREP),
}
PAGES = [  # URL, header, tag, and the signal
    ("https://a.example/1", "", "", "robots_txt"),
    ("https://A.example:443/2", "", "", "robots_txt"),
    ("https://a.example/open/1", "", "", "clear"),
    ("http://a.example/1", "", "", None),
    ("https://www.a.example/1", "", "", None),
    ("https://b.example/1", "", "", "clear"),
    ("https://c.example/1", "", "", "content_signal"),
    ("https://d.example/1", "", "", "content_usage"),
    ("https://d.example/open/1", "", "", "clear"),
    ("https://e.example/1", "", "", "tdm_reservation"),
    ("https://e.example/open/1", "", "", "clear"),
    ("https://f.example/1", "x-robots-tag: noindex, NoAI", "", "noai"),
    ("https://f.example/2", "", "<META content='index,noai' name=Robots>", "noai"),
    ("https://f.example/3", "X-Robots-Tag: noimageai", "", None),
    ("https://f.example/4", "TDM-Reservation: 1", "", "tdm_reservation"),
    ("https://f.example/5", "", '<meta name="tdm-reservation" content="1">', "tdm_reservation"),
    ("https://f.example/6", "TDM-Reservation: 0", "", "clear"),
    ("https://f.example/7", "Content-Usage: train-ai=n", "", "content_usage"),
    ("https://f.example/8", "Content-Signal: ai-train=no", "", "content_signal"),
    ("https://f.example/9", "", '<!-- <meta name="robots" content="noai"> --><meta name="about" content="noai">', None),
]
RESERVED = {url: signal for url, _, _, signal in PAGES if signal not in (None, "clear")}


def crawl(box, opt_outs=None):
    pages = [
        response(
            url, f"<html><head>{tag}</head><body><p>{text}</p></body></html>".encode(), f"{HTML}\r\n{header}".strip()
        )
        for (url, header, tag, _), text in zip(PAGES, articles(len(PAGES)), strict=True)
    ]
    kinds = {url: "Content-Type: application/json" if url.endswith("json") else TEXT for url in POLICIES}
    policies = [response(url, text.encode(), kinds[url]) for url, text in POLICIES.items()]
    box.configure({"a": {"quality": "none"} | ({"opt_outs": opt_outs} if opt_outs else {})})
    box.land("a", files={"pages.warc": b"".join(pages), "robots.warc": b"".join(policies)})
    return box.build()


def marks(box):
    return {row["url"]: row["opt_out"] for row in box.rows() if row["opt_out"]}


def test_marked_they_are_published_and_counted(box, monkeypatch):
    monkeypatch.setattr("lake_core.stages.extract.extraction.TASK_FILES", 1)
    manifest = crawl(box, "mark")
    assert (marks(box), manifest.documents) == (RESERVED, len(PAGES))
    [counts] = [stage.counts for stage in manifest.stages if stage.name == "opt_outs"]
    assert counts == {"reserved": 11, "clear": 5, "unknown": 4}
    assert box.cli("report", "web", "-o", box.folder / "report.html").status == 0
    assert "reserved 11, clear 5, unknown 4" in (box.folder / "report.html").read_text()
    for path in [*box.folder.glob("curated/drops/a/d1/opt_outs-*.parquet"), *box.folder.glob("published/web/shards/*")]:
        path.unlink()
    scrub_lake(box.lake, InlineEngine(), mend=True)
    assert marks(box) == RESERVED and problems(box, "web") == []


def test_by_default_they_are_removed_and_the_ledger_names_the_signal(box):
    assert crawl(box).documents == len(PAGES) - len(RESERVED)
    reasons = {
        PAGES[row["record"]][0]: row["reason"] for row in box.ledger() if row["file"] == "pages.warc" and row["reason"]
    }
    assert reasons == {url: f"opt_outs:{signal}" for url, signal in RESERVED.items()}


def test_ignored_they_leave_no_column(box):
    crawl(box, "ignore")
    assert "opt_out" not in box.rows()[0] and RESERVED.keys() < {row["url"] for row in box.rows()}


def test_newer_lists_and_robots_files_apply_to_old_drops(box):
    (box.folder / "robots").mkdir()
    (box.folder / "out.txt").write_text("# none yet\n")
    crawl(box, {"action": "mark", "domains": "out.txt", "robots": "robots", "crawlers": ["GPTBot", "Otherbot"]})
    before = RESERVED | {"https://b.example/1": "robots_txt"}
    assert marks(box) == before
    (box.folder / "out.txt").write_text("www.a.example\n")
    (box.folder / "robots/f.example.txt").write_bytes("User-agent: *\nDisallow: /9\n".encode("utf-16"))
    box.build()
    assert marks(box) == before | {"https://www.a.example/1": "listed_domain", "https://f.example/9": "robots_txt"}
    (box.folder / "robots/robots.txt").touch()
    with pytest.raises(SettingsError, match="names no host"):
        box.build()


@pytest.mark.parametrize(("pictures", "signal"), [(True, "noimageai"), (False, None)])
def test_noimageai_is_about_pictures_only(pictures, signal):
    stage = OptOuts(OptOutSettings(action="honor"), pictures, None, ())
    batch = pa.record_batch({"url": ["https://a.example/1"], "signals": ["noimageai"]})
    assert stage.judge(batch).rules.to_pylist() == [signal]
