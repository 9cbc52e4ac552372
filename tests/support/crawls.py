"""Captures for WARC files."""

from tests.core.stages.extract.samples import page, response
from tests.support.lakes import articles


def capture(url, text=None, header=""):
    """With no text, the page gets an article of its own."""
    body = page(text or articles(1, seed=url)[0]).encode()
    return response(url, body, f"Content-Type: text/html; charset=utf-8\r\n{header}".strip())


def robots(site, text, headers="Content-Type: text/plain", status="200 OK"):
    return response(f"{site}/robots.txt", text.encode(), headers, status)


def land_crawl(box, *captures, drop="d1"):
    box.land("crawl", drop=drop, files={"crawl.warc": b"".join(captures)})


def urls(box, ref="web"):
    return {row["url"] for row in box.rows(ref)}
